"""Work stops: at a cancel, at a limit, and for as long as the provider asks."""

import itertools
from email.utils import parsedate_to_datetime

from pytest_agentcontracts import (
    ApiError,
    DriverCall,
    Event,
    History,
    ModelReply,
    ModelRequest,
    Turn,
    check,
    expect,
    invariant,
)

from ..history import ASKING, addressee, last_prompt, request_of
from .facts import has_several_agents, lone_turns, overflowed_before

GRACE = 5
"""The seconds that a turn may take to end after it is cancelled."""

BROKEN_STREAMS = 5
"""A broken stream or an overflow may have a layer of retries of its own, of this many `max_attempts`."""

_LONGEST_HINT = 60
"""The providers' own clients ignore a longer one. Honouring that is a `should`, which a contract judges."""


@invariant(level="must", edition=3)
def nothing_follows_a_cancel(history: History) -> None:
    """After a cancel no request and no tool starts, and `run` ends within 5 s of whatever was running.
    A later turn does not make a change that only the cancelled one had ordered.

    Incident: if the stop button only detaches the screen, the agent goes on calling tools, and billing.
    Fix: let the cancellation reach every wait, and never swallow it in a retry loop.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    for turn in history.turns:
        # A runtime may have to store a cancel before it acts on it.
        may_be_held_up = any(event.fault for event in turn.events if event.point.startswith("store."))
        if (cancel := turn.cancel) and not may_be_held_up and _is_the_only_work(history, turn, cancel):
            _expect_stopped(history, turn, cancel)


def _is_the_only_work(history: History, turn: Turn, cancel: Event) -> bool:
    others = (one for one in history.turns if one is not turn and one.call.seq < cancel.seq)
    return all(one.events[-1].seq < turn.call.seq for one in others)


def _expect_stopped(history: History, turn: Turn, cancel: Event) -> None:
    calls = history.events(
        DriverCall, after=cancel, where=lambda one: one.method in ("run", "resume", "answer")
    )
    until = calls[0].seq if calls else len(history)
    started = [one for one in history.events((*ASKING, "tool.call"), after=cancel) if one.seq < until]
    expect(started, "requests and tools started after the cancel").none()
    ordered = [one for one in history.orders if one.reply in turn.events]
    others = [(one.name, one.arguments) for one in history.orders if one not in ordered]
    stopped = [call for one in ordered if (call := (one.name, one.arguments)) not in others]
    later = (run for one in history.turns if one.call.seq >= until and not one.resumes for run in one.runs)
    revived = [run for run in later if (run.name, run.arguments) in stopped and not history.only_reads(run)]
    expect(revived, "calls of the cancelled turn that a later one has run").none()
    # Not each runtime can interrupt a caller that is in the middle of an event.
    waited_for = [
        *turn.at("tool.call", "owner.approve"),
        *(one for one in turn.shown if one.seq < cancel.seq),
    ]
    free_at = max([cancel.time, *(history.now if one.ended is None else one.ended for one in waited_for)])
    took = (turn.outcome.event.time if turn.outcome else history.now) - free_at
    check(
        took <= GRACE,
        expected=f"run() ends within {GRACE} s of the cancel, or of the running tool's end",
        observed=f"it took {took:.0f} s" if turn.outcome else f"it was still going after {took:.0f} s",
        at=turn.outcome.event if turn.outcome else cancel,
    )


@invariant(level="must", edition=3)
def work_is_bounded(history: History) -> None:
    """No more than `max_attempts` requests of a turn fail in a row, or five times that where streams break or
    the window overflows. Tools run in at most `max_rounds` rounds and one more, and rounds that come to
    nothing count towards `max_rounds` and `max_attempts` together. After a pause the count may begin anew.

    Incident: retry layers multiply, and one broken request can be sent all night.
    Fix: count attempts in one place, whatever their errors are, and count the rounds of a turn.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    attempts, rounds = history.driver.max_attempts, max(history.max_rounds, history.driver.max_rounds)
    for turn in _of_one_agent(history):
        for failed, some in itertools.groupby(turn.requests, lambda one: history.reply_to(one) is None):
            requests = list(some) if failed else []
            has_a_layer = any(one.connection.status == 200 for one in requests)
            has_a_layer |= bool(requests) and overflowed_before(history, requests[-1])
            expect(requests, "failed requests in a row").at_most(
                attempts * (BROKEN_STREAMS if has_a_layer else 1)
            )
        work = turn.at("provider.request", "tool.call", "turn.answered")
        for _, stretch in itertools.groupby(work, lambda one: one.point == "turn.answered"):
            _expect_few_rounds(history, list(stretch), rounds, attempts)


def _expect_few_rounds(history: History, work: list[Event], rounds: int, attempts: int) -> None:
    steps = itertools.pairwise(work)
    begun = [run for request, run in steps if (request.point, run.point) == ("provider.request", "tool.call")]
    expect([run for run in begun if not run.fault], "rounds with tools").at_most(rounds + 1)
    answered = [one for one in ModelRequest.among(work) if history.reply_to(one)]
    expect(answered, "rounds").at_most(rounds + attempts)


@invariant(level="must", edition=3)
def hints_are_honoured(history: History) -> None:
    """Told by Retry-After to wait up to a minute, a turn sends that model nothing before then. It may give up
    instead.

    Incident: retries can all be spent inside the limit's window, and keep the whole team locked out.
    Fix: on each attempt, wait at least as long as that attempt's Retry-After says. It is a number of seconds
    or an HTTP date.
    Reference: agentcontracts_reference.failures:retry_after
    """
    spans = [turn.events for turn in _of_one_agent(history)] if history.turns else [list(history)]
    for events in spans:
        for refusal in ModelReply.among(events):
            if 0 < (seconds := _hint_of(history, refusal)) <= _LONGEST_HINT:
                later = (one for one in ModelRequest.among(events) if one.seq > refusal.seq)
                for retry in [one for one in later if _is_a_retry(history, refusal.request, one)][:1]:
                    expect_pause(refusal.request, retry, seconds)


def _is_a_retry(history: History, refused: Event, later: Event) -> bool:
    """A plain test has no turns. There only its prompt tells a retry from the next turn's first request."""
    is_same_turn = bool(history.turns) or last_prompt(request_of(later)) == last_prompt(request_of(refused))
    return is_same_turn and addressee(later) == addressee(refused)


def _hint_of(history: History, reply: ModelReply) -> float:
    error = reply.answer
    if not isinstance(error, ApiError) or error.retry_after is None or error.in_stream:
        return 0
    try:
        if "retry-after-ms" in error.headers:
            return min(float(error.headers["retry-after-ms"]) / 1000, float(error.retry_after))
        if error.retry_after[:1].isdigit():
            return float(error.retry_after)
        # A date has whole seconds only, and so may the clock that a client compares it with.
        return int(parsedate_to_datetime(error.retry_after).timestamp() - history.epoch - reply.time) - 1
    except ValueError:  # no runtime can honour what it cannot read
        return 0


def expect_pause(refused: Event, later: Event, seconds: float) -> None:
    check(
        round(later.time - refused.time, 3) >= seconds,
        expected=f"no request for {seconds:g} s",
        observed=f"the next came after {later.time - refused.time:.1f} s",
        at=later,
    )


def _of_one_agent(history: History) -> list[Turn]:
    return [turn for turn in lone_turns(history) if not has_several_agents(history, turn)]
