"""What clients learn of their prompts, read from the calls on either kind of host's driver."""

from collections import Counter
from dataclasses import dataclass

from pytest_agentcontracts import Event, History, check, invariant

from ..common.calls import ended
from .journal import Send
from .vocabulary import ENDINGS, State


@dataclass(frozen=True)
class Told:
    """A client has learned a prompt's state at the event `at`, which the host may have read at `since`."""

    receipt: Event | str | None
    """The call that gave the prompt its id, since an id may be given out again. Or else just the id."""
    text: str | None
    state: State | None
    since: Event
    at: Event


def told(history: History) -> list[Told]:
    receipts = [one for one in ended(history, "prompt", "submit") if one.outcome.returned]

    def of(prompt: str | None, state: State | None, since: Event, at: Event) -> Told:
        given = [one for one in receipts if one.outcome.value == prompt and one.call.seq < at.seq]
        if not given:
            return Told(prompt, None, state, since, at)
        text = getattr(given[-1].arguments[-1], "text", given[-1].arguments[-1])
        first = next(one for one in given if one.arguments[-1] == given[-1].arguments[-1])
        return Told(first.call, text, state, since, at)

    reads = [one for one in ended(history, "result", "find", "status") if one.outcome.returned]
    found = [
        of(one.outcome.value.prompt, one.outcome.value.state, one.call, one.outcome.event)
        for one in reads
        if one.outcome.value is not None
    ]
    sends = history.events(Send, where=lambda line: line.applied and line.event.kind == "ended")
    found += [of(line.event.prompt, line.event.state, line, line) for line in sends]
    return sorted(found, key=lambda one: one.at.seq)


@invariant(level="must", edition=3)
def prompt_ends_once(history: History) -> None:
    """A terminal state that a client has been told never changes, even in a restart, nor is it sent twice.

    Incident: a client can act on "failed", for a prompt that then succeeds.
    Fix: give terminal states no way out, and record one before telling of it.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    ends: dict[object, Told] = {}
    sends: Counter[object] = Counter()
    for one in told(history):
        first = ends.setdefault(one.receipt, one) if one.state in ENDINGS else ends.get(one.receipt, one)
        check(
            one.state == first.state or one.since.seq < first.at.seq,
            expected=f"the prompt stays {first.state}",
            observed=f"it is {one.state}",
            at=one.at,
        )
        if Send.covers(line := one.at):
            sends[key := (line.incarnation, line.connection, one.receipt)] += 1
            expected = "one terminal event for a prompt"
            check(sends[key] == 1, expected=expected, observed="a second one was sent", at=line)
