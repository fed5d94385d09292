"""A stand-in for a template, for the many tests that are about what pytest does with a verdict.

It plays scenarios in the test's own process, which spares each run the start of an interpreter. Runs in a
subprocess, and the tests of isolation itself, use the real thing.
"""

from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.isolation.description import Description
from pytest_agentcontracts._engine.isolation.plan import Loaded
from pytest_agentcontracts._engine.loading import load_adapter
from pytest_agentcontracts._engine.runner import run_in_process
from pytest_agentcontracts._engine.suite import LOCAL
from pytest_agentcontracts._plugin.workers import Workers
from pytest_agentcontracts._runtimes.child import pickled
from pytest_agentcontracts._runtimes.incarnation import OnThreads


class InThisProcess(Loaded):
    def __init__(self, hooks, adapter, test_file):
        self.suites, self._test_file = registry.suites(hooks), test_file
        self.adapter = adapter and load_adapter(adapter[0], registry.runtimes(hooks), adapter[1])

    def describe(self):
        drivers, suites = self.adapter.drivers.items(), self.suites.values()
        return self.adapter.source, {
            name: Description.of(driver, self.suite(LOCAL, driver), suites) for name, driver in drivers
        }

    def do(self, job):
        driver, spec = self.driver(job["driver"]), pickled.unpack(job["order"])
        played = run_in_process(OnThreads(driver), self.suite(job["suite"], driver), spec)
        return {"type": "played", "played": pickled.pack(played)}

    def preload(self, lazy):
        pass


def install(monkeypatch):
    def template(workers, adapter=None, test_file=None):
        return InThisProcess(workers._config.hook, adapter, test_file)

    monkeypatch.setattr(Workers, "template", template)
