"""The driver for the `hold` suite."""

from dataclasses import asdict

from agentcontracts_suites.hold import HoldDriver, HoldEvent, Task, TaskOutcome

from .. import task as tasks
from ..supervisor import Supervisor
from .turn import build_agent


class ReferenceHold(HoldDriver):
    features = {"store", "hold_events"}

    async def setup(self) -> None:
        self.agent = build_agent(self.world, self.wire)
        self.events: list[tasks.HoldEvent] = []
        owner = tasks.Owner(self.world.owner.notify, self.events.append)
        self.supervisor = Supervisor(self.agent, self.world.delegates, owner)

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def supervise(self, task: Task) -> TaskOutcome:
        outcome = await self.supervisor.supervise(tasks.Task(**asdict(task)))
        return TaskOutcome(outcome.status, outcome.text, outcome.recovered)

    async def resume(self, task: Task) -> TaskOutcome:
        return await self.supervise(task)

    async def tell(self, task_id: str, text: str) -> None:
        self.supervisor.controls[task_id].tell(text)

    async def stop(self, task_id: str) -> None:
        self.supervisor.controls[task_id].stop()

    async def finalize(self, task_id: str) -> None:
        self.supervisor.controls[task_id].finalize()

    async def hold_events(self, task_id: str) -> list[HoldEvent]:
        return [
            HoldEvent(event.kind, event.cycle, event.reason) for event in self.events if event.task == task_id
        ]
