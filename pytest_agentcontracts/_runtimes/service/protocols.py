"""Services that speak a standard protocol, and so need no ``ask``."""

from __future__ import annotations

import json
import uuid
from collections.abc import AsyncIterator, Mapping
from typing import Any

import httpx

from .driver import ServiceDriver
from .users import User


class ServiceError(RuntimeError):
    """The service has reported a failure, or its answer has broken off."""


async def server_sent_events(response: httpx.Response) -> AsyncIterator[tuple[str, str]]:
    """The name and the data of each event of a streamed response. It raises for an error status::

        async with user.client.stream("POST", "/chat", json={"text": prompt}) as response:
            async for name, data in server_sent_events(response):
                if name == "answer":
                    return data
        raise RuntimeError("The stream ended with no answer.")

    An event with no name is called ``"message"``. One that the end of the stream has cut off is dropped.
    """
    await _expect_success(response)
    name, data = "", list[str]()
    async for line in _lines(response):
        field, _, value = line.partition(":")
        if not line:
            if data:
                yield name or "message", "\n".join(data)
            name, data = "", []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")


async def _lines(response: httpx.Response) -> AsyncIterator[str]:
    """Only CR and LF end a line. httpx would also split at a U+2028 in the answer."""
    unread, after_return = b"", False
    async for chunk in response.aiter_bytes():
        unread += chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        *lines, unread = unread.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            yield line.decode("utf-8-sig", errors="replace")


async def _expect_success(response: httpx.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise ServiceError(f"The service answered {response.status_code}: {response.text[:500]}")


class _Standard(ServiceDriver):
    path: str

    def headers(self, user: User) -> Mapping[str, str]:
        """What says who is asking, such as ``{"Authorization": f"Bearer {token_for(user.id)}"}``."""
        return {}


class AgUiService(_Standard):
    """A service with an AG-UI endpoint at ``path``. It needs no ``ask``::

        class Support(AgUiService):
            app = "support.main:app"
            path = "/agent"

    Each run has the new message only, under the conversation's ``threadId``. So declare ``sessions`` only if
    the service keeps the history itself. The answer is the last text message, or else the run's ``result``.
    """

    path = "/"

    async def ask(self, user: User, prompt: str) -> Any:
        body = {
            "threadId": user.conversation,
            "runId": str(uuid.uuid4()),
            "messages": [{"id": str(uuid.uuid4()), "role": "user", "content": prompt}],
            "state": {},
            "tools": [],
            "context": [],
            "forwardedProps": {},
        }
        headers = {"accept": "text/event-stream", **self.headers(user)}
        texts: dict[object, str] = {}
        answer = None
        async with user.client.stream("POST", self.path, json=body, headers=headers) as response:
            async for _, data in server_sent_events(response):
                event = json.loads(data)
                if event["type"] in ("TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_CHUNK"):
                    message = event.get("messageId") or next(reversed(texts), None)
                    texts[message] = texts.get(message, "") + (event.get("delta") or "")
                elif event["type"] == "RUN_ERROR":
                    raise ServiceError(event.get("message"))
                elif event["type"] == "RUN_FINISHED":
                    answer = next(reversed(texts.values()), None) or event.get("result") or ""
        if answer is None:
            raise ServiceError("The stream ended before the run had finished.")
        return answer


class OpenAIService(_Standard):
    """A service whose endpoint is compatible with OpenAI's Chat Completions. It needs no ``ask``::

        class Support(OpenAIService):
            app = "support.main:app"

    Set ``path``, ``model`` or ``stream`` if the service needs others. Each request has the new message only,
    and the conversation's id as its ``user``. So declare ``sessions`` only if the service keeps the history.
    """

    path = "/v1/chat/completions"
    model = "default"
    stream = True

    async def ask(self, user: User, prompt: str) -> str:
        body = {
            "model": self.model,
            "messages": [{"role": "user", "content": prompt}],
            "stream": self.stream,
            "user": user.conversation,
        }
        async with user.client.stream("POST", self.path, json=body, headers=self.headers(user)) as response:
            if "event-stream" in response.headers.get("content-type", ""):
                return await _streamed_answer(response)
            await _expect_success(response)
            await response.aread()
        (choice,) = _choices(response.json())
        return _finished(choice["message"].get("content") or "", choice.get("finish_reason") or "stop")


async def _streamed_answer(response: httpx.Response) -> str:
    text, reason = "", None
    async for _, data in server_sent_events(response):
        if data == "[DONE]":
            reason = reason or "stop"
            continue
        for choice in _choices(json.loads(data)):
            text += (choice.get("delta") or {}).get("content") or ""
            reason = choice.get("finish_reason") or reason
    return _finished(text, reason)


def _choices(body: dict[str, Any]) -> list[dict[str, Any]]:
    if body.get("error"):
        raise ServiceError(str(body["error"]))
    return list(body.get("choices") or [])[:1]


def _finished(text: str, reason: str | None) -> str:
    if reason != "stop":
        raise ServiceError(f"The answer ended with {reason or 'no finish_reason'}.")
    return text
