"""A bot on Slack's Bolt, at its default settings. It keeps no history, and shows its work in one message."""

import json
import os

import httpx
from openai import AsyncOpenAI, OpenAIError
from slack_bolt.adapter.asgi.async_handler import AsyncSlackRequestHandler
from slack_bolt.async_app import AsyncApp

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
REFUND = {"name": "refund", "description": "Refund an order.", "parameters": ORDER}

bolt, model = AsyncApp(), AsyncOpenAI()
app = AsyncSlackRequestHandler(bolt)


async def answer(text: str) -> str:
    messages = [{"role": "user", "content": text}]
    for _ in range(12):
        completion = await model.chat.completions.create(
            model="gpt-5", messages=messages, tools=[{"type": "function", "function": REFUND}]
        )
        if not (reply := completion.choices[0].message).tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            async with httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"]) as payments:
                response = await payments.post("/refunds", json=json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": response.text})
    raise OpenAIError("The model has no answer.")


@bolt.event("message")
async def on_message(event: dict, say, client) -> None:  # noqa: ANN001
    note = await say("One moment…")
    try:
        text = await answer(event["text"])
    except Exception:
        text = "Sorry, that has failed."
    await client.chat_update(channel=note["channel"], ts=note["ts"], text=text)
