"""A run that judges less than the baseline records is red, and prints the command that accepts that."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from pytest import ExitCode

BOTH_WAYS = pytest.mark.parametrize(
    "how", [(), pytest.param(("-n", "1"), marks=pytest.mark.slow)], ids=["serial", "xdist"]
)


def edit(project, file, old, new):
    text = project.read(file)
    assert old in text
    (project.path / file).write_text(text.replace(old, new), encoding="utf-8")


def append(project, file, text):
    (project.path / file).write_text(project.read(file) + text, encoding="utf-8")


def red_until_accepted(project, run, words):
    result = run()
    assert (result.ret, words in result.stdout.str()) == (ExitCode.TESTS_FAILED, True)
    project.pytest(*shlex.split(re.search(r"run: pytest (.*)", result.stdout.str())[1]))
    assert run().ret == ExitCode.OK


TWO_CHECKS = """
from pytest_agentcontracts import check, contract, expect

def expect_charges(said):
    expect([1] * int(said[0]), "charges", name="one charge").count(1)

@contract(level="should")
async def ours(world, runtime):
    said = await runtime.say("ours")
    expect_charges(said)
    check("a" in said, expected="it is kept", observed=said)
    check("b" in said, expected="it is kept", observed=said, name="b is kept")
    assert "c" in said
    assert "d" in said
"""


def say(project, said, contracts=TWO_CHECKS):
    project.driver({"ours": said})
    append(project, "adapter.py", contracts)


@pytest.mark.parametrize(("before", "after"), [("1", "2"), ("0", "2"), ("1", "1a"), ("1ab", "1abc")])
def test_an_entry_excuses_only_the_check_that_it_records(project, before, after):
    say(project, before)
    project.update()
    edit(project, "known.toml", 'reason = ""', 'reason = "TICKET-7"')
    say(project, f"{before} in other words".replace("d", ""))
    assert project.gate().ret == ExitCode.OK
    say(project, after)
    red_until_accepted(project, project.gate, "excuses another failure of this contract")
    assert project.known() == {"local.ours": "TICKET-7"}


@pytest.mark.parametrize(
    ("said", "old", "new"),
    [
        ("1a", "it is kept", "the runtime keeps it"),
        ("2", '"charges"', '"payments"'),
        ("2", "expect_charges", "expect_one_charge"),
        ("1a", "    expect_charges(said)", "    # More.\n    check(said, expected='any', observed='none')"),
        ("1abc", '    assert "c"', '    assert said\n    assert "c"'),
    ],
    ids=["reworded", "relabelled", "helper-renamed", "check-added", "assert-added"],
)
def test_an_entry_outlives_an_edit_of_its_contract(project, said, old, new):
    say(project, said)
    project.update()
    say(project, said, TWO_CHECKS.replace(old, new))
    project.gate().assert_outcomes(passed=5, skipped=1, xfailed=1)


SWEEP = """
from pytest_agentcontracts import check, contract, delay

@contract()
async def ours(world, runtime):
    with world.sweep(delay(1), on="store.*") as step:
        await world.store.get("a")
        await world.store.keys()
    said, point = await runtime.say("ours"), step.fired and step.fired.point
    check(point != "store.get", expected="a slow read is survived", observed="it is not")
    check(point != "store.keys" or said != "worse", expected="a listing is survived", observed="no")
"""


def test_a_known_step_of_a_sweep_does_not_hide_a_later_one(project):
    say(project, "bad", SWEEP)
    project.update()
    say(project, "worse", SWEEP)
    red_until_accepted(project, project.gate, "a listing is survived (--agent-step store.keys#1:delay-1-s)")


REFUSED = """
import httpx
from pytest_agentcontracts import check, contract

@contract()
async def ours(world, runtime):
    provider, orphan = world.provider, {"role": "tool", "tool_call_id": "none", "content": "x"}
    headers = {"authorization": f"Bearer {provider.api_key}"}
    async with httpx.AsyncClient(headers=headers, verify=False) as client:
        await client.post(f"{provider.base_url}/chat/completions", json={"model": "m", "messages": [orphan]})
    check(await runtime.say("ours") != "worse", expected="one charge", observed="two")
"""


def test_a_known_invalid_request_does_not_hide_a_failed_check(project):
    say(project, "bad", REFUSED)
    project.update()
    assert "requests_are_valid" in project.read("known.toml")
    say(project, "worse", REFUSED)
    red_until_accepted(project, project.gate, "Now:    one charge")


def test_a_case_that_passed_may_not_turn_unsupported(project):
    project.update()
    project.driver({"first": "unsupported"})
    red_until_accepted(project, project.gate, "on 1 case that it passed (toy.first). The toy says so.")


def test_what_the_real_clock_cannot_judge_is_kept(project):
    project.driver({"first": "bad"})
    project.update()
    before = project.read("known.toml")
    project.driver({"first": "unsupported", "polite": "unsupported"})
    project.update("--agent-clock", "real")
    assert project.read("known.toml") == before
    project.gate("--agent-clock", "real").stdout.fnmatch_lines(["*could not be judged on 2 cases*"])


@pytest.mark.parametrize(("before", "after"), [("", "max_wait = 9e8"), ("max_wait = 5", "")])
def test_a_bound_may_be_tightened_and_not_loosened(project, before, after):
    def declare(line):
        project.driver()
        append(project, "adapter.py", f"    {line}\n")

    declare(before)
    project.update()
    declare("max_wait = 1")
    assert project.gate().ret == ExitCode.OK
    declare(after)
    red_until_accepted(project, project.gate, "Toy has loosened max_wait")


@BOTH_WAYS
@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "class TestA",
            "import pytest\n@pytest.mark.skip(reason='later')\nclass TestA",
            "was skipped: later",
        ),
        ("class TestA", "import pytest\npytest.importorskip('no_such_sdk')\nclass TestA", "no_such_sdk"),
        ("class TestA", "class Renamed", "no longer a driver in test_a.py"),
        (None, None, "no longer a driver in test_a.py"),
    ],
    ids=["mark", "importorskip", "renamed", "deleted"],
)
def test_a_listed_driver_of_a_test_file_has_to_run(project, old, new, words, how):
    project.driver({"first": "bad"}, name="TestA", file="test_a.py")
    project.driver(name="TestB", file="test_b.py")
    gate = ["--agent-baseline", "known.toml"]
    project.pytest(*gate, "--agent-baseline-update")
    if old:
        edit(project, "test_a.py", old, new)
    else:
        (project.path / "test_a.py").unlink()
    assert project.pytest(*gate, "test_b.py").ret == ExitCode.OK
    red_until_accepted(project, lambda: project.pytest(*gate, *how), words)
    assert ("TestA.violations" in project.read("known.toml").replace('"', "")) == ("skip" in str(new))


@pytest.mark.parametrize("spec", ["adapter.py", "adapter.py:Toy"])
def test_a_listed_driver_of_an_adapter_has_to_exist(project, spec):
    def gate():
        return project.pytest("--agent-runtime", spec, "--agent-baseline", "known.toml")

    append(project, "adapter.py", "class Second(Toy): pass\n")
    project.driver(name="Elsewhere", file="other.py")
    project.update("--agent-runtime", "other.py")
    assert gate().ret == ExitCode.OK
    project.driver()
    red_until_accepted(project, gate, "Second is listed, but is no longer a driver in adapter.py")
    assert project.known("Elsewhere") == {}


def test_an_xfail_mark_does_not_hide_a_new_violation(project):
    project.update()
    project.driver({"first": "bad"})
    append(project, "adapter.py", "    import pytest\n    pytestmark = pytest.mark.xfail\n")
    red_until_accepted(project, project.gate, "hides 1 failure")


def test_a_version_1_baseline_stays_green_and_asks_for_an_update(project):
    project.driver({"first": "bad"})
    append(project, "adapter.py", "    max_wait = 9000\n")
    project.know("first")
    result = project.gate()
    assert result.ret == ExitCode.OK
    result.stdout.fnmatch_lines(["*does not record which check Toy fails*bounds*--agent-baseline-update"])
    project.update()
    assert project.known() == {"toy.first": "why"}
    assert "does not record" not in project.gate().stdout.str()


def test_an_update_migrates_a_stored_baseline_whole(project):
    shutil.copy(Path(__file__).parent / "stored" / "baseline-v1.toml", project.baseline)
    before = project.read("known.toml")
    project.update()
    assert project.read("known.toml").startswith(before.replace("version = 1", "version = 3"))


@pytest.mark.parametrize(
    ("path", "runs"), [(".", True), ("agent", True), ("agent/adapter.py", True), ("test_plain.py", False)]
)
def test_a_path_that_covers_the_adapter_runs_the_configured_gate(project, path, runs):
    (project.path / "agent").mkdir()
    project.driver({"first": "bad"}, file="agent/adapter.py")
    project.pytester.makepyfile(test_plain="def test_plain(): pass")
    result = project.pytest(path, "-o", "agent_runtime=agent/adapter.py", "--agent-report=r.md")
    assert result.ret == (ExitCode.TESTS_FAILED if runs else ExitCode.OK)
    assert result.stdout.str().count("agent/adapter.py were left out") == (not runs)
    assert ("nothing was judged" in project.read("r.md")) == (not runs)


def test_the_summary_ends_with_what_was_not_judged(project):
    project.driver({"first": "unsupported"}, features=["spare"])
    assert project.run("-ra").outlines[-3:-1] == [
        "Not judged: 2 cases (-v says why). For 1 of them: The toy says so.",
        'To judge 1 more, if the runtime has that: add "extra" to Toy\'s features.',
    ]
    assert project.run("-v").outlines[-4:-1] == [
        "Not judged. Declare a feature only if the runtime has it.",
        "  1 case on Toy: The toy says so.",
        '  1 case on Toy: declare features = {"extra", "spare"}',
    ]


SECOND_CTRL_C = """
import _pytest._code
def interrupted_again(*args, **kwargs):
    raise KeyboardInterrupt
def pytest_runtest_setup(item):
    if item.name == "toy.newer":
        _pytest._code.ExceptionInfo.from_current = interrupted_again
        raise KeyboardInterrupt
"""
AT_THE_END = "import os, pytest\ndef pytest_runtest_setup(item):\n    if item.name == 'toy.newer': "


@pytest.mark.parametrize(
    ("conftest", "how"),
    [
        (AT_THE_END + "os._exit(0)", ()),
        (AT_THE_END + "os.kill(os.getpid(), signal.SIGKILL)", ()),
        (AT_THE_END + "os._exit(0)", ("-n", "1")),
        (AT_THE_END + "pytest.exit('enough', returncode=0)", ()),
        (SECOND_CTRL_C, ()),
        ("import no_such_application", ()),
        ("", ("--agent-baseline", "missing.toml")),
    ],
    ids=["exit", "kill", "dead-worker", "pytest-exit", "two-ctrl-c", "broken-conftest", "usage-error"],
)
@pytest.mark.slow
def test_no_report_says_passed_after_a_run_that_was_not_whole(project, conftest, how):
    reports = ["--agent-report=r.json", "--agent-report=r.md", "--agent-report=r.html"]
    project.run(*reports)
    assert project.read("r.json")["run"]["passed"]
    append(project, "conftest.py", f"\n{conftest}\n")
    project.run(*reports, *how, apart=True)
    assert not project.read("r.json")["run"]["passed"]
    assert all("Agent contracts: stopped early" in project.read(name) for name in ("r.md", "r.html"))


def test_listing_the_tests_leaves_the_reports_alone(project):
    project.run("--agent-report=r.json")
    project.run("--agent-report=r.json", "--collect-only")
    assert project.read("r.json")["run"]["passed"]


def test_a_case_that_needs_two_features_gets_no_line_of_its_own():
    from pytest_agentcontracts._reports.unjudged import declaration, not_judged

    needs = [["usage"], ["images"], ["usage", "images"], ["usage", "fallback"]]
    case = {"driver": "D", "verdict": "unsupported", "id": "turn.x"}
    lines = list(not_judged([case | {"declaration": declaration([], one)} for one in needs]))
    assert [line.partition(": ")[2] for line in lines[1:]] == [
        'declare features = {"fallback", "usage"}',
        'declare features = {"images"}',
        'declare features = {"usage"}',
        "declare several of those",
    ]


def test_a_long_silence_says_what_the_run_is_at(project):
    project.driver({"first": "bad"})
    project.pytester.makepyfile(
        slow="""
        import time
        from pytest_agentcontracts._plugin import pulse

        pulse.SILENCE, write = 0.05, pulse.clip

        def pytest_runtest_call():
            said = []
            pulse.clip = lambda *words: said.append(1) or write(*words)
            while len(said) < 2:
                time.sleep(0.01)
        """
    )
    result = project.run("-p", "slow", "-k", "first", apart=True)
    result.stderr.fnmatch_lines(["0 done. Still at *first* (* s)"])
