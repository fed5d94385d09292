"""Judges an adapter's drivers in real workers, without the cost of starting pytest."""

import contextlib
from dataclasses import replace

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.isolation.isolated import Isolated
from pytest_agentcontracts._engine.isolation.plan import Plan
from pytest_agentcontracts._engine.isolation.template import Isolation, Template
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._engine.local import local_suite
from pytest_agentcontracts._kernel.timeouts import Timeouts

SUITES = registry.suites()


class Adapter:
    def __init__(self, isolation, file, variables):
        plan = Plan(adapter=(file.name, file.parent), folder=file.parent)
        self.template = Template(isolation, replace(plan, environment={**plan.environment, **variables}))
        self.drivers, self._timeouts = self.template.describe()[1], isolation.timeouts

    def judge(self, name):
        driver = self.drivers[name].stand_in(SUITES.values())
        return Judge(Isolated(driver, self.template, [name]), self._timeouts)

    def results(self, name, *titles):
        judge = self.judge(name)
        local = local_suite(judge.driver, [self.drivers[name].module()], SUITES.values())
        return results(judge, titles, local)


def results(judge, titles, local=None):
    """By title, such as ``turn.answers`` or ``turn.retries_are_bounded[500]``."""
    found = {}
    for title in titles:
        name, _, case = title.removesuffix("]").partition("[")
        suite = SUITES.get(name.partition(".")[0], local)
        found[title] = judge.judge(suite, suite.contracts[name], case or None)
    return found


@contextlib.contextmanager
def adapter(file, timeouts=None, **variables):
    with contextlib.closing(Isolation(timeouts or Timeouts(), lambda text: "continue\n")) as isolation:
        yield Adapter(isolation, file, variables)
