"""What an agent is handed, what is left of it, and how fairly it is judged."""

import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

from pytest_agentcontracts import Suite, calls, check, contract, says
from pytest_agentcontracts._clock import preload, system
from pytest_agentcontracts._clock.outside import Outside
from pytest_agentcontracts._engine import registry, runner


def test_it_gets_nothing_of_the_users_and_leaves_no_process(agents, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the user's key")
    monkeypatch.setenv("GITHUB_TOKEN", "the user's token")
    assert agents.result(agents.judge(agents.toy("daemon")), "turn.tool_round_trip")["verdict"] == "passed"
    environments = agents.noted("environment")
    assert "the user's" not in str(environments)
    assert len({one["HOME"] for one in environments} - {os.environ["HOME"]}) == len(environments) == 3
    assert agents.noted("files") == agents.noted("home") == [[]] * 3
    assert not any(map(system.is_alive, agents.noted("daemon") + agents.noted("agent")))
    assert not any(os.path.exists(one["HOME"]) for one in environments)


def test_an_agent_that_dies_is_told_so_and_its_daemon_dies_too(agents):
    marker = agents.folder / "started"
    dies_later = f"first=test -e {marker} && kill -9 $PPID; true"
    judge = agents.judge(agents.toy("daemon", dies_later))
    assert agents.result(judge, "turn.answers")["verdict"] == "passed"
    marker.touch()
    result = agents.result(judge, "turn.answers")
    assert (result["verdict"], "exited with status 137" in result["message"]) == ("violated", True)
    assert not any(map(system.is_alive, agents.noted("daemon")))


@pytest.mark.slow
def test_an_agent_that_sigterm_ends_at_once_loses_its_turn(agents):
    title = "deploy.work_that_fits_the_grace_is_finished[model]"
    assert agents.verdicts(agents.judge(agents.toy()), [title]) == {title: "violated"}


@pytest.mark.slow
def test_the_tree_dies_with_pytest(agents):
    command = [sys.executable, "-m", "pytest", "--agent-acp", agents.toy("daemon", "first=tail -f /dev/null")]
    with subprocess.Popen(
        [*command, "--agent-clock=real"], cwd=agents.folder, stdout=subprocess.DEVNULL
    ) as run:
        while not agents.noted("daemon"):
            assert run.poll() is None
            time.sleep(0.05)
        run.send_signal(signal.SIGKILL)
    tree, deadline = agents.noted("daemon") + agents.noted("agent"), time.monotonic() + 30
    while any(map(system.is_alive, tree)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(system.is_alive, tree))


def test_the_model_never_calls_the_agents_own_tools_not_even_a_namesake(agents):
    judge = agents.judge(agents.toy("hides=send_message"))
    assert agents.result(judge, "turn.text_survives_intact")["verdict"] == "unsupported"
    assert set(agents.noted("called")) == {"x_transfer", "x_lookup", "world__send_message"}


def test_features_follow_from_what_it_does(agents):
    assert agents.judge(agents.toy()).features == {"sessions", "mcp", "events"}
    judge = agents.judge(agents.toy("asks"))
    assert judge.features == {"sessions", "mcp", "events", "approvals"}
    titles = [
        "session.tool_waits_for_approval",
        "session.denied_tool_never_runs[says-no]",
        "session.denied_tool_never_runs[asking-fails]",
        "session.usable_after_odd_tool_output[lone-surrogate]",
    ]
    assert agents.verdicts(judge, titles) == dict.fromkeys(titles, "passed")


@pytest.mark.parametrize("quirk", ["disguises=in-words", "disguises", "disguises=only-errors-in-words"])
def test_a_failure_as_end_turn_violates_one_contract_and_no_other(agents, quirk):
    expected = {
        "turn.failure_is_not_an_ordinary_end[refused]": "violated",
        "turn.retries_are_bounded[500]": "passed",
        "turn.garbled_reply_is_not_success[html]": "passed",
        "turn.stall_is_bounded": "passed",
    }
    assert agents.verdicts(agents.judge(agents.toy(quirk)), expected) == expected


@pytest.mark.parametrize("quirk", ["continues", "continues=forgetfully"])
def test_an_agent_may_continue_a_broken_stream_or_start_it_again(agents, quirk):
    """Either way its answer is the whole text, once."""
    judge = agents.judge(agents.toy(quirk))
    lasting = registry.suites()["stream"].contracts["stream.lasting_break_gives_no_wrong_answer"]
    suite = Suite("stream", driver=judge.driver, contracts=[lasting])  # its preflight would need tools
    result = judge.judge(suite, lasting, "clean-close")
    assert result["verdict"] == "passed", result["message"]
    assert "see that it can be restored, and only then delete" in result["timeline"][-1]["detail"]


@pytest.mark.parametrize(("when", "breaches"), [("at-once", 0), ("late", 1)])
def test_an_update_belongs_to_the_turn_that_has_announced_its_call(agents, when, breaches):
    @contract()
    async def three_turns(world, runtime):
        world.provider.script(*[calls("lookup", query="order"), says("Found.")] * 2, says("Bye."))
        for prompt in ("Find it.", "Find it again.", "Thanks."):
            await runtime.run(prompt)
        shown = [[one.point for one in turn.shown] for turn in world.history().turns]
        assert [(one.count("caller.call"), one.count("caller.result")) for one in shown] == [
            (1, 1),
            (1, 1),
            (0, 0),
        ]
        assert [one.count("caller.breach") for one in shown] == [breaches, breaches, 0]

    judge = agents.judge(agents.toy(f"titles={when}"))
    preflight = registry.suites()["turn"].preflight
    suite = Suite("own", driver=judge.driver, contracts=[three_turns], preflight=preflight)
    result = judge.judge(suite, three_turns, None)
    assert result["verdict"] == "passed", result["message"]


@pytest.fixture
def clocks(monkeypatch):
    """The clock of each run of a contract."""
    used, run_in_process = [], runner.run_in_process

    def counted(launcher, suite, spec):
        if hasattr(spec.script, "case"):
            used.append("real" if spec.timeouts.real_clock else "virtual")
        return run_in_process(launcher, suite, spec)

    monkeypatch.setattr(runner, "run_in_process", counted)
    return used


def test_a_violation_is_confirmed_on_the_real_clock(agents, clocks):
    result = agents.result(agents.judge(agents.toy()), "turn.empty_reply_is_not_an_answer[plain-stop]")
    assert result["verdict"] == "violated"
    assert result["message"].endswith("A second run, on the real clock, violated it too.")
    assert clocks == ["virtual", "real"]


@pytest.mark.parametrize(("can_be_shorter", "second"), [(False, "virtual"), (True, "real")])
def test_the_real_clock_is_tried_only_if_the_waits_can_fit(agents, clocks, can_be_shorter, second):
    @contract(level="must")
    async def waits(world, runtime):
        """It never holds."""
        world.provider.script(says("Hello."))
        await runtime.run("Hi")
        await world.sleep(0 if can_be_shorter and world.real_time else 2000)
        check(False, expected="nothing", observed="something")

    judge = agents.judge(agents.toy())
    result = judge.judge(Suite("own", driver=judge.driver, contracts=[waits]), waits, None)
    assert result["verdict"] == "violated"
    assert clocks == ["virtual", second]


@pytest.mark.parametrize(("quirk", "verdict"), [("skipped", "inconclusive"), ("once={}/flag", "passed")])
def test_a_violation_that_the_real_clock_does_not_repeat_is_no_accusation(agents, quirk, verdict):
    judge = agents.judge(agents.toy(quirk.format(agents.folder)))
    assert agents.result(judge, "turn.tool_round_trip")["verdict"] == verdict


def test_a_helper_with_a_scrubbed_environment_costs_the_agent_nothing(agents):
    helper = f"first=env -i {shlex.quote(sys.executable)} -IS -c 'import time; time.sleep(9999)' >/dev/null &"
    judge = agents.judge(agents.toy(helper))
    assert (agents.result(judge, "turn.stall_is_bounded")["verdict"], judge.remarks) == ("passed", set())


@pytest.mark.skipif(preload.obstacle() is not None, reason="needs the clock's library")
def test_the_mcp_server_is_no_outside_service_for_which_time_would_wait(agents, monkeypatch):
    waits, look = [], Outside.look
    monkeypatch.setattr(Outside, "look", lambda self: waits.extend(found := look(self)) or found)
    assert agents.result(agents.judge(agents.toy()), "turn.tool_round_trip")["verdict"] == "passed"
    assert waits == []


def test_the_real_clock_is_the_fallback_and_the_report_says_why(agents, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(agents.folder))
    monkeypatch.setenv("CC", "no-such-compiler")
    judge = agents.judge(agents.toy("asks"))
    assert agents.result(judge, "session.approval_does_not_rerun_siblings")["verdict"] == "passed"
    (remark,) = judge.remarks
    assert remark.startswith("was judged on the real clock, because the clock does not reach the process `")
    assert remark.endswith("there is no C compiler (no-such-compiler) to build the clock's library")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("quirk", "expected"),
    [
        ("toolless", {"session.remembers": "passed", "turn.tool_round_trip": "unsupported"}),
        ("mcp=${mcp_command}", {"turn.tool_round_trip": "passed"}),
        ("resumes", {"session.completed_turn_is_durable": "passed"}),
    ],
)
def test_an_agent_may_take_no_server_or_its_own_and_may_only_resume(agents, quirk, expected):
    assert agents.verdicts(agents.judge(agents.toy(quirk)), expected) == expected
    assert "run_shell_command" not in agents.noted("called")
