"""Judges an A2A server through its JSON-RPC endpoint. Only `create_app` is particular to this one.

pytest --agent-runtime adapter.py
"""

import uuid
from contextlib import AsyncExitStack
from typing import Any

import httpx
from a2a_orders import create_app

from agentcontracts_suites.host import HostCoreDriver, Refused, Result

TASK_NOT_FOUND, TASK_NOT_CANCELABLE = -32001, -32002
STATES = {
    "TASK_STATE_SUBMITTED": "accepted",
    "TASK_STATE_WORKING": "in_flight",
    "TASK_STATE_INPUT_REQUIRED": "in_flight",
    "TASK_STATE_AUTH_REQUIRED": "in_flight",
    "TASK_STATE_COMPLETED": "succeeded",
    "TASK_STATE_FAILED": "failed",
    "TASK_STATE_REJECTED": "failed",
    "TASK_STATE_CANCELED": "cancelled",
}


class A2AServer(HostCoreDriver):
    features = {"durable"}

    async def setup(self) -> None:
        world, self.running = self.world, AsyncExitStack()
        self.answered: dict[str, list[Any]] = {}
        app = create_app(world.tmp_path / "tasks.db", world.provider.model, world.tools)
        await self.running.enter_async_context(app.router.lifespan_context(app))
        client = httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost", headers={"A2A-Version": "1.0"}
        )
        self.client = await self.running.enter_async_context(client)

    async def teardown(self) -> None:
        await self.running.aclose()

    async def submit(self, text: str) -> str:
        message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [{"text": text}]}
        sent = await self.ask("SendMessage", message=message, configuration={"returnImmediately": True})
        if "task" in sent:
            return sent["task"]["id"]
        self.answered[sent["message"]["messageId"]] = sent["message"]["parts"]  # A2A allows either
        return sent["message"]["messageId"]

    async def status(self, prompt: str) -> Result | None:
        if prompt in self.answered:
            return Result(prompt, "succeeded", text="".join(p.get("text", "") for p in self.answered[prompt]))
        if (task := await self.ask("GetTask", id=prompt)) is None:
            return None
        parts = [part for artifact in task.get("artifacts", []) for part in artifact["parts"]]
        parts += task["status"].get("message", {}).get("parts", [])
        return Result(prompt, STATES[task["status"]["state"]], text="".join(p.get("text", "") for p in parts))

    async def cancel(self, prompt: str) -> None:
        await self.ask("CancelTask", id=prompt)

    async def ask(self, method: str, **params: Any) -> Any:
        """The method's result, or None if there is no such task."""
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        reply = (await self.client.post("/", json=request)).raise_for_status().json()
        if (error := reply.get("error")) is None or error["code"] == TASK_NOT_FOUND:
            return reply.get("result")
        if error["code"] == TASK_NOT_CANCELABLE:
            raise Refused("conflict", error["message"])
        raise RuntimeError(f"{method} failed: {error}")
