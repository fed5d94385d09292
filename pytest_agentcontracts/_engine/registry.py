"""The suites and named runtimes that are installed."""

from __future__ import annotations

import functools
from collections import UserDict
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.metadata import EntryPoint
from typing import Any

import pluggy

from .._kernel.installed import entry_points
from .._kernel.text import describe_error, show
from .._kernel.verdicts import Misuse, unknown
from .._runtimes.driver import Driver, is_driver
from . import hookspecs
from .invariant import Invariant, requests_are_valid
from .suite import Suite

_seen: dict[str, Suite] = {}


@functools.cache
def _installed() -> pluggy.HookRelay:
    plugins = pluggy.PluginManager("pytest")
    plugins.add_hookspecs(hookspecs)
    for entry in entry_points(group="agentcontracts"):
        try:
            plugins.register(entry.load(), entry.value)
        except Exception as error:
            raise Misuse(f"The plugin {entry.value} failed to load: {describe_error(error)}") from error
    return plugins.hook


def suites(*relays: pluggy.HookRelay) -> dict[str, Suite]:
    found: dict[str, Suite] = {}
    for relay in (_installed(), *relays):
        for suite in (suite for some in reversed(relay.pytest_agent_suites()) for suite in _suites(some)):
            if found.setdefault(suite.name, suite) is not suite:
                raise Misuse(f"Two plugins define a suite named {suite.name!r}: rename one.")
    _seen.update(found)
    return found


def _suites(answer: Any) -> list[Suite]:
    if isinstance(answer, Iterable):
        given = list(answer)
        if all(isinstance(one, Suite) for one in given):
            return given
    raise Misuse(f"pytest_agent_suites has to return a list of Suite objects, not {show(answer)}.")


def known_suites() -> dict[str, Suite]:
    """The installed suites, and those that a ``conftest.py`` has added to this run."""
    return {**_seen, **suites()}


def invariants() -> dict[Invariant, list[Suite]]:
    """Each installed invariant, with the suites that list it. The harness's own is listed by none."""
    found: dict[Invariant, list[Suite]] = {requests_are_valid: []}
    for suite in suites().values():
        for one in suite.invariants.values():
            found.setdefault(one, []).append(suite)
    return found


def named_suite(name: str) -> Suite:
    if name not in (known := known_suites()):
        raise unknown("suite", name, known)
    return known[name]


class _Runtimes(UserDict[str, Any]):
    """One that is an entry point is imported only when it is asked for. Most runs are of another."""

    def __getitem__(self, name: str) -> Any:
        found = self.data[name]
        return found.load() if isinstance(found, EntryPoint) else found


def runtimes(*relays: pluggy.HookRelay) -> Mapping[str, Sequence[type[Driver]]]:
    found = _Runtimes({entry.name: entry for entry in entry_points(group="agentcontracts.runtimes")})
    for relay in (_installed(), *relays):
        for some in relay.pytest_agent_runtimes():
            found.update(_runtimes(some))
    return found


def _runtimes(answer: Any) -> Mapping[str, Sequence[type[Driver]]]:
    if isinstance(answer, Mapping) and all(
        isinstance(drivers, Collection) and all(map(is_driver, drivers)) for drivers in answer.values()
    ):
        return answer
    raise Misuse(
        "pytest_agent_runtimes has to return a mapping from names to lists of driver classes, "
        f"not {show(answer)}."
    )
