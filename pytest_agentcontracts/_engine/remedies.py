"""Fits a violation's fix to the runtime: to its framework, and to how it is cancelled.

The files in ``entries/`` record each framework's settings. They are also entries of the scoreboard, whose
tests show that the settings work. A remedy is named only if the runtime has loaded all that it ``needs``,
speaks one of its ``wires``, and has a timeline in which the pattern ``shown`` is found.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
import tomllib
from pathlib import Path
from typing import Any

from .._runtimes.driver import Driver
from .._runtimes.profile import Profile
from .result import Result, title, unasked_invariant

ENTRIES = {
    "pydantic_ai.agent": "pydantic_ai_agent.toml",
    "langchain_core.language_models": "langchain_agent.toml",
    "agents.model_settings": "openai_agents.toml",
}
"""By a module that only a user of the framework has imported."""

_DISCONNECT = (
    "Here a cancel is a closed connection, and a server stops no handler for that unless it is streaming: "
    "watch for the disconnect, or declare the feature `detached` if runs are meant to go on."
)


def frameworks_in_use() -> frozenset[str]:
    """In the runtime's process: its frameworks, and what they have of all that a remedy needs."""
    used = [module for module in ENTRIES if module in sys.modules]
    needs = {one for module in used for cause in _remedies(module) for one in cause["needs"]}
    return frozenset([*used, *filter(is_installed, needs)])


def is_installed(setting: str) -> bool:
    """Whether a loaded module has ``module:Name``, or that has ``.member``: also a field or a parameter."""
    module, _, path = setting.partition(":")
    name, _, member = path.partition(".")
    if (holder := getattr(sys.modules.get(module), name, None)) is None or not member:
        return holder is not None
    fields = [one for base in getattr(holder, "__mro__", ()) for one in getattr(base, "__annotations__", ())]
    if hasattr(holder, member) or member in fields:
        return True
    try:
        return member in inspect.signature(holder).parameters
    except (TypeError, ValueError, NameError):
        return False


def with_remedies(result: Result, frameworks: frozenset[str], driver: type[Driver]) -> Result:
    if result["verdict"] != "violated":
        return result
    # An invariant that breaks in a contract's scenario need not have the cause of that contract's failures.
    names = {title(result)} if unasked_invariant(result) else {result["id"], title(result)}
    story = "\n".join(f"{line['point']} {line['detail']}" for line in result["timeline"])
    wire = Profile(driver).wire
    named = [
        f"With {_entry(module)['title']}: {cause['remedy']}. The cause: {cause['why']}"
        for module in sorted(frameworks & ENTRIES.keys())
        for cause in _remedies(module)
        if names & {*cause["contracts"]} and frameworks >= {*cause["needs"]}
        if wire in cause.get("wires", [wire]) and re.search(cause["shown"], story)
    ]
    return result | {"fix": " ".join([*named, f"In general, {result['fix']}"])} if named else result


def with_disconnects(result: Result, driver: type[Driver]) -> Result:
    """A service's code may never have been told of the cancel that a contract's fix speaks of."""
    is_by_disconnect = Profile(driver).cancels_by_disconnect
    was_cancelled = any(line["point"] == "user.cancel" for line in result["timeline"])
    if not (is_by_disconnect and was_cancelled and result["verdict"] == "violated"):
        return result
    return result | {"fix": f"{result['fix']} {_DISCONNECT}"}


def _remedies(module: str) -> list[dict[str, Any]]:
    return [cause for cause in _entry(module)["causes"] if "remedy" in cause]


@functools.cache
def _entry(module: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("entries") / ENTRIES[module]).read_text(encoding="utf-8"))
