"""A user's own function as a tool: ``world.tools.add``."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._clock.managed import current
from .._clock.waiting import run_blocking
from .schema import Parameters


class OwnTool:
    def __init__(self, function: Callable[..., Any], needs_approval: bool) -> None:
        self._function, self.needs_approval = function, needs_approval
        named = function
        while isinstance(named, functools.partial):
            named = named.func
        self._named = named
        self.name: str = getattr(function, "__name__", None) or getattr(
            named, "__name__", type(named).__name__
        )
        self.description = inspect.getdoc(named) or self.name
        self.parameters = Parameters(function, self.name)

    async def run(self, bound: inspect.BoundArguments) -> Any:
        result = self._function(*bound.args, **bound.kwargs)
        if not inspect.isawaitable(result):
            return result
        if not current().blocking:
            return await result
        # The caller is plain code, so no event loop drives this coroutine. The tool gets a loop of its own,
        # on another thread because this one may be inside a loop's callback.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, _awaited(result)).result()

    def wrapped(
        self, call: Callable[[inspect.BoundArguments], Coroutine[Any, Any, Any]]
    ) -> Callable[..., Any]:
        """A function that looks like the user's to a framework, and hands its arguments to ``call``."""
        signature = self.parameters.signature

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await call(signature.bind(*args, **kwargs))

        def run_plain(*args: Any, **kwargs: Any) -> Any:
            return run_blocking(call(signature.bind(*args, **kwargs)))

        is_async = any(map(inspect.iscoroutinefunction, (self._function, type(self._named).__call__)))
        wrapper: Any = functools.wraps(self._named)(run_async if is_async else run_plain)
        wrapper.__name__ = self.name
        if self._named is not self._function:
            wrapper.__signature__ = signature
        function: Callable[..., Any] = wrapper
        return function


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result
