import re
from pathlib import Path

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge


def test_the_text_protocol_of_the_page_works():
    page = (Path(__file__).parents[2] / "docs/model.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    turn, judge = registry.suites()["turn"], Judge(names["ReAct"])
    for name in ("tools_are_offered", "parallel_calls_are_all_answered", "text_survives_intact"):
        result = judge.judge(turn, turn.contracts[f"turn.{name}"], None)
        assert result["verdict"] == "passed", result["message"]
