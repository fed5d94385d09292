"""From a service to a green gate, by the manual and in a project with strict pytest settings."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from pytest_agentcontracts._cli import main
from pytest_agentcontracts._cli.workflow import WORKFLOW

HERE = Path(__file__).parent
PAGE = (HERE.parents[1] / "docs/services.md").read_text(encoding="utf-8")

STRICT = """
[pytest]
filterwarnings = error
asyncio_mode = auto
asyncio_default_fixture_loop_scope = function
addopts = --cov=shop --cov-fail-under=100 --strict-markers --strict-config
"""


def shell(pytester, line):
    program, *arguments = shlex.split(line)
    return pytester.run(
        sys.executable, "-m", program.replace("agentcontracts", "pytest_agentcontracts"), *arguments
    )


@pytest.mark.slow
def test_the_manual_leads_to_a_green_gate(pytester):
    shutil.copy(HERE / "shop.py", pytester.path)
    pytester.makeini(STRICT)
    _, init, first, update, gate = re.findall(r"```console\n(.*)\n```", PAGE)
    assert "It serves shop:app." in shell(pytester, init).stdout.str()
    Path("agent_adapter.py").write_text(re.search(r"(?s)```python\n(.*?)```", PAGE)[1])
    assert shell(pytester, first).ret == 0
    few = " --agent-suite endpoint"
    assert shell(pytester, update + few).ret == 0
    assert "endpoint.disconnect_stops_the_run" in Path("agent-baseline.toml").read_text()
    assert shell(pytester, gate + few).ret == 0
    assert "Required test coverage of 100" in shell(pytester, f"{first} --cov-fail-under=100").stdout.str()


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (["app/main.py", "app/admin/main.py", "tests/main.py"], "app.main:api"),
        (["src/shop/__init__.py"], "shop:api"),
        ([".venv/main.py"], "main:app"),
    ],
)
def test_init_finds_the_application(pytester, files, found):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("import fastapi\napi: object = fastapi.FastAPI()\n", "utf-8-sig", newline="\r\n")
    assert main(["init", "fastapi"]) == 0
    exec(Path("agent_adapter.py").read_text(), names := {})
    names["MyService"].validate()
    assert names["MyService"].app == found


@pytest.mark.parametrize(
    ("imports", "wire"),
    [
        ("from anthropic import AsyncAnthropic", "anthropic-messages"),
        ("def ask():\n    from google import genai", "gemini"),
        ("import anthropic, openai", "openai-chat"),
        ("from . import anthropic", "openai-chat"),
    ],
)
def test_init_finds_the_wire(pytester, imports, wire):
    pytester.makepyfile(main=imports)
    assert main(["init", "fastapi"]) == 0
    assert f'wire = "{wire}"' in Path("agent_adapter.py").read_text()


@pytest.mark.parametrize("starter", ["fastapi", "node"])
def test_the_workflows_actions_run_on_a_supported_node(pytester, starter):
    first_on_node_24 = {"checkout": 5, "setup-python": 6, "setup-node": 5, "upload-artifact": 6}
    assert main(["init", starter]) == 0
    steps = yaml.safe_load(Path(WORKFLOW).read_text())["jobs"]["contracts"]["steps"]
    used = dict(step["uses"].removeprefix("actions/").split("@v") for step in steps if "uses" in step)
    assert all(int(version) >= first_on_node_24[name] for name, version in used.items())
    assert ("setup-node" in used) == (starter == "node")
