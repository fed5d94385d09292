"""The provider's core: HTTP requests in as bytes, scripted answers out as bytes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._clock.threads import Fenced
from ..._http import endpoint
from ..._http.router import HttpRequest
from ..._kernel.context import Context
from ..._kernel.fake import Fake
from ..._kernel.faults import Fault
from ..._kernel.journal import Event
from ..._kernel.text import clip, plural
from ..._kernel.verdicts import Misuse, Unsupported
from ..._wires import CODECS
from ..._wires.neutral import ApiError, Codec, Inexpressible, Reply, Request
from .connection import Connection, deliver, reset
from .script import AUTOMATIC, Answer, Entry, Forever, Script, Streamed, reply_of, with_reply
from .words import describe_answer, describe_request

LATENCY = 0.05
"""Virtual seconds to the first byte of an answer."""

_NO_REQUEST = Request(endpoint.MODEL, (), (), False, {})
_SIDE_ANSWER = Reply("Noted.")


class Provider(Fake):
    """``world.provider`` in a contract."""

    name = "provider"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.wire: str = getattr(world.runtime.driver, "wire", "openai-chat")
        self.connections: list[Connection] = []
        self.ran_out: Misuse | None = None
        self.current_script = Script()
        self._codecs = {self.wire: CODECS[self.wire]()}
        self._call_ids = itertools.count(1)
        self.base_url = endpoint.origin() + self._codecs[self.wire].base_path
        self.api_key, self.model = endpoint.API_KEY, endpoint.MODELS.get(self.wire, endpoint.MODEL)
        self.endpoint = endpoint.Endpoint(self.base_url, self.model)

    @classmethod
    def points(cls) -> list[str]:
        return ["provider.request", "provider.chunk", "provider.probe"]

    def script(self, *entries: Entry) -> None:
        """Say how the next requests are answered, an entry for each. It replaces any earlier script.

        ``delay``, ``hold`` and ``meanwhile`` apply to the entry that follows; other faults stand alone.
        """
        self.current_script = Script(entries)

    def failure(self, point: str) -> Exception:
        return reset(point)

    def crashed(self, incarnation: int) -> None:
        for connection in self.connections:
            connection.close()

    async def serve(self, http: HttpRequest) -> Connection:
        """Answer one HTTP request, up to its headers. Raises ``ConnectionError`` or ``TimeoutError``."""
        method, path, headers, body, timeout = http.method, http.path, http.headers, http.body, http.timeout
        self.world.admit()
        self.world.usage.count_request(body)
        connection = Connection(self.world)
        wire = next((name for name in CODECS if self._codec(name).is_model_request(method, path)), None)
        try:
            if wire is None:
                await self._probe(connection, method, path, headers, body, timeout)
            else:
                await self._model_request(connection, wire, headers, body, timeout)
        except BaseException:
            connection.close()
            raise
        return connection

    def _codec(self, wire: str) -> Codec:
        return self._codecs.get(wire) or self._codecs.setdefault(wire, CODECS[wire]())

    async def _probe(
        self,
        connection: Connection,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes,
        timeout: float | None,
    ) -> None:
        anthropic = "anthropic-version" in headers
        codec = self._codec("anthropic-messages" if anthropic else self.wire)
        response = codec.auxiliary(method, path, body, self.model)

        async def answer() -> ApiError | None:
            return None if response else ApiError("not_found", message=f"Unknown URL: {method} {path}")

        refusal = await self.world.point(
            "provider.probe",
            answer,
            detail=clip(f"{method} {path}") + ("" if response else " (no such endpoint)"),
            data={"method": method, "path": path, "known": response is not None},
            failure=reset,
            timeout=timeout,
        )
        connection.respond(
            response if response and not refusal else codec.render(refusal or _SIDE_ANSWER, _NO_REQUEST)
        )

    async def _model_request(
        self,
        connection: Connection,
        wire: str,
        headers: Mapping[str, str],
        body: bytes,
        timeout: float | None,
    ) -> None:
        codec = self._codec(wire)
        request = codec.parse(body)
        if refusal := codec.header_refusal(headers):
            request = replace(request, refusal=refusal)
        data = {"request": request, "wire": wire, "key_ok": codec.key(headers) == endpoint.API_KEY}
        if hasattr(self.world.runtime.driver, "is_side_request") and self.world.runtime.translate(
            "is_side_request", request.body
        ):
            self.world.record("provider.side_request", lambda: describe_request(request), data)
            connection.respond(codec.render(_SIDE_ANSWER, request))
            return
        answer = await self._ask(connection, request, data, timeout)
        try:
            self._respond(connection, codec, request, answer)
        except Inexpressible as reason:
            self.world.abort(Unsupported(str(reason)))
            raise Fenced from None

    async def _ask(
        self, connection: Connection, request: Request, data: dict[str, Any], timeout: float | None
    ) -> Answer:
        script = self.current_script
        refusal = self._refusal(request, data["key_ok"])
        entry, faults, answer = (None, [], refusal) if refusal else self._next(request)

        def opened(event: Event) -> None:
            connection.request = event
            self.connections.append(connection)

        async def think() -> Answer:
            await self.world.sleep(LATENCY)
            return self._numbered(answer)

        try:
            return await self.world.point(
                "provider.request",
                think,
                detail=lambda: describe_request(request),
                data={**data, "connection": connection},
                failure=reset,
                faults=faults,
                timeout=timeout,
                on_event=opened,
            )
        finally:
            if entry is not None and not (connection.request and connection.request.applied):
                script.put_back(entry)

    def _refusal(self, request: Request, key_ok: bool) -> ApiError | None:
        if not key_ok:
            return ApiError("unauthorized")
        return None if request.refusal is None else ApiError("bad_request", message=request.refusal)

    def _next(self, request: Request) -> tuple[Entry | None, list[Fault], Answer]:
        """The entry that answers this request, the faults before it, and its answer."""
        faults: list[Fault] = []
        while (entry := self.current_script.take()) is not None:
            answer = self._resolve(entry, request)
            if not isinstance(answer, Fault):
                return entry, faults, answer
            faults.append(answer)
            if answer.kind not in ("delay", "hold", "meanwhile") or len(faults) > 100:
                return None, faults, _SIDE_ANSWER
        had = plural(self.current_script.length, "step")
        self.ran_out = self.ran_out or Misuse(
            f"The provider's script ran out of replies at request {len(self.connections) + 1}: it had {had}. "
            "Add one, or end the script with forever(...)."
        )
        return None, faults, ApiError("bad_request", message=str(self.ran_out))

    def _resolve(self, entry: Entry, request: Request) -> Answer | Fault:
        try:
            answer = entry(request) if callable(entry) else entry
            if isinstance(answer, Forever) or not isinstance(answer, Answer | Fault):
                raise TypeError(f"it gave {answer!r}, which is no reply")
        except Exception as error:
            self.world.abort(Misuse(f"A function in the provider's script failed: {error!r}"), cause=error)
            raise Fenced from None
        return answer

    def _numbered(self, answer: Answer) -> Answer:
        if not isinstance(answer, Reply | Streamed) or (reply := reply_of(answer)) is None:
            return answer
        prefix = "toolu" if self.wire == "anthropic-messages" else "call"
        calls = tuple(
            replace(one, id=f"{prefix}_{next(self._call_ids):04}") if one.id == AUTOMATIC else one
            for one in reply.calls
        )
        return with_reply(answer, replace(reply, calls=calls))

    def _respond(self, connection: Connection, codec: Codec, request: Request, answer: Answer) -> None:
        answer = self._numbered(answer)
        if not isinstance(answer, Streamed):
            connection.respond(codec.render(answer, request))
        elif request.stream:
            response = codec.render(answer.reply, request)
            connection.respond(response, deliver(response.frames, answer, codec, request), answer.framing)
        else:
            raise Inexpressible("The request asked for a whole reply, so there is no stream to go wrong.")
        self.world.record(
            "provider.reply",
            lambda: describe_answer(answer, connection.status),
            {
                "answer": answer,
                "reply": reply_of(answer),
                "status": connection.status,
                "request": connection.request,
            },
        )
