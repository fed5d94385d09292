"""The client of a payments API."""

import asyncio
import uuid

import httpx

from ..messages import Json
from ..tools import Tool

ATTEMPTS = 3
_ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


class PaymentsDown(Exception):
    pass


class Payments:
    def __init__(self, client: httpx.AsyncClient) -> None:
        self._client = client

    @property
    def tool(self) -> Tool:
        return Tool("refund", "Refund an order.", _ORDER, self.refund)

    async def refund(self, arguments: Json) -> str:
        """An attempt that failed may have landed, so all attempts share one key."""
        headers = {"Idempotency-Key": uuid.uuid4().hex}
        for attempt in range(ATTEMPTS):
            await asyncio.sleep(attempt)
            try:
                response = await self._client.post("/refunds", json=arguments, headers=headers, timeout=30)
            except httpx.TransportError:
                continue
            if response.status_code < 500:
                response.raise_for_status()
                return f"Order {arguments['order']} is refunded."
        raise PaymentsDown("The payments API does not answer. The refund may or may not have been made.")
