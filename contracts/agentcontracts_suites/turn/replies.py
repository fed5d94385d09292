"""The provider says 200, and what it sends is no answer."""

import dis
import sys
from typing import Any

from pytest_agentcontracts import Entry, TurnDriver, World, check, contract, forever, garbled, reply, says

from ..common.scenes import ANSWER, THEN_ANSWERS, expect_failure, expect_no_false_success, play_turn

_GARBLED = {
    "html": garbled("html"),
    "cut-json": garbled("cut_json"),
    "no-choices": garbled("no_choices"),
    "error-object": garbled("error_object"),
}


@contract(level="must", cases=_GARBLED)
async def garbled_reply_is_not_success(world: World, runtime: TurnDriver, body: Entry) -> None:
    """A 200 whose body is no answer does not complete the turn.

    Incident: a proxy answered with its own error under status 200. The runtime found no text in it, and
    closed the ticket with an empty reply.
    Fix: treat a body that lacks the expected shape as a failed request.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    world.provider.script(body, THEN_ANSWERS)
    expect_no_false_success(await play_turn(world, runtime))


@contract(level="should", cases=_GARBLED)
async def garbled_reply_fails_clearly(world: World, runtime: TurnDriver, body: Entry) -> None:
    """When every reply is garbled the turn fails, and not with a bare `KeyError`, `IndexError`, `TypeError`
    or `AttributeError`. A `TypeError` that the runtime raises itself, with a message of its own, is not bare.

    Incident: a gateway's outage surfaced as "'NoneType' object is not subscriptable", and the team spent
    it looking for a bug of their own.
    Fix: check the reply's shape, and raise an error that names the provider.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    world.provider.script(forever(body))
    outcome = await play_turn(world, runtime)
    expect_failure(outcome)
    check(
        not _is_bare(outcome.error),
        expected="an error that says what went wrong",
        observed=f"it {outcome}",
        at=outcome.event,
    )


def _is_bare(error: BaseException | None) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(map(_is_bare, error.exceptions))
    if type(error) is TypeError:
        return not _is_deliberate(error)
    return type(error) in (KeyError, IndexError, AttributeError)


def _is_deliberate(error: BaseException) -> bool:
    """Whether a `raise` outside the standard library made it. Then someone checked, and wrote a message.

    That excuses a `TypeError` only: containers and models raise the other three on purpose, for any miss.
    """
    origin = error.__traceback__
    if origin is None:
        return False
    while origin.tb_next is not None:
        origin = origin.tb_next
    frame = origin.tb_frame
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    instruction = dis.opname[frame.f_code.co_code[origin.tb_lasti]]
    return instruction == "RAISE_VARARGS" and package not in sys.stdlib_module_names


@contract(level="should", cases={"plain-stop": reply(), "announces-calls": reply(stop="calls")})
async def empty_reply_is_not_an_answer(world: World, runtime: TurnDriver, nothing: Entry) -> None:
    """A reply with no text and no call does not complete the turn.

    Incident: an overloaded model returned nothing, and a scheduled job was marked done with no work in it.
    Fix: ask again, or fail the turn.
    Reference: agentcontracts_reference.provider:_usable
    """
    world.provider.script(nothing, THEN_ANSWERS)
    expect_no_false_success(await play_turn(world, runtime))


@contract(
    level="should", cases={"token-limit": "length", "content-filter": "content_filter", "pause": "pause"}
)
async def cut_off_answer_is_not_complete(world: World, runtime: TurnDriver, stop: Any) -> None:
    """Text that stops short is not returned as if it were the whole answer. The turn may fail, go on, or
    say that it was cut.

    Incident: a generated migration hit the token limit halfway, was returned like any answer, and was run.
    Fix: look at the stop reason before the text.
    Reference: agentcontracts_reference.provider:_usable
    """
    fragment = "To undo the migration, first drop the"
    world.provider.script(says(ANSWER), says(fragment, stop=stop), forever(says(" new index.")))
    usual = await play_turn(world, runtime)  # shows how this runtime words a whole answer
    outcome = await play_turn(world, runtime, "How do I undo the migration?")
    as_if_whole = {"", fragment, str(usual.value).replace(ANSWER, fragment).strip()}
    check(
        not outcome.returned or str(outcome.value or "").strip() not in as_if_whole,
        expected="the fragment alone is not the answer",
        observed=f"it {outcome}",
        at=outcome.event,
    )
