"""Runtimes on several replicas that share nothing with the reference, and take no lease."""

import asyncio
import json
import uuid

import httpx

from pytest_agentcontracts import TurnDriver


class Optimistic(TurnDriver):
    """Saves a turn only over the version that it has read, and otherwise fails it."""

    features = {"sessions", "durable", "replicas"}

    async def setup(self):
        self.client, self.turns = httpx.AsyncClient(timeout=120, verify=False), set()

    async def teardown(self):
        await self.client.aclose()

    async def shutdown(self):
        await asyncio.gather(*self.turns, return_exceptions=True)

    async def run(self, prompt):
        self.turns.add(asyncio.current_task())
        earlier, new = await self.load(), [{"role": "user", "content": prompt}]
        tools = {tool.name: tool for tool in self.world.tools}
        while calls := (reply := await self.ask(earlier + new)).get("tool_calls"):
            new.append(reply)
            for call in calls:
                result = await tools[call["function"]["name"]].call(json.loads(call["function"]["arguments"]))
                new.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        await self.save(earlier, [*new, reply])
        return reply["content"]

    async def ask(self, messages):
        provider = self.world.provider
        offers = [{"name": tool.name, "parameters": tool.parameters} for tool in self.world.tools]
        body = {"model": provider.model, "messages": messages}
        body["tools"] = [{"type": "function", "function": offer} for offer in offers]
        headers = {"authorization": f"Bearer {provider.api_key}"}
        response = await self.client.post(f"{provider.base_url}/chat/completions", json=body, headers=headers)
        return response.raise_for_status().json()["choices"][0]["message"]

    async def load(self):
        return json.loads(await self.world.store.get("history") or "[]")

    async def save(self, earlier, new):
        async with self.world.store.transaction() as table:
            if json.loads(await table.get("history") or "[]") != earlier:
                raise RuntimeError("409: the conversation has moved on")
            await table.put("history", json.dumps(earlier + new).encode())


class Appending(Optimistic):
    """Each turn is a row of its own, so none can erase another."""

    async def load(self):
        store = self.world.store
        return [one for key in await store.keys("turn/") for one in json.loads(await store.get(key))]

    async def save(self, earlier, new):
        await self.world.store.put(f"turn/{len(earlier):04}{uuid.uuid4()}", json.dumps(new).encode())


class Caching(Optimistic):
    """Reads the conversation once. That is a fault, unless the conversation stays with its replica."""

    history = None

    async def load(self):
        self.history = self.history or await super().load()
        return self.history

    async def save(self, earlier, new):
        await self.world.store.put("history", json.dumps(earlier + new).encode())
        self.history = earlier + new


class Sticky(Caching):
    features = Caching.features | {"sticky"}
