"""Leads each HTTP request to the fake that is mounted at the beginning of its path."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Protocol, TypeVar, cast

from .._clock.threads import Fenced
from .._kernel.fake import Fake
from .._kernel.text import clip, describe_error, show
from .._kernel.verdicts import Misuse


class HungUp(ConnectionError):
    """The server closes its side in good order, but without ending the HTTP body."""


@dataclass(frozen=True)
class HttpRequest:
    """What a ``@route`` method is given. ``path`` is relative to the fake's address, and is decoded.

    The names in ``headers`` are in lower case. ``timeout`` is the client's read timeout, where the harness
    has to enforce it because there is no socket.
    """

    method: str
    path: str
    query: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    timeout: float | None = None

    @property
    def bearer(self) -> str | None:
        """The token of an ``Authorization: Bearer`` header."""
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return (token.strip() or None) if scheme.lower() == "bearer" else None

    def json(self) -> Any:
        """The body, parsed."""
        return json.loads(self.body)


@dataclass(frozen=True)
class HttpResponse:
    """What a ``@route`` method returns. Bytes are sent as they are, and any other body as JSON::

    return HttpResponse({"refunded": True}, status=201)
    """

    body: Any = b""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)


class Exchange(Protocol):
    """A response on its way to the client."""

    status: int
    headers: dict[str, str]
    is_stream: bool

    async def read(self, timeout: float | None) -> bytes:
        """The next bytes of the body; none at its end. Raises ``ConnectionError`` or ``TimeoutError``."""

    def close(self) -> None: ...


Handler = Callable[[HttpRequest], Awaitable[Exchange]]
"""Answers a request up to its headers. It raises ``ConnectionError`` to reset the connection."""


class WholeBody:
    is_stream = False

    def __init__(self, response: HttpResponse) -> None:
        is_raw = isinstance(response.body, bytes)
        self._unread: bytes = response.body if is_raw else json.dumps(response.body).encode()
        self.status = response.status
        self.headers = {**({} if is_raw else {"content-type": "application/json"}), **response.headers}

    async def read(self, timeout: float | None) -> bytes:
        data, self._unread = self._unread, b""
        return data

    def close(self) -> None:
        self._unread = b""


class Router:
    """``default`` answers each request whose first path segment names no mounted handler."""

    def __init__(self, default: Handler) -> None:
        self.default = default
        self._mounted: dict[str, Handler] = {}
        self._by_host: dict[str, Handler] = {}

    def mount(self, name: str, handler: Handler) -> None:
        self._mounted[name] = handler

    def mount_origin(self, origin: str, handler: Handler) -> None:
        """For each request whose Host is this origin's, whatever its path."""
        self._by_host[_without_a_usual_port(origin.partition("://")[2])] = handler

    def stands_in_for(self, host: str) -> bool:
        """``host`` may have a port, as in a Host header."""
        return _without_a_usual_port(host) in self._by_host

    def mount_routes(self, fake: Fake) -> None:
        if fake.routes:
            self.mount(fake.name, functools.partial(_serve_route, fake))

    def is_mounted(self, request: HttpRequest) -> bool:
        name = request.path.removeprefix("/").partition("/")[0]
        return name in self._mounted or self.stands_in_for(request.headers.get("host", ""))

    async def serve(self, request: HttpRequest) -> Exchange:
        if handler := self._by_host.get(_without_a_usual_port(request.headers.get("host", ""))):
            return await handler(request)
        name, _, rest = request.path.removeprefix("/").partition("/")
        if name not in self._mounted:
            return await self.default(request)
        return await self._mounted[name](dataclasses.replace(request, path=f"/{rest}"))


def _without_a_usual_port(host: str) -> str:
    return host.lower().removesuffix(":443").removesuffix(":80")


Method = TypeVar("Method", bound=Callable[[Any, HttpRequest], Awaitable[HttpResponse]])


def route(line: str) -> Callable[[Method], Method]:
    """Serve a fake's method over HTTP, behind the point ``<fake>.<method>``. The path may hold ``*``::

        class Payments(Fake):
            name = "payments"

            @route("POST /refunds")
            async def refund(self, request: HttpRequest) -> HttpResponse:
                return HttpResponse({"refunded": request.json()["order"]})

    An adapter finds the address at ``self.world.url("payments")``, and a plain test at
    ``agent_world.url("payments")``. ``fail()`` and ``lose_reply()`` reset the connection, and
    ``answer(HttpResponse(status=503))`` replaces the reply. The event's ``data["request"]`` is the request.
    """
    verb, _, path = line.partition(" ")
    if not verb.isupper() or not path.startswith("/"):
        raise Misuse(f"@route takes a method and a path, such as 'POST /refunds', not {line!r}.")

    def mark(method: Method) -> Method:
        if not inspect.iscoroutinefunction(method):
            raise Misuse(f"@route needs an async method: write `async def {method.__name__}`.")
        vars(method)["route"] = line
        return cast(Method, method)

    return mark


async def _serve_route(fake: Fake, request: HttpRequest) -> Exchange:
    line = f"{request.method} {request.path}"
    name = next((name for name, one in fake.routes.items() if fnmatchcase(line, vars(one)["route"])), None)
    fake.world.admit()
    fake.world.usage.count_arguments(request.body)
    if name is None:
        fake.note("not_found", clip(line), request=request)
        return WholeBody(HttpResponse({"error": f"No route for {line}"}, status=404))
    try:
        response = await fake.world.point(
            f"{fake.name}.{name}",
            lambda: getattr(fake, name)(request),
            detail=clip(line),
            data={"request": request},
            failure=lambda point: ConnectionResetError("the connection was reset"),
            timeout=request.timeout,
        )
        if not isinstance(response, HttpResponse):
            raise TypeError(f"it gave {show(response)}, which is no HttpResponse")
        return WholeBody(response)
    except (ConnectionError, TimeoutError):
        raise
    except Exception as error:
        fake.world.abort(Misuse(f"The route {fake.name}.{name} failed: {describe_error(error)}"), cause=error)
        raise Fenced from None
