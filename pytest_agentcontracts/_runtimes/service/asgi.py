"""Serves an ASGI application on a port of the loopback."""

from __future__ import annotations

import asyncio
import contextlib
import pkgutil
from collections.abc import AsyncIterator
from typing import Any

from ..._kernel.text import describe_error
from .ports import new_listener
from .served import Served


@contextlib.asynccontextmanager
async def serving_app(app: Any, failures: list[Exception]) -> AsyncIterator[Served]:
    """Runs the application under uvicorn, with its lifespan, on this event loop.

    What the application raises is added to ``failures``.
    """
    import uvicorn

    started, stopping = asyncio.Event(), asyncio.Event()
    application = pkgutil.resolve_name(app) if isinstance(app, str) else app

    async def watched(scope: Any, receive: Any, send: Any) -> None:
        try:
            await application(scope, receive, send)
        except Exception as error:
            failures.append(error)
            raise
        except asyncio.CancelledError:
            if not stopping.is_set():  # or uvicorn would log a traceback for the end of the scenario
                raise

    class Server(uvicorn.Server):
        async def main_loop(self) -> None:
            """Its own wakes ten times a second, and a scenario may last for hours."""
            started.set()
            await stopping.wait()

    async def serve() -> None:
        with contextlib.suppress(SystemExit):
            await Server(config).serve([listener])

    async def shut_down() -> None:
        """As uvicorn does on SIGTERM: take no more requests, wait for the open ones, and end the lifespan."""
        config.timeout_graceful_shutdown = None
        stopping.set()
        await running

    config = uvicorn.Config(
        watched, http="h11", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=5
    )
    with new_listener() as listener:
        port, running = listener.getsockname()[1], asyncio.create_task(serve())
        running.add_done_callback(lambda _: started.set())
        await started.wait()
        if running.done():
            await running
            cause = f": {describe_error(failures[0])}" if failures else ""
            raise RuntimeError(f"The application did not start{cause}")
        try:
            yield Served(port, shut_down)
        finally:
            stopping.set()
            await running
