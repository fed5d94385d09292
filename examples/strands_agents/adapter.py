"""Strands Agents at its default settings, on Bedrock's Converse API.

pip install -r requirements.txt
pytest --agent-runtime adapter.py
"""

from collections.abc import Iterable
from typing import Any

from strands import Agent, tool
from strands.hooks import BeforeToolCallEvent
from strands.interrupt import Interrupt
from strands.models import BedrockModel
from strands.session import SnapshotSessionManager
from strands.storage.storage import Storage

from pytest_agentcontracts import Caller, RuntimeWorld, TurnDriver


class ScriptedStorage(Storage):
    def __init__(self, world: RuntimeWorld) -> None:
        self.world = world

    async def read(self, key: str) -> bytes | None:
        return await self.world.store.get(key)

    async def write(self, key: str, data: bytes) -> None:
        await self.world.store.put(key, data)

    async def delete(self, key: str) -> None:
        await self.world.store.delete(key)

    async def list(self, query: str = "") -> list[str]:
        return await self.world.store.keys(query)


class Strands(TurnDriver):
    """Streams, keeps snapshots of the session in the scripted store, and interrupts before a guarded tool."""

    wire = "bedrock-converse"
    features = {"streaming", "sessions", "durable", "store", "approvals", "compaction", "images", "usage"}
    features |= {"events"}
    max_attempts = 18  # on throttling: Strands' 6 attempts, each with botocore's 3
    is_asking = False

    async def setup(self) -> None:
        self.agent = Agent(
            session_manager=SnapshotSessionManager("chat", storage=ScriptedStorage(self.world)),
            callback_handler=None,  # the default prints the reply
            **self.settings(),
        )
        self.agent.add_hook(self.interrupt_if_guarded, BeforeToolCallEvent)

    def settings(self) -> dict[str, Any]:
        return {
            "model": self.model(self.world.provider),
            "tools": [tool(one.function) for one in self.world.tools],
        }

    def model(self, endpoint: Any) -> BedrockModel:
        """With an API key the client signs nothing, and so looks for no AWS credentials."""
        return BedrockModel(
            model_id=endpoint.model,
            endpoint_url=endpoint.base_url,
            api_key=endpoint.api_key,
            region_name="us-east-1",
        )

    def interrupt_if_guarded(self, event: BeforeToolCallEvent) -> None:
        guarded = {one.name for one in self.world.tools if one.needs_approval}
        if event.tool_use["name"] in guarded and event.interrupt("consent", reason=event.tool_use) != "yes":
            event.cancel_tool = "The owner said no."

    async def run(self, prompt: str, caller: Caller, images: Iterable[bytes] = ()) -> str:
        pictures = [{"image": {"format": "png", "source": {"bytes": one}}} for one in images]
        message: str | list[dict[str, object]] = [{"text": prompt}, *pictures] if pictures else prompt
        while True:
            async for event in self.agent.stream_async(message, limits={"turns": self.world.max_rounds}):
                await show(caller, event)
            result = event["result"]
            if result.stop_reason in ("end_turn", "stop_sequence"):
                return str(result)
            if result.stop_reason != "interrupt":  # Strands reports limits and cancels by the stop reason
                raise RuntimeError(f"The agent stopped: {result.stop_reason}")
            message = [await self.ask_owner(one) for one in result.interrupts]

    async def ask_owner(self, interrupt: Interrupt) -> dict[str, object]:
        self.is_asking = True
        try:
            approved = await self.world.owner.approve(interrupt.reason["name"], interrupt.reason["input"])
        finally:
            self.is_asking = False
        return {"interruptResponse": {"interruptId": interrupt.id, "response": "yes" if approved else "no"}}

    async def cancel(self) -> None:
        if self.is_asking:  # the agent has returned, and the open question is the application's
            self.world.cancel_tasks()
        else:
            self.agent.cancel()

    async def usage(self) -> tuple[int, int]:
        counts = self.agent.event_loop_metrics.accumulated_usage
        return counts["inputTokens"], counts["outputTokens"]


async def show(caller: Caller, event: dict[str, Any]) -> None:
    if "data" in event:
        await caller.text(event["data"])
    for block in event["message"]["content"] if "message" in event else ():
        if "toolUse" in block:
            await caller.call(block["toolUse"]["toolUseId"], block["toolUse"]["name"])
        elif "toolResult" in block:
            await caller.result(block["toolResult"]["toolUseId"])
