"""Two runtimes for the suite: `pytest --agent-runtime adapter.py`."""

from agentcontracts_webhooks import WebhookDriver


class Careful(WebhookDriver):
    async def deliver(self, event_id: str, title: str) -> int:
        return int((await self.world.tracker.open(title, key=event_id)).number)


class Careless(WebhookDriver):
    async def deliver(self, event_id: str, title: str) -> int:
        return int((await self.world.tracker.open(title)).number)
