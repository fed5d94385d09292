"""The reference says that it can share a process. It has to pass without that too, with real crashes."""

import json
from pathlib import Path

import pytest

from agentcontracts_reference.adapter import MAIN


@pytest.mark.slow
@pytest.mark.parametrize("name", [one.__name__ for one in MAIN])
def test_it_gets_the_same_verdicts_in_a_process_for_each_scenario(pytester, name):
    def judged(source):
        options = f"--agent-runtime={source}:{name}", "--agent-level=should", "--agent-report=report.json"
        assert pytester.runpytest_subprocess(*options).ret == 0
        report = json.loads((pytester.path / "report.json").read_text())
        shares = any("shares_process" in remark for remark in report["remarks"])
        return shares, {(one["id"], one["case"]): one["verdict"] for one in report["results"]}

    shares, verdicts = judged("reference")
    assert shares
    assert judged(Path(__file__).with_name("each_in_a_process.py")) == (False, verdicts)
