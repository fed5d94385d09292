"""The HTTP services behind a runtime's own tools. Each request is the point ``upstream.request``."""

from __future__ import annotations

import base64
import contextlib
import functools
import http.client
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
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
from .declaration import Declared, Real, Route, mount_of
from .effects import changes_something, key_of
from .line import Line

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

    ``route`` is the variable with the declared route, such as ``"PAYMENTS_URL POST /refunds"``, and ``known``
    is false if no declared route fits. ``changes`` says that it asks for a change, and ``key`` is its
    idempotency key. ``is_effect`` is true once it has made a change, which a used key never does::

        refunds = world.journal.events(UpstreamRequest, where=lambda event: event.is_effect)
    """

    request: HttpRequest
    route: str
    known: bool
    changes: bool
    key: str | None
    is_effect: bool = False


@dataclass(frozen=True)
class Asked:
    """A request, before it has passed its point."""

    route: str
    key: str | None
    timeout: float | None


Send = Callable[[Callable[[Event], object]], Awaitable[HttpResponse]]
"""Passes a request through its point, and hands the event to the function that it is given."""


class Upstreams(Fake):
    name = "upstream"

    def __init__(self, world: Context, declared: Declared) -> None:
        super().__init__(world)
        self.around: Callable[[Asked, Send], Awaitable[HttpResponse]] = lambda _, send: send(lambda _: None)
        """Makes a request a part of the tool's run that it belongs to."""
        self._declared = declared
        self._keys: set[tuple[str, str]] = set()

    @classmethod
    def points(cls) -> list[str]:
        return ["upstream.request"]

    def mount(self, router: Router) -> None:
        proxied = [name for name, real in self._declared.real.items() if real.kind == "http"]
        for variable in (*self._declared.fakes, *proxied):
            router.mount(mount_of(variable), functools.partial(self._serve, variable))
        if self._declared.fakes:
            router.default = functools.partial(self._serve_stray, router.default)

    async def _serve_stray(self, otherwise: Handler, request: HttpRequest) -> Exchange:
        """A client that joins its base URL with an absolute path drops the path of the base URL."""
        for variable, routes in self._declared.fakes.items():
            if any(one.matches(request) and not re.search(r" /[*{]", one.line) for one in routes):
                return await self._serve(variable, request)
        return await otherwise(request)

    async def _serve(self, variable: str, request: HttpRequest) -> Exchange:
        self.world.admit()
        self.world.usage.count_arguments(request.body)
        add_secrets(_credentials(request))
        request = replace(request, path=re.sub("^/+", "/", request.path))
        route = next((one for one in self._declared.fakes.get(variable, ()) if one.matches(request)), None)
        # With no route to go by, the parts of a path that hold a digit are taken for ids.
        line = route.line if route else f"{request.method} {re.sub(r'[^/]*[0-9][^/]*', '*', request.path)}"
        asked = Asked(f"{variable} {line}", key_of(request), request.timeout)
        try:
            response = await self.around(
                asked, functools.partial(self._send, variable, request, route, asked)
            )
        except HttpError as error:
            response = HttpResponse({"error": http.client.responses.get(error.status)}, error.status)
        except TimeoutError:
            raise
        except Exception:
            raise ConnectionResetError("the connection was reset") from None
        if not isinstance(response, HttpResponse):
            response = HttpResponse(response)
        return WholeBody(response)

    async def _send(
        self,
        variable: str,
        request: HttpRequest,
        route: Route | None,
        asked: Asked,
        on_event: Callable[[Event], object],
    ) -> HttpResponse:
        real = self._declared.real.get(variable)
        known = bool(route or real)
        changes = known and changes_something(request) and not (route and route.reads)
        data = {
            "request": request,
            "route": asked.route,
            "known": known,
            "changes": changes,
            "key": asked.key,
        }

        async def land() -> HttpResponse:
            response = route.reply if route else HttpResponse({"error": "No such route"}, 404)
            if real is not None:
                response = self._forward(real, request)
            is_new = asked.key is None or (asked.route, asked.key) not in self._keys
            data["is_effect"] = changes and is_new and response.status < 400
            if asked.key is not None and data["is_effect"]:
                self._keys.add((asked.route, asked.key))
            return response

        def detail() -> str:
            keyed = (
                "" if asked.key is None else ", with a new key" if data.get("is_effect") else ", with a key"
            )
            how = "" if not changes else keyed or ", with no key"
            return clip(f"{request.method} {request.path} to {variable}{how}") + ("" if known else " (404)")

        return await self.world.point(
            "upstream.request",
            land,
            detail=detail,
            data=data,
            failure=lambda point: ConnectionResetError("the connection was reset"),
            timeout=request.timeout,
            on_event=on_event,
        )

    def _forward(self, real: Real, request: HttpRequest) -> HttpResponse:
        try:
            with Line(real) as line:
                return _exchange(line, request, self.world.timeouts.step)
        except (OSError, h11.ProtocolError) as error:
            self.world.abort(Misuse(f"The service at {real!r} did not answer: {error}. Is it running?"))
            raise Fenced from None


def _credentials(request: HttpRequest) -> Iterator[str]:
    for name, value in request.headers.items():
        scheme, _, credential = value.rpartition(" ")
        if value != key_of(request):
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
