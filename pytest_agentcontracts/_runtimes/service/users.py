"""The users who call a service."""

from __future__ import annotations

import asyncio
import re
from typing import Any
from urllib.parse import unquote

import httpx


class User:
    """One user of a service, as ``ServiceDriver.ask`` is given them.

    ``id`` and ``conversation`` are UUIDs as text. They are new in each scenario and outlive its crashes, so
    nothing that an earlier run has left in a database is met again. ``client`` is this user's own
    ``httpx.AsyncClient``, with the service's address and no timeout.

    If the driver has the hooks, ``login`` is what ``log_in`` has returned, and ``conversation`` what
    ``open_conversation`` has. Where the id comes with the first answer, ``ask`` assigns it.
    """

    def __init__(self, id: str, conversation: Any, client: httpx.AsyncClient) -> None:
        self._id, self.conversation, self.client = id, conversation, client
        self.login: Any = None
        self.is_named = False
        """The adapter has read ``id``, so the service can know who is asking."""

    @property
    def id(self) -> str:
        self.is_named = True
        return self._id


class Visit:
    """One user's dealings with one incarnation."""

    def __init__(self, user: User) -> None:
        self.user, self.preparing = user, asyncio.Lock()
        self.is_logged_in = self.is_ready = False
        self.kept: dict[str, Any] | None = None
        self._sent: list[httpx.Request] = []
        user.client.event_hooks["request"].append(self._note)

    async def _note(self, request: httpx.Request) -> None:
        self._sent.append(request)

    def state(self) -> dict[str, Any]:
        """All that the hooks can have given the user."""
        user = self.user
        cookies = [(one.name, one.value, one.domain, one.path) for one in user.client.cookies.jar]
        held = {"login": user.login, "conversation": user.conversation, "is_ready": self.is_ready}
        return held | {"headers": dict(user.client.headers), "cookies": cookies}

    def restore(self, state: dict[str, Any]) -> None:
        user = self.user
        user.login, user.conversation = state["login"], state["conversation"]
        self.is_logged_in, self.is_ready, self.kept = True, state["is_ready"], state
        user.client.headers.update(state["headers"])
        for cookie in state["cookies"]:
            user.client.cookies.set(*cookie)

    def names_for(self, conversation: object) -> set[str]:
        """The whole words in this user's requests that hold the id: an adapter may have added to it."""
        pattern = re.compile(rf"[\w.:-]*{re.escape(str(conversation))}[\w.:-]*")
        return {word for request in self._sent for word in pattern.findall(_text_of(request))}


def _text_of(request: httpx.Request) -> str:
    own = [value for name, value in request.headers.items() if name not in ("host", "content-length")]
    parts = [request.url.raw_path.decode(), *own]
    if isinstance(request.stream, httpx.SyncByteStream):  # whatever is not streamed can be read again
        parts.append(b"".join(request.stream).decode(errors="replace"))
    return unquote(" ".join(parts).replace('":', '" '))
