"""Runtimes that never stop, each in its own way. `speed.py runaways` measures what it costs to judge them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable

import httpx

from pytest_agentcontracts import TurnDriver


def _send(driver: TurnDriver, histories: Iterable[tuple[bytes, int]]) -> None:
    """Each history is a text, and how many messages have it."""
    provider = driver.world.provider
    headers = {"authorization": f"Bearer {provider.api_key}"}
    with httpx.Client(base_url=provider.base_url, headers=headers) as client:
        for text, count in histories:
            parts = [b',{"role":"user","content":"', text, b'"}'] * count
            body = b"".join([b'{"model":"any","messages":[{"role":"user","content":"Hi"}', *parts, b"]}"])
            client.post("/chat/completions", content=body)


class Requests(TurnDriver):
    def run(self, prompt: str) -> str:
        _send(self, itertools.repeat((b"Again", 1)))
        return ""


class DoublingText(TurnDriver):
    def run(self, prompt: str) -> str:
        _send(self, ((b"Again" * 2**power, 1) for power in itertools.count()))
        return ""


class DoublingHistory(TurnDriver):
    def run(self, prompt: str) -> str:
        _send(self, ((b"Again", 2**power) for power in itertools.count()))
        return ""


class Reads(TurnDriver):
    async def run(self, prompt: str) -> str:
        while True:
            await self.world.store.get("key")


class Writes(TurnDriver):
    async def run(self, prompt: str) -> str:
        while True:
            await self.world.store.put("key", os.urandom(2**20))


class Listings(TurnDriver):
    async def run(self, prompt: str) -> str:
        for number in itertools.count():
            await self.world.store.put(f"key {number}", b"")
            await self.world.store.keys()
        return ""


class ToolCalls(TurnDriver):
    async def run(self, prompt: str) -> str:
        while True:
            await self.world.tools["lookup"].call({"query": os.urandom(50_000).hex()})
