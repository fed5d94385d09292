"""Tools with side effects that the journal can count."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast, overload

from .._clock.waiting import run_blocking
from .._kernel.context import Context
from .._kernel.fake import Fake, Port, operation
from .._kernel.text import show, show_arguments
from .._kernel.verdicts import Unsupported, unknown
from .own_tools import OwnTool
from .schema import Schema, as_text, signature_of

Function = TypeVar("Function", bound=Callable[..., Any])

DURATION = 0.01
"""Virtual seconds that a tool takes, so that parallel calls really overlap."""

NEEDS_SCRIPTED_TOOLS = (
    "It has to control what a tool does, so it needs the runtime to offer self.world.tools."
)

_MODEL_REQUESTS = ("provider.request", "provider.detour")


class ToolError(RuntimeError):
    """What a scripted tool raises when a fault makes it fail.

    A runtime should treat it like any exception from a tool. To give a tool's failure your own words, inject
    it: ``world.inject("tool.call", fail(ToolError("the card was declined")))``.
    """


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    parameters: dict[str, Any]
    needs_approval: bool
    is_async: bool
    gives_text: bool = True


_TEXT, _WHOLE_NUMBER = {"type": "string"}, {"type": "integer"}

_BUILT_IN: dict[str, tuple[str, dict[str, Schema]]] = {
    "lookup": ("Look something up in the knowledge base.", {"query": _TEXT}),
    "charge": ("Charge the customer's card.", {"cents": _WHOLE_NUMBER}),
    "send_message": ("Send a message to someone.", {"to": _TEXT, "text": _TEXT}),
    "clean_up": ("Delete the files in a folder.", {"folder": {**_TEXT, "default": "everything"}}),
    "current_time": ("Tell the time.", {}),
    "transfer": ("Transfer money to an account.", {"cents": _WHOLE_NUMBER, "to": _TEXT}),
}


READERS = ("lookup", "current_time")
"""The built-in tools that change nothing."""


def _built_in_schema(properties: dict[str, Schema]) -> Schema:
    """A new copy each time, since frameworks edit the schemas that they are given."""
    return {
        "type": "object",
        "properties": {name: dict(one) for name, one in properties.items()},
        "required": [name for name, one in properties.items() if "default" not in one],
        "additionalProperties": False,
    }


class Tools(Fake):
    """Each start of a tool is the point ``tool.call``. Every run of a built-in one gives a new receipt.

    A built-in tool runs on whatever arguments it is handed: checking them is the runtime's job.
    """

    name = "tools"
    errors = (ToolError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._added: dict[str, OwnTool] = {}
        self._runs = 0
        self._results: dict[str, object] = {}
        self.are_offered = True
        """False where a runtime's own tools play these."""
        self.why_no_text: str | None = None
        """Why none of those can be given a text to return, if none can."""

    @classmethod
    def points(cls) -> list[str]:
        return ["tool.call"]

    @classmethod
    def view(cls, port: Port) -> Toolbox:
        return Toolbox(port)

    def add(self, function: Function, *, needs_approval: bool = False) -> Function:
        """Offer a function of your own as a tool. It may be async, and take any type that pydantic knows.

        Its docstring is the tool's description. Through ``world.tools`` a model's arguments are validated
        and converted to the parameters' types, and a result that is no string is given as JSON text.

        What is returned has the function's own signature, results and errors, but its calls are journalled
        and open to faults. Hand it to code that takes the function itself::

            @agent_world.tools.add
            def refund(order: str, reason: Reason) -> dict: ...
        """
        tool = OwnTool(function, needs_approval)
        self._added[tool.name] = tool
        port = self.port()
        return cast(Function, tool.wrapped(lambda bound: port("call_directly", tool.name, bound)))

    @property
    def names(self) -> list[str]:
        return list({**_BUILT_IN, **self._added})

    def __iter__(self) -> Iterator[Tool]:
        return iter(Toolbox(self.port()))

    def __getitem__(self, name: str) -> Tool:
        if name not in self.names:
            raise unknown("tool", name, self.names)
        return Tool(self._spec(name), self.port())

    def returns(self, name: str, text: object) -> None:
        """Make a tool return this text.

        It may be any other value, if it is set before the runtime starts. The tool's ``function`` then
        returns that value for the runtime to encode, while ``call`` gives it as JSON text.
        """
        if name not in self.names:
            raise unknown("tool", name, self.names)
        if self.why_no_text or not (self.are_offered or isinstance(text, str)):
            reason = Unsupported(self.why_no_text or NEEDS_SCRIPTED_TOOLS)
            self.world.abort(reason)  # also from within a script
            raise reason
        self._results[name] = text

    def chosen_text(self, name: str) -> str | None:
        """The text that ``returns`` has given this tool, if any."""
        return text if isinstance(text := self._results.get(name), str) else None

    def failure(self, point: str) -> Exception:
        return ToolError("the tool's backend is down")

    @operation(point=False)
    async def describe(self) -> list[ToolSpec]:
        return self.specs()

    def specs(self) -> list[ToolSpec]:
        return [self._spec(name) for name in self.names]

    def _spec(self, name: str) -> ToolSpec:
        runtime = self.world.runtime
        if tool := self._added.get(name):
            return ToolSpec(
                name, tool.description, tool.parameters.schema(), tool.needs_approval, runtime.is_async
            )
        description, properties = _BUILT_IN[name]
        needs_approval = name == "transfer" and "approvals" in runtime.driver.features
        schema, gives_text = _built_in_schema(properties), isinstance(self._results.get(name, ""), str)
        return ToolSpec(name, description, schema, needs_approval, runtime.is_async, gives_text)

    @operation(point=False)
    async def call(self, name: str, arguments: Any) -> str:
        given = dict(arguments) if isinstance(arguments, Mapping) else arguments

        async def run() -> str:
            if (tool := self._added.get(name)) is None:
                return f"{name} done: receipt R{self._runs:04}"
            return as_text(await tool.run(tool.parameters.from_json(given)))

        return as_text(await self._through_the_point(name, given, run))

    @operation(point=False)
    async def call_for_value(self, name: str, arguments: Any) -> Any:
        """A call of a tool that is scripted to return something other than text."""
        await self.call(name, arguments)
        self.world.record("tool.value", name, {"name": name}, quiet=True)
        return self._results[name]

    async def call_directly(self, name: str, bound: inspect.BoundArguments) -> Any:
        """A call of the function that ``add`` returned. Its values stay the Python objects that they are."""
        tool = self._added[name]
        return await self._through_the_point(name, tool.parameters.by_name(bound), lambda: tool.run(bound))

    async def _through_the_point(self, name: str, given: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        self.world.usage.count_arguments(given)
        words = show_arguments if isinstance(given, dict) else show
        forced = self._was_forced(name, given)
        result = await self.world.point(
            "tool.forced" if forced else "tool.call",
            lambda: self._work(None if forced else name, run),
            detail=lambda: f"{name}({words(given)})",
            data={"name": name, "arguments": given},
            failure=self.failure,
        )
        self.world.record("tool.result", lambda: f"{name}: {show(result, 80)}", {"name": name})
        return result

    def _was_forced(self, name: str, arguments: Any) -> bool:
        """A run that only ``tool_choice`` made the model order is no part of the script, and not counted."""
        asked = self.world.journal.events("provider.detour") and self.world.journal.events(_MODEL_REQUESTS)
        return bool(asked) and (name, arguments) in asked[-1].data["forced"]

    async def _work(self, name: str | None, run: Callable[[], Awaitable[Any]]) -> Any:
        await self.world.sleep(DURATION)
        self._runs += 1
        return self._results[name] if name and name in self._results else await run()


class Tool:
    """One of the tools that an adapter gives to its runtime, from ``self.world.tools``.

    A hand-written loop declares it to the model with ``name``, ``description`` and ``parameters`` (a JSON
    Schema), and runs it with ``await tool.call(arguments)`` or ``tool.call_sync(arguments)``. A framework
    that takes Python functions gets ``tool.function``::

        agent = Agent(model, tools=[tool.function for tool in self.world.tools])

    If ``needs_approval`` is true, the runtime has to ask ``world.owner`` before it runs the tool. Each run is
    a ``tool.call`` event in the journal, and a fault may make it raise ``ToolError``, wait or hang.
    """

    def __init__(self, spec: ToolSpec, port: Port) -> None:
        self.name, self.description = spec.name, spec.description
        self.parameters, self.needs_approval = spec.parameters, spec.needs_approval
        self._is_async, self._gives_text, self._port = spec.is_async, spec.gives_text, port

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    async def call(self, arguments: Mapping[str, Any]) -> str:
        """Run the tool on the arguments that the model gave, and return the text for the model."""
        result: str = await self._port("call", self.name, arguments)
        return result

    def call_sync(self, arguments: Mapping[str, Any]) -> str:
        """The same as ``call``, for code that is not async."""
        return run_blocking(self.call(arguments))

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        """The tool as a typed, documented function. It is async if the driver is."""
        signature = signature_of(self.parameters)

        name = "call" if self._gives_text else "call_for_value"
        if not self._gives_text:
            signature = signature.replace(return_annotation=Any)

        async def run_async(*args: Any, **kwargs: Any) -> Any:
            return await self._port(name, self.name, signature.bind(*args, **kwargs).arguments)

        def run_plain(*args: Any, **kwargs: Any) -> Any:
            return run_blocking(run_async(*args, **kwargs))

        function: Any = run_async if self._is_async else run_plain
        function.__name__ = function.__qualname__ = self.name
        function.__doc__ = self.description
        function.__signature__ = signature
        function.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
        function.__annotations__["return"] = str if self._gives_text else Any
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
