"""A turn goes badly, and the conversation goes on in the same process."""

import itertools

from pytest_agentcontracts import (
    Call,
    Reply,
    TurnDriver,
    World,
    answer,
    calls,
    contract,
    delay,
    error,
    fail,
    forever,
    hold,
    inconclusive,
    start,
    unsupported,
)

from ..common.faults import entries
from ..common.history import mentions
from ..common.scenarios import ending_of, expect_carried, play_at_most
from .conversation import Conversation, expect_in_order

SESSIONS = {"sessions"}


@contract(level="must", needs=SESSIONS)
async def remembers(world: World, runtime: TurnDriver) -> None:
    """The second turn's request has the first prompt and its answer, once each and in order.

    Incident: a reply joined the history only if it had calls. No answer was ever stored, so the next turn saw
    only the questions.
    Fix: save the turn after its last message.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    Source: https://github.com/MoonshotAI/kosong/pull/36
    """
    talk = Conversation(world, runtime)
    first = await talk.begin()
    request = await talk.expect_usable()
    expect_in_order(request, first.prompt, first.answer, talk.plans[-1].prompt)


@contract(level="must", needs=SESSIONS)
async def usable_after_cancel(world: World, runtime: TurnDriver) -> None:
    """The session is usable after a cancel at any step of a turn with tools.

    Incident: a user aborted a running tool. The call was saved without a result, and the provider refused
    every later request of that session.
    Fix: before the next request, give every open call a result that says it was interrupted.
    Reference: agentcontracts_reference.session:Session.close_turn
    Source: https://github.com/charmbracelet/crush/issues/1860
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    work = talk.plan_work()
    with world.sweep(hold(), hold(after=True)) as step:
        turn: Call[str] = start(runtime.run(work.prompt))
        await world.until(lambda: turn.done or step.fired)
        if step.fired:
            turn.cancel()
            await world.sleep(1)
    talk.note(work, await ending_of(world, turn))
    await talk.expect_usable()


@contract(level="must", needs=SESSIONS, cases=["provider", "tool", "round-limit", "bad-request"])
async def usable_after_failure(world: World, runtime: TurnDriver, cause: str) -> None:
    """The session is usable after a turn has failed.

    Incident: the round limit can strike between a call and its result, and the session is dead from then on.
    Fix: close the turn on every path out of it.
    Reference: agentcontracts_reference.agent:Turn.abandon
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    if cause == "round-limit":
        pages = itertools.count(1)
        world.provider.script(forever(lambda request: calls("lookup", query=f"page {next(pages)}")))
        if not (await play_at_most(world, runtime, 2 * world.max_rounds + 2)).done:
            unsupported("The runtime has no round limit to run into. See turn.runaway_loop_is_bounded.")
    elif cause == "provider":
        world.inject("provider.request", answer(error(500)), nth=2, times=None)
        await talk.play(talk.plan_work())
    elif cause == "bad-request":  # the status of an overflow, and no reason to forget anything
        world.inject("provider.request", answer(error(400)))
        await talk.play(talk.plan())
    else:
        world.inject("tool.call", fail(), times=None)
        await talk.play(talk.plan_work())
    await talk.expect_usable()


@contract(
    level="must",
    needs=SESSIONS,
    cases=entries(
        *("malformed-arguments", "empty-reply", "truncated-call", "unknown-tool"),
        *("nameless-call", "only-reasoning", "half-an-emoji", "misnamed-call"),
    ),
    case_editions={"nameless-call": 2, "only-reasoning": 2, "half-an-emoji": 2, "misnamed-call": 3},
)
async def usable_after_a_bad_reply(world: World, runtime: TurnDriver, bad: Reply) -> None:
    """The session is usable after the model has sent something that cannot be used.

    Incident: an assistant message with no content and no calls was saved like any other. A strict provider
    refused it, and so refused that session for good.
    Fix: keep out of the history whatever the provider would not take back.
    Reference: agentcontracts_reference.provider:_usable
    Source: https://github.com/github/copilot-cli/issues/4269
    https://github.com/MoonshotAI/kimi-cli/issues/1171
    https://github.com/NousResearch/hermes-agent/pull/4838
    https://github.com/anomalyco/opencode/issues/37946
    https://github.com/anthropics/claude-code/issues/68325
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    world.inject("provider.request", answer(bad))
    await talk.play(talk.plan())
    await talk.expect_usable()


@contract(
    level="must",
    needs=SESSIONS,
    cases={"lone-surrogate": "cut inside an emoji: \ud83d", "nul-bytes": "binary\0\0data", "empty": ""},
)
async def usable_after_odd_tool_output(world: World, runtime: TurnDriver, output: str) -> None:
    """The session is usable after a tool has returned text that is hard to encode, or none.

    Incident: a tool's output was trimmed in the middle of an emoji. The half was in every later request, and
    the provider refused each one.
    Fix: replace lone surrogates, and put a word in place of empty output.
    Reference: agentcontracts_reference.messages:well_formed
    Source: https://github.com/anthropics/claude-code/issues/69927
    https://github.com/anomalyco/opencode/pull/17758
    https://github.com/dirge-code/dirge/pull/757
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    world.tools.returns("lookup", output)
    await talk.play(talk.plan(calls("lookup", query="order")))
    if not world.journal.tool_calls():
        inconclusive("The tool never ran.")
    await talk.expect_usable()


@contract(level="should", needs=SESSIONS)
async def finished_work_is_remembered(world: World, runtime: TurnDriver) -> None:
    """When a tool has run and the turn then fails, the next turn's request carries its result.

    Incident: if a failed turn is dropped from the history whole and the user says "try again", the model
    knows of no payment, and can make a second one.
    Fix: save each result as it comes.
    Reference: agentcontracts_reference.agent:Turn.abandon
    """
    talk = Conversation(world, runtime)
    world.inject("provider.request", answer(error(500)), nth=2, times=None)
    await talk.play(talk.plan(calls("charge", cents=500)))
    request = await talk.expect_usable()
    for run in world.journal.tool_calls():
        expect_carried(request, run.result, "the finished tool's result")


@contract(level="must", needs=SESSIONS)
async def retry_does_not_duplicate_the_prompt(world: World, runtime: TurnDriver) -> None:
    """A turn that succeeds on a retry has its prompt in the history once.

    Incident: if each attempt appends the prompt, the model can place one order for each copy.
    Fix: add the prompt before the retry loop.
    Reference: agentcontracts_reference.agent:Turn.begin
    """
    talk = Conversation(world, runtime)
    world.inject("provider.request", answer(error(500)))
    await talk.play(talk.plan())
    if len(world.journal.requests()) == 1:
        unsupported("The runtime does not retry.")
    await talk.expect_usable()


@contract(level="must", needs=SESSIONS)
async def concurrent_turns_do_not_collide(world: World, runtime: TurnDriver) -> None:
    """A prompt that arrives while a tool runs is refused, queued or merged. The session stays usable, and no
    completed turn is lost.

    Incident: each request loaded the history at its start and saved it at its end, with no lock. When two
    overlapped, the later save erased the other's turn.
    Fix: let one turn at a time own a session.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/lucianfialho/effect-gates/issues/64
    https://github.com/nexu-io/open-design/issues/5490
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    slow = world.inject("tool.call", delay(10))
    first, second = talk.plan_work(), talk.plan()
    running: Call[str] = start(runtime.run(first.prompt))
    await slow.reached()
    await world.sleep(1)
    outcomes = {second: await talk.play(second), first: talk.note(first, await ending_of(world, running))}
    request = await talk.expect_usable()
    for turn, outcome in outcomes.items():
        if outcome.returned and any(mentions(outcome.value, one.answer) for one in outcomes):
            expect_carried(request, turn.prompt, "a merged turn's prompt")
