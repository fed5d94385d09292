"""A third party adds a wire with public names only. The wire is the one in CONTRIBUTING.md."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from pytest_agentcontracts import Wire
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._wires import DEFAULT, registry
from pytest_agentcontracts._wires.chat import ChatWire
from pytest_agentcontracts._wires.wire import CAPABILITIES, UNIVERSAL

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8").partition("## Adding a wire")[2]
LINES = re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1]

TEST = """
import json, os
import httpx, pytest
from pytest_agentcontracts import cut, says

@pytest.mark.agent_wire("lines")
def test_it(agent_world):
    agent_world.provider.script(says("Hello"), cut(says("Hello"), ending="close"))
    url, headers = os.environ["LINES_URL"], {"authorization": f"Bearer {os.environ['LINES_KEY']}"}
    body = {"history": [{"role": "user", "text": "Hi"}]}
    whole, broken = (httpx.post(f"{url}/lines/small", json=body, headers=headers).text for _ in range(2))
    assert whole.splitlines() == ["{}", '{"text": "Hello"}', '{"stop": "end"}']
    assert broken.splitlines() == whole.splitlines()[:2]
    assert agent_world.journal.requests()[0].data["request"].model == "small"
    assert not agent_world.provider.can("reasoning")
"""


def as_a_conftest(pytester):
    pytester.makeconftest(LINES)


def as_a_package(pytester):
    pytester.makepyfile(lines_wire=LINES)
    info = pytester.mkdir("lines_wire-1.dist-info")
    (info / "METADATA").write_text("Name: lines-wire\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[agentcontracts]\nlines = lines_wire\n")


@pytest.mark.parametrize("install", [as_a_conftest, as_a_package])
def test_a_third_partys_wire_serves_the_fixture(pytester, install):
    install(pytester)
    pytester.makepyfile(test_lines=TEST)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)


class Nameless(Wire):
    pass


class Unfinished(Wire):
    name = "unfinished"


class Boastful(ChatWire):
    name, capabilities = "boastful", {"reasonning"}


class Namesake(ChatWire):
    pass


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (ChatWire, "a list of Wire subclasses"),
        ([ChatWire()], "a list of Wire subclasses"),
        ([Nameless], "has no `name`"),
        ([Unfinished], r"does not define is_model_request\(\), parse\(\), render\(\)"),
        ([Boastful], "reasonning"),
        ([Namesake], "Two plugins define a wire named"),
    ],
)
def test_a_wire_that_is_declared_wrongly(request, answer, words):
    request.addfinalizer(registry.register(SimpleNamespace(pytest_agent_wires=lambda: answer)))
    with pytest.raises(Misuse, match=words):
        registry.wires()


def test_only_a_wires_own_package_names_it():
    names = "|".join(f'"{name}"' for name in registry.wires() if name != DEFAULT)
    sources = [*ROOT.glob("pytest_agentcontracts/**/*.py"), *ROOT.glob("contracts/**/*.py")]
    naming = [path for path in sources if re.search(names, path.read_text(encoding="utf-8"))]
    assert {path.parent.parent.name for path in naming} == {"_wires"}


def test_the_page_lists_each_wires_capabilities_and_variables():
    page = (ROOT / "docs/provider.md").read_text(encoding="utf-8")
    table = page.partition("## Which wire has what")[2].partition("## Framings")[0]
    rows = {
        line.split("`")[1]: line.split("|")[3:-1] for line in table.splitlines() if line.startswith("| `")
    }
    assert set(rows) == CAPABILITIES - UNIVERSAL
    for column, wire in enumerate(registry.wires().values()):
        assert {name for name, cells in rows.items() if cells[column].strip()} == set(wire.capabilities)
        assert [name for name, value in wire.variables("o", "k").items() if value and name not in page] == []


DRIVER = """
import json, os
import httpx
from pytest_agentcontracts import TurnDriver, attempt, check, contract, cut, says

URL, HEADERS = os.environ["LINES_URL"], {"authorization": f"Bearer {os.environ['LINES_KEY']}"}

class Careful(TurnDriver):
    wire = "lines"
    last = "stop"

    def run(self, prompt):
        body = {"history": [{"role": "user", "text": prompt}]}
        lines = httpx.post(f"{URL}/lines/small", json=body, headers=HEADERS).text.splitlines()
        if self.last not in json.loads(lines[-1]):
            raise ConnectionError("The stream was cut.")
        return json.loads(lines[1])["text"]

class Careless(Careful):
    last = "text"

@contract()
async def a_cut_stream_fails(world, runtime: TurnDriver):
    world.provider.script(cut(says("Hello"), ending="close"))
    outcome = await attempt(runtime.run("Hi"))
    check(world.journal.requests() and not outcome.returned, expected="a failure", observed=f"it {outcome}")
"""


@pytest.mark.parametrize("install", [as_a_conftest, as_a_package])
def test_a_driver_is_judged_on_a_third_partys_wire(pytester, install):
    install(pytester)
    pytester.makepyfile(adapter=DRIVER)
    result = pytester.runpytest_subprocess("--agent-runtime", "adapter.py", "-k", "a_cut_stream_fails")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["FAILED Careless::*"])
