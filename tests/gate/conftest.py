"""A project with a toy suite, whose verdicts each test chooses. Real runtimes are in test_new_user.py."""

import json

# pytester unloads whatever a run in this process imports, and these must be loaded just once.
import jinja2  # noqa: F401
import pytest

import agentcontracts_reference.adapter  # noqa: F401
import pytest_agentcontracts._baseline.updating
import pytest_agentcontracts._plugin.run  # noqa: F401
import unisolated
from pytest_agentcontracts._baseline.reading import read_baseline

SUITE = '''
import os, signal
from abc import abstractmethod
from pytest_agentcontracts import (
    Driver, Exploration, Suite, check, contract, inconclusive, misuse, unsupported,
)

class ToyDriver(Driver):
    known_features = frozenset({"extra", "spare"})

    @abstractmethod
    async def say(self, name): ...

async def play(runtime, name):
    said = await runtime.say(name)
    if said == "interrupt" and not os.path.exists("interrupted"):  # a scenario may be played twice
        open("interrupted", "w").close()
        os.kill(int(os.environ["TOY_PYTEST"]), signal.SIGINT)
    if end := {"inconclusive": inconclusive, "error": misuse, "unsupported": unsupported}.get(said):
        end("The toy says so.")
    check(said == "passed", expected="passed", observed=said)

@contract()
async def first(world, runtime):
    """The first rule holds.

    Incident: it did not.
    Fix: make it hold.
    Source: https://example.com/an-incident-report
    """
    await play(runtime, "first")

@contract(cases=["a", "b"])
async def second(world, runtime, case):
    await play(runtime, f"second[{case}]")

@contract(level="should")
async def polite(world, runtime):
    await play(runtime, "polite")

@contract(needs={"extra"})
async def extra(world, runtime):
    await play(runtime, "extra")

@contract(edition=2)
async def newer(world, runtime):
    await play(runtime, "newer")

async def workload(world, runtime, choose):
    await play(runtime, "explore")

SUITE = Suite(
    "toy",
    driver=ToyDriver,
    contracts=[first, second, polite, extra, newer],
    exploration=Exploration(workload=workload, faults={}, invariants=[]),
)
'''

CONFTEST = """
import os, signal
import toy

os.environ.setdefault("TOY_PYTEST", str(os.getpid()))  # xdist's workers and ours inherit it

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"

def pytest_agent_suites():
    return [toy.SUITE]
"""

DRIVER = """
from toy import ToyDriver

class {name}(ToyDriver):
    features = {features!r}

    async def say(self, name):
        return {verdicts!r}.get(name, "passed")
"""


class Project:
    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        self.baseline = self.path / "known.toml"
        pytester.makepyfile(toy=SUITE)
        pytester.makeconftest(CONFTEST)
        pytester.makeini("[pytest]\naddopts = -p xdist.plugin -p no:cacheprovider")
        self.driver()

    def driver(self, verdicts=None, *, features=(), name="Toy", file="adapter.py"):
        source = DRIVER.format(name=name, features=features, verdicts=verdicts or {})
        (self.path / file).write_text(source, encoding="utf-8")

    def know(self, *entries, features=()):
        head = f"version = 1\n[drivers.Toy]\nfeatures = {list(features)}\n[drivers.Toy.violations]\n"
        self.baseline.write_text(head + "".join(f'"toy.{entry}" = "why"\n' for entry in entries))

    def known(self, driver="Toy"):
        """The reason of each entry."""
        return read_baseline(self.baseline).drivers[driver].violations

    def pytest(self, *arguments, apart=False):
        """xdist and signals need a process of their own."""
        apart = apart or "-n" in arguments
        return (self.pytester.runpytest_subprocess if apart else self.pytester.runpytest)(*arguments)

    def run(self, *arguments, **how):
        return self.pytest("--agent-runtime", "adapter.py", *arguments, **how)

    def gate(self, *arguments, **how):
        return self.run("--agent-baseline", "known.toml", *arguments, **how)

    def update(self, *arguments, **how):
        return self.gate("--agent-baseline-update", *arguments, **how)

    def read(self, name):
        text = (self.path / name).read_text(encoding="utf-8")
        return json.loads(text) if name.endswith(".json") else text


@pytest.fixture(autouse=True)
def a_new_users_plugins(monkeypatch):
    """The frameworks' own plugins are installed here, and slow to load."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "pytest_agentcontracts")


@pytest.fixture
def project(pytester, monkeypatch):
    # A test rewrites its adapter within a second, which cached bytecode would not notice.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    unisolated.install(monkeypatch)
    monkeypatch.setenv("TOY_PYTEST", "")  # so that it is put back afterwards
    monkeypatch.delenv("TOY_PYTEST")
    return Project(pytester)
