"""The runtime's end of ``ToolFunctions``.

By the time a tool's function can be named, a framework holds it in a closure, a table or a schema. So the
function stays the object that it is, and only its code is replaced, by a call of a watched copy.
"""

from __future__ import annotations

import gc
import inspect
import pkgutil
import textwrap
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

from .._kernel.text import describe_error
from .._kernel.verdicts import Misuse

_DEPTH = 8
"""How many references may lie between what a decorator has returned and the function that it was given."""

_originals: dict[FunctionType, CodeType] = {}


class FunctionWatch:
    """One incarnation's. ``points`` is its handle on the fake."""

    def __init__(self, declared: Mapping[str, str], points: Any) -> None:
        self._functions = {tool: _find(tool, name) for tool, name in declared.items()}
        if len(set(self._functions.values())) < len(declared):
            raise Misuse(
                "In `tool_functions`, two tools have one function, so their runs cannot be told apart."
            )
        for tool, function in self._functions.items():
            code = _originals.setdefault(function, function.__code__)
            copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
            copy.__kwdefaults__ = function.__kwdefaults__
            vars(function).setdefault("__signature__", inspect.signature(function))
            function.__code__ = _calling(_watched(tool, copy, points), code)

    def close(self) -> None:
        for function in self._functions.values():
            function.__code__ = _originals.pop(function, function.__code__)


def _find(tool: str, name: str) -> FunctionType:
    try:
        named = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise Misuse(f"In `tool_functions`, {name!r} cannot be found: {describe_error(error)}") from None
    last = name.replace(":", ".").rpartition(".")[2]
    plain = getattr(named, "__func__", named)
    function = _function_called(last, named) or (plain if isinstance(plain, FunctionType) else None)
    if function is None:
        raise Misuse(
            f"In `tool_functions`, {name!r} is a {type(named).__name__}, with no function called {last}. "
            f"Name the `def` that does the work of {tool}, such as 'shop.tools:Search._run'."
        )
    if _originals.get(function, function.__code__).co_flags & (
        inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
    ):
        raise Misuse(f"In `tool_functions`, {name!r} is a generator. Name a function that it calls.")
    return function


def _function_called(name: str, start: object) -> FunctionType | None:
    """The nearest ``def`` of this name among all that an object holds."""
    level, seen = [start], set[int]()
    for _ in range(_DEPTH):
        seen.update(map(id, level))
        for one in level:
            if isinstance(one, FunctionType) and one.__code__.co_name == name:
                return one
        level = list(
            {id(held): held for one in level for held in _held_by(one) if id(held) not in seen}.values()
        )
    return None


def _held_by(holder: object) -> list[Any]:
    if isinstance(holder, FunctionType):  # not its globals, which lead everywhere
        return [*(holder.__closure__ or ()), vars(holder), holder.__defaults__, holder.__kwdefaults__]
    return [] if isinstance(holder, ModuleType | type) else gc.get_referents(holder)


def _watched(tool: str, function: FunctionType, points: Any) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        number, answer = points.sync.enter(tool)
        if answer is not None:
            return answer
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            points.sync.leave(number, describe_error(error), False)
            raise
        chosen = points.sync.leave(number, None, isinstance(result, str))
        return result if chosen is None else chosen

    async def concurrent(*args: Any, **kwargs: Any) -> Any:
        number, answer = await points.enter(tool)
        if answer is not None:
            return answer
        try:
            result = await function(*args, **kwargs)
        except Exception as error:
            await points.leave(number, describe_error(error), False)
            raise
        chosen = await points.leave(number, None, isinstance(result, str))
        return result if chosen is None else chosen

    return concurrent if inspect.iscoroutinefunction(function) else plain


def _calling(target: Callable[..., Any], like: CodeType) -> CodeType:
    """Code that only calls the target. A function accepts it if it has as many free variables as its own."""
    free = "".join(f"_{number}, " for number in range(len(like.co_freevars)))
    is_async = bool(like.co_flags & inspect.CO_COROUTINE)
    source = f"""
        def outer({free}):
            {"async " * is_async}def inner(*args, **kwargs):
                {f"nonlocal {free.rstrip(', ')}" if free else ""}
                target = "the target"
                return {"await " * is_async}target(*args, **kwargs)
            return inner
    """
    names: dict[str, Any] = {}
    exec(compile(textwrap.dedent(source), "<tool_functions>", "exec"), names)
    code: CodeType = names["outer"](*like.co_freevars).__code__
    constants = tuple(target if one == "the target" else one for one in code.co_consts)
    return code.replace(co_consts=constants, co_name=like.co_name, co_qualname=like.co_qualname)
