"""The driver for the `launch` suite."""

from agentcontracts_suites.launch import LaunchDriver, Run, TurnEvent

from ..launch import Event, Launcher
from .turn import build_agent


class ReferenceLaunch(LaunchDriver):
    async def setup(self) -> None:
        self.agent = build_agent(self.world, self.wire)
        self.launcher: Launcher[Run] = Launcher(self.agent, self.world.workflows)

    async def teardown(self) -> None:
        await self.agent.provider.client.aclose()

    async def request_launch(self, session: str, name: str) -> None:
        self.launcher.request(session, name)

    async def launch_turn(self, session: str, text: str) -> list[TurnEvent]:
        return _translate(await self.launcher.launch_turn(session, text))

    async def turn(self, session: str, text: str) -> list[TurnEvent]:
        return _translate(await self.launcher.turn(session, text))


def _translate(events: list[Event]) -> list[TurnEvent]:
    return [TurnEvent(event.kind, event.text, event.ok) for event in events]
