"""Finds the slips that leave a check unable to fail: an unfinished ``expect``, or a mistyped name.

Names are looked at when the scenario is over, since a contract may ask for a note or a tool before it exists.
"""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

from .._kernel.expect import take_unfinished
from .._kernel.journal import TypedEvent, matches
from .._kernel.verdicts import Finding, Misuse, Unsupported, unknown
from .stage import Stage

_NOTE = re.compile(r"""\b(?:note|record|point)\(\s*(?:["']([\w.-]+)["']|\w)""")
_WORD = re.compile(r"""["']([\w.-]+)["']""")

_HARNESS_NOTES = (
    "driver.call",
    "network.refused",
    "owner.answer",
    "provider.probe",
    "provider.reply",
    "provider.side_answer",
    "runtime.crash",
    "runtime.configured",
    "runtime.disguised_failure",
    "runtime.exit",
    "runtime.restart",
    "scenario.end",
    "store.connect",
    "store.damaged",
    "store.rollback",
    "tool.result",
    "tool.value",
    "user.cancel",
)


def with_slips(stage: Stage, finding: Finding | None) -> Finding | None:
    """The finding, or the slip that takes its place. A mistyped name can also accuse a sound runtime."""
    unfinished = take_unfinished()
    if isinstance(finding, Misuse | Unsupported):
        return finding
    return _unknown_tool(stage) or _unknown_point(stage) or finding or unfinished


def _unknown_tool(stage: Stage) -> Misuse | None:
    if not stage.core.journal.tools_asked_for:
        return None
    known = {*stage.tools.names, *getattr(stage.launcher.driver, "own_tools", ())}
    known |= {run.name for run in stage.core.journal.tool_calls()}
    strange = stage.core.journal.tools_asked_for - known
    return unknown("tool in journal.tool_calls():", min(strange), known) if strange else None


def _unknown_point(stage: Stage) -> Misuse | None:
    known = {
        *_HARNESS_NOTES,
        *TypedEvent.declared,
        *stage.points.names,
        *(one.point for one in stage.core.journal),
    }
    for pattern, file in list(stage.core.journal.points_asked_for.items()):
        if pattern in known or any(matches(point, pattern) for point in known):
            continue
        noted = {*_notes_in_source(stage, file)}
        if not any(matches(point, pattern) for point in noted):
            return unknown("point in journal.events():", pattern, known, listed=False)
    return None


def _notes_in_source(stage: Stage, asking_file: str) -> Iterator[str]:
    """A note needs no declaration, and may never have happened. Its name is then only in the source."""
    nearby = [name for file in Path(asking_file).parent.glob("*.py") for name in _names(file, loosely=False)]
    yield from nearby
    for fake in stage.fakes.values():
        files = {inspect.getfile(base) for base in type(fake).__mro__[:-1]}
        is_ours = type(fake).__module__.startswith("pytest_agentcontracts.")
        own = [name for file in files for name in _names(Path(file), loosely=not is_ours)]
        yield from own
        yield from (f"{fake.name}.{name}" for name in (*own, *nearby))


@functools.cache
def _names(file: Path, *, loosely: bool) -> list[str]:
    """The names that a file gives to notes. ``loosely``, if it computes one, any word in it may be that."""
    try:
        source = file.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return []
    names: list[str] = _NOTE.findall(source)
    if loosely and "" in names:
        return [word for word in _WORD.findall(source) if "." not in word] + names
    return names
