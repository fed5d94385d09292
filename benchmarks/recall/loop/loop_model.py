"""Asks a model over streamed chat completions, with retries, a fallback and an optional cache."""

from __future__ import annotations

import asyncio
import json
import random
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

Json = dict[str, Any]
Emit = Callable[[str, str], None]


@dataclass
class Endpoint:
    url: str
    key: str
    model: str


@dataclass
class Call:
    id: str = ""
    name: str = ""
    arguments: str = ""


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str | None = None
    tokens: tuple[int, int] = (0, 0)


class ModelError(Exception):
    def __init__(self, text: str, *, transient: bool = True, wait: float = 0) -> None:
        super().__init__(text)
        self.transient, self.wait = transient, wait
        self.overflow = "context_length_exceeded" in text


def refusal(response: httpx.Response) -> ModelError:
    status, hint = response.status_code, response.headers.get("retry-after", "0")
    try:
        wait = float(hint) if hint[:1].isdigit() else parsedate_to_datetime(hint).timestamp() - time.time()
    except ValueError:
        wait = 0
    transient = status >= 500 or status in (408, 409, 429)
    if "insufficient_quota" in response.text or wait > 600:
        transient = False
    return ModelError(f"{status}: {response.text[:500]}", transient=transient, wait=wait)


async def events(response: httpx.Response) -> AsyncIterator[str]:
    """The data of each server-sent event."""
    pending = b""
    async for chunk in response.aiter_bytes():
        *blocks, pending = re.split(rb"\r?\n\r?\n", pending + chunk)
        for block in blocks:
            if data := [line[5:].strip() for line in block.splitlines() if line.startswith(b"data:")]:
                yield b"\n".join(data).decode()


async def read(response: httpx.Response, emit: Emit) -> Reply:
    reply = Reply()
    slots: dict[int, Call] = {}
    async for data in events(response):
        if data == "[DONE]":
            reply.finish = reply.finish or "stop"
            break
        chunk = json.loads(data)
        if chunk.get("error"):
            raise ModelError(json.dumps(chunk["error"]))
        if usage := chunk.get("usage"):
            reply.tokens = usage["prompt_tokens"], usage["completion_tokens"]
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or {}
            reply.finish = choice.get("finish_reason") or reply.finish
            if text := delta.get("content") or delta.get("refusal"):
                reply.text += text
                emit("text", text)
            for part in delta.get("tool_calls") or []:
                index, function = part.get("index", 0), part.get("function") or {}
                call = slots.get(index)
                if call is None or (part.get("id") and part["id"] != call.id):
                    taken = not part.get("id") or any(one.id == part["id"] for one in reply.calls)
                    call = slots[index] = Call(f"call_{uuid.uuid4().hex[:12]}" if taken else part["id"])
                    reply.calls.append(call)
                    emit("call", call.id)
                call.name = function.get("name") or call.name
                fragment = function.get("arguments") or ""
                call.arguments += fragment
    if reply.finish is None:
        raise ModelError("The stream ended early")
    return reply


@dataclass
class Model:
    client: httpx.AsyncClient
    endpoints: list[Endpoint]
    attempts: int = 4
    backoff: float = 2
    timeout: float = 600
    cache: dict[str, Reply] | None = None
    tokens: tuple[int, int] = (0, 0)

    def count(self, reply: Reply) -> None:
        self.tokens = self.tokens[0] + reply.tokens[0], self.tokens[1] + reply.tokens[1]

    async def ask(self, messages: list[Json], tools: list[Json], emit: Emit) -> Reply:
        body = {"messages": messages, **({"tools": tools} if tools else {})}
        key = json.dumps(body)
        if self.cache is not None and key in self.cache:
            return self.cache[key]
        reply = await self.ask_any(body, emit)
        self.count(reply)
        if self.cache is not None and reply.text and reply.finish == "stop":
            self.cache[key] = reply
        return reply

    async def ask_any(self, body: Json, emit: Emit) -> Reply:
        *earlier, last = self.endpoints
        for endpoint in earlier:
            try:
                return await self.ask_patiently(endpoint, body, emit)
            except ModelError as error:
                if error.overflow:
                    raise
        return await self.ask_patiently(last, body, emit)

    async def ask_patiently(self, endpoint: Endpoint, body: Json, emit: Emit) -> Reply:
        for attempt in range(self.attempts - 1):
            try:
                return await self.ask_once(endpoint, body, emit)
            except ModelError as error:
                if error.overflow or not error.transient:
                    raise
                await asyncio.sleep(max(error.wait, 0) + self.backoff * 2**attempt * random.uniform(1, 1.5))
        return await self.ask_once(endpoint, body, emit)

    async def ask_once(self, endpoint: Endpoint, body: Json, emit: Emit) -> Reply:
        body = {**body, "model": endpoint.model, "stream": True, "stream_options": {"include_usage": True}}
        url = f"{endpoint.url.rstrip('/')}/chat/completions"
        headers = {"authorization": f"Bearer {endpoint.key}", "content-type": "application/json"}
        try:
            async with (
                asyncio.timeout(self.timeout),
                self.client.stream("POST", url, content=json.dumps(body), headers=headers) as response,
            ):
                if response.status_code != 200:
                    await response.aread()
                    raise refusal(response)
                return await read(response, emit)
        except TimeoutError as error:
            raise ModelError("The provider timed out") from error
        except (httpx.HTTPError, ValueError) as error:
            raise ModelError(repr(error)) from error
