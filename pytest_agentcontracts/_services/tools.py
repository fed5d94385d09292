"""Tools with side effects that the journal can count."""

from __future__ import annotations

import functools
import inspect
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast, overload

from .._clock.waiting import run_blocking
from .._kernel.context import Context
from .._kernel.fake import Fake, Port, operation
from .._kernel.text import show, show_arguments
from .._kernel.verdicts import unknown
from .schema import schema_of, signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

DURATION = 0.01
"""Virtual seconds that a tool takes, so that parallel calls really overlap."""


class ToolError(RuntimeError):
    """A tool failed."""


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    needs_approval: bool
    is_async: bool


def lookup(query: str) -> None:
    """Look something up in the knowledge base."""


def charge(cents: int) -> None:
    """Charge the customer's card."""


def send_message(to: str, text: str) -> None:
    """Send a message to someone."""


def clean_up(folder: str = "everything") -> None:
    """Delete the files in a folder."""


def current_time() -> None:
    """Tell the time."""


def transfer(cents: int, to: str) -> None:
    """Transfer money to an account."""


_BUILT_IN: list[Callable[..., None]] = [lookup, charge, send_message, clean_up, current_time, transfer]


@functools.cache
def _built_in_schema(tool: Callable[..., None]) -> str:
    """As text, since frameworks edit the schemas that they are given."""
    return json.dumps(schema_of(tool))


class Tools(Fake):
    """Each start of a tool is the point ``tool.call``. Every run of a built-in one gives a new receipt.

    A built-in tool runs on whatever arguments it is handed: checking them is the runtime's job.
    """

    name = "tools"
    errors = (ToolError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._tools: dict[str, tuple[Callable[..., Any], bool]] = {
            tool.__name__: (tool, tool is transfer and "approvals" in world.runtime.driver.features)
            for tool in _BUILT_IN
        }
        self._runs = 0
        self._results: dict[str, str] = {}

    @classmethod
    def points(cls) -> list[str]:
        return ["tool.call"]

    @classmethod
    def view(cls, port: Port) -> Toolbox:
        return Toolbox(port)

    def add(self, function: Function, *, needs_approval: bool = False) -> Function:
        """Offer a typed, documented function of your own as a tool. It may be async.

        What is returned is that function behind the point, for code that calls it directly.
        """
        self._tools[function.__name__] = (function, needs_approval)
        spec = replace(self._spec(function.__name__), is_async=inspect.iscoroutinefunction(function))
        return cast(Function, Tool(spec, self.port()).function)

    def __iter__(self) -> Iterator[Tool]:
        return iter(Toolbox(self.port()))

    def __getitem__(self, name: str) -> Tool:
        if name not in self._tools:
            raise unknown("tool", name, self._tools)
        return Tool(self._spec(name), self.port())

    def returns(self, name: str, text: str) -> None:
        """Make a tool return this text."""
        if name not in self._tools:
            raise unknown("tool", name, self._tools)
        self._results[name] = text

    def failure(self, point: str) -> Exception:
        return ToolError("the tool's backend is down")

    @operation(point=False)
    async def describe(self) -> list[ToolSpec]:
        return [self._spec(name) for name in self._tools]

    def _spec(self, name: str) -> ToolSpec:
        tool, needs_approval = self._tools[name]
        if tool in _BUILT_IN:
            description, schema = tool.__doc__, json.loads(_built_in_schema(tool))
        else:
            description, schema = inspect.getdoc(tool), schema_of(tool)
        return ToolSpec(name, description or name, schema, needs_approval, self.world.runtime.is_async)

    @operation(point=False)
    async def call(self, name: str, arguments: Any) -> str:
        given = dict(arguments) if isinstance(arguments, Mapping) else arguments
        self.world.usage.count_arguments(given)
        words = show_arguments if isinstance(given, dict) else show
        result = await self.world.point(
            "tool.call",
            lambda: self._work(name, given),
            detail=lambda: f"{name}({words(given)})",
            data={"name": name, "arguments": given},
            failure=self.failure,
        )
        self.world.record("tool.result", lambda: f"{name}: {show(result, 80)}", {"name": name})
        return result

    async def _work(self, name: str, arguments: Any) -> str:
        await self.world.sleep(DURATION)
        self._runs += 1
        tool, _ = self._tools[name]
        if name in self._results:
            return self._results[name]
        if tool in _BUILT_IN:
            return f"{name} done: receipt R{self._runs:04}"
        result = tool(**arguments)
        return str(await result if inspect.isawaitable(result) else result)


class Tool:
    """One of ``world.tools``."""

    def __init__(self, spec: ToolSpec, port: Port) -> None:
        self.name, self.description = spec.name, spec.description
        self.parameters, self.needs_approval = spec.parameters, spec.needs_approval
        self._is_async, self._port = spec.is_async, port

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    async def call(self, arguments: Mapping[str, Any]) -> str:
        result: str = await self._port("call", self.name, arguments)
        return result

    def call_sync(self, arguments: Mapping[str, Any]) -> str:
        return run_blocking(self.call(arguments))

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """The tool as a typed, documented function. It is async if the driver is."""
        signature = signature_of(self.parameters)

        async def run_async(*args: Any, **kwargs: Any) -> str:
            return await self.call(signature.bind(*args, **kwargs).arguments)

        def run_plain(*args: Any, **kwargs: Any) -> str:
            return self.call_sync(signature.bind(*args, **kwargs).arguments)

        function: Any = run_async if self._is_async else run_plain
        function.__name__ = function.__qualname__ = self.name
        function.__doc__ = self.description
        function.__signature__ = signature
        function.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
        function.__annotations__["return"] = str
        typed: Callable[..., Any] = function
        return typed


class Toolbox(Sequence[Tool]):
    """``world.tools`` in an adapter: a sequence, which also finds a tool by its name."""

    def __init__(self, port: Port) -> None:
        self._tools = [Tool(spec, port) for spec in run_blocking(port("describe"))]

    def __len__(self) -> int:
        return len(self._tools)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools)

    @overload
    def __getitem__(self, key: int | str) -> Tool: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Tool]: ...
    def __getitem__(self, key: int | str | slice) -> Tool | Sequence[Tool]:
        return {tool.name: tool for tool in self._tools}[key] if isinstance(key, str) else self._tools[key]
