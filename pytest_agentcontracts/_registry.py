"""The suites and named runtimes that are installed."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from importlib.metadata import entry_points

import pluggy

from . import _hookspecs
from ._driver import Driver
from ._suite import Suite
from ._text import describe_error
from ._verdicts import Misuse, unknown

_seen: dict[str, Suite] = {}


@functools.cache
def _installed() -> pluggy.HookRelay:
    plugins = pluggy.PluginManager("pytest")
    plugins.add_hookspecs(_hookspecs)
    for entry in entry_points(group="agentcontracts"):
        try:
            plugins.register(entry.load(), entry.value)
        except Exception as error:
            raise Misuse(f"The plugin {entry.value} failed to load: {describe_error(error)}") from error
    return plugins.hook


def suites(*relays: pluggy.HookRelay) -> dict[str, Suite]:
    found: dict[str, Suite] = {}
    for relay in (_installed(), *relays):
        for suite in (suite for some in reversed(relay.pytest_agent_suites()) for suite in some):
            if found.setdefault(suite.name, suite) is not suite:
                raise Misuse(f"Two plugins define a suite named {suite.name!r}: rename one.")
    _seen.update(found)
    return found


def named_suite(name: str) -> Suite:
    """An installed suite, or one that a ``conftest.py`` has added to this run."""
    known = {**_seen, **suites()}
    if name not in known:
        raise unknown("suite", name, known)
    return known[name]


def runtimes(*relays: pluggy.HookRelay) -> dict[str, Sequence[type[Driver]]]:
    answers = [some for relay in (_installed(), *relays) for some in relay.pytest_agent_runtimes()]
    return {name: drivers for some in answers for name, drivers in some.items()}
