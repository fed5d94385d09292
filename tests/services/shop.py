"""A small service with a loop of its own. It keeps its history in SQLite, and has two endpoints."""

import asyncio
import json
import os
import sqlite3
import uuid
from contextlib import asynccontextmanager, closing

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
TOOLS = [{"type": "function", "function": {"name": "refund", "description": "Refund.", "parameters": ORDER}}]


def query(*statement):
    with closing(sqlite3.connect(os.environ.get("SHOP_DB", "shop.db"))) as database, database:
        return database.execute(*statement).fetchall()


@asynccontextmanager
async def lifespan(app):
    query("CREATE TABLE IF NOT EXISTS turns (owner, messages)")
    async with httpx.AsyncClient(timeout=60, verify=False) as app.state.http:
        yield


async def refund(http, arguments):
    headers = {} if os.environ.get("SHOP_BUG") else {"Idempotency-Key": uuid.uuid4().hex}
    for _ in range(2):
        try:
            url = os.environ["PAYMENTS_URL"] + "/refunds"
            return (await http.post(url, content=arguments, headers=headers)).raise_for_status().text
        except httpx.HTTPError:
            await asyncio.sleep(1)
    return "The outcome is unknown."


async def answer(http, owner, text):
    history = [
        one
        for (row,) in query("SELECT messages FROM turns WHERE owner = ?", [owner])
        for one in json.loads(row)
    ]
    turn = [{"role": "user", "content": text}]
    tools = {} if os.environ.get("SHOP_NO_TOOLS") else {"tools": TOOLS}
    for _ in range(12):
        response = await http.post(
            os.environ["OPENAI_BASE_URL"] + "/chat/completions",
            json={"model": "gpt-5", "messages": history + turn, **tools},
            headers={"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"},
        )
        turn.append(message := response.raise_for_status().json()["choices"][0]["message"])
        if not message.get("tool_calls"):
            query("INSERT INTO turns VALUES (?, ?)", [owner, json.dumps(turn)])
            return message["content"]
        for call in message["tool_calls"]:
            result = await refund(http, call["function"]["arguments"])
            turn.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise RuntimeError("Too many rounds.")


async def chat(request):
    body = await request.json()
    owner = f"{request.headers['X-User']}/{body['conversation']}"
    return JSONResponse({"answer": await answer(request.app.state.http, owner, body["text"])})


async def completions(request):
    body = await request.json()

    async def chunks():
        text = await answer(request.app.state.http, body["user"], body["messages"][-1]["content"])
        for choice in ({"delta": {"content": text}}, {"delta": {}, "finish_reason": "stop"}):
            yield f"data: {json.dumps({'choices': [choice]}, ensure_ascii=False)}\r\n\r\n"

    return StreamingResponse(chunks(), media_type="text/event-stream")


routes = [
    Route("/chat", chat, methods=["POST"]),
    Route("/v1/chat/completions", completions, methods=["POST"]),
]
app = Starlette(routes=routes, lifespan=lifespan)
