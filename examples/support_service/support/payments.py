"""The client of the payments API."""

import asyncio
import os
import uuid

import httpx

client = httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"], timeout=20)


class PaymentsDown(Exception):
    pass


async def refund(order: str) -> str:
    """Refund an order in full."""
    key = uuid.uuid4().hex  # an attempt that failed may have landed, so all attempts share it
    for pause in (0, 1, 4):
        await asyncio.sleep(pause)
        try:
            response = await client.post("/refunds", json={"order": order}, headers={"Idempotency-Key": key})
        except httpx.TransportError:
            continue
        if response.status_code < 500:
            response.raise_for_status()
            return f"Order {order} is refunded."
    raise PaymentsDown("The refund may or may not have been made.")
