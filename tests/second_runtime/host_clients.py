"""The second host's connections. Each has its own outbox, so a slow client delays nobody else."""

import asyncio
import contextlib

from agentcontracts_suites.host import TOOL_ACTIVITY
from second_runtime.host_staging import Declined


class Client:
    def __init__(self, name, transport):
        self.capabilities = set()
        self.outbox = asyncio.Queue()
        self.sender = asyncio.create_task(self._send_all(name, transport))

    def understands(self, event):
        return event.kind != "tool" or TOOL_ACTIVITY in self.capabilities

    async def _send_all(self, name, transport):
        while True:
            event = await self.outbox.get()
            with contextlib.suppress(OSError):  # The client can still ask for the result.
                await transport.send(name, event)
            self.outbox.task_done()


class Clients:
    def __init__(self, transport):
        self.transport = transport
        self.open = {}
        self.history = []

    def connect(self, name):
        self.open[name] = Client(name, self.transport)

    def close(self, name):
        if client := self.open.pop(name, None):
            client.sender.cancel()

    def require(self, name):
        if name not in self.open:
            raise Declined("gone", f"{name} is closed")
        return self.open[name]

    def replay(self, name, capabilities):
        client = self.require(name)
        client.capabilities.update(capabilities)
        return [event for event in self.history if client.understands(event)]

    def tell(self, event):
        self.history.append(event)
        for client in self.open.values():
            if client.understands(event):
                client.outbox.put_nowait(event)

    async def flush(self, timeout):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                for client in list(self.open.values()):
                    await client.outbox.join()
