"""One client's connection to the server, on either transport. The server runs on the services' loop."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

from ..._http.background import services
from ..._kernel.core import Core


class Session(Protocol):
    def lines(self) -> AsyncIterator[str]: ...
    def send(self, line: str) -> None: ...
    def close(self) -> None: ...


class Stdio:
    """The relay that the client has started ends when this closes, as a server's process would.

    ``stir`` tells a runtime in another process that there is news, or time would pass before it has read it.
    """

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, stir: Callable[[], None]
    ) -> None:
        self._reader, self._writer, self._stir = reader, writer, stir

    async def lines(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    def send(self, line: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(line.encode())
            self._stir()

    def close(self) -> None:
        self._writer.close()
        self._stir()


class OverHttp:
    """A session of Streamable HTTP. Its requests may come on any thread, and on any loop or none."""

    def __init__(self, core: Core) -> None:
        self.core, self.is_closed = core, False
        self.answers: dict[str, str] = {}
        """By the id of the request, as JSON."""
        self.notifications: list[str] = []
        self._inbox: asyncio.Queue[str] = asyncio.Queue()

    def post(self, message: dict[str, Any]) -> None:
        services().soon(self.core.clock, lambda: self._inbox.put_nowait(json.dumps(message)))

    async def lines(self) -> AsyncIterator[str]:
        while True:
            yield await self._inbox.get()

    def send(self, line: str) -> None:
        if "method" in (message := json.loads(line)):
            self.notifications.append(line.strip())
        elif not self.is_closed:
            self.answers[json.dumps(message.get("id"))] = line.strip()

    def close(self) -> None:
        self.is_closed = True


class AnswerStream:
    """The answer to one request, as a server-sent event. The headers go first, so a death breaks a 200."""

    status, is_stream = 200, True

    def __init__(
        self,
        session: OverHttp,
        request_id: object,
        headers: dict[str, str],
        on_close: Callable[[], object] = bool,
    ) -> None:
        self.headers, self._on_close = {"content-type": "text/event-stream", **headers}, on_close
        self._session, self._key, self._is_over = session, json.dumps(request_id), False

    async def read(self, timeout: float | None) -> bytes:
        session = self._session
        if self._is_over:
            return b""
        if not await session.core.until(lambda: self._key in session.answers or session.is_closed, timeout):
            raise TimeoutError
        if self._key not in session.answers:
            raise ConnectionResetError("the MCP server has died")
        self._is_over = True
        lines, session.notifications = [*session.notifications, session.answers.pop(self._key)], []
        return "".join(f"event: message\ndata: {line}\n\n" for line in lines).encode()

    def close(self) -> None:
        self._is_over = True
        self._on_close()
