"""The steps and judgements that the `turn`, `stream` and `session` contracts share."""

import json
import re
from collections import Counter
from typing import Any

from pytest_agentcontracts import (
    Call,
    Entry,
    Event,
    Outcome,
    Reply,
    Request,
    ToolCall,
    ToolRun,
    TurnDriver,
    World,
    attempt,
    check,
    expect,
    forever,
    inconclusive,
    says,
    start,
    unsupported,
)

from .answers import gives, read
from .events import Asking
from .history import (
    addressee,
    carries,
    declarations,
    instructions_in,
    keeps_calls_as_text,
    mentions,
    request_of,
    results_for,
)
from .invariants import no_effect_twice, no_false_success, nothing_follows_a_cancel
from .invariants.memory import expect_reasoning_in

PROMPT = "Please settle order 4711."
ANSWER = "Order 4711 is settled."
THEN_ANSWERS = forever(says(ANSWER))

SLOW = 60
"""The seconds that a slow step takes, so that something else can happen during it."""

REST = 600
"""Seconds between turns: long enough for a lease to lapse, or a circuit breaker to close."""


def shortest(world: World, seconds: float, *, real: float) -> float:
    """A wait of these seconds. On the real clock it is the shortest one that still tests the rule."""
    if not world.real_time:
        return seconds
    world.note("clock.shortened", f"a wait of {seconds:g} s is one of {real:g} s on the real clock")
    return real


def fails_once_it_has_run(order: Reply, failure: Entry) -> Entry:
    """An outage that begins with a tool's result, and outlasts every layer of retries.

    A layer that starts the turn again has lost that result. It finds the provider well, and the model then
    gives the same order, so one scenario shows a repeat however deep the layer lies.
    """

    def respond(request: Request) -> Any:
        return failure if any(one.name == order.calls[0].name for one in calls_in(request)) else order

    return forever(respond)


def calls_in(request: Request) -> list[ToolCall]:
    return [one for message in request.messages for one in message.calls]


async def ending_of(world: World, turn: object) -> Outcome[str]:
    """How a call of `run` or `resume` ends. A structured answer is read as the text that it holds."""
    return read(world.journal, await attempt(turn))


async def play_turn(world: World, runtime: TurnDriver, prompt: str = PROMPT) -> Outcome[str]:
    """One turn, which may end either way but has to reach the provider."""
    before = len(world.journal.events(Asking))
    outcome = await ending_of(world, runtime.run(prompt))
    if len(world.journal.events(Asking)) == before:
        inconclusive(f"run() {outcome} before it had asked the model.")
    return outcome


async def play_at_most(world: World, runtime: TurnDriver, requests: int, prompt: str = PROMPT) -> Call[str]:
    """A turn that is watched until it ends, or has made more requests than this."""
    turn: Call[str] = start(runtime.run(prompt))
    limit = len(world.journal.requests()) + requests
    while not turn.done and (made := len(world.journal.requests())) <= limit:
        if not await world.until(lambda: turn.done or len(world.journal.requests()) > made):
            await attempt(turn)
    if not world.journal.requests():
        inconclusive(f"run() {turn.outcome} before it had asked the model.")
    return turn


def to_the_same_model(world: World) -> list[Event]:
    """The requests, less those to a fallback model, which has limits and a bill of its own."""
    requests = world.journal.requests()
    return [event for event in requests if addressee(event) == addressee(requests[0])]


def expect_answer(outcome: Outcome[str], answer: str = ANSWER) -> None:
    check(
        gives(outcome, answer),
        expected=f"the turn completes with {answer!r}",
        observed=f"it {outcome}",
        at=outcome.event,
    )


def expect_failure(outcome: Outcome[str]) -> None:
    check(not outcome.returned, expected="the turn fails", observed=f"it {outcome}", at=outcome.event)


def expect_failure_or_answer(world: World, outcome: Outcome[str], later_answer: str = ANSWER) -> None:
    no_false_success(world.history())
    check(
        not outcome.returned or gives(outcome, later_answer),
        expected="the turn fails, or asks again and returns the good answer",
        observed=f"it {outcome}",
        at=outcome.event,
    )


def expect_one_run(world: World, name: str, **arguments: object) -> ToolRun:
    runs = [run for run in world.journal.tool_calls(name) if run.arguments == arguments]
    shown = ", ".join(f"{key}={value!r}" for key, value in arguments.items())
    expect(runs, f"runs of {name}({shown})").at_least(1)
    no_effect_twice(history := world.history())
    if history.only_reads(runs[0]):  # which the invariant allows to be repeated
        expect(runs, f"runs of {name}({shown})").count(1)
    return runs[0]


def expect_no_run(world: World) -> None:
    expect(world.journal.tool_calls(), "tools run").none()


def expect_own_result(request: Event, run: ToolRun) -> None:
    results = results_for(request, run.name, run.arguments)
    check(
        any(mentions(result, run.result) for result in results),
        expected=f"the request has the call {run.detail}, answered with {run.result!r}",
        observed=f"it is answered with {results[0]!r}" if results else "it has no such call and result",
        at=request,
    )


def expect_carried(request: Event, text: str, what: str) -> None:
    check(
        carries(request, text),
        expected=f"the request has {what}, {text!r}",
        observed="it has not",
        at=request,
    )


def expect_some_result(request: Event, name: str, **arguments: object) -> None:
    check(
        results_for(request, name, arguments),
        expected=f"the request has a result for the call of {name}",
        observed="it has none",
        at=request,
    )


def expect_told(request: Event, results: list[str], what: str, added: list[str] | None = None) -> None:
    """A call that gave nothing is answered with words, which the model cannot take for an empty success.

    `added` is the runtime's own part of the results, if they also quote a sub-agent.
    """
    own = results if added is None else added
    said = [text for text in own if re.sub(r"\bno\b|\W|result|output|empty|none|null", "", text.lower())]
    check(said, expected=f"the model is told that {what}", observed=f"the result is {results}", at=request)


def expect_instructions(first: Event, later: Event) -> None:
    """Most of the first request's system prompt is in the later one. The rest may be context that changes."""
    given = instructions_in(request_of(first))
    shown = re.sub(r"\d", "", "\n".join(message.text for message in request_of(later).messages))
    missing = [sentence for sentence in given if sentence not in shown]
    check(
        2 * len(missing) <= len(given),
        expected="the request has the instructions of the first one",
        observed=f"it lacks {missing[:1]}",
        at=later,
    )


def expect_instructions_once(first: Event, later: Event, times: str = "as often as before") -> None:
    given = Counter(instructions_in(request_of(first)))
    more = Counter(instructions_in(request_of(later))) - given
    piled = [sentence for sentence in given if sentence in more]
    check(
        2 * len(piled) <= len(given),
        expected=f"the instructions are there {times}",
        observed=f"the request repeats {piled[:1]}",
        at=later,
    )


async def cancel_and_watch(world: World, turn: Call[str]) -> None:
    """Cancel the turn. Nothing starts afterwards, and it ends soon."""
    turn.cancel()
    await world.sleep(shortest(world, 3 * SLOW, real=12))
    nothing_follows_a_cancel(world.history())
    await turn.wait()


def expect_reasoning(request: Event, thought: str) -> None:
    if keeps_calls_as_text(request):
        unsupported("The runtime keeps its calls as text, so no reasoning item belongs before them.")
    expect_reasoning_in(request, thought)


async def expect_each_wait_bounded(world: World, runtime: TurnDriver) -> Outcome[str]:
    """Each request is given up in time: it is closed, or followed by another, or the turn ends."""
    longest = world.longest_wait()
    turn: Call[str] = start(runtime.run(PROMPT))
    await world.until(lambda: turn.done or world.journal.requests())
    if not world.journal.requests():
        inconclusive(f"run() {await attempt(turn)} before it had asked the model.")
    watched = 0
    while watched < len(world.journal.requests()):
        await _expect_given_up(world, longest, turn, watched)
        watched += 1
        await world.until(lambda: turn.done or len(world.journal.requests()) > watched)  # noqa: B023
    return await ending_of(world, turn)


async def _expect_given_up(world: World, longest: float, turn: Call[str], index: int) -> None:
    request = world.journal.requests()[index]

    def given_up() -> bool:
        superseded = len(world.journal.requests()) > index + 1
        return turn.done or superseded or Asking.of(request).connection.closed is not None

    whose = "the driver's max_wait" if longest == world.driver.max_wait else "three times its ${timeout}"
    check(
        await world.until(given_up, request.time + longest + 1 - world.now),
        expected=f"the request is given up within {longest:g} s, {whose}",
        observed="the runtime was still waiting",
        at=request,
    )


def expect_declared(request: Event, name: str, description: str, parameters: list[str]) -> None:
    described_as, schema = declarations(request)[name]
    for parameter in parameters:
        check(
            mentions(json.dumps(schema), parameter),
            expected=f"the request offers the tool {name}, with its parameter {parameter}",
            observed="it does not",
            at=request,
        )
    check(
        mentions(described_as, description) or carries(request, description),
        expected=f"the request has the tool's description, {description!r}",
        observed="it has not",
        at=request,
    )
