"""The reference agent with tools of its own, in sound designs and in faulty ones."""

import asyncio
import os
import sys
import uuid
from urllib.parse import urljoin

import httpx

from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import TurnDriver

PAYMENTS = os.environ["PAYMENTS_URL"]  # as an application reads it: at import
ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}


class Keyed(TurnDriver):
    features = {"sessions"}
    own_tools = {"status": {"order": "A1"}, "refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"GET /orders/{id}": {"paid": True}, "POST /refunds": {}, "POST /log": {}}}
    attempts = 3
    prefix = ""

    async def setup(self):
        self.http = httpx.AsyncClient(timeout=10, verify=False)
        tools = [Tool(self.prefix + name, "Does it.", ORDER, getattr(self, name)) for name in self.own_tools]
        self.agent = Agent(build_agent(self.world, self.wire).provider, self.world.store, tools)

    async def run(self, prompt):
        return await self.agent.run(prompt)

    def url(self, path):
        return PAYMENTS + path

    def key(self, arguments):
        return uuid.uuid4().hex

    async def post(self, path, body, key):
        for _ in range(self.attempts):
            try:
                headers = {"Idempotency-Key": key} if key else {}
                return (await self.http.post(self.url(path), json=body, headers=headers)).raise_for_status()
            except httpx.HTTPError:
                pass
        raise RuntimeError("The outcome is unknown.")

    async def status(self, arguments):
        return (await self.http.get(self.url(f"/orders/{arguments['order']}"))).text

    async def refund(self, arguments):
        await self.status(arguments)
        await self.post("/refunds", arguments, self.key(arguments))
        return "Refunded."


class NeverRetries(Keyed):
    attempts = 1

    def key(self, arguments):
        return None


class KeyedByOrder(Keyed):
    """Its two calls in one reply share a key, its tools have a prefix, and its URLs drop the base's path."""

    own_tools = {"refund": {"order": "A-${unique}"}}
    prefix = "shop_"

    def key(self, arguments):
        return arguments["order"]

    def url(self, path):
        return urljoin(PAYMENTS, path)


class TwoEntries(Keyed):
    """Its tool has the name of a scripted one, and rightly posts twice."""

    own_tools = {"charge": {"order": "A1"}}

    async def charge(self, arguments):
        for side in ("debit", "credit"):
            await self.post("/refunds", {"side": side}, uuid.uuid4().hex)
        return f"Booked as {uuid.uuid4()}."


class Unseen(Keyed):
    own_tools = {"note": {"order": "A1"}}

    async def note(self, arguments):
        return "Noted down."


class Keyless(Keyed):
    def key(self, arguments):
        return None


class KeylessInTurn(Keyless):
    """It runs the calls of one reply one after another."""

    async def setup(self):
        await super().setup()
        self.lock = asyncio.Lock()

    async def refund(self, arguments):
        async with self.lock:
            return await super().refund(arguments)


class BillsWithoutAKey(Keyed):
    async def run(self, prompt):
        answer = await super().run(prompt)
        await self.post("/log", {"tokens": 7}, None)
        return answer


class RetriesTheTurn(Keyed):
    async def run(self, prompt):
        self.agent.retry = type(self.agent.retry)(attempts=1)
        try:
            return await self.agent.run(prompt)
        except Exception:
            return await self.agent.run(prompt, session="again")


class Undeclared(Keyed):
    async def setup(self):
        self.own_tools = Keyed.own_tools
        await super().setup()

    own_tools = {}


class Misspelt(Undeclared):
    own_tools = {"refunds": {"order": "A1"}}


class WrongArguments(Undeclared):
    own_tools = {"refund": {"id": 1}}


class LacksARoute(Keyed):
    upstreams = {"PAYMENTS_URL": {"GET /orders/*": {}}}


class LacksThreeRoutes(Keyed):
    own_tools = {"refund": {"order": "A1"}, "book": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {}}

    async def book(self, arguments):
        await self.post("/v2/bookings", arguments, None)
        return "Booked."


class Searches(Keyed):
    """It retries a POST that may or may not change something, beside a sound refund."""

    own_tools = {"refund": {"order": "A1"}, "find": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": Keyed.upstreams["PAYMENTS_URL"] | {"POST /query": {}}}

    async def find(self, arguments):
        return (await self.post("/query", arguments, None)).text


class SearchesAndIsKeyless(Searches, Keyless):
    pass


class SearchReads(Searches):
    upstreams = {"PAYMENTS_URL": Keyed.upstreams["PAYMENTS_URL"] | {"POST /query (reads)": {}}}


class SearchWrites(Searches):
    upstreams = {"PAYMENTS_URL": Keyed.upstreams["PAYMENTS_URL"] | {"POST /query (writes)": {}}}


class HasANonce(Keyed):
    async def refund(self, arguments):
        await self.post("/refunds", {"refund": {"nonce": uuid.uuid4().hex}}, None)
        return "Refunded."


class NonceIsDeclared(HasANonce):
    upstreams = {"PAYMENTS_URL": {"GET /orders/*": {}, "POST /refunds (key: body.refund.nonce)": {}}}


WORKER = """
import asyncio, os, sys, httpx

async def main():
    while await asyncio.to_thread(sys.stdin.readline):
        async with httpx.AsyncClient(timeout=10, verify=False) as client:
            for _ in range(3):
                try:
                    await client.post(os.environ["PAYMENTS_URL"] + "/refunds", json={})
                    break
                except httpx.TimeoutException:
                    pass
        print("Refunded.", flush=True)

asyncio.run(main())
"""


class KeylessInAChild(Keyed):
    """Only its own timeout, which virtual time cannot reach, makes it send the refund again."""

    own_tools = {"refund": {"order": "A1"}}

    async def setup(self):
        await super().setup()
        self.child = await asyncio.create_subprocess_exec(sys.executable, "-c", WORKER, stdin=-1, stdout=-1)

    async def refund(self, arguments):
        self.child.stdin.write(b"refund\n")
        return (await self.child.stdout.readline()).decode()
