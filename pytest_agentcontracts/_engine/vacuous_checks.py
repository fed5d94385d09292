"""Finds the slips that leave a check unable to fail: an unfinished ``expect``, or a mistyped name.

Names are looked at when the scenario is over, since a contract may ask for a note or a tool before it exists.
"""

from __future__ import annotations

import difflib

from .._kernel.expect import take_unfinished
from .._kernel.journal import TypedEvent, matches
from .._kernel.verdicts import Finding, Misuse, Unsupported, unknown
from .rig import Rig

_OURS = ("provider", "tool", "tools", "store", "owner", "driver", "upstream", "network")
"""The first parts of the points at which only the harness journals, so that all of them are known."""

_HARNESS_NOTES = (
    "driver.call",
    "network.refused",
    "owner.answer",
    "provider.detour_reply",
    "provider.probe",
    "provider.reply",
    "provider.side_answer",
    "runtime.crash",
    "runtime.configured",
    "runtime.cut_off",
    "runtime.disguised_failure",
    "runtime.exit",
    "runtime.join",
    "runtime.pause",
    "runtime.restart",
    "runtime.resume",
    "runtime.sigterm",
    "scenario.end",
    "store.connect",
    "store.damaged",
    "store.rollback",
    "tool.forced",
    "tool.refused",
    "tool.result",
    "tool.value",
    "user.cancel",
)


def with_slips(rig: Rig, finding: Finding | None) -> Finding | None:
    """The finding, or the slip that takes its place. A mistyped name can also accuse a sound runtime."""
    unfinished = take_unfinished()
    if isinstance(finding, Misuse | Unsupported):
        return finding
    return _unknown_tool(rig) or _unknown_point(rig) or finding or unfinished


def _unknown_tool(rig: Rig) -> Misuse | None:
    if not rig.core.journal.tools_asked_for:
        return None
    known = {*rig.tools.names, *rig.profile.own_tools}
    known |= {run.name for run in rig.core.journal.tool_calls()}
    strange = rig.core.journal.tools_asked_for - known
    return unknown("tool in journal.tool_calls():", min(strange), known) if strange else None


def _unknown_point(rig: Rig) -> Misuse | None:
    """A note needs no declaration, and may never have happened. So a name that nothing has declared is only
    a slip if it is among the harness's own points, or all but the same as a declared one."""
    declared = {*_HARNESS_NOTES, *TypedEvent.declared, *rig.points.names}
    known = declared | {one.point for one in rig.core.journal}
    for pattern in list(rig.core.journal.points_asked_for):
        if pattern in known or any(matches(point, pattern) for point in known):
            continue
        family, _, rest = pattern.partition(".")
        alike = {f"{one.partition('.')[0]}.*" for one in declared} if rest == "*" else declared
        if family in _OURS or difflib.get_close_matches(pattern, alike, cutoff=0.9):
            return unknown("point in journal.events():", pattern, known, listed=False)
    return None
