"""The command line, as a user types it."""

import shlex

import pytest

ADAPTER = "--agent-runtime", "adapter.py"
ANSWERS = "--agent-contract", "turn.answers"
VIOLATED_SHOULD = "--agent-contract", "turn.failing_tool_is_reported"
NO_TIMEOUT = "AsyncClient(", "AsyncClient(timeout=None, "


def test_a_violation_reads_like_an_incident_note_and_its_command_runs_just_it(project):
    project.adapter(NO_TIMEOUT)
    project.write("test_unrelated.py", "def test_unrelated(): assert False")
    result = project.run(
        *ADAPTER, "--agent-suite", "turn", "-k", "stall or reasoning or failing_tool or answers"
    )
    assert result.ret == 1
    result.stdout.fnmatch_lines(
        [
            "VIOLATED (must): turn.* on Loop",
            "Rule: *",
            "Expected: *",
            "Observed: *",
            ">  *",
            "Incident: *",
            "Fix: *",
            "Run just this:",
            "*= agent contracts =*",
            "driver *passed *violated *unsupported",
            "Loop *",
        ]
    )
    assert "test_unrelated" not in result.text
    assert "Traceback" not in result.text and "_judge.py" not in result.text
    command = result.outlines[result.outlines.index("Run just this:") + 1]
    project.run(*shlex.split(command)[1:]).assert_outcomes(failed=1, deselected=None)


@pytest.mark.parametrize(("how", "timelines"), [((), 1), (("-n", "1"), 1), (("-v",), 3)])
def test_one_timeline_is_shown_for_each_cause(project, monkeypatch, how, timelines):
    monkeypatch.setenv("CI", "true")  # where pytest's short summary has each message in full
    project.adapter()
    cases = [f"turn.transient_error_is_retried[{one}]" for one in ("500", "overloaded", "429-with-a-hint")]
    result = project.run(
        *ADAPTER,
        *(f"--agent-contract={one}" for one in cases),
        "--junitxml=j.xml",
        "--agent-level=should",
        *how,
        autoload="-n" in how,
    )
    result.assert_outcomes(failed=3, deselected=None)
    assert result.text.count("Run just this:") == timelines
    assert ("The same cause is likely in 2 more cases" in result.text) == (timelines == 1)
    assert (project.path / "j.xml").read_text().count("Run just this:") >= 3


def test_the_level_decides_whether_a_should_fails_the_run(project):
    project.adapter()
    shown = project.run(*ADAPTER, *VIOLATED_SHOULD, "-v")
    assert (shown.ret, "Loop::turn.failing_tool_is_reported: it raised ToolError" in shown.text) == (0, True)
    assert project.run(*ADAPTER, *VIOLATED_SHOULD, "--agent-level", "should").ret == 1


def test_a_run_that_judged_nothing_fails(project):
    project.adapter()
    result = project.run(*ADAPTER, "--agent-suite", "stream")
    assert (result.ret, "No contract was judged" in result.text) == (1, True)


def test_ini_keys_a_dotted_module_a_class_and_changed_bounds(project):
    project.adapter(name="app/agent.py", more="class Patient(Loop):\n    max_attempts = 20\n")
    ini = "[pytest]\nagent_runtime = app.agent:Patient\nagent_suite = turn\nagent_report = out/report.json\n"
    project.write("tox.ini", ini)
    result = project.run("-k", "turn.answers")
    assert "Patient sets max_attempts = 20" in result.text
    assert [(one["driver"], one["verdict"]) for one in project.results("out/report.json")] == [
        ("Patient", "passed")
    ]


def test_a_file_with_a_bom_and_crlf_can_import_its_sibling(project):
    project.adapter(name="deep/sibling.py")
    text = "\ufefffrom sibling import Loop\r\n\r\nclass Mine(Loop):\r\n    pass\r\n"
    (project.path / "deep/my adapter.py").write_bytes(text.encode())
    result = project.run("--agent-runtime", "deep/my adapter.py", *ANSWERS, "-v")
    result.stdout.fnmatch_lines(["Mine::turn.answers PASSED*"])
    assert "Loop::" not in result.text


def test_a_driver_class_in_a_test_file_needs_no_option_also_under_xdist(project):
    project.adapter(("class Loop", "class TestLoop"), name="test_agent.py")
    result = project.run("-p", "xdist", "-n", "2", "-v", "-k", "turn.answers")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*PASSED test_agent.py::TestLoop::turn.answers*", "TestLoop *turn *must *1"])


@pytest.mark.slow
def test_the_report_is_the_same_under_xdist_and_last_failed_works(project, monkeypatch):
    monkeypatch.setenv("PYTEST_ADDOPTS", "--agent-edition 1")
    project.adapter(NO_TIMEOUT)
    failed = project.run(*ADAPTER, "--agent-report", "one.json").parseoutcomes()["failed"]
    project.run(*ADAPTER, "--agent-report", "two.json", "-p", "xdist", "-n", "2")
    assert project.results("one.json") == project.results("two.json")
    assert len(project.results("one.json")) > 100
    outcomes = project.run(*ADAPTER, "--lf").parseoutcomes()
    assert (outcomes["failed"], outcomes.get("passed")) == (failed, None)


def test_it_loads_once_with_autoload_and_can_be_switched_off(project):
    project.adapter()
    project.write("test_plain.py", "def test_plain(): pass")
    assert project.run("-p", "pytest_agentcontracts", *ADAPTER, *ANSWERS, autoload=True).ret == 0
    assert project.run("-p", "no:pytest_agentcontracts", autoload=True).ret == 0
    assert (
        "unrecognized arguments"
        in project.run("-p", "no:pytest_agentcontracts", *ADAPTER, autoload=True).text
    )


BROKEN_FILES = {
    "missing": (None, "adapter.py does not exist"),
    "syntax": ("def (", "failed to import: SyntaxError"),
    "import": ("import no_such_package", "No module named 'no_such_package'"),
    "no-driver": ("x = 1", "defines no driver. Add a subclass of TurnDriver"),
    "no-run": ("class A(TurnDriver): pass", "A: It does not define run()"),
    "wire": ("class A(TurnDriver):\n wire = 'openai_chat'\n run = print", "Did you mean 'openai-chat'?"),
    "feature": ("class A(TurnDriver):\n features = {'session'}\n run = print", "Did you mean 'sessions'?"),
    "bound": ("class A(TurnDriver):\n max_wait = '60'\n run = print", "`max_wait` must be a finite number"),
}


@pytest.mark.parametrize("kind", BROKEN_FILES)
def test_a_broken_adapter_file_gets_one_short_message(project, kind):
    text, words = BROKEN_FILES[kind]
    if text is not None:
        project.write("adapter.py", f"from pytest_agentcontracts import TurnDriver\n{text}")
    result = project.run(*ADAPTER)
    assert (result.ret, words in result.text, len(result.text.split("\n")) < 6) == (4, True, True), (
        result.text
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--agent-suite", "turns"), "Did you mean 'turn'?"),
        (("--agent-suite", "hold"), "need a HoldDriver"),
        (("--agent-level", "shuold"), "Did you mean 'should'?"),
        (("--agent-contract", "turn.answer"), "Did you mean 'turn.answers'?"),
        (("--agent-timeout", "soon"), "takes a number of seconds"),
        (("--agent-runtime", "adapter.py:Lop"), "Did you mean 'Loop'?"),
        (("--agent-runtime", "referense"), "No module named 'referense'"),
    ],
)
def test_a_bad_option_names_the_cause(project, arguments, words):
    project.adapter()
    result = project.run(*ADAPTER, *arguments)
    assert (result.ret, words in result.text) == (4, True), result.text


FIRST_LINE = "        provider = self.world.provider\n"
MISWIRED = {
    "no-string": (('return message["content"]', "return message"), "returned dict, not a string"),
    "no-contact": (
        (FIRST_LINE, "        return 'Hi'\n"),
        "never contacted the fake provider: run() returned",
    ),
    "real-provider": (
        ("{provider.base_url}", "https://provider.invalid/v1"),
        "tried to reach provider.invalid",
    ),
    "own-key": (("provider.api_key", "'mine'"), "another key"),
    "path": (("{provider.base_url}", "{provider.base_url}/v1"), "asked for POST /v1/v1/chat/completions"),
    "wire": (("(TurnDriver):", "(TurnDriver):\n    wire = 'anthropic-messages'"), "Set wire = 'openai-chat'"),
    "setup": (
        ("(TurnDriver):", "(TurnDriver):\n    def setup(self): 1 / 0"),
        "setup raised ZeroDivisionError",
    ),
}


@pytest.mark.parametrize("kind", MISWIRED)
@pytest.mark.slow
def test_a_miswired_adapter_fails_once(project, kind):
    edit, words = MISWIRED[kind]
    project.write(
        "conftest.py", "import socket\nsocket.getaddrinfo = None  # so that no fault can leak a lookup"
    )
    project.adapter(edit)
    result = project.run(
        *ADAPTER, "--agent-report", "report.json", *(("-p", "xdist", "-n", "2") * (kind == "setup"))
    )
    outcomes = result.parseoutcomes()
    assert (outcomes["failed"], outcomes.get("passed"), words in result.text) == (1, None, True), result.text
    assert {one["verdict"] for one in project.results()} == {"error", "unsupported"}
    assert "declare features" not in result.text


def test_a_runtime_that_always_spins_gets_verdicts_and_pytest_exits(project):
    project.adapter((FIRST_LINE, "        while True: pass\n"))
    result = project.run(*ADAPTER, "-k", "answers or round_trip", "--agent-timeout", "1")
    assert result.parseoutcomes()["failed"] == 2
    assert "in run: while True: pass" in result.text


def test_on_the_real_clock_a_long_wait_is_unsupported(project):
    contracts = [f"--agent-contract=turn.{name}" for name in ("answers", "stall_is_bounded")]
    project.run(
        *("--agent-runtime", "reference:ReferenceChat", "--agent-clock", "real", "--agent-real-limit", "4"),
        *(*contracts, "--agent-report", "report.json"),
    )
    answers, stall = project.results()
    assert (answers["verdict"], stall["verdict"]) == ("passed", "unsupported")
    assert "more than 4 s of real time" in stall["message"]
