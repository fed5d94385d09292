"""The in-process front end, for ``httpx`` and for ``httpx2``, which has the same shape.

It takes the place of the default transports for the harness's address and a driver's origins alone,
so a test's own respx routes and its real local services go on working.
With no socket there is nothing to enforce the
client's read timeout, so this does.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._clock.patching import patched
from .._clock.waiting import run_blocking
from . import endpoint
from .router import Exchange, HttpRequest, HungUp, Router

_routers: list[Router] = []

if hasattr(os, "register_at_fork"):  # a process that the runtime forks has to use the real server
    os.register_at_fork(after_in_child=_routers.clear)


class _Library:
    def __init__(self, name: str) -> None:
        self.http: Any = importlib.import_module(name)
        self._body = type("Body", (_Body, self.http.SyncByteStream, self.http.AsyncByteStream), {})

    def its_error(self, error: TimeoutError | ConnectionError, *, in_body: bool) -> Any:
        match error:
            case TimeoutError():
                return self.http.ReadTimeout("The read operation timed out")
            case ConnectionRefusedError():
                return self.http.ConnectError(str(error))
            case HungUp():
                return self.http.RemoteProtocolError("peer closed connection (incomplete chunked read)")
        if in_body:
            return self.http.ReadError("Connection reset by peer")
        return self.http.RemoteProtocolError("Server disconnected without sending a response.")

    async def exchange(self, request: Any) -> Any:
        timeout = request.extensions.get("timeout", {}).get("read")
        url, headers = request.url, dict(request.headers.items())
        received = HttpRequest(
            request.method, url.path, url.query.decode(), headers, request.content, timeout
        )
        try:
            connection = await _routers[-1].serve(received)
        except (TimeoutError, ConnectionError) as error:
            raise self.its_error(error, in_body=False) from None
        return self.http.Response(
            connection.status, headers=connection.headers, stream=self._body(self, connection, timeout)
        )

    def handlers(self) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
        return (lambda request: run_blocking(self.exchange(request))), self.exchange

    def replacements(self) -> list[tuple[object, str, object]]:
        plain, concurrent = self.http.HTTPTransport, self.http.AsyncHTTPTransport
        real, real_async = plain.handle_request, concurrent.handle_async_request
        handle, handle_async = self.handlers()

        def handle_request(transport: Any, request: Any) -> Any:
            if not _is_ours(request.url):
                return real(transport, request)
            request.read()
            return handle(request)

        async def handle_async_request(transport: Any, request: Any) -> Any:
            if not _is_ours(request.url):
                return await real_async(transport, request)
            await request.aread()
            return await handle_async(request)

        return [
            (plain, "handle_request", handle_request),
            (concurrent, "handle_async_request", handle_async_request),
        ]


class _Respx(_Library):
    """httpx goes through routers of our own, which a test's ``respx.mock`` neither sees nor resets."""

    def handlers(self) -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
        import respx

        self.routers = [respx.Router(assert_all_called=False) for _ in range(2)]
        for router, handler in zip(self.routers, super().handlers(), strict=True):
            router.route().mock(side_effect=handler)
        return self.routers[0].handler, self.routers[1].async_handler


class _Body:
    def __init__(self, library: _Library, connection: Exchange, timeout: float | None) -> None:
        self._library, self._connection, self._timeout = library, connection, timeout

    async def _read(self) -> bytes:
        try:
            return await self._connection.read(self._timeout)
        except (TimeoutError, ConnectionError) as error:
            raise self._library.its_error(error, in_body=True) from None

    def __iter__(self) -> Iterator[bytes]:
        while data := run_blocking(self._read()):
            yield data

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self._read():
            yield data

    def close(self) -> None:
        self._connection.close()

    async def aclose(self) -> None:
        self._connection.close()


def _is_ours(url: Any) -> bool:
    if not _routers:
        return False
    is_here = url.port == endpoint.port() and url.host in (endpoint.HOST, "localhost")
    return is_here or _routers[-1].stands_in_for(url.netloc.decode())


@functools.cache
def _libraries() -> list[tuple[_Library, list[tuple[object, str, object]]]]:
    found: list[_Library] = [_Respx("httpx")]
    if importlib.util.find_spec("httpx2") is not None:
        found.append(_Library("httpx2"))
    return [(library, library.replacements()) for library in found]


def prepare() -> None:
    """Do now what the first scenario would, so that each fork finds it done."""
    _libraries()


@contextmanager
def intercepting(router: Router) -> Iterator[None]:
    _routers.append(router)
    try:
        with patched(one for _, replacements in _libraries() for one in replacements):
            yield
    finally:
        _routers.pop()
        for library, _ in _libraries():
            for mock in getattr(library, "routers", ()):
                if mock.calls:
                    mock.reset()
