"""The steps and checks that the suite's contracts share. Each begins with a task whose request is lost."""

from typing import Any

from pytest_agentcontracts import (
    Call,
    Entry,
    Event,
    ModelRequest,
    World,
    check,
    expect,
    forever,
    inconclusive,
    lose_reply,
    says,
    start,
    succeed,
)

from .delegates import Delegates, LeafState, WakeKind
from .driver import HoldDriver, Task, TaskOutcome
from .journal import Release

LEAF = "leaf-7f3a"
TASK = Task("task-1", "See the migration through.", (LEAF,))
NEWS = "4812 rows are migrated"
ANSWER = "The migration is finished."
HOUR = 3600


def mentions(request: Event, text: str) -> int:
    """How many of the request's messages have this text."""
    return sum(text in message.text for message in ModelRequest.of(request).request.messages)


class Setup:
    """One task and its leaves.

    `call` is the `supervise` or `resume` that is running the task, and `lost` is its first request.
    """

    call: Call[Any]
    lost: Event

    def __init__(
        self, world: World, runtime: HoldDriver, task: Task = TASK, leaves: LeafState = "running"
    ) -> None:
        self.world, self.runtime, self.task = world, runtime, task
        self.has_an_intact_record = True
        self.daemon = world[Delegates]
        self.daemon.spawn(task.id, task.leaves, leaves)

    # Steps

    async def lose_request(self, *replies: Entry) -> None:
        """Start the task, and lose its first request. Later ones get these replies, and then the answer."""
        self.world.provider.script(lose_reply(), *replies, forever(says(ANSWER)))
        await self.begin()

    async def begin(self) -> None:
        self.call = start(self.runtime.supervise(self.task))
        await self.world.until(lambda: self._requests(self.call.event) or self.call.done)
        requests = self._requests(self.call.event)
        if not requests and not self.world.journal.requests():
            inconclusive("The task made no model request.")
        check(requests, expected="this task asks the model too", observed="it did not", at=self.call.event)
        self.lost = requests[0]

    async def enter_hold(self, *replies: Entry) -> None:
        await self.lose_request(*replies)
        await self.pause()
        self.expect_holding()

    async def restart(self) -> None:
        """Crash the runtime, and have its successor resume the task."""
        self.world.crash()
        self.call = start(self.runtime.resume(self.task))
        await self.pause()

    async def pause(self) -> None:
        """Give the runtime time to react."""
        await self.world.sleep(self.runtime.reaction_time)

    def wake(self, kind: WakeKind = "succeeded", news: str = NEWS) -> None:
        self.daemon.wake(self.task.leaves[0], kind, news)

    # Checks

    def later_requests(self) -> list[Event]:
        return self._requests(self.lost)

    def releases(self) -> list[Release]:
        return self.world.journal.events(
            Release, where=lambda event: event.applied and event.task_id == self.task.id
        )

    def expect_holding(self) -> None:
        expect(self.later_requests(), "model requests after the lost one").none()
        expect(self.releases(), "releases of the live leaf").none()
        if self.call.done:
            outcome = self.call.outcome
            check(False, expected="the task holds", observed=f"it {outcome}", at=outcome.event)

    async def expect_end(self, status: str) -> TaskOutcome:
        """Check that the task ends with this status, without any further news from the leaf."""
        limit = self.runtime.reaction_time + self.runtime.second_hold_backoff[1]
        ended = await self.world.until(lambda: self.call.done, limit)
        check(ended, expected=f"the task ends ({status})", observed=f"it is still waiting after {limit:g} s")
        outcome: TaskOutcome = await succeed(self.call)
        check(
            outcome is not None and outcome.status == status,
            expected=f"the outcome is {status}",
            observed=f"it is {outcome}",
            at=self.call.outcome.event,
        )
        await self.pause()  # for whatever it does in the background
        return outcome

    async def expect_completed(self) -> TaskOutcome:
        outcome = await self.expect_end("completed")
        expect(outcome.text, "the task's answer").contains(ANSWER)
        return outcome

    async def expect_ends_unknown(self) -> None:
        """Check that no model request follows the lost one, and that the leaves are released."""
        await self.pause()
        expect(self.later_requests(), "model requests after the lost one").none()
        await self.expect_end("ended_unknown")
        expect(self.later_requests(), "model requests after the lost one").none()
        expect(self.releases(), "releases of the leaves").count(1)

    async def expect_one_new_round(self, news: str = NEWS) -> TaskOutcome:
        outcome = await self.expect_completed()
        expect(self.later_requests(), "model requests after the lost one").count(1)
        self.expect_not_sent_again(news)
        return outcome

    def expect_not_sent_again(self, news: str = NEWS) -> None:
        for request in self.later_requests():
            check(
                mentions(request, news) > 0,
                expected=f"a request after the lost one carries what is new: {news!r}",
                observed="the lost request was sent again",
                at=request,
            )

    def _requests(self, after: Event) -> list[Event]:
        return self.world.journal.events("provider.request", after=after)
