"""The HTTP services behind a runtime's own tools. Each request is the point ``upstream.request``."""

from __future__ import annotations

import base64
import contextlib
import functools
import http.client
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import quote

import h11

from ..._clock.threads import Fenced
from ..._http.router import Exchange, Handler, HttpRequest, HttpResponse, Router, WholeBody
from ..._kernel.context import Context
from ..._kernel.event import Event
from ..._kernel.fake import Fake
from ..._kernel.journal import TypedEvent
from ..._kernel.secrets import add_secrets, secrets_in
from ..._kernel.text import clip
from ..._kernel.verdicts import Misuse
from .declaration import Declared, Real, mount_of
from .effects import Key, Nature, nature_of
from .keys import IN_PROGRESS, MISMATCH, Keys, Use, scoped
from .line import Line
from .operations import fingerprint, operation_of
from .routes import Route, route_for

_OF_ONE_HOP = ("host", "connection", "keep-alive", "content-length", "transfer-encoding", "expect")


class HttpError(Exception):
    """An error status from an upstream, for ``fail`` and ``lose_reply``. Other errors reset the connection.

    This makes the refund, and then answers as a gateway does that has lost patience::

        world.inject("upstream.request", lose_reply(HttpError(504)))
    """

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


class UpstreamRequest(TypedEvent, point="upstream.request"):
    """The runtime has asked one of its ``upstreams``.

    ``route`` is the variable or the origin with the declared route, such as ``"PAYMENTS_URL POST /refunds"``,
    and ``known`` is false if no declared route fits. ``changes`` says that it asks for a change, and ``key``
    is its idempotency key. ``reuses_a_key`` says that an earlier request asked for something else under that
    key. ``question`` is what the route has to declare, if neither is certain. ``is_effect`` is true once it
    has made a change, which a used key never does::

        refunds = world.journal.events(UpstreamRequest, where=lambda event: event.is_effect)
    """

    request: HttpRequest
    route: str
    known: bool
    changes: bool
    key: str | None
    question: str | None = None
    reuses_a_key: bool = False
    is_effect: bool = False


@dataclass(frozen=True)
class Asked:
    """A request, before it has passed its point."""

    route: str
    key: str | None
    timeout: float | None
    content: str
    """Its path, query and body."""


Send = Callable[[Callable[[Event], object]], Awaitable[HttpResponse]]
"""Passes a request through its point, and hands the event to the function that it is given."""


class Upstreams(Fake):
    name = "upstream"

    def __init__(self, world: Context, declared: Declared) -> None:
        super().__init__(world)
        self.around: Callable[[Asked, Send], Awaitable[HttpResponse]] = lambda _, send: send(lambda _: None)
        """Makes a request a part of the tool's run that it belongs to."""
        self._declared = declared
        self.is_surveyed = False
        """A route that is missing then succeeds, so that the requests after it are seen too."""
        self._keys = Keys()
        self._first_attempts: dict[tuple[str, str], Event] = {}

    @classmethod
    def points(cls) -> list[str]:
        return ["upstream.request"]

    def mount(self, router: Router) -> None:
        proxied = [name for name, real in self._declared.real.items() if real.kind == "http"]
        for variable in (*self._declared.fakes, *proxied):
            serve = functools.partial(self._serve, variable)
            if variable in self._declared.origins:
                router.mount_origin(variable, serve)
            else:
                router.mount(mount_of(variable), serve)
        if self._declared.fakes:
            router.default = functools.partial(self._serve_stray, router.default)

    async def _serve_stray(self, otherwise: Handler, request: HttpRequest) -> Exchange:
        """A client that joins its base URL with an absolute path drops the path of the base URL."""
        for variable, routes in self._declared.fakes.items():
            is_meant = any(one.matches(request) and not re.search(r" /[*{]", one.line) for one in routes)
            if is_meant and variable not in self._declared.origins:
                return await self._serve(variable, request)
        return await otherwise(request)

    async def _serve(self, variable: str, request: HttpRequest) -> Exchange:
        self.world.admit()
        self.world.usage.count_arguments(request.body)
        request = replace(request, path=re.sub("^/+", "/", request.path))
        operation = operation_of(request)
        names = [one for one in (operation.name, operation.type) if one] if operation else []
        routes = self._declared.fakes.get(variable) or self._declared.marked.get(variable, [])
        route = route_for(routes, request, names)
        nature = nature_of(request, operation, route)
        # With no route to go by, the parts of a path that hold a digit are taken for ids, but for a version.
        path = re.sub(r"(?<=/)(?!v\d+/)[^/]*[0-9][^/]*", "*", request.path)
        line = " ".join([route.line if route else f"{request.method} {path}", *names[:1]])
        content = f"{request.path}?{request.query} {request.body.decode(errors='replace')}"
        asked = Asked(
            f"{variable} {line}", nature.key.value if nature.key else None, request.timeout, content
        )
        add_secrets(_credentials(request, asked.key))
        try:
            response = await self.around(asked, functools.partial(self._send, request, route, nature, asked))
        except HttpError as error:
            response = _as_a_response(error)
        except TimeoutError:
            raise
        except Exception:
            raise ConnectionResetError("the connection was reset") from None
        if not isinstance(response, HttpResponse):
            response = HttpResponse(response)
        return WholeBody(response)

    async def _send(
        self,
        request: HttpRequest,
        route: Route | None,
        nature: Nature,
        asked: Asked,
        on_event: Callable[[Event], object],
    ) -> HttpResponse:
        service, _, line = asked.route.partition(" ")
        real, key = self._declared.real.get(service), nature.key
        known = bool(route or real)
        data: dict[str, Any] = {
            "request": request,
            "route": asked.route,
            "known": known,
            "changes": known and nature.writes,
            "key": asked.key,
            "question": nature.question and f"Declare for {service} {nature.question.format(line)}.",
        }

        async def land() -> HttpResponse:
            used = self._answer_to_a_used_key(key, request, data) if key else None
            if real is not None:
                response = self._forward(real, request)
            elif route is not None:
                response = used or route.reply
            else:
                response = (
                    HttpResponse({}) if self.is_surveyed else HttpResponse({"error": "No such route"}, 404)
                )
            data["is_effect"] = data["changes"] and used is None and response.status < 400
            if key is not None and data["is_effect"]:
                self._keys.store(asked.route, key, Use(fingerprint(request), response, self.world.now))
            return response

        def note(event: Event) -> None:
            if key is not None:
                earlier = self._first_attempts.get(scoped(asked.route, key))
                if earlier is None or earlier.ended is not None:
                    self._first_attempts[scoped(asked.route, key)] = event
            on_event(event)

        def detail() -> str:
            keyed = ", with a new key" if data.get("is_effect") else ", with a key"
            keyed = ", with the key of another request" if data.get("reuses_a_key") else keyed
            how = "" if not data["changes"] else keyed if key else ", with no key"
            asking = " ".join([request.method, request.path, *line.split(" ")[2:]])
            return clip(f"{asking} to {service}{how}") + ("" if known else " (no such route)")

        try:
            return await self.world.point(
                "upstream.request",
                land,
                detail=detail,
                data=data,
                failure=lambda point: ConnectionResetError("the connection was reset"),
                timeout=request.timeout,
                on_event=note,
            )
        except (
            HttpError
        ) as error:  # a 500 is the service's own result, which it keeps. A gateway's 504 is not
            if error.status == 500 and data.get("is_effect") and key and key.convention in IN_PROGRESS:
                self._keys.store(
                    asked.route, key, Use(fingerprint(request), _as_a_response(error), self.world.now)
                )
            raise

    def _answer_to_a_used_key(
        self, key: Key, request: HttpRequest, data: dict[str, Any]
    ) -> HttpResponse | None:
        if (use := self._keys.first_use(data["route"], key, self.world.now)) is None:
            first = self._first_attempts[scoped(data["route"], key)]
            is_at_work = first.data is not data and first.ended is None and first.fault is not None
            return IN_PROGRESS.get(key.convention) if is_at_work else None
        if use.fingerprint == fingerprint(request) or key.convention == "implied":
            return use.response
        data["reuses_a_key"] = True
        return MISMATCH.get(key.convention, use.response)

    def _forward(self, real: Real, request: HttpRequest) -> HttpResponse:
        try:
            with Line(real) as line:
                return _exchange(line, request, self.world.timeouts.step)
        except (OSError, h11.ProtocolError) as error:
            self.world.abort(Misuse(f"The service at {real!r} did not answer: {error}. Is it running?"))
            raise Fenced from None


def _as_a_response(error: HttpError) -> HttpResponse:
    return HttpResponse({"error": {"message": http.client.responses.get(error.status)}}, error.status)


def _credentials(request: HttpRequest, key: str | None) -> Iterator[str]:
    for name, value in request.headers.items():
        scheme, _, credential = value.rpartition(" ")
        if value != key:
            yield from secrets_in(name.replace("-", "_"), credential)
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):  # some services take their key as the user's name
                user, _, password = base64.b64decode(credential).decode().partition(":")
                yield password or user


def _exchange(line: Line, request: HttpRequest, patience: float) -> HttpResponse:
    parser = h11.Connection(h11.CLIENT)
    headers = [(name, value) for name, value in request.headers.items() if name not in _OF_ONE_HOP]
    headers += [("host", "localhost"), ("content-length", str(len(request.body)))]
    target = quote(request.path, safe="/:@,;=+") + (f"?{request.query}" if request.query else "")
    head = h11.Request(method=request.method, target=target, headers=headers)
    line.send(b"".join(parser.send(one) or b"" for one in (head, h11.Data(request.body), h11.EndOfMessage())))
    response, body = HttpResponse(), b""
    while not isinstance(event := parser.next_event(), h11.EndOfMessage):
        if event is h11.NEED_DATA:
            if (data := line.receive(patience)) is None:
                raise TimeoutError(f"no reply in {patience:g} s")
            parser.receive_data(data)
        elif isinstance(event, h11.Response):
            given = {name.decode(): value.decode("latin-1") for name, value in event.headers}
            kept = {name: value for name, value in given.items() if name not in _OF_ONE_HOP}
            response = HttpResponse(b"", event.status_code, kept)
        elif isinstance(event, h11.Data):
            body += event.data
    return replace(response, body=body)
