"""Names the setting that removes a violation, in the framework that the runtime uses.

The scoreboard's entries record each such setting, and its tests show that the setting works.
"""

from __future__ import annotations

import functools
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .result import Result, title

ENTRIES = {
    "pydantic_ai.agent": "pydantic_ai_agent.toml",
    "langchain_core.language_models": "langchain_agent.toml",
    "agents.model_settings": "openai_agents.toml",
}
"""By a module that only a user of the framework has imported."""

_PACKAGE = Path(__file__).parents[1]


def frameworks_in_use() -> frozenset[str]:
    return frozenset(module for module in ENTRIES if module in sys.modules)


def with_remedies(result: Result, frameworks: Iterable[str]) -> Result:
    if result["verdict"] != "violated":
        return result
    named = [
        f"With {entry['title']}: {cause['remedy']}. {cause['why']}"
        for entry in map(_entry, sorted(frameworks))
        for cause in entry.get("causes", ())
        if "remedy" in cause and {result["id"], title(result)} & {*cause["contracts"]}
    ]
    return result | {"fix": " ".join([*named, f"In general, {result['fix']}"])} if named else result


@functools.cache
def _entry(module: str) -> dict[str, Any]:
    """A wheel holds the entries in this package. An editable install finds them in the checkout."""
    for folder in (_PACKAGE / "_engine/entries", _PACKAGE.parent / "tests/examples/entries"):
        if (file := folder / ENTRIES[module]).is_file():
            return tomllib.loads(file.read_text(encoding="utf-8"))
    return {}
