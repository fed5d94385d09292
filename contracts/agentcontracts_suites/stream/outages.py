"""Streams that keep breaking, until the last layer of retries has had its turn."""

from typing import Any

from pytest_agentcontracts import (
    ModelRequest,
    Outcome,
    TurnDriver,
    World,
    calls,
    contract,
    cut,
    forever,
    says,
)

from ..common.invariants import answer_is_given_once, no_false_success, work_is_bounded
from ..common.invariants.limits import BROKEN_STREAMS
from ..common.scenarios import (
    REST,
    expect_answer,
    expect_failure_or_answer,
    expect_one_run,
    fails_once_it_has_run,
    play_at_most,
    play_turn,
    shortest,
)
from .breaks import BEGINNING, END, WHOLE, says_the_rest

_ENDINGS = {"reset": "reset", "clean-close": "close", "error-event": "error"}


def _expect_one_whole_answer(world: World, outcome: Outcome[str]) -> None:
    expect_failure_or_answer(world, outcome, END)
    answer_is_given_once(world.history())
    if outcome.returned:
        expect_answer(outcome, BEGINNING)


@contract(level="must", edition=2, cases=_ENDINGS)
async def lasting_break_gives_no_wrong_answer(world: World, runtime: TurnDriver, ending: Any) -> None:
    """When every stream breaks, the turn fails, within five times `max_attempts`. When only the runtime's
    very last attempt is whole, the turn fails or has that answer, once.

    Incident: if only the inner retry starts each attempt afresh, then after a longer outage the answer can
    begin three times, or the last fragment is returned as the best that there is.
    Fix: keep nothing of a broken attempt, in any layer.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    world.provider.script(
        forever(cut(says("It is a long story, which never gets to its end."), ending=ending))
    )
    await play_at_most(world, runtime, BROKEN_STREAMS * runtime.max_attempts, "What happened to order 4710?")
    work_is_bounded(world.history())
    no_false_success(world.history())
    attempts = len(world.journal.requests())
    await world.sleep(shortest(world, REST, real=0))
    broken = [lambda request: cut(says_the_rest(request), ending=ending)] * (attempts - 1)
    world.provider.script(*broken, forever(says_the_rest))
    _expect_one_whole_answer(world, await play_turn(world, runtime))


@contract(level="must", edition=2)
async def lasting_break_reruns_no_tool(world: World, runtime: TurnDriver) -> None:
    """A tool that has run is not run again when every stream after it breaks.

    Incident: the SDK does not retry a stream that has begun, so the break can reach a retry around the whole
    turn, which charges the card again.
    Fix: retry the request, not the turn.
    Reference: agentcontracts_reference.agent:Turn.ask
    """
    world.provider.script(fails_once_it_has_run(calls("charge", cents=500), cut(says(WHOLE))))
    await play_turn(world, runtime)
    expect_one_run(world, "charge", cents=500)


@contract(level="should", edition=2, cases=_ENDINGS)
async def stream_that_breaks_at_once_is_retried(world: World, runtime: TurnDriver, ending: Any) -> None:
    """After one stream that opens and breaks before any text, the turn completes.

    Incident: a stream with no text yet can seem to have left nothing behind. But its opening event has gone
    to the reader, which may then ignore the second one and all that follows.
    Fix: start each attempt with a new reader.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    world.provider.script(cut(says(WHOLE), after="open", ending=ending), forever(says_the_rest))
    expect_answer(await play_turn(world, runtime), END)


@contract(level="must", edition=2, needs={"fallback"}, cases=_ENDINGS)
async def fallback_does_not_repeat_text(world: World, runtime: TurnDriver, ending: Any) -> None:
    """When the first provider's streams keep breaking, the turn fails or has the fallback's answer, once.

    Incident: a stream broke halfway, and the fallback answered from the start. The first model's beginning
    and the second model's whole were shown and stored as one answer.
    Fix: treat the fallback's request as a new attempt.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/baiye-banned/Agent_about_answer/issues/21
    https://github.com/qnbs/WorldScript-Studio/pull/770
    """
    world.provider.script(forever(cut(says(WHOLE), ending=ending)))
    world.fallback.script(forever(says_the_rest))
    outcome = await play_turn(world, runtime)
    _expect_one_whole_answer(world, outcome)
    if any(one.provider == "fallback" for one in world.journal.events(ModelRequest)):
        expect_answer(outcome, END)
