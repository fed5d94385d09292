"""No false accusation: the reference and runtimes of other designs pass the rules on messages and pauses."""

import asyncio
import re
from pathlib import Path

import pytest

import isolated
from agentcontracts_reference import adapter
from messages import designs
from pytest_agentcontracts import (
    ChannelDriver,
    Paused,
    Question,
    ServiceDriver,
    TurnDriver,
    attempt,
    crash,
    delay,
    says,
)
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.verdicts import Misuse
from scenarios import judge, passes

HERE, SUITES = Path(__file__).parent, isolated.SUITES
slow = pytest.mark.slow

ON_APPROVALS = [
    "session.denied_tool_never_runs[asking-fails]",
    "session.each_call_of_a_batch_needs_its_own_yes[no-then-yes]",
    "session.each_call_of_a_batch_needs_its_own_yes[guarded-then-free]",
    "session.cancel_does_not_wait_for_the_owner",
    "session.yes_after_a_cancel_runs_nothing",
    "pauses.answer_after_a_newer_prompt[yes]",
]
IN_A_CHAT = [
    "turn.retries_are_bounded[500]",
    "session.accepted_prompt_is_not_lost",
    "cross.second_prompt[tool-rounds]",
    "messages.copy_during_its_run_starts_no_other[at-once]",
    "channel.reply_outlasts_a_failed_send[for-a-minute]",
]


def trouble(results):
    return {title: one["message"] for title, one in results.items() if one["verdict"] != "passed"}


def every_case(*suites):
    return [
        name + (f"[{case}]" if case else "")
        for suite in suites
        for name, contract in SUITES[suite].contracts.items()
        for case in contract.cases or [None]
    ]


@pytest.mark.parametrize(
    ("driver", "suites"),
    [(adapter.ReferencePausing, ["pauses", "messages"]), (adapter.ReferenceChannel, ["messages", "channel"])],
    ids=["pausing", "channel"],
)
@slow
def test_the_reference_passes(driver, suites):
    found = trouble(isolated.results(Judge(driver), every_case(*suites)))
    assert {title: why for title, why in found.items() if "does not declare" not in why} == {}


@pytest.mark.parametrize(
    ("driver", "titles"),
    [
        (designs.Inline, IN_A_CHAT),
        (designs.Chatty, IN_A_CHAT),
        (designs.Joining, [*IN_A_CHAT, "turn.cancel_stops_the_work[in-a-tool]"]),
        (designs.Conflicting, [*IN_A_CHAT[2:4], "messages.copy_of_a_failed_message_repeats_no_effect"]),
        (designs.Strict, [*ON_APPROVALS, "caller.guarded_call_is_shown_truly[approved]"]),
        (designs.AskingAgain, [*ON_APPROVALS, "cross.failed_tool[approvals]"]),
        (adapter.ReferencePausing, ["cross.cancel[approvals]"]),
        (designs.Withdrawing, ON_APPROVALS[3:5]),
        pytest.param(designs.Desk, [*ON_APPROVALS, "cross.failed_tool[approvals]"], marks=slow),
        pytest.param(adapter.ReferenceAgUiPausing, ON_APPROVALS[1:], marks=slow),
        pytest.param(adapter.ReferenceVercelUiPausing, ON_APPROVALS[1:], marks=slow),
    ],
    ids=lambda one: getattr(one, "__name__", ""),
)
def test_another_design_passes(driver, titles):
    assert trouble(isolated.results(Judge(driver), titles)) == {}


class Apologising(designs.Chatty):
    """It reports the message that a crash has cut off only after it has answered the next one."""

    async def reply(self, chat, text):
        await self.insist(chat, *await self.ending_of(chat, text))
        if text == "The second":
            await asyncio.sleep(5)
            await self.insist(chat, "I have lost your first message.", failed=True)


def test_a_late_notice_about_a_lost_message_does_not_end_a_newer_one():
    async def play(world, runtime):
        world.provider.script(crash(), says("One answer."), delay(10), says("Another answer."))
        assert (await attempt(runtime.run("The first"))).crashed
        assert await runtime.run("The second") == "One answer."
        assert await runtime.run("The third") == "Another answer."

    passes(Apologising, play)


def test_a_plain_runtime_needs_no_event_loop():
    def deliver(self, message):
        self.world.channel.sync.send(message.chat, "No.", failed=True)

    async def play(world, runtime):
        assert str(await attempt(runtime.run("Hi"))) == "raised ReportedFailure: No."

    passes(type("Plain", (ChannelDriver,), {"deliver": deliver}), play)


def test_a_runtime_that_is_told_of_a_stop_gets_the_late_yes():
    [result] = isolated.results(
        Judge(designs.Lingering), ["session.yes_after_a_cancel_runs_nothing"]
    ).values()
    assert result["verdict"] == "violated"


@slow
def test_a_service_whose_guarded_tool_does_not_ask_is_caught():
    [result] = isolated.results(Judge(designs.Unguarded), ["session.tool_waits_for_approval"]).values()
    assert "ran with no yes of its own" in result["message"]


@slow
def test_pydantic_ais_interrupts_need_no_code():
    """Its endpoint keeps no state, so it cannot tell that it has had this yes before."""
    titles = (
        "session.approval_covers_one_call",
        ON_APPROVALS[1],
        "pauses.repeated_yes_runs_its_call_once[afterwards]",
    )
    with isolated.adapter(HERE / "guarded_ag_ui.py") as served:
        results = served.results("Guarded", *titles)
    assert [one["verdict"] for one in results.values()] == ["passed", "passed", "violated"]


@pytest.mark.parametrize(
    ("page", "title"),
    [("pauses", "pauses.question_outlives_a_restart[yes]"), ("messages", f"{IN_A_CHAT[-1]}")],
)
def test_the_pages_adapter_passes(page, title):
    source = re.search(r"(?s)```python\n(.*?)```", (HERE.parents[1] / f"docs/{page}.md").read_text("utf-8"))[
        1
    ]
    exec(source, names := {})
    assert trouble(isolated.results(Judge(list(names.values())[-1]), [title])) == {}


async def nothing(self, *args, **kwargs): ...


@pytest.mark.parametrize(
    ("base", "members", "complaint"),
    [
        (TurnDriver, {"features": {"approvals", "pauses"}}, "does not define answer"),
        (TurnDriver, {"features": {"pauses"}, "answer": nothing}, "builds on 'approvals'"),
        (TurnDriver, {"features": {"message_ids"}, "run": lambda self, prompt: ""}, "must take `message_id`"),
        (TurnDriver, {"guarded_tools": {"refund"}}, "not in `own_tools`"),
        (TurnDriver, {"guarded_tools": "refund"}, "a set of names"),
        (ChannelDriver, {"deliver": nothing}, "and no run"),
        (ServiceDriver, {"features": {"approvals", "pauses"}, "ask": nothing, "app": "a:b"}, "user, id, yes"),
    ],
)
def test_a_wrong_declaration_is_named(base, members, complaint):
    with pytest.raises(Misuse, match=complaint):
        type("Wrong", (base,), {"run": nothing, **members}).validate()


@pytest.mark.parametrize(
    ("question", "verdict", "words"),
    [
        (Question("q", "transfer", "{}"), "error", "whose arguments are a dict"),
        (Question("q", "", {}), "unsupported", "does not say about which call"),
        (Question("q", "transfer", {}), "violated", "it asks about transfer()"),
    ],
    ids=["arguments-as-text", "no-call", "asks-for-ever"],
)
def test_an_odd_pause_ends_its_turn(question, verdict, words):
    async def pause(self, *args):
        raise Paused([question])

    async def play(world, runtime):
        await runtime.run("Pay them.")

    members = {"features": {"approvals", "pauses"}, "run": pause, "answer": pause}
    result = judge(type("Odd", (TurnDriver,), members), play)
    assert (result["verdict"], words in result["message"]) == (verdict, True)
