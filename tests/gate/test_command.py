"""``agentcontracts``: list, show, compare, schema and pages."""

import functools
import importlib
import json
import os
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pytest_agentcontracts._cli import main
from pytest_agentcontracts._cli.pages import pages
from pytest_agentcontracts._engine import registry

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored" / "report-v1.json"
CONTRACTS = {name: one for suite in registry.suites().values() for name, one in suite.contracts.items()}


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*arguments, status=0):
        assert main(list(map(str, arguments))) == status
        return capsys.readouterr()[bool(status)]

    return command


def store(name, driver="D", **verdicts):
    """The least that a report can be."""
    shared = {"case": None, "driver": driver, "level": "must", "message": "", "timeline": []}
    results = [shared | {"id": f"turn.{id}", "verdict": verdict} for id, verdict in verdicts.items()]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"schema": 1, "results": results}), encoding="utf-8-sig")


def test_list(command):
    assert re.findall(r"^  (\S+)", command("list"), re.MULTILINE) == list(CONTRACTS)
    narrowed = re.findall(r"^  (\w+)\.\w+ +(\w+)", command("list", "turn", "--level", "should"), re.MULTILINE)
    assert set(narrowed) == {("turn", "should")}
    assert command("list", "--since", "999") == "No contract matches.\n"
    assert "Did you mean 'turn'?" in command("list", "trun", status=2)


def test_show(command):
    text = command("show", "Mine::turn.retry_after_is_honoured[date]", "--source")
    assert all(
        part in text for part in ("Rule: ", "Incident: ", "Fix: ", "async def retry_after_is_honoured")
    )
    assert "Did you mean 'turn.answers'?" in command("show", "turn.answer", status=2)


@pytest.mark.parametrize("key", ["project", "project.optional-dependencies", "dependency-groups"])
def test_init_names_what_is_wrong_with_a_pyproject_and_writes_nothing(command, key):
    Path("pyproject.toml").write_text(f"{key} = 3")
    assert "has to be a table" in command("init", status=2)
    assert not Path("agent_adapter.py").exists()


def test_schema(command):
    assert json.loads(command("schema"))["required"] == ["schema", "results"]


def test_compare_shows_what_differs(command):
    store("a.json", same="passed", broke="passed")
    store("b.json", same="passed", broke="violated", added="error")
    rows = [re.split(" {2,}", line) for line in command("compare", "a.json", "b.json").splitlines()]
    assert ["b: D", "1", "1", "-", "-", "1"] in rows
    assert [row for row in rows if row[0].startswith("turn.")] == [
        ["turn.added", "must", "not run", "error"],
        ["turn.broke", "must", "passed", "violated"],
    ]
    assert "turn.same" in command("compare", "a.json", "b.json", "--all")


def test_compare_tells_files_of_one_name_apart(command):
    store("old/r.json", one="passed")
    store("new/r.json", one="violated")
    assert re.search(r"old.r.json: D +new.r.json: D", command("compare", "old/r.json", "new/r.json"))


def test_compare_keeps_a_reports_text_as_text(command):
    store("a.json", driver="`|<b>\x1b[2J\n# x\\|", one="passed")
    assert "\x1b" not in command("compare", "a.json")
    command("compare", "a.json", "-o", "out.md")
    page = MarkdownIt("commonmark").enable("table").render(Path("out.md").read_text())
    assert "<th><code>a: `|&lt;b&gt;\\x1b[2J\\n# x\\|</code></th>" in page


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"schema": 2, "results": 7}', "has schema 2, and this release reads up to 1: upgrade"),
        (b"", "is not a report: it is not JSON"),
        (b"\x89PNG", "not UTF-8"),
        (b"[1]", 'no "schema" number'),
        (b'{"schema": 1, "results": [{}]}', "at $.results[0], 'id' is a required property"),
        (None, "cannot be read: No such file"),
    ],
)
def test_compare_refuses_what_is_no_report(command, content, words):
    if content is not None:
        Path("bad.json").write_bytes(content)
    problem = command("compare", STORED, "bad.json", status=2)
    assert "bad.json" in problem
    assert words in problem


def test_compare_does_not_overwrite_a_report(command):
    store("a.json", one="passed")
    assert "is one of the reports" in command("compare", "a.json", "-o", "a.json", "--format=text", status=2)


def test_compare_writes_into_a_pipe_and_does_not_replace_it(command):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        command("compare", STORED, "--format", "text", "-o", "pipe")
        assert reader.read() == command("compare", STORED)
    assert Path("pipe").is_fifo()


def test_a_version_1_report_still_opens(command):
    """Never edit or regenerate this file: it stands for those that users have stored."""
    assert re.search(r"turn.retry_after_is_honoured\[date\] +must +violated", command("compare", STORED))


def test_the_catalogue_pages_are_current():
    folder = ROOT / "contracts"
    committed = {path: path.read_text(encoding="utf-8") for path in folder.glob("*.md")}
    expected = pages(folder)
    stale = sorted(path.name for path in {*committed, *expected} if committed.get(path) != expected.get(path))
    assert not stale, "run `agentcontracts pages contracts`"


def test_each_contract_links_to_a_place_that_exists():
    text = "".join(pages(ROOT / "contracts").values())
    links = re.findall(r"\*\*Reference:\*\* \[.*\]\((.*)\)", text)
    assert len(links) == len(CONTRACTS)
    assert all((ROOT / "contracts" / link).is_file() for link in links)
    for contract in CONTRACTS.values():
        module, name = contract.notes.reference.split(":")
        functools.reduce(getattr, name.split("."), importlib.import_module(module))


def test_pages_do_not_replace_someones_readme(command):
    Path("README.md").write_text("mine")
    assert "was not written by this command" in command("pages", ".", status=2)
    assert [path.read_text() for path in Path().iterdir()] == ["mine"]
