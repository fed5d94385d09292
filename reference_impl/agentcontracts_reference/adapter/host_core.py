"""The driver for the `host_core` suite: the host on the runtime's own turn loop."""

from agentcontracts_suites.host import HostCoreDriver, Result

from ..agent import Agent
from ..host import Event, Host, Request, TurnEngine
from .host import as_result, refusals
from .turn import build_agent

_CLIENT = "client"


class _Polled:
    """A transport whose clients ask for results, and so need no events."""

    reports_closes = True

    async def send(self, connection: str, event: Event) -> None:
        pass

    async def stop(self) -> None:
        pass


class ReferenceHostCore(HostCoreDriver):
    features = {"durable"}

    async def setup(self) -> None:
        plain = build_agent(self.world, self.wire)
        self.client = plain.provider.client
        engine = TurnEngine(lambda tools: Agent(plain.provider, plain.store, tools), plain.toolbox.tools)
        self.host = Host(engine, _Polled(), self.world.store)
        await self.host.start()
        self.host.connect(_CLIENT)

    async def teardown(self) -> None:
        await self.host.stop()
        await self.host.aclose()
        await self.client.aclose()

    async def submit(self, text: str) -> str:
        with refusals():
            return await self.host.prompt(_CLIENT, Request(text))

    async def status(self, prompt: str) -> Result | None:
        return as_result(self.host.result(_CLIENT, prompt))

    async def cancel(self, prompt: str) -> None:
        with refusals():
            self.host.cancel(_CLIENT, prompt)
