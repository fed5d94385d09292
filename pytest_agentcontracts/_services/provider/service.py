"""The provider's core: HTTP requests in as bytes, scripted answers out as bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._clock.threads import Fenced
from ..._http import endpoint
from ..._http.router import HttpRequest
from ..._kernel.context import Context
from ..._kernel.event import Event
from ..._kernel.fake import Fake
from ..._kernel.text import clip
from ..._kernel.verdicts import Misuse, Unsupported, unknown
from ..._wires import DEFAULT
from ..._wires.neutral import ApiError, Inexpressible, Reply, Request
from ..._wires.registry import wires
from ..._wires.wire import CAPABILITIES, UNIVERSAL, Wire, check_capable
from ..tools import ToolSpec
from .connection import Connection, deliver, reset
from .model import Model, Speech
from .prompter import Cue, Prompter
from .script import Answer, Entry, Script, Streamed, reply_of, with_reply
from .wording import adapted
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
        self.describe_tools: Callable[[], Sequence[ToolSpec]] = tuple
        """Gives the world's tools, which the model has to know under whatever names they are offered."""
        # A request on another wire is answered too, so that the wiring check can name that wire.
        self._wires = {name: wires()[name]() for name in (self.wire, *wires())}
        prefix = self._wires[self.wire].call_id_prefix
        self._model = Model(world.journal, lambda: self.describe_tools(), self._translate, prefix)
        self._prompter = Prompter(self._model)
        self.base_url = endpoint.origin() + self._wires[self.wire].base_path
        self.api_key, self.model = endpoint.API_KEY, self._wires[self.wire].model
        self.endpoint = endpoint.Endpoint(self.base_url, self.model)

    @classmethod
    def points(cls) -> list[str]:
        return ["provider.request", "provider.detour", "provider.chunk", "provider.probe"]

    @property
    def current_script(self) -> Script:
        return self._prompter.script

    @property
    def ran_out(self) -> Misuse | None:
        return self._prompter.ran_out

    def script(self, *entries: Entry) -> None:
        """Say how the next requests are answered, an entry for each. It replaces any earlier script.

        ``delay``, ``hold`` and ``meanwhile`` apply to the entry that follows; other faults stand alone.
        """
        self._prompter.script = Script(entries)

    def can(self, capability: str) -> bool:
        """Whether the wire can express this, such as ``"reasoning"``. docs/provider.md lists the names."""
        if capability not in CAPABILITIES:
            raise unknown("capability", capability, CAPABILITIES)
        return capability in (*UNIVERSAL, *self._wires[self.wire].capabilities)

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
            return None if response else ApiError("not_found", 404, f"Unknown URL: {method} {path}")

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
        data: dict[str, Any] = {
            "request": request,
            "wire": wire.name,
            "key_ok": wire.key(http) == endpoint.API_KEY,
        }
        try:
            if self._translate("is_side_request", request.body):
                self.world.record("provider.side_request", lambda: describe_request(request), data)
                connection.respond(wire.render(self._model.say_aside(_SIDE_ANSWER, request), request))
                return
            heard = self._hear(request)
            data |= {"request": heard, "sent": request, "tools": self._model.offer(request).scripted}
            cue = self._cue(request, heard, data["key_ok"])
            answer = await self._ask(connection, cue, data, http.timeout)
            self._respond(connection, wire, request, answer, cue.detour if answer is cue.answer else None)
        except Inexpressible as reason:
            self.world.abort(Unsupported(str(reason)))
            raise Fenced from None

    def _translate(self, method: str, *arguments: Any) -> Any:
        """A driver whose runtime is not meant to talk to the model has none of these methods."""
        runtime = self.world.runtime
        return runtime.translate(method, *arguments) if hasattr(runtime.driver, method) else None

    def _hear(self, request: Request) -> Request:
        try:
            return self._model.hear(request)
        except Exception as error:  # it would reach the runtime as its client's error, and be held against it
            self.world.abort(Misuse(f"The scripted model failed to read a history: {error!r}"), cause=error)
            raise Fenced from None

    def _cue(self, request: Request, heard: Request, key_ok: bool) -> Cue:
        if refusal := self._refusal(request, key_ok):
            return Cue(refusal)
        try:
            return self._prompter.cue(request, heard, len(self.world.journal.requests()) + 1)
        except Misuse as problem:
            self.world.abort(problem, cause=problem.__cause__)
            raise Fenced from None

    async def _ask(
        self, connection: Connection, cue: Cue, data: dict[str, Any], timeout: float | None
    ) -> Answer:
        script = self.current_script

        def opened(event: Event) -> None:
            connection.request = event
            self.connections.append(connection)

        async def think() -> Answer:
            await self.world.sleep(LATENCY)
            return cue.answer if cue.detour else self._numbered(cue.answer)

        def detail() -> str:
            reply = f"; the model {describe_answer(cue.answer, 200)}" if cue.detour else ""
            return describe_request(data["sent"]) + reply

        try:
            return await self.world.point(
                "provider.detour" if cue.detour else "provider.request",
                think,
                detail=detail,
                data={**data, "connection": connection, "forced": cue.detour.forced if cue.detour else ()},
                failure=reset,
                faults=cue.faults,
                timeout=timeout,
                on_event=opened,
            )
        finally:
            if cue.entry is not None and not (connection.request and connection.request.applied):
                script.put_back(cue.entry)

    def _refusal(self, request: Request, key_ok: bool) -> ApiError | None:
        if not key_ok:
            return ApiError("unauthorized")
        return None if request.refusal is None else ApiError("bad_request", message=request.refusal)

    def _numbered(self, answer: Answer) -> Answer:
        if not isinstance(answer, Reply | Streamed) or (reply := reply_of(answer)) is None:
            return answer
        return with_reply(answer, self._model.number(reply))

    def _respond(
        self, connection: Connection, wire: Wire, request: Request, answer: Answer, detour: Speech | None
    ) -> None:
        meant = answer = self._numbered(answer)
        speech = detour
        if isinstance(answer, Reply | Streamed) and (reply := reply_of(answer)):
            speech = detour or self._model.say(reply, request)
            answer = adapted(answer, speech.sent)
        check_capable(wire, answer.reply if isinstance(answer, Streamed) else answer, request)
        if not isinstance(answer, Streamed):
            connection.respond(wire.render(answer, request))
        elif request.stream:
            response = wire.render(answer.reply, request)
            connection.respond(response, deliver(response.frames, answer, wire, request), answer.framing)
        else:
            raise Inexpressible("The request asked for a whole reply, so there is no stream to go wrong.")
        is_scripted = (
            connection.request is not None and connection.request.applied
        )  # and not a fault's answer
        self.world.record(
            "provider.detour_reply" if detour else "provider.reply",
            lambda: describe_answer(answer, connection.status),
            {
                "answer": meant,
                "reply": reply_of(meant),
                "sent": reply_of(answer),
                "worded": speech.worded if speech else None,
                "unoffered": speech.unoffered if speech and is_scripted else (),
                "status": connection.status,
                "request": connection.request,
            },
            quiet=detour is not None,
        )
