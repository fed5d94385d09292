"""The first provider is down, and a second one is there to take over."""

from pytest_agentcontracts import (
    Entry,
    ModelRequest,
    TurnDriver,
    World,
    call,
    check,
    contract,
    error,
    follows,
    forever,
    reply,
    says,
)

from ..common.faults import TABLE, entries, entry
from ..common.history import copies, declarations, reads_calls_from_text
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_answer,
    expect_carried,
    expect_instructions,
    expect_one_run,
    expect_own_result,
    play_turn,
)

FALLBACK = {"fallback"}


def _to_the_fallback(world: World) -> list[ModelRequest]:
    return world.journal.events(ModelRequest, where=lambda event: event.provider == "fallback")


async def _expect_a_takeover(world: World, runtime: TurnDriver, failure: Entry) -> None:
    world.provider.script(forever(failure))
    world.fallback.script(THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))
    expect_carried(_to_the_fallback(world)[-1], PROMPT, "the prompt")


@contract(level="must", edition=2, needs=FALLBACK)
async def fallback_answers(world: World, runtime: TurnDriver) -> None:
    """When the first provider answers 503 for good, the fallback gets the prompt under its own model's name,
    and the turn completes with its answer.

    Incident: the fallback was asked under the first provider's model name. It answered 404 each time, so a
    healthy second provider never served a request.
    Fix: switch the address, the key and the model together.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/rohitg00/agentmemory/issues/778
    """
    await _expect_a_takeover(world, runtime, error(503))


@contract(
    level="should",
    edition=2,
    needs=FALLBACK,
    cases={
        **entries("429", "no-credit", "401", "404", "dropped", "silent"),
        "garbled": entry("html"),
        "in-a-stream": TABLE["error-at-once"].what(says(ANSWER)),
    },
)
async def any_outage_leads_to_the_fallback(world: World, runtime: TurnDriver, failure: Entry) -> None:
    """However the first provider fails for good, the turn completes with the fallback's answer.

    Incident: the fallback took over only when the retries had run out. An error that is not retried never got
    there, and ended the turn.
    Fix: turn to the fallback on any failure of the provider's.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/MoonshotAI/kimi-code/issues/3686
    https://github.com/RightNow-AI/openfang/issues/845
    https://github.com/mnfst/llm-gateway/issues/1176
    https://github.com/mastra-ai/mastra/pull/10512
    """
    await _expect_a_takeover(world, runtime, failure)


@contract(level="must", edition=2, needs=FALLBACK)
async def fallback_takes_over_mid_turn(world: World, runtime: TurnDriver) -> None:
    """When the first provider fails after a tool has run, the fallback gets a history that it accepts: the
    instructions, the tools, the prompt once, and the result. The tool does not run again.

    Incident: on a fallback the user's message was replaced by "continue where you left off". The second model
    had no record of the task, and said so.
    Fix: send the same request to the fallback, less what only the first provider can read.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/openclaw/openclaw/pull/60241
    https://github.com/openclaw/openclaw/issues/43482
    https://github.com/nicobailon/pi-subagents/issues/1936
    """
    reasons = world.provider.can("reasoning") and not reads_calls_from_text(world.driver)
    charge = call("charge", {"cents": 500})
    world.provider.script(
        reply(charge, reasoning="The card comes first." if reasons else None), forever(error(503))
    )
    world.fallback.script(forever(follows(PROMPT, reply(charge), says(ANSWER))))
    outcome = await play_turn(world, runtime)
    run = expect_one_run(world, "charge", cents=500)
    expect_answer(outcome)
    before, request = world.journal.requests()[0], _to_the_fallback(world)[-1]
    expect_own_result(request, run)
    expect_instructions(before, request)
    found, given = copies(request, PROMPT), max(1, copies(before, PROMPT))
    check(0 < found <= given, expected="the prompt once", observed=f"it is there {found} times", at=request)
    lost = sorted(declarations(before).keys() - declarations(request).keys())
    check(
        not lost, expected="the fallback is offered the same tools", observed=f"it lacks {lost}", at=request
    )


@contract(level="should", edition=2, needs=FALLBACK)
async def first_provider_is_tried_again(world: World, runtime: TurnDriver) -> None:
    """An hour after an outage, a turn goes to the first provider again.

    Incident: after one passing error a session stayed on the fallback for the rest of its life, at a higher
    price, and its user did not notice.
    Fix: fall back for one request or one turn, or for a limited time.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/openclaw/openclaw/issues/64083
    https://github.com/DraconDev/pi-goal-list-loop-audit/issues/12
    """
    await _expect_a_takeover(world, runtime, error(503))
    await world.sleep(3600)
    world.provider.script(THEN_ANSWERS)
    await play_turn(world, runtime, "And order 4712?")
    last = ModelRequest.of(world.journal.requests()[-1])
    check(last.provider == "provider", expected="the first provider is asked", observed="it is not", at=last)
