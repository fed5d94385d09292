import json
import shlex
import sys
from pathlib import Path

import pytest

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._runtimes.agents import recipe


class Agents:
    """Judges agents in this process, which saves importing the two SDKs for each run."""

    def __init__(self, folder):
        self.folder, self._notes = folder, folder / "notes.jsonl"

    def toy(self, *quirks):
        script = str(Path(__file__).with_name("toy_agent.py"))
        return shlex.join([sys.executable, "-IS", script, f"notes={self._notes}", *quirks])

    def noted(self, key):
        notes = map(json.loads, self._notes.read_text().splitlines()) if self._notes.exists() else ()
        return [one[key] for one in notes if key in one]

    def judge(self, spec, kind=recipe.ACP, **timeouts):
        from pytest_agentcontracts._engine.agents import AgentRunner

        limits = Timeouts(**timeouts)
        return Judge(AgentRunner(recipe.load(spec, self.folder, kind), limits), limits)

    def result(self, judge, title):
        """It prints the end of the story, which pytest shows if the test fails."""
        name, _, case = title.removesuffix("]").partition("[")
        suite = registry.suites()[name.partition(".")[0]]
        result = judge.judge(suite, suite.contracts[name], case or None)
        print(title, result["verdict"], result["message"], *result["timeline"][-8:], sep="\n")
        return result

    def verdicts(self, judge, titles):
        return {title: self.result(judge, title)["verdict"] for title in titles}


@pytest.fixture
def agents(tmp_path):
    return Agents(tmp_path)
