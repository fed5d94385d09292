"""A scenario's journal, read as turns, the model's orders, effects and approvals. Invariants judge this."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._kernel.event import Event
from .._kernel.journal import Journal, ToolRun, TypedEvent
from .._runtimes.calls import Outcome
from .._runtimes.driver import TurnDriver, starts_a_turn
from .._runtimes.view import fresh_id
from .._services.own.survey import Survey
from .._services.questions import Paused
from .._services.tools import READERS, ToolSpec
from .._wires.neutral import Reply
from .events import ApprovalRequest, CallerEvent, DriverCall, ModelReply, ModelRequest


class Terms(TypedEvent, point="scenario.terms"):
    """What the runtime was given. The harness journals it, so that a history needs nothing but events."""

    driver: Any
    key: str
    tools: list[ToolSpec]
    max_rounds: int
    budget: int | None
    epoch: float
    unique: str
    survey: Survey


class Logged(TypedEvent, point="runtime.log"):
    """The lines that the runtime has logged or printed, and that no earlier such event has."""

    lines: list[str]


@dataclass(frozen=True, eq=False)
class Turn:
    """One call of ``run``, ``resume`` or ``answer``, and what happened until it ended.

    ``outcome`` is ``None`` while it goes on. ``user`` is the session that it named, if it named one. A
    ``resume`` has the prompt and the user of the turn that it ``resumes``. So has an ``answer`` that a
    contract gives, and a ``run`` with an earlier one's ``message_id``. The answers that the harness brings
    from the owner are no turns of their own.

    ``events`` has all that happened meanwhile, so they are the turn's own only if it ``is_alone``: no other
    turn overlapped it. ``shown`` has what its own caller was shown, under the feature ``events``, also after
    its end.
    """

    call: DriverCall
    prompt: str
    user: object
    outcome: Outcome[Any] | None
    events: list[Event]
    is_alone: bool
    resumes: Turn | None
    shown: list[CallerEvent]

    def at(self, *points: str) -> list[Event]:
        return [event for event in self.events if event.point in points]

    @cached_property
    def requests(self) -> list[ModelRequest]:
        return ModelRequest.among(self.events)

    @cached_property
    def replies(self) -> list[ModelReply]:
        return ModelReply.among(self.events)

    @cached_property
    def runs(self) -> list[ToolRun]:
        return ToolRun.among(self.events)

    @property
    def returned(self) -> bool:
        return self.outcome is not None and self.outcome.returned

    @property
    def cancel(self) -> Event | None:
        """The user's first cancel of this turn."""
        return next((one for one in self.at("user.cancel") if one.data["call"] is self.call.call), None)

    @property
    def is_disturbed(self) -> bool:
        """A fault, a cancel, a crash or a deploy came during it. The provider's script is not counted."""
        upsets = self.at("user.cancel", "runtime.crash", "runtime.sigterm", "runtime.pause")
        return any(event.fault for event in self.events) or bool(upsets)


@dataclass(frozen=True, eq=False)
class OrderedCall:
    """A tool call in one of the model's replies, under the script's name for the tool.

    ``arguments`` is ``None`` if they are no JSON object. The ``reply`` need not have reached the runtime.
    """

    name: str
    arguments: dict[str, Any] | None
    reply: ModelReply


class History(Journal):
    """What an invariant is given: the journal so far, and what follows from it. It is ``world.history()``.

    It is made from the events alone, so it is the same whoever wrote the scenario. It has every method of
    ``Journal``, and::

        for turn in history.turns:
            if turn.returned and turn.is_alone:
                expect(turn.runs, "tools run in one turn").at_most(20)

    A scenario may end at any moment, so the last turn may still be going on.
    """

    def __init__(self, events: Iterable[Event]) -> None:
        super().__init__()
        for event in events:
            self.append(event)
        self._terms = terms = self.events(Terms)[-1]
        self.driver, self.key, self.max_rounds = terms.driver, terms.key, terms.max_rounds
        self.budget = terms.budget
        self.tools = {tool.name: tool for tool in terms.tools}
        """The world's tools, each with its ``description``, ``parameters`` and ``needs_approval``."""
        self.now = terms.time
        self.epoch = terms.epoch
        """What ``time.time()`` was when the scenario began."""

    @cached_property
    def turns(self) -> list[Turn]:
        """Each turn, in the order in which they began. Only a ``TurnDriver`` has any."""
        if not issubclass(self.driver, TurnDriver):
            return []
        calls = self.events(DriverCall, where=lambda event: starts_a_turn(self.driver, event.method))
        outcomes = [self.outcome_of(call) for call in calls]
        bounds = [
            (call.seq, outcome.event.seq if outcome else self._terms.seq)
            for call, outcome in zip(calls, outcomes, strict=True)
        ]
        turns: list[Turn] = []
        told = self.events(CallerEvent)
        for call, outcome, (first, last) in zip(calls, outcomes, bounds, strict=True):
            is_alone = sum(start <= last and first <= end for start, end in bounds) == 1
            prompt, user, resumes = "", call.arguments.get("session"), None
            if earlier := next((one for one in reversed(turns) if _goes_on_with(call, one)), None):
                prompt, user, resumes = earlier.prompt, earlier.user, earlier.resumes or earlier
            elif call.method == "run":
                prompt = str(next(iter(call.arguments.values()), ""))
            events, shown = self._events[first : last + 1], [one for one in told if one.turn == first]
            turns.append(Turn(call, prompt, user, outcome, events, is_alone, resumes, shown))
        return turns

    def outcome_of(self, call: DriverCall) -> Outcome[Any] | None:
        """How a call on the driver has ended, unless it is still going on."""
        has_ended = call.call.done and call.call.outcome.event.seq < self._terms.seq
        return call.call.outcome if has_ended else None

    def usual_effects(self, own_tool: str | None = None) -> list[str]:
        """As ``World.usual_effects``."""
        return self._terms.survey.usual_effects(own_tool)

    def ids_of(self, user: object) -> list[str]:
        """The ids by which a service, or a runtime on a real database, may know this user."""
        return [fresh_id(self._terms.unique, f"{kind}{user}") for kind in ("", "user ", "conversation ")]

    def turn_at(self, event: Event) -> Turn | None:
        """The turn during which this happened, if there was exactly one."""
        during = [turn for turn in self.turns if turn.call.seq <= event.seq <= turn.events[-1].seq]
        return during[0] if len(during) == 1 else None

    def reply_to(self, request: Event) -> Reply | None:
        """The model's reply to a request, if all of it reached the runtime."""
        reply = self._replies.get(request.seq)
        return reply if request.data["connection"].complete else None

    @cached_property
    def _replies(self) -> dict[int, Reply | None]:
        return {event.request.seq: event.reply for event in self.events(ModelReply)}

    @cached_property
    def orders(self) -> list[OrderedCall]:
        """Each tool call that the model has made."""
        return [
            OrderedCall(call.name, _object_in(call.arguments), event)
            for event in self.events(ModelReply)
            for call in (event.reply.calls if event.reply else ())
        ]

    @cached_property
    def effects(self) -> list[ToolRun]:
        """Each run of a tool that has changed something, whatever the runtime was told."""
        return [run for run in self.tool_calls() if _has_landed(run) and not self.only_reads(run)]

    def only_reads(self, run: ToolRun) -> bool:
        """A runtime may make such a call by itself, or repeat it. An added tool is taken to write."""
        own = run.data.get("own")
        return not self.usual_effects(own) and run.name in (*READERS, own) if own else run.name in READERS

    @cached_property
    def approvals(self) -> list[ApprovalRequest]:
        """Each question to the owner whose yes has reached the runtime."""
        return self.events(ApprovalRequest, where=lambda event: event.result is True and not event.error)

    @cached_property
    def logs(self) -> list[str]:
        """What the runtime has logged at INFO or above, or printed."""
        return [line for event in self.events(Logged) for line in event.lines]


def _goes_on_with(call: DriverCall, turn: Turn) -> bool:
    if call.method == "answer":
        error = turn.outcome and turn.outcome.error
        return isinstance(error, Paused) and any(one.id == call.arguments["id"] for one in error.questions)
    if call.method == "resume":
        return turn.user == call.arguments.get("session")
    return "message_id" in call.arguments and call.arguments["message_id"] == turn.call.arguments.get(
        "message_id"
    )


def _object_in(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text or "{}")
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _has_landed(run: ToolRun) -> bool:
    """An own tool's request may take effect although its reply is lost."""
    return run.applied or any(one.data.get("is_effect") for one in run.data.get("requests", ()))
