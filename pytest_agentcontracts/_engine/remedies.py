"""Fits a violation's fix to the runtime: to its framework, and to how it is cancelled.

The files in ``entries/`` record each framework's settings. They are also entries of the scoreboard, whose
tests show that the settings work.
"""

from __future__ import annotations

import functools
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .._runtimes.driver import Driver
from .._runtimes.service.driver import ServiceDriver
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
    return frozenset(module for module in ENTRIES if module in sys.modules)


def with_remedies(result: Result, frameworks: Iterable[str]) -> Result:
    if result["verdict"] != "violated":
        return result
    # An invariant that breaks in a contract's scenario need not have the cause of that contract's failures.
    names = {title(result)} if unasked_invariant(result) else {result["id"], title(result)}
    named = [
        f"With {entry['title']}: {cause['remedy']}. The cause: {cause['why']}"
        for entry in map(_entry, sorted(frameworks))
        for cause in entry.get("causes", ())
        if "remedy" in cause and names & {*cause["contracts"]}
    ]
    return result | {"fix": " ".join([*named, f"In general, {result['fix']}"])} if named else result


def with_disconnects(result: Result, driver: type[Driver]) -> Result:
    """A service's code may never have been told of the cancel that a contract's fix speaks of."""
    is_by_disconnect = issubclass(driver, ServiceDriver) and driver.cancel is ServiceDriver.cancel
    was_cancelled = any(line["point"] == "user.cancel" for line in result["timeline"])
    if not (is_by_disconnect and was_cancelled and result["verdict"] == "violated"):
        return result
    return result | {"fix": f"{result['fix']} {_DISCONNECT}"}


@functools.cache
def _entry(module: str) -> dict[str, Any]:
    return tomllib.loads((Path(__file__).with_name("entries") / ENTRIES[module]).read_text(encoding="utf-8"))
