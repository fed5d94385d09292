"""The wires that this process knows: the built-in ones, those of installed packages and those of plugins."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .._http import endpoint
from .._kernel.installed import entry_points
from .._kernel.text import describe_error, show
from .._kernel.verdicts import Misuse, unknown
from . import pytest_agent_wires
from .wire import CAPABILITIES, Wire

_plugins: list[object] = []


def register(plugin: object) -> Callable[[], None]:
    """Add the wires of a pytest plugin, such as a ``conftest.py``. Returns the function that removes them."""

    def remove() -> None:
        _plugins.remove(plugin)
        wires.cache_clear()

    _plugins.append(plugin)
    wires.cache_clear()
    return remove


@functools.cache
def wires() -> dict[str, type[Wire]]:
    hooks = [getattr(plugin, "pytest_agent_wires", list) for plugin in (*_installed(), *_plugins)]
    found: dict[str, type[Wire]] = {}
    for wire in (wire for hook in (pytest_agent_wires, *hooks) for wire in _checked(hook())):
        if found.setdefault(wire.name, wire) is not wire:
            raise Misuse(f"Two plugins define a wire named {wire.name!r}: rename one.")
    return found


def codecs(names: Iterable[str]) -> list[tuple[str, Wire]]:
    """A new instance of each of these wires and of its variants, with the name by which it is declared."""
    return [
        (name, one()) for name in dict.fromkeys(names) for one in (wires()[name], *wires()[name].variants)
    ]


def named_wire(name: str) -> type[Wire]:
    if not isinstance(name, str) or name not in wires():
        raise unknown("wire", name, wires())
    return wires()[name]


def sdk_variables() -> dict[str, str | None]:
    """The environment in which any wire's client, built with no arguments, finds the fake provider."""
    origin, api_key = endpoint.origin(), endpoint.API_KEY
    found = {
        name: value for one in wires().values() for name, value in one.variables(origin, api_key).items()
    }
    # A proxy on this machine would carry a request past the guard, to a real service.
    return {**found, "NO_PROXY": "*", "no_proxy": "*"}


def _installed() -> Iterator[object]:
    for entry in entry_points(group="agentcontracts"):
        # Our own entry points are the suites and the reference. They add no wire and are slow to import.
        if entry.dist is None or entry.dist.name != "pytest-agentcontracts":
            try:
                yield entry.load()
            except Exception as error:
                raise Misuse(f"The plugin {entry.value} failed to load: {describe_error(error)}") from error


def _checked(answer: object) -> list[type[Wire]]:
    given: list[Any] = list(answer) if isinstance(answer, Iterable) else [None]
    if not all(isinstance(one, type) and issubclass(one, Wire) for one in given):
        raise Misuse(f"pytest_agent_wires has to return a list of Wire subclasses, not {show(answer)}.")
    for wire in given:
        if not isinstance(getattr(wire, "name", None), str):
            raise Misuse(f"The wire {wire.__name__} has no `name`.")
        if inspect.isabstract(wire):
            missing = ", ".join(f"{name}()" for name in sorted(wire.__abstractmethods__))
            raise Misuse(f"The wire {wire.__name__} does not define {missing}.")
        for capability in wire.capabilities:
            if capability not in CAPABILITIES:
                raise unknown("capability", capability, CAPABILITIES)
    return given
