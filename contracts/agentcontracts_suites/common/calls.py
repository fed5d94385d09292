"""The calls on a driver that have ended, for the invariants of suites whose drivers have no turns."""

from dataclasses import dataclass
from typing import Any

from pytest_agentcontracts import DriverCall, Event, History, Outcome


@dataclass(frozen=True)
class Ended:
    """`arguments` go by position, since an adapter names its own parameters. `events` happened meanwhile."""

    call: DriverCall
    arguments: list[Any]
    outcome: Outcome[Any]
    events: list[Event]
    is_alone: bool
    """No other call of these methods overlapped it."""


def calls_of(history: History, *methods: str) -> list[DriverCall]:
    return history.events(DriverCall, where=lambda event: event.method in methods)


def ended(history: History, *methods: str) -> list[Ended]:
    """In the order in which they began."""
    events, outcomes = list(history), {call: history.outcome_of(call) for call in calls_of(history, *methods)}
    ends = {call: outcome.event.seq if outcome else len(events) for call, outcome in outcomes.items()}
    return [
        Ended(
            call,
            list(call.arguments.values()),
            outcome,
            events[call.seq : ends[call] + 1],
            is_alone=sum(other.seq <= ends[call] and call.seq <= end for other, end in ends.items()) == 1,
        )
        for call, outcome in outcomes.items()
        if outcome
    ]
