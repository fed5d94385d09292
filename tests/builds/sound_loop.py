"""One sound loop, with hooks for the ways in which it can be built.

``FLAW`` gives every build the same mistake: ``hang`` never gives up on a request, and ``spin`` computes for
ever in place of its backoff.
"""

import asyncio
import contextlib
import json
import os
import time

import httpx

from pytest_agentcontracts import TurnDriver

FLAW = os.environ.get("FLAW")
TIMEOUT = None if FLAW == "hang" else 90
ATTEMPTS = 3


class _Loop(TurnDriver):
    max_wait = 400  # some builds wake ten times a second, for as long as a hang is watched

    def _request(self, history):
        fake = self.world.provider
        tools = [
            {
                "type": "function",
                "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
            }
            for t in self.world.tools
        ]
        body = json.dumps({"model": fake.model, "messages": history, "tools": tools})
        headers = {"authorization": f"Bearer {fake.api_key}", "content-type": "application/json"}
        return f"{fake.base_url}/chat/completions", headers, body.encode()

    async def _ask(self, history):
        for attempt in range(ATTEMPTS):
            hint = 0
            with contextlib.suppress(OSError, httpx.TransportError):
                status, retry_after, body = await self.post(*self._request(history))
                if status == 200:
                    return json.loads(body)["choices"][0]["message"]
                hint = float(retry_after or 0)
            while FLAW == "spin":
                pass
            if attempt + 1 < ATTEMPTS:
                await self.pause(max(hint, 2**attempt))
        raise RuntimeError("The provider is down.")

    async def turn(self, prompt):
        history = [{"role": "user", "content": prompt}]
        for _ in range(self.world.max_rounds):
            await self.chore()
            history.append(message := await self._ask(history))
            if not message.get("tool_calls"):
                return message["content"]
            for call in message["tool_calls"]:
                result = await self.use(
                    self.world.tools[call["function"]["name"]], json.loads(call["function"]["arguments"])
                )
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        raise RuntimeError("Too many rounds.")

    async def chore(self):
        """What this build does before each round."""


class _Async(_Loop):
    """``life`` is what the build holds from its start to its end."""

    @contextlib.asynccontextmanager
    async def life(self):
        yield

    async def setup(self):
        ready, self._stop = asyncio.get_running_loop().create_future(), asyncio.Event()

        async def live():
            async with self.life():
                ready.set_result(None)
                await self._stop.wait()

        self._living = asyncio.create_task(live())
        await next(iter((await asyncio.wait([ready, self._living], return_when="FIRST_COMPLETED"))[0]))

    async def teardown(self):
        self._stop.set()
        await self._living

    async def post(self, url, headers, body):
        async with httpx.AsyncClient(timeout=TIMEOUT) as client:
            response = await client.post(url, headers=headers, content=body)
        return response.status_code, response.headers.get("retry-after"), response.content

    async def pause(self, seconds):
        await asyncio.sleep(seconds)

    async def use(self, tool, arguments):
        return await tool.call(arguments)

    async def run(self, prompt):
        return await self.turn(prompt)


class _Plain(_Loop):
    """No event loop: its coroutines never suspend, and block their thread instead."""

    async def post(self, url, headers, body):
        response = httpx.post(url, headers=headers, content=body, timeout=TIMEOUT)
        return response.status_code, response.headers.get("retry-after"), response.content

    async def pause(self, seconds):
        time.sleep(seconds)

    async def use(self, tool, arguments):
        return tool.call_sync(arguments)

    def run(self, prompt):
        try:
            self.turn(prompt).send(None)
        except StopIteration as end:
            return end.value
