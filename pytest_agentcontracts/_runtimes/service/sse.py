"""Reads a service's server-sent events."""

from __future__ import annotations

from collections.abc import AsyncIterator

import httpx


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
    async for name, data, _ in numbered_events(response):
        yield name, data


async def numbered_events(response: httpx.Response) -> AsyncIterator[tuple[str, str, str]]:
    """The same, each with the latest ``id`` so far, which a client sends back as ``Last-Event-ID``."""
    await expect_success(response)
    name, data, id = "", list[str](), ""
    async for line in _lines(response):
        field, _, value = line.partition(":")
        if not line:
            if data:
                yield name or "message", "\n".join(data), id
            name, data = "", []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
        elif field == "id":
            id = value.removeprefix(" ")


async def _lines(response: httpx.Response) -> AsyncIterator[str]:
    """Only CR and LF end a line. httpx would also split at a U+2028 in the answer."""
    unread, after_return = b"", False
    async for chunk in response.aiter_bytes():
        unread += chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        *lines, unread = unread.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
        for line in lines:
            yield line.decode("utf-8-sig", errors="replace")


async def expect_success(response: httpx.Response) -> None:
    if not response.is_success:
        await response.aread()
        raise ServiceError(f"The service answered {response.status_code}: {response.text[:500]}")
