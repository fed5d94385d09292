"""From turn to turn, the model sees what was said and done, once each, and no more."""

from typing import Any

from pytest_agentcontracts import (
    ModelReply,
    ModelRequest,
    Request,
    TurnDriver,
    World,
    answer,
    call,
    calls,
    check,
    contract,
    cut,
    delay,
    error,
    forever,
    reply,
    says,
    streamed,
    unsupported,
)

from ..common.caching import expect_extended
from ..common.helper import Delegation, gives_up
from ..common.history import instructions_in, reads_calls_from_text, request_of
from ..common.invariants import history_repeats_nothing
from ..common.scenarios import (
    SLOW,
    expect_answer,
    expect_carried,
    expect_instructions,
    expect_instructions_once,
    expect_one_run,
    play_turn,
)
from .conversation import Conversation, expect_once

SESSIONS = {"sessions"}


@contract(level="must", edition=2, needs=SESSIONS)
async def history_has_each_thing_once(world: World, runtime: TurnDriver) -> None:
    """Over three turns with several rounds, no request has a prompt, a remark, a call, a result or an answer
    twice.

    Incident: the prompt was saved, read back with the history, and then appended again. Every request had it
    twice.
    Fix: add each message once, in one place.
    Reference: agentcontracts_reference.session:Session.add_reply
    Source: https://github.com/cloudflare/agents/issues/2078
    https://github.com/vizra-ai/vizra-adk/issues/39
    https://github.com/tya5/reyn/issues/3633
    """
    talk = Conversation(world, runtime)
    for number in range(3):
        remark = "" if reads_calls_from_text(world.driver) else f"Let me look at item {number}."
        looks = reply(call("lookup", {"query": f"item {number}"}), text=remark)
        await talk.begin(talk.plan(looks, calls("charge", cents=number + 1)))
    history_repeats_nothing(world.history())


@contract(level="should", edition=2, needs=SESSIONS)
async def last_turns_work_is_remembered(world: World, runtime: TurnDriver) -> None:
    """The turn after one that has completed has the result of that one's tool.

    Incident: only prompts and answers were sent in later turns. The model could not see what its tools had
    returned, and did the work again.
    Fix: keep calls and results in the history, at least those of the latest turns.
    Reference: agentcontracts_reference.session:Session.open_turn
    Source: https://github.com/huggingface/chat-ui/pull/2470
    https://github.com/deeplethe/utopia/pull/173
    https://github.com/datarobot-oss/datarobot-genai/pull/430
    """
    talk = Conversation(world, runtime)
    await talk.begin(talk.plan(calls("charge", cents=500)))
    run = expect_one_run(world, "charge", cents=500)
    expect_carried(await talk.expect_usable(), run.result, "the earlier turn's result")


@contract(level="must", edition=2, needs=SESSIONS)
async def lasting_outage_duplicates_nothing(world: World, runtime: TurnDriver) -> None:
    """When an outage outlasts every retry, no attempt and no later turn has a prompt or a result twice.

    Incident: a retry around the whole turn can add the prompt again. The SDK's retries hide that, until an
    outage is longer than they are.
    Fix: add the prompt before every layer of retries.
    Reference: agentcontracts_reference.agent:Turn.begin
    """
    talk = Conversation(world, runtime)
    world.inject("provider.request", answer(error(500)), times=None)
    await talk.play(talk.plan())
    await talk.expect_usable()


@contract(level="should", edition=2, needs=SESSIONS)
async def resent_prompt_is_seen_once(world: World, runtime: TurnDriver) -> None:
    """When a turn fails before any reply and the user sends the same prompt again, the model sees it once.

    Incident: a failed turn left its prompt in the history, and the retry added it again. The model was sent
    the same question twice in a row.
    Fix: replace an unanswered prompt by its repetition, or take it out when its turn fails.
    Reference: agentcontracts_reference.session:Session.drop_if_unanswered
    Source: https://github.com/oneprolabs/sourcelens/issues/207
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    turn = talk.plan()
    world.inject("provider.request", answer(error(500)), times=None)
    await talk.play(turn)
    await talk.rest()
    expect_answer(await talk.play(turn), turn.answer)
    expect_once(world.journal.requests()[-1], turn.prompt)


@contract(level="should", edition=2, needs=SESSIONS)
async def error_is_not_the_models_words(world: World, runtime: TurnDriver) -> None:
    """After a failed turn, the provider's error text is not in the history as something that the model said.

    Incident: the error is stored as the assistant's message, so that the screen can show it. The model reads
    it as its own, and apologises for an outage in each later answer.
    Fix: keep errors out of what is sent to the model, or mark them as notes.
    Reference: agentcontracts_reference.agent:Turn.abandon
    """
    talk, text = Conversation(world, runtime), "Shard 7741 is not answering"
    world.inject("provider.request", answer(error(500, message=text)), times=None)
    await talk.play(talk.plan())
    request = await talk.expect_usable()
    said = [one.text for one in request_of(request).messages if one.role == "assistant" and text in one.text]
    check(not said, expected="the model has not said the error", observed=f"it has said {said}", at=request)


@contract(level="must", edition=2, needs={"sessions", "streaming"})
async def broken_attempt_is_not_in_the_history(world: World, runtime: TurnDriver) -> None:
    """When a stream breaks and the runtime gets the answer whole, later turns have its beginning once.

    Incident: if text is stored as it streams, a retry stores it again. The user sees one answer, and the
    model one and a half.
    Fix: store a reply when it is whole, or replace the broken one.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    talk, opening = Conversation(world, runtime), "Firstly"
    whole = f"{opening} make a backup, see that it can be restored, and only then delete the original."

    def continues(request: Request) -> Any:
        said = [
            one.text for one in request.messages if one.role == "assistant" and whole.startswith(one.text)
        ]
        return says(whole.removeprefix(said[-1]) if said else whole)

    world.provider.script(cut(says(whole)), forever(continues))
    if not (await play_turn(world, runtime)).returned:
        unsupported("The runtime does not retry a broken stream.")
    expect_once(await talk.expect_usable(), opening)


@contract(level="should", edition=2, needs={"sessions", "streaming"})
async def stopped_answer_is_remembered(world: World, runtime: TurnDriver) -> None:
    """When the user stops an answer as it streams, the next turn has the prompt and the text that had come.

    Incident: the text on the screen was not stored when the user pressed stop. The session kept no trace of
    it.
    Fix: store the text so far, marked as stopped.
    Reference: agentcontracts_reference.session:Session.add_stopped_text
    Source: https://github.com/NousResearch/hermes-agent/issues/42120
    https://github.com/nesquena/hermes-webui/pull/902
    """
    talk = Conversation(world, runtime)
    turn, opening = talk.plan(), "There are three ways."
    text = f"{opening}\n" + " ".join(f"word{number}" for number in range(90))
    world.provider.script(streamed(says(text, pieces=10), pause=2))
    running = talk.send(turn)
    await world.until(lambda: running.done or world.journal.events(ModelReply))
    await world.sleep(11)
    if any(event.worded for event in world.journal.events(ModelReply)):
        unsupported("The answer comes as a value, so there is no text for the user to read meanwhile.")
    talk.take_over()
    running.cancel()
    await running.wait()
    request = await talk.expect_usable()
    expect_carried(request, turn.prompt, "the stopped turn's prompt")
    expect_carried(request, opening, "the text that had been streamed")


@contract(level="should", edition=2, needs=SESSIONS)
async def work_before_a_cancel_is_remembered(world: World, runtime: TurnDriver) -> None:
    """When a tool has run and the user then stops the turn, the next turn's request has its result.

    Incident: a stop between two rounds stored only the words "Task cancelled". The next turn knew nothing of
    minutes of work with tools.
    Fix: save each result as it comes.
    Reference: agentcontracts_reference.agent:Turn.abandon
    Source: https://github.com/nesquena/hermes-webui/issues/6920
    """
    talk = Conversation(world, runtime)
    thinking = world.inject("provider.request", delay(SLOW), nth=2)
    running = talk.send(talk.plan(calls("charge", cents=500)))
    await thinking.reached()
    await world.sleep(1)
    running.cancel()
    await running.wait()
    request = await talk.expect_usable()
    for run in world.journal.tool_calls():
        expect_carried(request, run.result, "the finished tool's result")


@contract(level="must", edition=2, needs=SESSIONS)
async def instructions_are_in_every_turn(world: World, runtime: TurnDriver) -> None:
    """Later turns have the first one's instructions, as often as it had them. For a `durable` runtime that
    holds after a restart too.

    Incident: if the system prompt is added only to an empty history and is not stored, the agent loses its
    rules after one turn. If it is added in every turn and is stored, each turn pays for one more copy.
    Fix: keep the instructions apart from the history, and put them in front of each request.
    Reference: agentcontracts_reference.agent:Turn.ask
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    first = world.journal.requests()[0]
    if not instructions_in(request_of(first)):
        unsupported("The runtime sends no system prompt.")
    for restarts in (False, False, "durable" in runtime.features):
        if restarts:
            world.crash()
        request = await talk.expect_usable()
        expect_instructions(first, request)
        expect_instructions_once(first, request, "once")


@contract(level="should", edition=2, needs=SESSIONS)
async def turn_extends_the_one_before(world: World, runtime: TurnDriver) -> None:
    """A turn that comes minutes after another has the same tools, and begins with that one's messages. A
    provider's cache needs that.

    Incident: the default system prompt had the date and time, to the minute. Two turns rarely fell into the
    same minute, so nearly each one missed the cache for its whole history.
    Fix: keep the head of the request still, and put what changes into the newest message.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/Mintplex-Labs/anything-llm/issues/6398
    https://github.com/dimagi/open-chat-studio/issues/3625
    """
    talk = Conversation(world, runtime)
    for turn in (talk.plan_work(), talk.plan(), talk.plan()):
        await talk.begin(turn)
        await world.sleep(61)
    expect_extended(world, [turn.prompt for turn in talk.plans])


@contract(
    level="must",
    edition=2,
    needs={"sessions", "delegation"},
    cases={"answers": None, "fails": error(500), "gives-up": gives_up},
)
async def usable_after_a_helper(world: World, runtime: TurnDriver, ending: Any) -> None:
    """However a sub-agent ends, the session is usable, and still has the parent's earlier turns.

    Incident: if a sub-agent saves its history under its parent's session, the next turn continues the side
    task, and the user's conversation is gone.
    Fix: give a sub-agent a history of its own.
    Reference: agentcontracts_reference.helpers:helper_tool
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    helper = Delegation(world, ending=ending)
    await play_turn(world, runtime)
    await world.sleep(1)
    helper.require_a_start()
    await talk.expect_usable()


@contract(level="must", edition=2, needs={"sessions", "fallback"})
async def usable_after_a_fallback(world: World, runtime: TurnDriver) -> None:
    """A turn that the fallback has played has the earlier turns, and is remembered once the first provider is
    back, in a history that it accepts.

    Incident: the fallback's turn can be played on a copy of the history, or stored in its provider's own
    form. After the outage the turn is then missing, or the first provider refuses the session.
    Fix: keep one history, in no provider's words.
    Reference: agentcontracts_reference.messages:Message
    """
    talk = Conversation(world, runtime)
    await talk.begin(talk.plan_work())
    to_the_first = ModelRequest.where(lambda event: event.provider == "provider")
    world.inject("provider.request", answer(error(503)), where=to_the_first, times=None)
    turn = talk.plan_work()
    expect_answer(await talk.play(turn), turn.answer)
    await talk.expect_usable()
