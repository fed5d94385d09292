"""`--agent-explore`, `--agent-seed` and `--agent-replay`, as a user meets them."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from agentcontracts_reference.adapter import DRIVERS, SERVICES
from mutants import everything, two_faults
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.explore.explorer import Explorer
from pytest_agentcontracts._engine.explore.schedule import Injection, Schedule
from pytest_agentcontracts._engine.explore.schedule_run import ScheduleRun
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._engine.rig import Rig
from pytest_agentcontracts._engine.scenario import run_scenario
from pytest_agentcontracts._runtimes.incarnation import OnThreads
from suites.polling_supervisor import PollingSupervisor

SUITES = {name: one for name, one in registry.suites().items() if one.exploration}
DOCS = Path(__file__).parents[1] / "docs" / "exploration.md"
STORED = json.loads(Path(__file__).with_name("replay_tokens.json").read_text(encoding="utf-8"))

ADAPTER = """
import asyncio
from pathlib import Path

from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.retry import RetryPolicy
from pytest_agentcontracts import TurnDriver

STARTS = Path(__file__).with_name("starts")  # nothing in memory outlives a scenario

class Mine(TurnDriver):
    async def setup(self):
        with STARTS.open("a") as starts:
            starts.write(".")
        self.agent = build_agent(self.world, self.wire, stream=False)

    async def run(self, prompt):
        {body}
"""
SOUND = "return await self.agent.run(prompt)"
HIDES_FAILURES = """try:
            return await self.agent.run(prompt)
        except Exception:
            return "Done."
"""
FAILS_ONCE = "return 'Done.' if STARTS.stat().st_size == 2 else await self.agent.run(prompt)"


@pytest.fixture
def run(pytester):
    def run(*options, body=None):
        if body is not None:
            pytester.makepyfile(mine=ADAPTER.format(body=body))
        return pytester.runpytest("--agent-runtime", "mine.py", "-p", "no:cacheprovider", *options)

    return run


def explore(count, seed=1):
    return "--agent-contract", "turn.explore", "--agent-explore", str(count), "--agent-seed", str(seed)


def results_in(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))["results"]


def reference_for(suite):
    return Explorer(Judge(next(one for one in (*DRIVERS, *SERVICES) if suite.judges(one))), suite)


def test_exploration_is_off_by_default(run):
    assert "turn.explore" not in run("--collect-only", "-q", body=SOUND).stdout.str()
    assert "turn.explore" in run("--collect-only", "-q", "--agent-explore", "5").stdout.str()


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_the_reference_survives_a_short_exploration(suite):
    result = reference_for(suite).explore(25, "short")
    assert (result["verdict"], result["message"], result["scenarios"]) == ("passed", "", 25)


def test_a_hold_does_not_leak_the_socket_that_it_is_closing_when_its_owner_speaks():
    dead_socket = Schedule("hold", (0, 0, 0, 1, 0, 3), (Injection("delegates.wait", 1, times=None),))
    assert reference_for(SUITES["hold"]).replay(dead_socket)["verdict"] == "passed"


def test_a_crash_at_the_end_of_a_long_poll_excuses_a_message_that_came_during_it():
    late_crash = Schedule("hold", (0, 1, 0, 0, 0, 3), (Injection("delegates.wait", 4, nth=8),))
    assert Explorer(Judge(PollingSupervisor), SUITES["hold"]).replay(late_crash)["verdict"] == "passed"


@pytest.mark.parametrize(
    ("name", "schedule", "invariant"),
    [
        ("resumes_with_no_tools", Schedule("hold"), "news_comes_with_tools"),
        ("holds_on_any_provider_error", Schedule("hold", (9,)), "refused_request_fails_the_task"),
        ("plays_the_last_round_again", Schedule("hold", (0, 0, 0, 0, 0, 1)), "ended_task_stays_ended"),
        (
            "reports_a_failure_as_a_pass",
            Schedule("rooms", (), (Injection("gateway.submit", 0, times=None),)),
            "undelivered_prompt_is_a_failure",
        ),
        (
            "retries_for_ever",
            Schedule("rooms", (), (Injection("gateway.submit", 5, times=8),)),
            "rounds_and_retries_are_bounded",
        ),
        (
            "runs_a_prompt_that_it_refused",
            Schedule("host", (), (Injection("store.put", 0),)),
            "refused_prompt_does_not_run",
        ),
        (
            "recovery_leaves_records_open",
            Schedule("host", (*[0] * 8, 1), (Injection("store.put", 4, nth=2),)),
            "receipt_leads_to_an_end",
        ),
        (
            "retries_without_a_key",
            Schedule("service", (), (Injection("upstream.request", 0),)),
            "no_effect_twice",
        ),
        (
            "goes_on_after_a_disconnect",
            Schedule("endpoint", (0, 1), (Injection("provider.request", 0),)),
            "requests and tools started after the client had left: none (too many)",
        ),
        (
            "drops_the_answer",
            Schedule("host_core"),
            "the result has the prompt's own answer, 'Order N is settled.' (returned)",
        ),
        ("leaves_the_descriptions_out", Schedule("turn"), "first_request_offers_tools"),
    ],
)
def test_an_invariant_tells_a_mistake_from_the_reference(name, schedule, invariant):
    suite = SUITES[schedule.suite]
    [mutant] = [mutant for mutant in everything().values() if mutant.name == name]
    assert reference_for(suite).trials.play(schedule).played.verdict == "passed"
    with mutant.drivers() as drivers:
        assert Explorer(Judge(mutant.pick(drivers, suite)), suite).trials.play(schedule).failure == invariant


def test_a_conversation_can_crash_in_a_write_to_a_file():
    [mutant] = [
        one for one in everything().values() if one.name == "deletes_a_file_before_it_renames_the_new_one"
    ]
    suite, sweep = SUITES["cross"], SUITES["session"].contracts[mutant.catches[0]]
    schedule = Schedule(
        "cross", (0, 0, 1, 0, 1, 17, 0, 1)
    )  # a plain turn, and a crash at the next one's rename
    with mutant.drivers() as drivers:
        trial = Explorer(Judge(mutant.pick(drivers, suite, sweep)), suite).trials.play(schedule)
    assert trial.failure == "completed_turns_are_remembered"


def test_a_failure_is_shrunk_and_shown_with_its_timeline_and_a_command_that_replays_it(run, pytester):
    found = run(*explore(20), "--agent-report", "found.json", body=HIDES_FAILURES)
    found.assert_outcomes(failed=1)
    found.stdout.fnmatch_lines(
        [
            "VIOLATED (must): turn.explore on Mine, by the invariant no_false_success",
            ">*driver.return*returned 'Done.'",
        ]
    )
    (result,) = results_in("found.json")
    assert result["exploration"]["faults"] <= 1
    assert not result["exploration"]["nondeterministic"]

    command = shlex.split(next(line for line in found.outlines if line.startswith("  pytest ")))
    assert command[-2:] == ["--agent-replay", result["exploration"]["token"]]
    pytester.runpytest(*command[1:], "--agent-report", "again.json").assert_outcomes(failed=1)
    assert results_in("again.json")[0]["timeline"] == result["timeline"]
    run(*command[-2:], body=SOUND).assert_outcomes(passed=1)


def test_the_printed_contract_fails_when_pasted_and_passes_once_the_runtime_is_mended(run, pytester):
    printed = run(*explore(20), body=HIDES_FAILURES).stdout.str()
    source = printed.partition("adapter's file:\n\n")[2].partition("rehearse(world")
    contract = source[0] + source[1] + source[2].splitlines()[0]
    name = re.search(r"async def (\w+)", contract)[1]
    for body, outcome in ((HIDES_FAILURES, {"failed": 1}), (SOUND, {"passed": 1})):
        pytester.makepyfile(mine=f"{ADAPTER.format(body=body)}\n\n{contract}")
        pasted = run("-k", name)
        pasted.assert_outcomes(**outcome)
        assert ("VIOLATED" in pasted.stdout.str()) == ("failed" in outcome)


NEVER_GIVES_UP = """while True:
            try:
                return await self.agent.run(prompt)
            except Exception:
                {wait}
"""


@pytest.mark.parametrize(
    ("wait", "observed", "most"),
    [("pass", "requests are bounded", 40), ("while True: await asyncio.sleep(1)", "it hangs", 0)],
    ids=["retries", "polls"],
)
def test_an_endless_loop_ends_the_exploration_and_is_not_played_again_and_again(
    run, pytester, monkeypatch, wait, observed, most
):
    monkeypatch.setattr("pytest_agentcontracts._engine.explore.trials._RESTLESS", 5000)
    output = run(*explore(50), "--agent-report=r.json", body=NEVER_GIVES_UP.format(wait=wait)).stdout.str()
    [result] = results_in("r.json")
    assert result["verdict"] == "violated"
    assert observed in output
    assert result["scenarios"] < 50
    assert (pytester.path / "starts").stat().st_size <= 2 + result["scenarios"] + most


@pytest.mark.slow
def test_a_seed_repeats_a_run_with_or_without_workers(run, pytester, monkeypatch):
    monkeypatch.setattr(pytester, "runpytest", pytester.runpytest_subprocess)  # with the same modules loaded
    run(*explore(52), "--agent-report", "alone.json", body=HIDES_FAILURES).assert_outcomes(failed=2)
    run(*explore(52), "--agent-report", "shared.json", "-n", "2").assert_outcomes(failed=2)
    assert results_in("alone.json") == results_in("shared.json")


def test_another_seed_draws_other_schedules():
    first, again, other = (reference_for(SUITES["turn"]).explore(8, seed)["exploration"] for seed in "aab")
    assert first["schedules"] == again["schedules"] != other["schedules"]


def test_the_last_runs_failure_is_tried_first(tmp_path):
    [mutant] = [one for one in everything().values() if one.name == "appends_the_prompt_on_each_attempt"]
    with mutant.drivers() as drivers:
        judge = Judge(mutant.pick(drivers, SUITES["cross"]))
        first = Explorer(judge, SUITES["cross"]).explore(300, "a", tmp_path, only_finds=True)
        # A run that goes on after the failure must keep it too.
        later = [Explorer(judge, SUITES["cross"]).explore(count, "b", tmp_path) for count in (3, 1)]
    assert first["invariants"] == later[0]["invariants"] == later[1]["invariants"] != []
    assert first["scenarios"] > later[1]["scenarios"] == 1


def test_schedules_that_play_alike_are_played_once(pytester):
    pytester.makeconftest("""
        from pytest_agentcontracts import Exploration, Suite, TurnDriver

        async def workload(world, runtime, choose):
            choose(["heads", "tails", "edge"])

        def pytest_agent_suites():
            tosses = Exploration(workload=workload, faults={}, invariants=[])
            return [Suite("coin", driver=TurnDriver, contracts=[], exploration=tosses)]
    """)
    options = "--agent-runtime reference:ReferenceChat --agent-suite coin --agent-explore 100 --agent-seed 7"
    result = pytester.runpytest(*options.split())
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["*coin.explore: 6 scenarios, 3 distinct schedules (--agent-seed 7)"])


def test_a_runtime_that_does_not_repeat_its_failure_is_called_nondeterministic(run):
    result = run(*explore(3), "--agent-report", "report.json", body=FAILS_ONCE)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*The runtime is nondeterministic*"])
    (reported,) = results_in("report.json")
    assert (reported["verdict"], reported["exploration"]["nondeterministic"]) == ("violated", True)


TOKEN = STORED["turn"]["token"]


@pytest.mark.parametrize(
    ("token", "cause"),
    [
        pytest.param(TOKEN[:30] + TOKEN[31:29:-1] + TOKEN[32:], "damaged or cut short", id="damaged"),
        pytest.param(TOKEN[:-3], "damaged or cut short", id="cut"),
        pytest.param("ac1.", "damaged or cut short", id="empty"),
        pytest.param(TOKEN.replace("ac1.", "ac2."), "version 2, and is from a newer release", id="newer"),
        pytest.param(TOKEN[4:], "no replay token", id="no-prefix"),
        pytest.param(Schedule("turn", (-1,)).token(), "damaged or cut short", id="negative-choice"),
        pytest.param(Schedule("billing").token(), "'billing'", id="unknown-suite"),
        pytest.param(Schedule("verbs").token(), "need a VerbsDriver", id="another-kind-of-driver"),
    ],
)
def test_a_bad_token_is_refused_with_its_cause(run, token, cause):
    result = run("--agent-replay", token, body=SOUND)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert cause in result.stderr.str()


def test_a_token_with_a_fault_that_this_release_lacks_names_it(run):
    result = run("--agent-replay", Schedule("turn", (), (Injection("tool.call", 99),)).token(), body=SOUND)
    assert result.ret != pytest.ExitCode.OK
    assert "no fault number 99 at 'tool.call'" in result.stdout.str() + result.stderr.str()


def test_a_token_that_a_log_has_wrapped_and_quoted_still_replays(run):
    run("--agent-replay", f"`{TOKEN[:40]}\r\n    {TOKEN[40:]}`", body=SOUND).assert_outcomes(passed=1)


def story(journal):
    """What the schedule decided: the calls, the model's replies and the faults."""
    for event in journal:
        if event.point == "driver.call" and not event.quiet:
            yield event.data["method"]
        elif event.point == "provider.reply":
            yield event.detail
        elif event.fault:
            yield f"{event.point}: {event.fault}"


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_stored_token_keeps_its_meaning(suite):
    """Users keep tokens. If this fails, an option or a fault has moved: put it back, and append instead."""
    stored = STORED[suite.name]
    judge = reference_for(suite).judge
    rig = Rig(OnThreads(judge.driver), suite.fakes, survey=judge._profile().observed.survey)
    assert run_scenario(rig, ScheduleRun(suite, Schedule.from_token(stored["token"]))).finding is None
    assert list(story(rig.core.journal)) == stored["story"]


@pytest.mark.parametrize("mutant", two_faults.MUTANTS, ids=lambda mutant: mutant.name)
@pytest.mark.slow
def test_a_mistake_that_needs_two_faults_escapes_the_contracts_and_not_its_token(mutant):
    schedule = Schedule.from_token(STORED[mutant.name]["token"])
    suite = SUITES[two_faults.SUITES[mutant.name]]
    assert (schedule.suite, len(schedule.injections)) == (suite.name, 2)
    assert reference_for(suite).replay(schedule)["verdict"] == "passed"
    with mutant.drivers() as drivers:
        judge = Judge(mutant.pick(drivers, suite))
        explorer = Explorer(judge, suite)
        assert explorer.replay(schedule)["verdict"] == "violated"
        for injection in schedule.injections:
            assert explorer.replay(replace(schedule, injections=(injection,)))["verdict"] == "passed"
        verdicts = {
            judge.judge(suite, contract, case)["verdict"]
            for contract in suite.contracts.values()
            for case in contract.cases or [None]
        }
    assert verdicts - {"unsupported"} == {"passed"}


def test_the_examples_in_the_docs_work(pytester):
    page = DOCS.read_text(encoding="utf-8")
    contract, _ = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    pytester.makepyfile(my_adapter=f"{ADAPTER.format(body=SOUND)}\n\n{contract}")
    commands = re.findall(r"^pytest (--agent-runtime my_adapter.py .*)$", page, flags=re.MULTILINE)
    assert len(commands) == 2
    for command in commands:
        assert pytester.runpytest(*command.split()).ret == pytest.ExitCode.OK
    pytester.runpytest("--agent-runtime", "my_adapter.py", "-k", "hints_are").assert_outcomes(passed=1)
