"""The provider's core: HTTP requests in as bytes, scripted answers out as bytes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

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
from ..._wires.reading import is_misaddressed
from ..._wires.registry import codecs, wires
from ..._wires.wire import CAPABILITIES, UNIVERSAL, Wire, check_capable
from ..tools import ToolSpec
from .aside import SIDE_ANSWER, SideScript
from .chooser import Choice, ReplyChooser
from .connection import Connection, deliver, reset
from .model import Model, Speech
from .script import Answer, Entry, Script, Streamed, reply_of, with_reply
from .wording import adapted
from .words import describe_addressee, describe_answer, describe_request

LATENCY = 0.05
"""Virtual seconds to the first byte of an answer."""


@dataclass
class Shared:
    """What the providers of one world have in common."""

    model: Model
    choosers: dict[str, ReplyChooser]
    """By a provider's label, for the first provider and for those that have a script of their own."""
    wires: dict[str, dict[Wire, str]] = field(default_factory=dict)
    """By the wire that a provider speaks. One vendor's signatures and stored replies hold at each address.

    Each codec is there with the name of the wire that it is, or is a variant of."""
    aside: SideScript = field(default_factory=SideScript)
    connections: list[Connection] = field(default_factory=list)


class ToolAliases(Protocol):
    """Lets a runtime's own tools play the scripted ones. See ``_services.own``."""

    plays_roles: bool

    def hear(self, request: Request) -> Request: ...

    def say(
        self, answer: Reply | Streamed, request: Request, forced: tuple[tuple[str, Any], ...]
    ) -> Reply | Streamed: ...


class Provider(Fake):
    """``world.provider`` and ``world.fallback`` in a contract.

    The providers of a world have their own addresses, wires and model names. Their events are at the same
    points, with the provider's ``label`` as the fact ``provider``. They share one scripted model, so each
    understands what the other has said. A further provider follows the ``first`` one's script until it is
    given its own: to a contract that knows nothing of fallbacks, an outage is then an outage of both.
    """

    name = "provider"

    def __init__(
        self, world: Context, label: str = "provider", wire: str = "", first: Provider | None = None
    ) -> None:
        super().__init__(world)
        self.label = label
        self.wire: str = wire or str(getattr(world.runtime.driver, "wire", DEFAULT))
        self.describe_tools: Callable[[], Sequence[ToolSpec]] = tuple
        """Gives the world's tools, which the model has to know under whatever names they are offered."""
        self._first = first or self
        self.shared: Shared = first.shared if first else self._make_shared()
        if self.wire not in self.shared.wires:
            # A request on another wire is answered too, so that the wiring check can name that wire.
            self.shared.wires[self.wire] = {one: name for name, one in codecs([self.wire, *wires()])}
        self._wires, self._model = self.shared.wires[self.wire], self.shared.model
        self.connections, own = self.shared.connections, next(iter(self._wires))
        self._spoken = own
        """The form of its wire that the runtime has used last."""
        self.base_url = endpoint.origin() + (f"/{label}" if first else "") + own.base_path
        self.api_key, self.model = endpoint.API_KEY, own.model + (f"-{label}" if first else "")
        self.aliases: ToolAliases | None = None
        self.endpoint = endpoint.Endpoint(self.base_url, self.model)
        self.on_new_key: list[Callable[[str], object]] = []
        """Each tells a runtime in another process."""

    def expire_key(self) -> None:
        """From now on the key is refused. A runtime finds the new one at ``world.provider.api_key``."""
        expiry = self.note("key_expired")
        # It holds the first one, so that whatever looks for a leak of that finds this too.
        self.api_key = self.endpoint.api_key = f"{endpoint.API_KEY}x{expiry.seq}x"
        for tell in self.on_new_key:
            tell(self.api_key)

    def _make_shared(self) -> Shared:
        prefix = wires()[self.wire].call_id_prefix
        model = Model(self.world.journal, lambda: self.describe_tools(), self._translate, prefix)
        return Shared(model, {self.label: ReplyChooser(model)})

    @property
    def _chooser(self) -> ReplyChooser:
        return self.shared.choosers.get(self.label) or self.shared.choosers[self._first.label]

    @classmethod
    def points(cls) -> list[str]:
        return [
            "provider.request",
            "provider.detour",
            "provider.side_request",
            "provider.chunk",
            "provider.probe",
        ]

    @property
    def has_unreached_incident(self) -> bool:
        """Whether any provider's script has a failure that no request got to."""
        return any(one.script.unreached is not None for one in self.shared.choosers.values())

    @property
    def ran_out(self) -> Misuse | None:
        return next(filter(None, (one.ran_out for one in self.shared.choosers.values())), None)

    def script(self, *entries: Entry) -> None:
        """Say how the next requests are answered, an entry for each. It replaces any earlier script.

        ``delay``, ``hold`` and ``meanwhile`` apply to the entry that follows; other faults stand alone.
        """
        self.shared.choosers.setdefault(self.label, ReplyChooser(self._model)).script = Script(entries)

    def side_script(self, *entries: Entry) -> None:
        """The same for side requests, such as those for a summary. Once it has run out, they get "Noted."::

        world.provider.side_script(error(500), says("The customer wants a refund."))
        """
        self.shared.aside.script = Script(entries)

    def can(self, capability: str) -> bool:
        """Whether the wire can express this, such as ``"reasoning"``. docs/provider.md lists the names."""
        if capability not in CAPABILITIES:
            raise unknown("capability", capability, CAPABILITIES)
        return capability in (*UNIVERSAL, *self._spoken.capabilities)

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
        wire = next((one for one in self._wires if one.is_model_request(http)), None)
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
        likeliest = sorted(self._wires, key=lambda one: not one.recognises(http))
        response = next(filter(None, (one.auxiliary(http, self.model) for one in likeliest)), None)

        async def answer() -> ApiError | None:
            return None if response else ApiError("not_found", 404, f"Unknown URL: {method} {path}")

        refusal = await self.world.point(
            "provider.probe",
            answer,
            detail=clip(f"{method} {path}") + ("" if response else " (no such endpoint)"),
            data={
                "method": method,
                "path": path,
                "known": response is not None,
                "lacked": None if response else lacked_route(http),
            },
            failure=reset,
            timeout=http.timeout,
        )
        if refusal or not response:
            response = likeliest[0].render(refusal or SIDE_ANSWER, Request(self.model))
        connection.respond(response)
        if response.reply_id is not None:
            connection.resumes = [one for one in self.connections if one.reply_id == response.reply_id]

    async def _model_request(self, connection: Connection, wire: Wire, http: HttpRequest) -> None:
        request = wire.parse(http)
        if self._wires[wire] == self.wire:
            self._spoken = wire
        data: dict[str, Any] = {
            "request": request,
            "provider": self.label,
            "wire": self._wires[wire],
            "key_ok": wire.key(http) == self.api_key,
        }
        try:
            if request.compacts or self._translate("is_side_request", request.body):
                await self._side_request(connection, wire, data, http.timeout)
                return
            data["sent"], request = request, self.aliases.hear(request) if self.aliases else request
            heard = self._hear(request)
            tools = {} if self.aliases and self.aliases.plays_roles else self._model.offer(request).scripted
            data |= {"request": heard, "tools": tools}
            choice = self._choose(request, heard, data["key_ok"])
            answer = await self._ask(connection, choice, data, http.timeout)
            self._respond(
                connection, wire, request, answer, choice.detour if answer is choice.answer else None
            )
        except Inexpressible as reason:
            self.world.abort(Unsupported(str(reason)))
            raise Fenced from None

    async def _side_request(
        self, connection: Connection, wire: Wire, data: dict[str, Any], timeout: float | None
    ) -> None:
        request = data["request"]
        refusal = self._refusal(request, data["key_ok"]) if request.compacts else None
        try:
            scripted, faults = (refusal, []) if refusal else self.shared.aside.next(request)
        except Misuse as problem:
            self.world.abort(problem, cause=problem.__cause__)
            raise Fenced from None

        async def think() -> Answer:
            return scripted

        # It is no step of a sweep, so a title that is asked for in the background changes no turn's steps.
        meant = answer = await self.world.point(
            "provider.side_request",
            think,
            detail=lambda: self._addressee(request) + describe_request(request),
            data=data,
            failure=reset,
            faults=faults,
            timeout=timeout,
            step=False,
        )
        if isinstance(answer, Reply | Streamed) and (reply := reply_of(answer)) and reply.text:
            answer = adapted(answer, self._model.say_aside(reply, request))
        self._send(connection, wire, request, answer)
        self.world.record(
            "provider.side_answer",
            lambda: describe_answer(answer, connection.status),
            {"answer": meant, "usage": _usage(wire, answer, request), "connection": connection},
            quiet=meant is SIDE_ANSWER,
        )

    def _addressee(self, request: Request) -> str:
        return describe_addressee(self.world.journal, self.label, request)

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

    def _choose(self, request: Request, heard: Request, key_ok: bool) -> Choice:
        if refusal := self._refusal(request, key_ok):
            return Choice(refusal)
        try:
            return self._chooser.choose(request, heard, len(self.world.journal.requests()) + 1)
        except Misuse as problem:
            self.world.abort(problem, cause=problem.__cause__)
            raise Fenced from None

    async def _ask(
        self, connection: Connection, choice: Choice, data: dict[str, Any], timeout: float | None
    ) -> Answer:
        script = self._chooser.script

        def opened(event: Event) -> None:
            connection.request = event
            self.connections.append(connection)

        async def think() -> Answer:
            await self.world.sleep(LATENCY)
            return choice.answer if choice.detour else self._numbered(choice.answer)

        def detail() -> str:
            reply = f"; the model {describe_answer(choice.answer, 200)}" if choice.detour else ""
            return self._addressee(data["sent"]) + describe_request(data["sent"]) + reply

        try:
            return await self.world.point(
                "provider.detour" if choice.detour else "provider.request",
                think,
                detail=detail,
                data={
                    **data,
                    "connection": connection,
                    "forced": choice.detour.forced if choice.detour else (),
                },
                failure=reset,
                faults=choice.faults,
                timeout=timeout,
                on_event=opened,
            )
        finally:
            if choice.entry is not None and not (connection.request and connection.request.applied):
                script.put_back(choice.entry)

    def _refusal(self, request: Request, key_ok: bool) -> ApiError | None:
        if not key_ok:
            return ApiError("unauthorized")
        if request.model == self._first.model != self.model:
            return ApiError("not_found")
        if request.forgotten is not None and request.refusal is None:
            return ApiError("forgotten")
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
            if self.aliases and connection.request:
                request = connection.request.data["sent"]
                answer = self.aliases.say(answer, request, speech.forced)
        self._send(connection, wire, request, answer)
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
                "usage": _usage(wire, answer, request),
                "status": connection.status,
                "request": connection.request,
            },
            quiet=detour is not None,
        )

    def _send(self, connection: Connection, wire: Wire, request: Request, answer: Answer) -> None:
        check_capable(wire, answer.reply if isinstance(answer, Streamed) else answer, request)
        if not isinstance(answer, Streamed):
            connection.respond(wire.render(answer, request))
        elif request.stream:
            response, connection.is_cut = wire.render(answer.reply, request), answer.after is not None
            connection.respond(response, deliver(response.frames, answer, wire, request), answer.framing)
        else:
            raise Inexpressible("The request asked for a whole reply, so there is no stream to go wrong.")


def lacked_route(http: HttpRequest) -> str | None:
    """What to call a request that no wire has answered, unless no live service would have served it."""
    if http.method in ("HEAD", "OPTIONS") or is_misaddressed(http.path):
        return None
    if http.headers.get("upgrade", "").lower() == "websocket":
        return f"WebSocket {http.path}"
    return f"{'gRPC' if 'grpc' in http.headers.get('content-type', '') else http.method} {http.path}"


def _usage(wire: Wire, answer: Answer, request: Request) -> tuple[int, int]:
    return wire.usage(reply, request) if (reply := reply_of(answer)) else (0, 0)
