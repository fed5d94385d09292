"""Judging runtimes other than the reference, which have to pass too."""

import re
from pathlib import Path

from pytest_agentcontracts import Suite, contract
from pytest_agentcontracts._engine.judge import Judge

DOCS = Path(__file__).parents[2] / "docs"


def documented(page, name):
    """The driver that a page of the manual shows."""
    [source] = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.S)
    names = {}
    exec(compile(source, page, "exec"), names)
    return names[name]


def not_passed(suite, driver):
    """The verdict of each contract that has a case which does not pass."""
    driver.validate()
    judge = Judge(driver)
    results = [
        judge.judge(suite, one, case) for one in suite.contracts.values() for case in one.cases or [None]
    ]
    return {result["id"]: result["verdict"] for result in results if result["verdict"] != "passed"}


def judged(story, driver, fakes):
    """Run `story(world, runtime)` as a contract, for the sake of the world and its clock."""
    one = contract()(story)
    return Judge(driver).judge(Suite("story", driver=driver, contracts=[one], fakes=fakes), one, None)


def play(story, driver, fakes):
    result = judged(story, driver, fakes)
    assert result["verdict"] == "passed", result["message"]
