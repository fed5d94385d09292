"""Services that speak a standard protocol, and so need no ``ask``."""

from __future__ import annotations

import asyncio
import contextlib
import uuid
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import httpx

from ..._kernel.verdicts import Misuse
from ..._services.caller import NOBODY, Caller
from ..._services.questions import Paused
from ..driver import takes
from ..streams.ag_ui import AgUiReader
from ..streams.chat import ChatReader
from ..streams.kept import UiMessages
from ..streams.screen import Json, Reader, Screen
from ..streams.vercel import VercelReader
from .driver import ServiceDriver
from .sse import ServiceError, expect_success, numbered_events
from .users import User

_RECONNECTING = 1
"""The seconds after which a client that has lost its connection attaches again."""


class _Standard(ServiceDriver):
    known_features = ServiceDriver.known_features | {"reattach"}

    path: str
    _accepts = "*/*"

    reattach_path = ""
    """For the feature ``reattach``: what a client GETs to attach again, with ``{conversation}`` or ``{run}``.
    Without one, it sends its request again, with ``Last-Event-ID``."""

    def __init_subclass__(cls) -> None:
        """The protocol says what is shown, unless an ``ask`` or ``run`` of the adapter's keeps that out."""
        if isinstance(cls.features, set | frozenset | list | tuple):
            shows = takes(cls.ask, "user", "prompt", caller=None) and takes(cls.run, "prompt", caller=None)
            cls.features = {*cls.features, "events"} if shows else {*cls.features} - {"events"}

    def headers(self, user: User) -> Mapping[str, str]:
        """What says who is asking, such as ``{"Authorization": f"Bearer {token_for(user.id)}"}``."""
        return {}

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if "reattach" in cls.features and "detached" not in cls.features:
            raise Misuse("The feature 'reattach' builds on 'detached': add that to `features`.")
        try:
            cls.reattach_path.format(conversation="", run="", path="")
        except (LookupError, ValueError, AttributeError):
            raise Misuse("`reattach_path` is a path that may hold {conversation} or {run}.") from None

    async def _follow(
        self, user: User, body: object, run: str, caller: Caller, read: Callable[[Screen], Reader]
    ) -> Any:
        """Send the request, and pass on its stream. A reset at the caller is a connection that is lost."""
        headers = {"accept": self._accepts, **self.headers(user)}
        request = user.client.build_request("POST", self.path, json=body, headers=headers)
        stream = _Stream(read, caller)
        while True:
            try:
                return await stream.follow(user.client, request)
            except ConnectionResetError:
                if "reattach" not in self.features:
                    raise
            if stream.screen.ending:
                return await stream.outcome()
            await asyncio.sleep(_RECONNECTING)
            if self.reattach_path:
                path = self.reattach_path.format(conversation=user.conversation, run=run, path=self.path)
                request = user.client.build_request("GET", path, headers=headers)
            if stream.last_id and not isinstance(stream.reader, VercelReader):  # whose client sends none
                request.headers["last-event-id"] = stream.last_id
            elif self.reattach_path:
                stream.rewind()
            else:
                raise ServiceError("No event had an id, and the driver has no `reattach_path`.")


class _Stream:
    """One turn's events, over however many connections."""

    def __init__(self, read: Callable[[Screen], Reader], caller: Caller) -> None:
        self._read, self._caller = read, caller
        self.screen = Screen()
        self.reader, self.last_id = read(self.screen), ""

    def rewind(self) -> None:
        self.screen.rewind()
        self.reader = self._read(self.screen)

    async def follow(self, client: httpx.AsyncClient, request: httpx.Request) -> Any:
        async with contextlib.aclosing(await client.send(request, stream=True)) as response:
            await expect_success(response)
            if response.status_code == httpx.codes.NO_CONTENT:
                raise ServiceError("The service answered 204: it has no stream for this conversation.")
            is_whole = "event-stream" not in response.headers.get("content-type", "")
            if is_whole and isinstance(self.reader, ChatReader):
                await response.aread()
                self.reader.take_whole(response.json())
            else:
                await self._read_events(response)
        return await self.outcome()

    async def _read_events(self, response: httpx.Response) -> None:
        self.reader.begin(response.headers)
        try:
            async for name, data, self.last_id in numbered_events(response):
                self.reader.read(name, data)
                await self.screen.flush(self._caller)
        except ValueError:
            await self.screen.flush(self._caller)
            raise
        except httpx.TransportError:
            self.reader.close(is_clean=False)
            await self.screen.flush(self._caller)
            if self.screen.ending is None:
                raise
        else:
            self.reader.close(is_clean=True)

    async def outcome(self) -> Any:
        await self.screen.flush(self._caller)
        if self.screen.ending == "paused":
            raise _Interrupted(self.screen.reason, self.reader.pause())
        if self.screen.ending != "completed":
            raise ServiceError(self.screen.reason or "The stream ended before the run had finished.")
        return self.reader.answer()


class _Interrupted(ServiceError):
    def __init__(self, reason: str, pause: Json | None = None) -> None:
        super().__init__(reason)
        self.pause = pause or {}


class _Pausing(_Standard):
    """A protocol in which one request carries the answers to all the questions of a pause.

    So its client gathers them first. What it holds meanwhile outlives the service, as an open page does.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if cls.guarded_tools and isinstance(cls.features, set):
            cls.features |= {"approvals", "pauses"}

    @abstractmethod
    async def _resume(self, user: User, pause: Json, caller: Caller) -> Any:
        """Send the ``answers`` of a pause."""

    async def answer(self, user: User, id: str, yes: bool, caller: Caller = NOBODY) -> Any:  # type: ignore[override]
        pauses = self._pauses(user)
        asking = (one for one in reversed(pauses) if any(asked["id"] == id for asked in one["questions"]))
        if (pause := next(asking, None)) is None:
            raise ServiceError(f"The service has asked this user no question with the id {id!r}.")
        pause["answers"][id] = yes
        unanswered = [one for one in pause["questions"] if one["id"] not in pause["answers"]]
        pause["is_open"] = bool(unanswered)
        self._hold(user, pauses)
        if unanswered:
            raise Paused(unanswered)
        return await self._resume(user, pause, caller)

    async def _follow(
        self, user: User, body: object, run: str, caller: Caller, read: Callable[[Screen], Reader]
    ) -> Any:
        try:
            return await super()._follow(user, body, run, caller, read)
        except _Interrupted as interrupted:
            if "pauses" not in self.features:
                raise ServiceError(
                    f"{interrupted} Name the tool that it asks about in `guarded_tools`."
                ) from None
            self._hold(user, [*self._pauses(user), interrupted.pause | {"answers": {}, "is_open": True}])
            raise Paused(interrupted.pause["questions"]) from None

    def _pauses(self, user: User) -> list[Json]:
        is_kept = "pauses" in self.features
        return (is_kept and self.world.client_state.sync.recall(f"pauses in {user.conversation}")) or []

    def _hold(self, user: User, pauses: list[Json]) -> None:
        self.world.client_state.sync.keep(f"pauses in {user.conversation}", pauses)


class AgUiService(_Pausing):
    """A service with an AG-UI endpoint at ``path``. It needs no ``ask``::

        class Support(AgUiService):
            app = "support.main:app"
            path = "/agent"

    Each run has the new message only, under the conversation's ``threadId``. So declare ``sessions`` only if
    the service keeps the history itself. The answer is the agent's last text message, streamed or in a
    snapshot, or else the run's ``result``. A run that is cancelled has none.

    With ``guarded_tools``, an interrupt is a question, and the next run brings the answers in ``resume``,
    with the messages of that turn.
    """

    path = "/"
    _accepts = "text/event-stream"

    def payload(self, interrupt: dict[str, Any], yes: bool) -> Any:
        """What answers an interrupt. Define it if yours takes neither a boolean nor ``{"approved": …}``."""
        return yes if (interrupt.get("responseSchema") or {}).get("type") == "boolean" else {"approved": yes}

    async def ask(self, user: User, prompt: str, caller: Caller = NOBODY, message_id: str = "") -> Any:
        """A client has to give up the interrupts that it leaves unanswered."""
        message = {"id": message_id or str(uuid.uuid4()), "role": "user", "content": prompt}
        pauses = self._pauses(user) if "sessions" in self.features else []
        left = [one for pause in pauses[-1:] if pause["is_open"] for one in pause["interrupts"]]
        if left:
            self._hold(user, [*pauses[:-1], pauses[-1] | {"is_open": False}])
        resume = [{"interruptId": one["id"], "status": "cancelled"} for one in left]
        return await self._start_a_run(user, [message], resume, caller)

    async def _resume(self, user: User, pause: Json, caller: Caller) -> Any:
        resume = [
            {
                "interruptId": one["id"],
                "status": "resolved",
                "payload": self.payload(one, pause["answers"][one["id"]]),
            }
            for one in pause["interrupts"]
        ]
        return await self._start_a_run(user, pause["messages"], resume, caller)

    async def _start_a_run(self, user: User, messages: list[Json], resume: list[Json], caller: Caller) -> Any:
        run = str(uuid.uuid4())
        body = {
            "threadId": user.conversation,
            "runId": run,
            "messages": messages,
            **({"resume": resume} if resume else {}),
            "state": {},
            "tools": [],
            "context": [],
            "forwardedProps": {},
        }
        return await self._follow(user, body, run, caller, lambda screen: AgUiReader(screen, messages, run))


class VercelUiService(_Pausing):
    """A route that answers the Vercel AI SDK's ``useChat`` with a UI message stream. It needs no ``ask``::

        class Support(VercelUiService):
            command = "node server.js"
            path = "/api/chat"

    Each request has the new message only, under the conversation's ``id``. So declare ``sessions`` only if
    the service keeps the history itself. The answer is the text of the last step. A ``finishReason`` of
    ``length``, ``content-filter``, ``tool-calls`` or ``error`` says that there is none.

    With ``guarded_tools``, a ``tool-approval-request`` is a question. The next request has the prompt and the
    assistant's message, with the answers in its parts.
    """

    path = "/api/chat"
    reattach_path = "{path}/{conversation}/stream"

    def body(self, user: User, message: dict[str, Any]) -> dict[str, Any]:
        """The request, as ``useChat`` makes it. Define it if yours has ``prepareSendMessagesRequest``."""
        return {"id": user.conversation, "messages": [message], "trigger": "submit-message"}

    async def ask(self, user: User, prompt: str, caller: Caller = NOBODY, message_id: str = "") -> Any:
        id = message_id or str(uuid.uuid4())
        message = {"id": id, "role": "user", "parts": [{"type": "text", "text": prompt}]}
        return await self._follow(
            user, self.body(user, message), id, caller, lambda screen: VercelReader(screen, [message])
        )

    async def _resume(self, user: User, pause: Json, caller: Caller) -> Any:
        (kept := UiMessages(pause["messages"])).respond(pause["answers"])
        body = {"messageId": kept.messages[-1]["id"], **self.body(user, kept.messages[-1])}
        if body.get("messages") == kept.messages[-1:]:
            body["messages"] = kept.messages
        return await self._follow(
            user, body, body["messageId"], caller, lambda screen: VercelReader(screen, kept.messages)
        )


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

    async def ask(self, user: User, prompt: str, caller: Caller = NOBODY) -> Any:
        body = {
            "model": self.model,
            "messages": [{"role": "user", "content": prompt}],
            "stream": self.stream,
            "user": user.conversation,
        }
        return await self._follow(user, body, "", caller, ChatReader)
