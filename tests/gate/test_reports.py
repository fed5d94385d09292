import json
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt
from pytest import ExitCode

from pytest_agentcontracts._reports.markdown import report_markdown
from pytest_agentcontracts._reports.stored import read_report, schema_text

FILES = ["r.json", "r.md", "r.html"]
REPORTS = [f"--agent-report={name}" for name in FILES]
MIXED = {"first": "bad", "second[a]": "error", "second[b]": "bad", "polite": "bad", "explore": "bad"}
HOSTILE = "<script>x()</script> ``` ` | [a](http://example.com) @all\n```\n# big </details> \x1b[2J\u202e"


def closed(schema):
    """The published schema allows new keys. This copy does not, so that none goes undocumented."""
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return strict | {key: closed(value) for key, value in schema.items()}


def test_the_json_report_follows_its_schema(project):
    project.driver(MIXED)
    project.know("first", "newer", "gone")
    project.gate(*REPORTS, "--agent-explore", "2")
    schema, report = json.loads(schema_text()), project.read("r.json")
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(report, closed(schema))
    states = {one["id"]: one["baseline"]["state"] for one in report["results"] if "baseline" in one}
    assert states == {"toy.first": "known", "toy.second": "new", "toy.polite": "new", "toy.newer": "stale"}
    assert not report["run"]["passed"]
    assert "names no contract" in report["problems"][0]
    assert report["commands"]["Toy::toy.first"].endswith("adapter.py:Toy --agent-contract toy.first")


@pytest.mark.slow
def test_every_report_is_the_same_under_xdist(project):
    project.driver(MIXED)
    project.know("first", "newer", "gone")
    arguments = [*REPORTS, "--agent-explore", "2", "--agent-seed", "1"]
    project.gate(*arguments)
    serial = [(project.path / name).rename(f"serial.{name}").name for name in FILES]
    project.gate(*arguments, "-n", "2")
    assert list(map(project.read, FILES)) == list(map(project.read, serial))


@pytest.mark.parametrize("how", [(), ("-n", "1")], ids=["serial", "xdist"])
@pytest.mark.slow
def test_reports_are_written_after_ctrl_c(project, how):
    project.driver({"first": "bad", "newer": "interrupt"})
    assert project.run(*REPORTS, *how, apart=True).ret == ExitCode.INTERRUPTED
    report = project.read("r.json")
    assert report["run"]["interrupted"]
    assert "toy.first" in [one["id"] for one in report["results"]]
    assert all("Agent contracts: stopped early" in project.read(name) for name in ("r.md", "r.html"))


def test_junit_has_the_level_verdict_and_baseline(project):
    project.driver({"polite": "bad"})
    project.know("polite")
    project.gate("--junitxml=junit.xml", "-n", "1")
    case = ElementTree.parse(project.path / "junit.xml").find(".//testcase[@name='toy.polite']")
    properties = {one.get("name"): one.get("value") for one in case.iter("property")}
    assert properties == {"level": "should", "verdict": "violated", "baseline": "known"}


def test_a_runtimes_text_stays_text(project):
    project.driver({"first": HOSTILE, "polite": HOSTILE})
    terminal = project.run(*REPORTS, "--color=no").stdout.str()
    for text in (terminal, project.read("r.md"), project.read("r.html")):
        assert "\x1b" not in text
        assert "\u202e" not in text
        assert "\\x1b[2J" in text
    page = MarkdownIt("commonmark").enable("table").render(project.read("r.md"))
    assert "&lt;script&gt;x()" in page
    assert not any(tag in page for tag in ("<script", "<a ", "<h1"))
    assert page.count("</details>") == page.count("<details>") == 1


def test_no_report_holds_a_key(project, monkeypatch):
    shaped, held = "sk-proj-Abcdefghijklmnopqrstuvwx", "Zebra-Quartz-Violin-Maple-Ocean"
    monkeypatch.setenv("SEARCH_API_KEY", held)
    project.driver({"first": f"{shaped} {held}", "polite": "x" * 100 + held * 9})
    project.run(*REPORTS, "--junitxml=junit.xml")
    for name in (*FILES, "junit.xml"):
        text = (project.path / name).read_text(encoding="utf-8")
        assert "key" in text
        assert shaped[:14] not in text
        assert held[:14] not in text


def test_markdown_fits_a_pull_request_comment(project):
    project.driver({"first": "bad " * 50})
    project.run(*REPORTS)
    report = read_report(project.path / "r.json")
    (violated,) = [one for one in report.results if one["verdict"] == "violated"]
    report.results = [violated | {"id": f"toy.c{n}", "level": ("must", "should")[n % 2]} for n in range(900)]
    text = report_markdown(report)
    assert len(text) < 65_536
    assert "more results" in text


def test_a_report_that_cannot_be_written_fails_the_run_and_spares_the_others(project):
    result = project.run("--agent-report=adapter.py/r.md", "--agent-report=r.json")
    assert result.ret == ExitCode.TESTS_FAILED
    assert "could not be written" in project.read("r.json")["problems"][0]


def test_a_report_does_not_hide_a_contract_that_failed_without_a_verdict(project):
    hook = "def pytest_runtest_setup(item): assert item.name != 'toy.first'"
    project.pytester.makeconftest(f"{project.read('conftest.py')}\n{hook}")
    project.run("--agent-report", "r.json")
    (problem,) = project.read("r.json")["problems"]
    assert problem.startswith("1 contract failed without a verdict, beginning with Toy::toy.first.")


def test_an_old_report_that_passed_with_no_results_judged_nothing(tmp_path):
    (tmp_path / "r.json").write_text('{"schema": 1, "run": {"passed": true}, "results": []}')
    assert read_report(tmp_path / "r.json").outcome == "nothing was judged"
