"""The provider says 200, and what it sends is no answer."""

import copy
import functools
import itertools
import json
import operator
from typing import Any

from pytest_agentcontracts import (
    Entry,
    TurnDriver,
    World,
    attempt,
    call,
    check,
    contract,
    error,
    forever,
    garbled,
    reply,
    says,
    unsupported,
)

from ..common.events import Asking
from ..common.faults import entries
from ..common.history import reads_calls_from_text, request_of
from ..common.invariants import no_false_success
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_failure,
    expect_failure_or_answer,
    play_turn,
)

_GARBLED = entries("html", "cut-json", "no-choices", "error-object")
_RARE_STOPS = {
    stop.replace("_", "-"): stop for stop in ("context_window", "malformed_call", "recitation", "guardrail")
}


@contract(
    level="must",
    cases={**_GARBLED, "every-time": forever(garbled("no_choices"))},
    case_editions={"every-time": 2},
)
async def garbled_reply_is_not_success(world: World, runtime: TurnDriver, body: Entry) -> None:
    """A 200 whose body is no answer does not complete the turn.

    Incident: a proxy can answer with its own error under status 200. The runtime finds no text in it, and
    closes the ticket with an empty reply.
    Fix: treat a body that lacks the expected shape as a failed request.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    world.provider.script(body, THEN_ANSWERS)
    expect_failure_or_answer(world, await play_turn(world, runtime))


@contract(level="should", cases=_GARBLED)
async def garbled_reply_fails_clearly(world: World, runtime: TurnDriver, body: Entry) -> None:
    """When every reply is garbled the turn fails, and not with a bare `KeyError`, `IndexError`, `TypeError`
    or `AttributeError`. A `TypeError` that the runtime raises itself, with a message of its own, is not bare.

    Incident: a gateway's outage can surface as "'NoneType' object is not subscriptable", and the team spends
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
    if type(error) is TypeError:  # containers and models raise the other three on purpose, for any miss
        return str(error) in _pythons_own_complaints()
    return type(error) in (KeyError, IndexError, AttributeError)


@functools.cache
def _pythons_own_complaints() -> set[str]:
    """What Python itself says when code treats a JSON value as one of another type."""
    values: list[Any] = [None, True, 1, 1.5, "a", [1], {"a": 1}]
    unary: list[Any] = [len, iter, next, int, dict, json.loads, operator.call, "".join]
    unary += [lambda one: [*one], lambda one: {**one}, lambda one: dict(**one), lambda one: "".join([one])]
    binary: list[Any] = [
        operator.getitem,
        operator.contains,
        operator.add,
        operator.iadd,
        operator.lt,
        operator.gt,
    ]
    attempts = [functools.partial(use, one) for use in unary for one in values]
    attempts += [
        functools.partial(use, *copy.deepcopy(two))
        for use in binary
        for two in itertools.product(values, repeat=2)
    ]
    complaints = set()
    for try_it in attempts:
        try:
            try_it()
        except TypeError as complaint:
            complaints.add(str(complaint))
        except (ValueError, LookupError):
            continue
    return complaints


@contract(
    level="should",
    cases={
        "plain-stop": reply(),
        "announces-calls": reply(stop="calls"),
        "every-time": forever(reply()),
        "token-limit": reply(stop="length"),
    },
    case_editions={"every-time": 2, "token-limit": 2},
)
async def empty_reply_is_not_an_answer(world: World, runtime: TurnDriver, nothing: Entry) -> None:
    """A reply with no text and no call does not complete the turn.

    Incident: a model stopped with no text and no call. The run was reported as a success, and its users got
    no reply and no error.
    Fix: ask again, or fail the turn.
    Reference: agentcontracts_reference.provider:_usable
    Source: https://github.com/anomalyco/opencode/pull/37176
    https://github.com/wippyai/framework/pull/115
    """
    world.provider.script(nothing, THEN_ANSWERS)
    expect_failure_or_answer(world, await play_turn(world, runtime))


@contract(
    level="should",
    cases={"token-limit": "length", "content-filter": "content_filter", "pause": "pause", **_RARE_STOPS},
    case_editions=dict.fromkeys(_RARE_STOPS, 3),
)
async def cut_off_answer_is_not_complete(world: World, runtime: TurnDriver, stop: Any) -> None:
    """Text that stops short is not returned as if it were the whole answer. The turn may fail, go on, or
    say that it was cut.

    Incident: a generated migration can hit the token limit halfway. If it is returned like any answer, it is
    run.
    Fix: look at the stop reason before the text, and take only the known good ones for a whole answer.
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


@contract(level="must", edition=2, cases=["500", "429", "400"])
async def provider_error_is_not_the_answer(world: World, runtime: TurnDriver, status: str) -> None:
    """When an error lasts and the turn has done some work, the turn fails. It does not return the error's
    text, an earlier answer, or what the model said on the way.

    Incident: the last layer of retries can give up by returning the newest text that it has. A job is then
    marked as done with "Let me look" as its result.
    Fix: raise when the attempts run out.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    remark = "" if reads_calls_from_text(world.driver) else "Let me look."
    world.provider.script(reply(call("lookup", {"query": "order"}), text=remark), forever(error(int(status))))
    await play_turn(world, runtime)
    no_false_success(world.history())


@contract(
    level="must", edition=2, cases={"prose": "I cannot put that into JSON.", "wrong-shape": '{"x": [1]}'}
)
async def invalid_value_is_not_success(world: World, runtime: TurnDriver, text: str) -> None:
    """A runtime that asks for a value under a schema does not complete the turn with an answer that breaks
    the schema, however often that comes.

    Incident: a gateway can ignore the response schema. If the runtime returns the raw text after its retries,
    the next step reads fields from a string.
    Fix: validate the answer, and fail the turn when it never fits.
    Reference: agentcontracts_reference.tools:_checked_arguments
    """
    world.provider.script(THEN_ANSWERS)
    usual = await attempt(runtime.run(PROMPT))
    asked = [request_of(event) for event in world.journal.events(Asking)]
    has_a_schema = any((one.response_schema or {}).get("required") for one in asked)
    by_a_tool = any(one.tool_choice == "required" for one in asked) and not isinstance(
        usual.value, str | None
    )
    if not has_a_schema and not by_a_tool:
        unsupported("The runtime does not ask for its answer as a value with required members.")
    world.provider.script(forever(says(text, verbatim=True)))
    expect_failure(await play_turn(world, runtime, "And order 4712?"))
