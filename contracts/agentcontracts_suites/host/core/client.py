"""The steps and the checks that the core's contracts share."""

from dataclasses import dataclass
from typing import Any, Literal

from pytest_agentcontracts import (
    Call,
    DriverReturn,
    Event,
    Fault,
    ModelReply,
    ModelRequest,
    Replica,
    Request,
    Rule,
    World,
    attempt,
    calls,
    check,
    delay,
    error,
    follows,
    forever,
    hold,
    inconclusive,
    says,
    start,
    succeed,
    unsupported,
)

from ...common.events import is_durable_write
from ...common.history import mentions
from ...common.returns import Returns
from ..vocabulary import ENDINGS, Refused, Result, State
from .driver import HostCoreDriver

RETURNS = Returns(HostCoreDriver)

Plan = Literal["answers", "refuses", "is-overloaded", "calls-a-tool", "works"]
"""What the model does with a prompt. After the tool's result, it answers. One that `works` calls the tool if
the host offers it, and otherwise just answers."""

_FIRST_POLL = 0.1
_SLOW_WRITE = 1.0


def offers_the_tool(request: Request) -> bool:
    return any(name.endswith("charge") for name in request.tools)


@dataclass
class Job:
    """One prompt, with the id that the host has given it."""

    number: int
    plan: Plan
    id: str = ""

    @property
    def text(self) -> str:
        return f"Please settle order {self.number:03}."

    @property
    def answer(self) -> str:
        return f"Order {self.number:03} is settled."


class Client:
    """A client of the host, and the model behind the host. The model works on the newest prompt it sees."""

    def __init__(self, world: World, runtime: HostCoreDriver) -> None:
        self.world, self.runtime = world, runtime
        self._jobs: list[Job] = []
        world.provider.script(forever(self._respond))

    # The model

    def plan(self, plan: Plan = "answers") -> Job:
        self._jobs.append(Job(len(self._jobs) + 1, plan))
        return self._jobs[-1]

    def _subject_of(self, request: Request) -> Job | None:
        said = [message.text for message in reversed(request.messages) if message.role == "user"]
        return next((job for text in said for job in reversed(self._jobs) if mentions(text, job.text)), None)

    def _respond(self, request: Request) -> Any:
        if (job := self._subject_of(request)) is None:
            return says("There is no question here.")
        if job.plan == "calls-a-tool" or (job.plan == "works" and offers_the_tool(request)):
            return follows(job.text, calls("charge", cents=job.number), says(job.answer))(request)
        return {"refuses": error(401), "is-overloaded": error(503)}.get(job.plan) or says(job.answer)

    def requests_for(self, job: Job, after: Event | None = None) -> list[ModelRequest]:
        requests = self.world.journal.events(ModelRequest, after=after)
        return [line for line in requests if self._subject_of(line.request) is job]

    def runs_of(self, job: Job, after: Event | None) -> list[ModelRequest]:
        """The requests with which a run of the job begins, or begins again."""
        requests = self.requests_for(job, after)
        return [line for line in requests if not any(message.calls for message in line.request.messages)]

    def at_its_requests(self, job: Job, fault: Fault, by: Replica | None = None) -> Rule:
        """Arm a fault on all the job's requests, or on those of one replica."""

        def is_for_it(line: ModelRequest) -> bool:
            return self._subject_of(line.request) is job and (by is None or by.did(line))

        where = ModelRequest.where(is_for_it)
        return self.world.inject("provider.request", fault, times=None, where=where, optional=True)

    def hold_the_model(self, job: Job) -> Rule:
        """Keep the job's requests waiting until the rule is lifted."""
        return self.at_its_requests(job, hold())

    def is_answered(self, job: Job) -> bool:
        return any(
            line.reply and line.reply.text == job.answer for line in self.world.journal.events(ModelReply)
        )

    def require_the_tool(self, job: Job) -> None:
        if not any("charge" in line.tools for line in self.requests_for(job)):
            unsupported("The host does not offer `world.tools` to the model.")

    # Steps

    def slow_down_writes(self) -> None:
        """Widen the gap in which a host that speaks before it writes has nothing in `world.store`."""
        self.world.inject("store.*", delay(_SLOW_WRITE), times=None, where=is_durable_write, optional=True)

    async def pause(self) -> None:
        await self.world.sleep(self.runtime.reaction_time)

    async def submit(self, job: Job) -> Job:
        job.id = await RETURNS.value_of(self.runtime.submit(job.text))
        return job

    async def running(self, plan: Plan = "answers") -> tuple[Job, Rule]:
        """Submit a prompt, and wait until the model is thinking about it. Lift the rule to let it reply."""
        job = self.plan(plan)
        thinking = self.hold_the_model(job)
        await self.submit(job)
        if not await self.world.until(lambda: thinking.fired):
            inconclusive("The host gave a receipt for a prompt, and never asked the model about it.")
        if plan == "calls-a-tool":
            self.require_the_tool(job)
        return job, thinking

    async def submit_behind(self, job: Job) -> Job:
        """Submit a prompt while another is running. The host may queue it, or run both at once."""
        call = start(self.runtime.submit(job.text))
        await self.pause()
        if not call.done or isinstance(call.outcome.error, Refused):
            unsupported("The host takes no prompt while another is running.")
        job.id = await RETURNS.value_of(call)
        return job

    async def cancel(self, job: Job) -> Call[None]:
        """Give the host time to act on a cancel. The call itself may go on until the run has ended."""
        call = start(self.runtime.cancel(job.id))
        await self.pause()
        return call

    async def cancel_and_watch(self, job: Job) -> None:
        """Cancel, and return as soon as the status shows an end, or else once the host has had its time."""
        start(self.runtime.cancel(job.id))
        await self._poll(job, self.runtime.reaction_time)

    async def expect_taken(self, cancel: Call[None]) -> None:
        if isinstance((await attempt(cancel)).error, Refused):
            unsupported("The host declines to cancel a prompt that is open.")
        await succeed(cancel)

    # Checks

    async def look(self, job: Job) -> Result | None:
        """The job's status. Whenever that says it has succeeded, the model must have answered it."""
        result: Result | None = await RETURNS.value_of(self.runtime.status(job.id))
        if result is not None and result.state == "succeeded":
            self._check(
                self.is_answered(job),
                f"{job.text!r} is a success only once the model has answered it",
                "it is reported a success, and the model has not",
            )
        return result

    async def status(self, job: Job) -> Result:
        result = await self.look(job)
        self._check(result is not None, f"{job.text!r} had a receipt, so it has a status", "it is unknown")
        assert result is not None
        return result

    async def is_in(self, job: Job, *states: State) -> Result:
        return self._expect_state(job, await self.status(job), states)

    async def ends(self, job: Job, *states: State) -> Result:
        """Wait for the job to end, and check how."""
        patience = self.runtime.max_wait
        result = await self._poll(job, patience)
        self._check(
            result.state in ENDINGS,
            f"{job.text!r} ends within {patience:g} s, the driver's max_wait",
            f"it is still {result.state}",
        )
        return self._expect_state(job, result, states or ENDINGS)

    async def succeeds(self, job: Job) -> Result:
        return self.has_its_answer(job, await self.ends(job, "succeeded"))

    def has_its_answer(self, job: Job, result: Result) -> Result:
        self._check(
            mentions(result.text, job.answer),
            f"the result has the prompt's own answer, {job.answer!r}",
            f"its text is {result.text!r}",
        )
        return result

    async def serves_another(self) -> None:
        """Check that one more prompt succeeds. An incident may have killed the host's worker unseen."""
        await self.succeeds(await self.submit(self.plan()))

    async def _poll(self, job: Job, seconds: float) -> Result:
        """The first status that is an end, or the last. Polls grow apart, as a host may retry for long."""
        deadline, gap = self.world.now + seconds, _FIRST_POLL
        while (result := await self.status(job)).state not in ENDINGS and self.world.now < deadline:
            await self.world.sleep(min(gap, deadline + _FIRST_POLL - self.world.now))
            gap *= 2
        return result

    def _expect_state(self, job: Job, result: Result, states: tuple[State, ...]) -> Result:
        self._check(result.state in states, f"{job.text!r} is {' or '.join(states)}", f"it is {result.state}")
        return result

    def _check(self, holds: bool, expected: str, observed: str) -> None:
        check(holds, expected=expected, observed=observed, at=self.world.journal.events(DriverReturn)[-1])
