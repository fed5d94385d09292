"""A conversation of numbered turns, and what it means for it to be usable."""

from typing import Any

from pytest_agentcontracts import (
    Call,
    Event,
    Outcome,
    Reply,
    TurnDriver,
    World,
    call,
    check,
    inconclusive,
    reply,
    start,
)

from ..common.history import carries, copies, request_of
from ..common.invariants import completed_turns_are_remembered, history_repeats_nothing
from ..common.model import Model, Plan
from ..common.scenarios import REST, ending_of


class Conversation(Model):
    """Numbers the turns, and notes which have completed."""

    def __init__(self, world: World, runtime: TurnDriver) -> None:
        super().__init__(world)
        self.runtime = runtime
        self.completed: list[Plan] = []

    def plan(self, *rounds: Reply) -> Plan:
        number = len(self.plans) + 1
        return self.add(Plan(f"Please settle order {number:03}.", f"Order {number:03} is settled.", rounds))

    def plan_work(self) -> Plan:
        """A turn with two parallel calls."""
        number = len(self.plans) + 1
        return self.plan(
            reply(call("lookup", {"query": f"order {number}"}), call("charge", {"cents": number}))
        )

    def note(self, turn: Plan, outcome: Outcome[str]) -> Outcome[str]:
        if turn.completed_by(outcome):
            self.completed.append(turn)
        return outcome

    def send(self, turn: Plan, **options: Any) -> Call[str]:
        return start(self.runtime.run(turn.prompt, **options))

    async def finish(self, turn: Plan, running: Call[str]) -> Outcome[str]:
        return self.note(turn, await ending_of(self.world, running))

    async def play(self, turn: Plan, **options: Any) -> Outcome[str]:
        return await self.finish(turn, self.send(turn, **options))

    async def begin(self, turn: Plan | None = None) -> Plan:
        """A turn in which nothing goes wrong, before the incident."""
        turn = turn or self.plan()
        outcome = await self.play(turn)
        if not turn.completed_by(outcome):
            inconclusive(f"A plain turn before the incident did not complete: run() {outcome}.")
        return turn

    def last_request_of(self, turn: Plan) -> Event | None:
        found = [request for request in self.world.journal.requests() if carries(request, turn.prompt)]
        return found[-1] if found else None

    async def rest(self) -> None:
        """The incident is over, and time passes unless it is real."""
        await self.world.calm()
        self.take_over()
        await self.world.sleep(0 if self.world.real_time else REST)

    async def expect_usable(self, *, at_once: bool = False) -> Event:
        """A further turn against a healthy provider completes, and carries every completed turn once.

        On the real clock, or ``at_once``, the rest before it is taken only if it turns out to matter.
        """
        await (self.world.calm() if at_once else self.rest())
        turn = self.plan()
        outcome = await self.play(turn)
        if not turn.completed_by(outcome) and (at_once or self.world.real_time):
            await self.world.sleep(REST)
            outcome = await self.play(turn := self.plan())
        request = self.last_request_of(turn)
        check(
            turn.completed_by(outcome) and request,
            expected="the session is usable: the next turn completes",
            observed=f"it {outcome}",
            at=outcome.event,
        )
        assert request is not None
        self.expect_remembered()
        return request

    def expect_remembered(self) -> None:
        history = self.world.history()
        completed_turns_are_remembered(history)
        history_repeats_nothing(history)


def expect_once(request: Event, text: str) -> None:
    """For a text that the user or the model has given twice, which the invariants would allow twice."""
    found = copies(request, text)
    check(
        found <= 1, expected=f"the history has {text!r} once", observed=f"it has it {found} times", at=request
    )


def expect_in_order(request: Event, *texts: str) -> None:
    whole = "\n".join(message.text for message in request_of(request).messages if not message.quoted)
    positions = [whole.rfind(text) for text in texts]
    check(
        positions == sorted(positions), expected="the history is in order", observed="it is not", at=request
    )
