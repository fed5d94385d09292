"""The README and CONTRIBUTING.md say what really happens, and the project installs in each way they name."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentcontracts_suites import turn
from mutants import Mutant
from pytest_agentcontracts import Suite
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readmes_adapter_gets_the_failure_that_it_shows(project):
    project.write("my_adapter.py", re.search(r"(?s)```python\n(.*?)```", README)[1])
    shown = re.search(r"(?s)```text\n(.*?)```", README)[1]
    result = project.run(*re.search(r"  pytest (.*)", shown)[1].split())
    assert shown in result.text


def test_the_readme_is_short_and_every_link_in_the_manual_leads_somewhere():
    assert len(README.splitlines()) < 150
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")]
    prose = {page: re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8")) for page in pages}
    links = [(page, link) for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", prose[page])]
    assert len(links) > 30
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_contributors_contract_passes_the_reference_and_catches_its_mutant():
    source, mutant = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text())[:2]
    exec(source, names := dict(vars(turn.retries)))
    contract = names["request_timeout_is_retried"]
    with eval(mutant, {"Mutant": Mutant}).drivers() as broken:
        drivers = registry.runtimes()["reference"][0], broken[0]
        suite = Suite("turn", driver=turn.SUITE.driver, contracts=[contract])
        verdicts = [Judge(driver).judge(suite, contract, None)["verdict"] for driver in drivers]
    assert verdicts == ["passed", "violated"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.slow
def test_it_installs_with_nothing_but_its_dependencies_and_runs_in_an_empty_folder(tmp_path, source):
    uv, copy = (sys.executable, "-m", "uv", "--quiet"), tmp_path / "copy"
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        run(*uv, "build", cwd=copy)  # by way of the source distribution
        requirement = next(copy.glob("dist/*.whl"))
    else:
        author = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        for command in (("init",), ("add", "."), (*author, "commit", "-m", "Copy")):
            run("git", *command, cwd=copy)
        requirement = f"git+{copy.as_uri()}"
    run(*uv, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
    run(*uv, "pip", "install", "--python", "venv", requirement, cwd=tmp_path)
    (empty := tmp_path / "empty").mkdir()
    selection = "--agent-suite", "turn,verbs", "-k", "retries_are_bounded or one_winner"
    output = run(tmp_path / "venv/bin/pytest", "--agent-runtime", "reference", *selection, cwd=empty)
    assert re.search(r"ReferenceChat +\d+.*\nReferenceVerbs +1", output)
    run(tmp_path / "venv/bin/agentcontracts", "init", "node", cwd=empty)
    assert (empty / "agentcontracts-shim/index.mjs").is_file()
