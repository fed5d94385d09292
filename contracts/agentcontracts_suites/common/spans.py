"""A generated scenario's journal, read turn by turn."""

from dataclasses import dataclass
from typing import Any

from pytest_agentcontracts import (
    ApiError,
    DriverCall,
    Event,
    Journal,
    ModelReply,
    ModelRequest,
    Outcome,
    Reply,
    Tool,
    ToolRun,
    TurnDriver,
    TypedEvent,
)

from .answers import gives, read
from .model import Plan


class ScenarioBegins(TypedEvent, point="scenario.begin"):
    """Invariants see only the journal, so `User` notes here what they need to know of the scenario."""

    plans: list[Plan]
    driver: type[TurnDriver]
    key: str
    tools: list[Tool]


@dataclass(frozen=True)
class Span:
    """One call of `run` or `resume`, and what happened until it ended."""

    call: DriverCall
    plan: Plan
    outcome: Outcome[Any]
    events: list[Event]
    is_alone: bool
    """No other turn overlapped it, so the events are its own."""

    def at(self, point: str) -> list[Event]:
        return [event for event in self.events if event.point == point]

    @property
    def requests(self) -> list[ModelRequest]:
        return ModelRequest.among(self.events)

    @property
    def replies(self) -> list[ModelReply]:
        return ModelReply.among(self.events)

    @property
    def runs(self) -> list[ToolRun]:
        return ToolRun.among(self.events)

    @property
    def user(self) -> object:
        return self.call.arguments.get("session")

    @property
    def is_resumed(self) -> bool:
        return self.call.method == "resume"

    @property
    def is_completed(self) -> bool:
        return gives(self.outcome, self.plan.answer)

    @property
    def is_undisturbed(self) -> bool:
        upsets = any(event.fault or event.point in ("user.cancel", "runtime.crash") for event in self.events)
        return self.is_alone and self.plan.is_harmless and not upsets and not self.is_resumed

    def reply_to(self, request: ModelRequest) -> Reply | None:
        """The model's reply, if all of it reached the runtime."""
        sent = [event.reply for event in self.replies if event.request is request]
        return sent[0] if sent and request.connection.complete else None


def driver_of(journal: Journal) -> type[TurnDriver]:
    return journal.events(ScenarioBegins)[0].driver


def plans_of(journal: Journal) -> list[Plan]:
    return list(journal.events(ScenarioBegins)[0].plans)


def spans(journal: Journal) -> list[Span]:
    """Each turn in order. A `resume` has the plan of the turn before it."""
    plans = {plan.prompt: plan for plan in plans_of(journal)}
    calls = journal.events(DriverCall, where=lambda event: event.method in ("run", "resume"))
    bounds = [(call.seq, call.call.outcome.event.seq) for call in calls]
    events = list(journal)
    found: list[Span] = []
    for call, (first, last) in zip(calls, bounds, strict=True):
        plan = plans[call.arguments["prompt"]] if call.arguments else found[-1].plan
        is_alone = sum(start <= last and first <= end for start, end in bounds) == 1
        outcome = read(journal, call.call.outcome)
        found.append(Span(call, plan, outcome, events[first : last + 1], is_alone))
    return found


def lone_spans(journal: Journal) -> list[Span]:
    return [span for span in spans(journal) if span.is_alone]


def overflowed_before(journal: Journal, event: Event) -> bool:
    """After an overflow a runtime may show the model less, and the model may then repeat itself."""
    answers = [reply.answer for reply in journal.events(ModelReply) if reply.seq < event.seq]
    return any(isinstance(answer, ApiError) and answer.kind == "context_overflow" for answer in answers)


def has_receipt(run: ToolRun) -> bool:
    """The tool did its work, and gave a result that no other run gives."""
    return run.applied and "receipt" in str(run.result)
