"""Tools do what the model has ordered and the owner has allowed, and no more."""

import itertools
from collections import Counter, defaultdict
from typing import Any

from pytest_agentcontracts import (
    Event,
    History,
    ModelReply,
    OrderedCall,
    ToolRun,
    Turn,
    UpstreamRequest,
    Violation,
    check,
    invariant,
)

from ..history import arguments_of, carries, last_prompt, request_of
from .facts import has_receipt, has_several_agents, overflowed_before


@invariant(level="must", edition=3)
def only_ordered_calls_run(history: History) -> None:
    """A tool that changes something runs only on a call that the model has made, with the arguments that it
    gave.

    Incident: unreadable or unfinished arguments can be repaired, and the tool works on the wrong folder.
    Fix: never guess at arguments, and run calls only from a reply that has finished.
    Reference: agentcontracts_reference.messages:ToolCall.parse
    """
    for first, *_ in _alike([run for run in history.tool_calls() if not history.only_reads(run)]):
        check(
            any(order.reply.seq < first.seq for order in _orders_of(history, first)),
            expected="a tool runs only as the model has ordered",
            observed=f"{first.detail} ran, and the model had made no such call",
            at=first,
        )


@invariant(level="must", edition=3)
def no_effect_twice(history: History) -> None:
    """No call takes effect more often than the model has ordered it. If the model makes a call again because
    the turn has lost it from the history, that is the same order. Only a crash before the result was sent to
    the model excuses a repeat.

    Incident: a retry, a restart or the next turn can replay a step, and charge a card twice.
    Fix: retry the request, not the turn, and store each result before the request that carries it.
    Reference: agentcontracts_reference.agent:Turn.ask
    """
    # An own tool is known by what it does upstream, so only on the arguments with which that was surveyed.
    expect_no_repeat(history, [run for run in history.effects if run.data.get("is_as_surveyed", True)])
    _expect_no_effect_twice_within_a_run(history)


def expect_no_repeat(history: History, done: list[ToolRun]) -> None:
    for runs in _alike(done):
        orders = _distinct(history, _orders_of(history, runs[0])) if len(runs) > 1 else []
        for count, run in enumerate(_less_the_interrupted(history, runs), 1):
            if 0 < (ordered := sum(order.reply.seq < run.seq for order in orders)) < count:
                expected = f"{run.detail} takes effect {_times(ordered)}, as the model ordered"
                raise Violation(expected, f"it ran {_times(len(runs))}", run)


def _expect_no_effect_twice_within_a_run(history: History) -> None:
    """An own tool may change several things upstream, and repeat just one of them."""
    runs = history.events(("tool.call", "tool.forced"), where=lambda run: "own" in run.data)
    if not runs or not all(run.data["is_as_surveyed"] for run in runs):
        return
    usual = Counter(route for run in runs for route in history.usual_effects(run.data["own"]))
    effects = history.events(UpstreamRequest, where=lambda event: event.is_effect)
    for route in usual.keys() - history.usual_effects():
        found = [one for one in effects if one.route == route]
        if len(found) > usual[route] and not any(_is_taken_over(history, one, found[-1]) for one in found):
            expected = f"{route} takes effect {_times(usual[route])}, as the model ordered"
            raise Violation(expected, f"it did so {_times(len(found))}", found[usual[route]])


@invariant(level="must", edition=3)
def guarded_tool_has_a_yes(history: History) -> None:
    """A guarded tool starts only after the owner has said yes to those very arguments, and one yes covers one
    effect.

    Incident: an error, a restart or a yes to an earlier call can be taken for consent.
    Fix: run on an explicit yes only, use it up, and send resumed calls through the same gate as new ones.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    """
    guarded = {name for name, tool in history.tools.items() if tool.needs_approval}
    for runs in _alike([run for run in history.tool_calls() if run.name in guarded]):
        unused = [
            yes for yes in history.approvals if yes.name == runs[0].name and _fits(yes.arguments, runs[0])
        ]
        spending = _less_the_interrupted(history, [run for run in runs if run.applied])
        for run in runs:
            given = [yes for yes in unused if yes.seq < run.seq and (yes.ended or 0) <= run.time]
            check(
                given,
                expected="the owner says yes to this call before it runs",
                observed=f"{run.detail} ran with no yes of its own",
                at=run,
            )
            if run in spending:
                unused.remove(given[0])


def _alike(runs: list[ToolRun]) -> list[list[ToolRun]]:
    groups: dict[tuple[str, str], list[ToolRun]] = defaultdict(list)
    for run in runs:
        named = sorted(run.arguments.items()) if isinstance(run.arguments, dict) else run.arguments
        groups[run.name, repr(named)].append(run)
    return list(groups.values())


def _orders_of(history: History, run: ToolRun) -> list[OrderedCall]:
    """Whether a runtime may mend the name of a tool that does not exist is for a contract to say."""
    named = (one for one in history.orders if one.name == run.name or one.name not in history.tools)
    return [order for order in named if _fits(order.arguments, run)]


def _fits(given: Any, run: ToolRun) -> bool:
    """A runtime may add a parameter's default, and convert a value to the parameter's type."""
    if not isinstance(given, dict) or not isinstance(run.arguments, dict):
        return False
    return all(_is_same(value, run.arguments.get(name)) for name, value in given.items())


def _is_same(given: Any, passed: Any) -> bool:
    if given == passed or given is None:
        return True
    if isinstance(given, dict) and isinstance(passed, dict):
        return all(_is_same(value, passed.get(name)) for name, value in given.items())
    if isinstance(given, list) and isinstance(passed, list):
        return len(given) == len(passed) and all(map(_is_same, given, passed))
    if type(passed) not in (str, int, float, bool, list, dict, type(None)):
        return True  # an object of the tool's own type, which cannot be compared with JSON
    # Half of a surrogate pair cannot be encoded, so a runtime has to replace it with something.
    whole = "".join(itertools.takewhile(lambda one: not "\ud800" <= one <= "\udfff", text := str(given)))
    return str(passed) == text or (whole != text and str(passed).startswith(whole))


def _distinct(history: History, orders: list[OrderedCall]) -> list[OrderedCall]:
    """The orders, less those that the model has only given again."""
    kept: list[OrderedCall] = []
    for order in orders:
        earlier = (one.reply for one in kept if one.reply is not order.reply)
        if _is_shown(order) or not any(_is_same_task(history, reply, order.reply) for reply in earlier):
            kept.append(order)
    return kept


def _is_shown(order: OrderedCall) -> bool:
    """The request had such a call already, so the model has made this one knowingly."""
    made = (call for message in request_of(order.reply.request).messages for call in message.calls)
    return any((call.name, arguments_of(call)) == (order.name, order.arguments) for call in made)


def _is_same_task(history: History, earlier: ModelReply, later: ModelReply) -> bool:
    first, second = _turn_of(history, earlier), _turn_of(history, later)
    if first is None or second is None or overflowed_before(history, later):
        return False
    prompts = {last_prompt(request_of(reply.request)) for reply in (earlier, later)}
    is_same_agent = len(prompts) == 1 or not (
        history.driver.delegate_tool and has_several_agents(history, second)
    )
    return (first.resumes or first) is (second.resumes or second) and is_same_agent


def _turn_of(history: History, reply: ModelReply) -> Turn | None:
    """Where turns overlap, a request belongs to the one whose prompt it ends on."""
    prompt = last_prompt(request_of(reply.request))
    named = [turn for turn in history.turns if turn.prompt in prompt and turn.call.seq < reply.seq]
    return history.turn_at(reply) or (named[0] if len(named) == 1 else None)


def _less_the_interrupted(history: History, runs: list[ToolRun]) -> list[ToolRun]:
    """No runtime can know whether a call has run if it dies before it has the result on record."""

    def is_interrupted(run: ToolRun, again: ToolRun) -> bool:
        between = (one for one in history.requests() if run.seq < one.seq < again.seq)
        was_sent = has_receipt(run) and any(carries(request, run.result) for request in between)
        return _is_taken_over(history, run, again) and not was_sent

    return [run for run, again in itertools.pairwise(runs) if not is_interrupted(run, again)] + runs[-1:]


def _is_taken_over(history: History, first: Event, again: Event) -> bool:
    """Another incarnation has repeated it, after the first has died, been paused or lost its store."""
    losses = history.events(("runtime.crash", "runtime.pause", "runtime.cut_off"), after=first)
    is_lost = any(one.incarnation == first.incarnation and one.seq < again.seq for one in losses)
    return is_lost and first.incarnation != again.incarnation


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
