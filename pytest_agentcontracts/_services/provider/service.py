"""The provider's core: HTTP requests in as bytes, scripted answers out as bytes."""

from __future__ import annotations

import itertools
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
from ..._kernel.verdicts import Misuse, Unsupported, unknown
from ..._wires import DEFAULT
from ..._wires.neutral import ApiError, Inexpressible, Reply, Request
from ..._wires.registry import wires
from ..._wires.wire import CAPABILITIES, Wire, check_capable
from .connection import Connection, deliver, reset
from .script import AUTOMATIC, Answer, Entry, Forever, Script, Streamed, reply_of, with_reply
from .words import describe_answer, describe_request

LATENCY = 0.05
"""Virtual seconds to the first byte of an answer."""

_SIDE_ANSWER = Reply("Noted.")


class Provider(Fake):
    """``world.provider`` in a contract."""

    name = "provider"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.wire: str = getattr(world.runtime.driver, "wire", DEFAULT)
        self.connections: list[Connection] = []
        self.ran_out: Misuse | None = None
        self.current_script = Script()
        # A request on another wire is answered too, so that the wiring check can name that wire.
        self._wires = {name: wires()[name]() for name in (self.wire, *wires())}
        self._call_ids = itertools.count(1)
        self.base_url = endpoint.origin() + self._wires[self.wire].base_path
        self.api_key, self.model = endpoint.API_KEY, self._wires[self.wire].model
        self.endpoint = endpoint.Endpoint(self.base_url, self.model)

    @classmethod
    def points(cls) -> list[str]:
        return ["provider.request", "provider.chunk", "provider.probe"]

    def script(self, *entries: Entry) -> None:
        """Say how the next requests are answered, an entry for each. It replaces any earlier script.

        ``delay``, ``hold`` and ``meanwhile`` apply to the entry that follows; other faults stand alone.
        """
        self.current_script = Script(entries)

    def can(self, capability: str) -> bool:
        """Whether the wire can express this, such as ``"reasoning"``. docs/provider.md lists the names."""
        if capability not in CAPABILITIES:
            raise unknown("capability", capability, CAPABILITIES)
        return capability in ("bytes", "one_chunk", *self._wires[self.wire].capabilities)

    def failure(self, point: str) -> Exception:
        return reset(point)

    def crashed(self, incarnation: int) -> None:
        for connection in self.connections:
            connection.close()

    async def serve(self, http: HttpRequest) -> Connection:
        """Answer one HTTP request, up to its headers. Raises ``ConnectionError`` or ``TimeoutError``."""
        self.world.admit()
        self.world.usage.count_request(http.body)
        connection = Connection(self.world)
        wire = next((one for one in self._wires.values() if one.is_model_request(http)), None)
        try:
            if wire is None:
                await self._probe(connection, http)
            else:
                await self._model_request(connection, wire, http)
        except BaseException:
            connection.close()
            raise
        return connection

    async def _probe(self, connection: Connection, http: HttpRequest) -> None:
        """Answer anything but a model request. Any wire may: a runtime's embeddings can be on another."""
        method, path = http.method, http.path
        likeliest = sorted(self._wires.values(), key=lambda one: not one.recognises(http))
        response = next(filter(None, (one.auxiliary(http, self.model) for one in likeliest)), None)

        async def answer() -> ApiError | None:
            return None if response else ApiError("not_found", message=f"Unknown URL: {method} {path}")

        refusal = await self.world.point(
            "provider.probe",
            answer,
            detail=clip(f"{method} {path}") + ("" if response else " (no such endpoint)"),
            data={"method": method, "path": path, "known": response is not None},
            failure=reset,
            timeout=http.timeout,
        )
        if refusal or not response:
            response = likeliest[0].render(refusal or _SIDE_ANSWER, Request(self.model))
        connection.respond(response)

    async def _model_request(self, connection: Connection, wire: Wire, http: HttpRequest) -> None:
        request = wire.parse(http)
        data = {"request": request, "wire": wire.name, "key_ok": wire.key(http) == endpoint.API_KEY}
        if hasattr(self.world.runtime.driver, "is_side_request") and self.world.runtime.translate(
            "is_side_request", request.body
        ):
            self.world.record("provider.side_request", lambda: describe_request(request), data)
            connection.respond(wire.render(_SIDE_ANSWER, request))
            return
        answer = await self._ask(connection, request, data, http.timeout)
        try:
            self._respond(connection, wire, request, answer)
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
        prefix = self._wires[self.wire].call_id_prefix
        calls = tuple(
            replace(one, id=f"{prefix}_{next(self._call_ids):04}") if one.id == AUTOMATIC else one
            for one in reply.calls
        )
        return with_reply(answer, replace(reply, calls=calls))

    def _respond(self, connection: Connection, wire: Wire, request: Request, answer: Answer) -> None:
        answer = self._numbered(answer)
        if reply := reply_of(answer):
            check_capable(wire, reply, request)
        if not isinstance(answer, Streamed):
            connection.respond(wire.render(answer, request))
        elif request.stream:
            response = wire.render(answer.reply, request)
            connection.respond(response, deliver(response.frames, answer, wire, request), answer.framing)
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
