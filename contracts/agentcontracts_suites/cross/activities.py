"""What a runtime can be doing. Each entry meets each trouble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pytest_agentcontracts import (
    Call,
    Event,
    History,
    ModelReply,
    Reply,
    Request,
    Turn,
    TurnDriver,
    World,
    attempt,
    crash,
    delay,
    expect,
    forever,
    inconclusive,
    says,
    start,
)

from ..common.events import SideRequest
from ..common.expectations import expect_done
from ..common.faults import TABLE, Trouble, entry
from ..common.history import reads_calls_from_text, request_of
from ..common.model import Plan
from ..common.pictures import png
from ..common.planner import Planner
from ..common.scenarios import REST, expect_carried, shortest

Afterwards = Literal["rest", "no rest", "restart"]


@dataclass(frozen=True)
class Manner:
    """How a generated conversation varies an activity. With no `rounds`, the activity has its own."""

    rounds: tuple[tuple[str, ...], ...] = ()
    is_awkward: bool = False
    is_endless: bool = False
    afterwards: Afterwards = "rest"


class Activity(Planner):
    """A plain answer. An activity is also the model of its scenario."""

    needs: ClassVar[str | None] = None
    rounds: ClassVar[Sequence[Sequence[str]]] = ()
    most_turns: ClassVar[int] = 1
    """How many turns it may take until the runtime does this."""
    own_points: ClassVar[Sequence[str]] = ()
    """The points that it passes, and most other activities do not."""
    may_take_no_step: ClassVar[bool] = False
    """Whether a sound runtime may do this without passing the points at which a trouble strikes."""

    manner = Manner()

    def __init__(self, world: World, runtime: TurnDriver, earlier: "Activity | None" = None) -> None:
        super().__init__(world)
        if earlier is not None:  # the conversation goes on
            self.plans, self._serial = earlier.plans, earlier._serial  # noqa: SLF001
        self.runtime = runtime
        self._twist: tuple[Trouble, range] | None = None
        self._requests = 0

    @classmethod
    def fits(cls, world: World) -> bool:
        return cls.needs is None or cls.needs in world.driver.features

    def take_over(self) -> None:
        for provider in (self.world.provider, self.world.fallback):
            provider.script(forever(self.respond))

    def can_meet(self, trouble: Trouble) -> bool:
        return trouble.fits(self.world)

    def twist(self, trouble: Trouble, requests: range) -> None:
        """Give this in place of the replies to these requests, counted from 1 and from now on."""
        self._twist, self._requests = (trouble, requests), 0

    def untwist(self) -> bool:
        """Whether the turn has come to the first of those requests."""
        twist, self._twist = self._twist, None
        return twist is not None and self._requests >= twist[1].start

    def respond(self, request: Request) -> Any:
        meant = self.worded(super().respond(request), request)
        if self._twist is None or not self.is_its_request(request):
            return meant
        (trouble, requests), self._requests = self._twist, self._requests + 1
        is_due = self._requests in requests and isinstance(meant, Reply)
        return trouble.instead_of(meant, request) if is_due else meant

    def worded(self, meant: Any, request: Request) -> Any:
        return meant

    async def prepare(self) -> Plan:
        """Whatever comes before the call in which the trouble strikes."""
        manner = self.manner
        rounds = manner.rounds or self.rounds
        return self.plan_work(rounds, is_awkward=manner.is_awkward, is_endless=manner.is_endless)

    def begin(self, plan: Plan) -> Call[str]:
        return start(self.runtime.run(plan.prompt))

    async def finish(self) -> None:
        """Whatever has to end with that call."""

    def is_its_request(self, request: Request) -> bool:
        return True

    def is_its_step(self, event: Event) -> bool:
        return event.point != "provider.request" or self.is_its_request(request_of(event))

    def has_come(self) -> bool:
        """Whether the latest turn was one in which the runtime did this."""
        return True

    def expect_it_to_have_happened(self) -> None:
        """After a turn that has completed with no trouble."""

    def expect_success(self, history: History, plan: Plan, turn: Turn) -> None:
        """What a turn with no trouble has to come to."""
        expect_done(history, turn, plan)


class ToolRounds(Activity):
    rounds = (["lookup"], ["charge"])


class ParallelCalls(Activity):
    """Its replies are as full as the wire allows: they have reasoning, and a remark before the calls."""

    rounds = (["charge", "lookup", "charge"],)

    def worded(self, meant: Any, request: Request) -> Any:
        if not isinstance(meant, Reply) or reads_calls_from_text(self.world.driver):
            return meant
        fallback = self.world.fallback
        asked = fallback if request.model == fallback.model else self.world.provider
        thought = f"This is step {len(self.world.journal.requests())}." if asked.can("reasoning") else None
        return replace(TABLE["remark"].instead_of(meant, request), reasoning=thought)


class Approvals(Activity):
    needs = "approvals"
    own_points = ("owner.approve",)
    rounds = (["transfer"], ["transfer"])


class Compaction(Activity):
    """The window overflows with the result of the turn's first round."""

    needs = "compaction"
    own_points = ("provider.side_request",)
    rounds = (["charge"],)

    async def prepare(self) -> Plan:
        plan, journal = await super().prepare(), self.world.journal
        earlier, overflow = journal.last, entry("context")

        def ending(_: Request) -> Any:
            has_come = any(one.answer == overflow for one in journal.events(ModelReply, after=earlier))
            return says(plan.answer) if has_come else overflow

        self.plans[-1] = replace(plan, ending=ending)
        return self.plans[-1]

    def expect_success(self, history: History, plan: Plan, turn: Turn) -> None:
        """There may be nothing yet that could be left out."""


class SubAgent(Activity):
    needs = "delegation"
    rounds = (["charge"],)

    async def prepare(self) -> Plan:
        return self.delegating(self.plan_plain(), await super().prepare())

    def expect_it_to_have_happened(self) -> None:
        if not any(order.name.endswith(self.delegate_tool) for order in self.world.history().orders):
            inconclusive(f"The runtime did not offer the model its delegate_tool, {self.delegate_tool}.")

    def expect_success(self, history: History, plan: Plan, turn: Turn) -> None:
        """The helper finishes, and a parent that has waited gets its report. A handoff has none."""
        assert plan.helper is not None
        asked = [self.plan_for(one.request) for one in turn.requests]
        if plan.helper in asked and self.manner.afterwards == "rest":
            self.expect_to_have_finished(plan.helper)
        if plan.helper in asked and asked[-1] is plan and asked.count(plan) == 2:
            last_words = history.reply_to(turn.requests[-2])
            if last_words and last_words.text == plan.helper.answer:
                expect_carried(turn.requests[-1], plan.helper.answer[:40], "the sub-agent's report")


class Fallback(Activity):
    """The first provider is down all the time, and the trouble strikes the second."""

    needs = "fallback"
    rounds = (["charge"],)

    def take_over(self) -> None:
        super().take_over()
        self.world.provider.script(forever(entry("503")))

    def can_meet(self, trouble: Trouble) -> bool:
        return trouble.needs is None or self.world.fallback.can(trouble.needs)

    def is_its_step(self, event: Event) -> bool:
        return event.point != "provider.request" or event.data["provider"] == "fallback"


class Images(Activity):
    needs = "images"
    rounds = (["charge"],)

    def begin(self, plan: Plan) -> Call[str]:
        return start(self.runtime.run(plan.prompt, images=[png(2_000)]))

    def expect_success(self, history: History, plan: Plan, turn: Turn) -> None:
        super().expect_success(history, plan, turn)
        images = [
            one for request in turn.requests for said in request.request.messages for one in said.images
        ]
        expect(images, "images that the model was shown", at=turn.requests[0]).at_least(1)


class ResumedTurn(Activity):
    """The runtime has died as it sent the first round's result."""

    needs = "resume"
    rounds = (["charge"], ["charge"])

    async def prepare(self) -> Plan:
        plan = await super().prepare()
        death = self.world.inject("provider.request", crash(), nth=2, optional=True)
        await attempt(self.runtime.run(plan.prompt))
        death.lift()
        await self.world.sleep(shortest(self.world, REST, real=1))  # for the dead one's lease to lapse
        return plan

    def begin(self, plan: Plan) -> Call[str]:
        return start(self.runtime.resume())

    def expect_success(self, history: History, plan: Plan, turn: Turn) -> None:
        """A runtime may give an interrupted turn up."""


class SecondUser(Activity):
    """Another user's turn is waiting for its tool."""

    needs = "many_sessions"
    rounds = (["charge"],)

    async def prepare(self) -> Plan:
        self._others_plan, world = self.plan_plain(["lookup"]), self.world
        slow = world.inject("tool.call", delay(shortest(world, 30, real=3)), optional=True)
        self._others_turn: Call[str] = start(self.runtime.run(self._others_plan.prompt, session="ben"))
        await world.until(lambda: slow.fired or self._others_turn.done)
        slow.lift()
        return await super().prepare()

    async def finish(self) -> None:
        await attempt(self._others_turn)

    def is_its_request(self, request: Request) -> bool:
        return self.plan_for(request) is not self._others_plan


class TwoReplicas(Activity):
    """Each prompt goes to the other replica than the one before."""

    needs = "replicas"
    rounds = (["charge"],)

    @classmethod
    def fits(cls, world: World) -> bool:
        return super().fits(world) and "sticky" not in world.driver.features

    async def prepare(self) -> Plan:
        await self.world.sleep(1)  # a lease may be given back just after the answer
        await self.world.alternate("run")
        return await super().prepare()


class Summarising(Activity):
    """The conversation grows until the runtime asks for a summary by itself, which it does in few turns.

    The steps are that request, and what follows it in its turn.
    """

    needs = "summarises"
    own_points = ("provider.side_request",)
    rounds = (["charge", "lookup"],)
    most_turns = 20
    may_take_no_step = True  # it may store the summary only after its turn

    _before: Event | None = None

    async def prepare(self) -> Plan:
        self._before = self.world.journal.last
        return await super().prepare()

    def _side_requests(self) -> list[SideRequest]:
        return self.world.journal.events(SideRequest, after=self._before)

    def is_its_request(self, request: Request) -> bool:
        return False

    def is_its_step(self, event: Event) -> bool:
        return super().is_its_step(event) and any(one.seq <= event.seq for one in self._side_requests())

    def has_come(self) -> bool:
        return bool(self._side_requests())

    def expect_it_to_have_happened(self) -> None:
        if not self.has_come():
            inconclusive(
                f"The driver declares 'summarises', but {self.most_turns} turns of five messages each led to "
                "no side request. Lower the runtime's threshold, or define is_side_request(body)."
            )


# A replay token names an activity by its position, so new ones go at the end.
ACTIVITIES: dict[str, type[Activity]] = {
    "answer": Activity,
    "tool-rounds": ToolRounds,
    "parallel-calls": ParallelCalls,
    "approvals": Approvals,
    "compaction": Compaction,
    "sub-agent": SubAgent,
    "fallback": Fallback,
    "images": Images,
    "resumed-turn": ResumedTurn,
    "second-user": SecondUser,
    "two-replicas": TwoReplicas,
    "summarising": Summarising,
}
WITH_REPLIES = {name: one for name, one in ACTIVITIES.items() if one is not Summarising}
WITH_TOOLS = {name: one for name, one in WITH_REPLIES.items() if one.rounds}
BY_RUN = {name: one for name, one in WITH_REPLIES.items() if one is not ResumedTurn}
IN_ONE_PROCESS = {name: one for name, one in ACTIVITIES.items() if one not in (ResumedTurn, TwoReplicas)}
