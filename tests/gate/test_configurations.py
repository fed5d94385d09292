"""A driver under `pytest.mark.parametrize`."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "adapters.md").read_text(encoding="utf-8")
[EXAMPLE] = [one for one in re.findall(r"```python\n(.*?)```", PAGE, flags=re.DOTALL) if "parametrize" in one]
MARKED = """
import pytest
from agentcontracts_reference.adapter.turn import build_agent
from pytest_agentcontracts import TurnDriver

def hides(error): return "Done."
def raises(error): raise error

@pytest.mark.parametrize({})
class TestMine(TurnDriver):
    async def run(self, prompt):
        try:
            return await build_agent(self.world, self.wire).run(prompt)
        except Exception as error:
            return self.on_error(error)
"""
HANDLERS = '"on_error", [hides, raises, pytest.param(None, id="later", marks=pytest.mark.skip)]'
REFUSAL = "--agent-contract=turn.permanent_error_is_not_retried[403]"


def test_each_configuration_of_the_docs_example_is_judged_and_has_its_place_in_a_baseline(pytester):
    pytester.makepyfile(mine=EXAMPLE)
    options = "--agent-runtime=mine.py", "--agent-contract=turn.answers", "--agent-baseline=known.toml"
    pytester.runpytest(*options, "--agent-baseline-update").assert_outcomes(passed=4)
    sections = tomllib.loads((pytester.path / "known.toml").read_text())["drivers"]
    assert {*sections} == {
        f"MyRuntime[{how}-{wire}]"
        for how in ("streamed", "whole")
        for wire in ("openai-chat", "anthropic-messages")
    }
    streams = {name for name, one in sections.items() if "streaming" in one.get("features", ())}
    assert streams == {name for name in sections if "streamed" in name}


@pytest.mark.parametrize("where", ["--agent-runtime=test_mine.py", "test_mine.py"])
def test_a_failure_names_its_configuration_and_its_command_runs_just_that(pytester, where):
    pytester.makepyfile(test_mine=MARKED.format(HANDLERS))
    result = pytester.runpytest(where, REFUSAL)
    result.assert_outcomes(failed=1, passed=1, skipped=1)
    result.stdout.fnmatch_lines(["VIOLATED*on TestMine[[]hides]*"])
    command = shlex.split(next(line for line in result.outlines if line.startswith("  pytest ")))
    pytester.runpytest(*command[1:]).assert_outcomes(failed=1)


@pytest.mark.parametrize(
    ("mark", "name", "cause"),
    [
        ('"on_error", []', "", "it has no values"),
        ('"on_error", [raises], indirect=True', "", "indirect"),
        ('"on_error", [raises, raises]', "", "Two configurations are named TestMine[raises]"),
        ('"wire", ["opnai-chat"]', "", "opnai-chat"),
        (HANDLERS, ":TestMine[hide]", "TestMine[hides]"),
    ],
)
def test_a_mark_or_a_name_that_cannot_be_used_is_refused_with_its_cause(pytester, mark, name, cause):
    pytester.makepyfile(mine=MARKED.format(mark))
    result = pytester.runpytest(f"--agent-runtime=mine.py{name}")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert cause in result.stderr.str()
