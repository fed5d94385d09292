"""Edits a baseline in place, so that the comments, reasons and order that people gave it stay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from .._files import rewrite
from .._kernel.text import plural
from .._kernel.verdicts import Misuse
from .reading import VERSION, Baseline, Section, parse_baseline, read_baseline
from .review import Change

_BLANK = f"""\
# Known violations of agent contracts, as "contract[case]" = "reason". The reason may be empty.
# pytest --agent-baseline-update keeps this file current, and keeps your comments and reasons.
version = {VERSION}
"""


def update_baseline(path: Path, changes: Mapping[str, Change]) -> list[str]:
    """Returns what changed, in words. The file is read again: someone may have edited it during the run."""
    before = read_baseline(path, may_be_new=True)
    text = _edited(before, changes)
    if not changes or text == before.text:
        return [f"The baseline {path.name} is unchanged."]
    if not _says(text, before, changes):
        raise Misuse(
            f"The baseline {path} has a layout that cannot be edited safely. Give each driver a "
            "[drivers.NAME] table and a [drivers.NAME.violations] table."
        )
    rewrite(path, text)
    described = [line for name in sorted(changes) for line in _describe(name, before, changes[name])]
    return [f"Updated the baseline {path.name}.", *described]


def _says(text: str, before: Baseline, changes: Mapping[str, Change]) -> bool:
    """An edit among dotted keys can move keys to another table, so the new text is read back first."""
    meant = dict(before.drivers)
    for name, change in changes.items():
        known = before.section(name).violations
        kept = {entry: reason for entry, reason in known.items() if entry not in change.removed}
        meant[name] = Section(frozenset(change.features), dict.fromkeys(change.added, "") | kept)
    try:
        return parse_baseline(before.path, text).drivers == meant
    except Misuse:
        return False


def _edited(baseline: Baseline, changes: Mapping[str, Change]) -> str:
    document = tomlkit.parse(baseline.text)
    if "version" not in document:
        document = tomlkit.parse(f"{baseline.text}\n{_BLANK}".lstrip())
    for name in sorted(changes.keys() & baseline.drivers.keys()):
        _edit(document["drivers"], name, baseline.section(name), changes[name])
    text = tomlkit.dumps(document)
    for name in sorted(changes.keys() - baseline.drivers.keys()):
        text = _with_section(text, name, changes[name])
    return text


def _edit(drivers: Any, name: str, known: Section, change: Change) -> None:
    if known.features != set(change.features):
        drivers[name]["features"] = change.features
    for entry in sorted(change.added - known.violations.keys()):
        drivers[name].setdefault("violations", {})
        drivers[name]["violations"][entry] = ""
    for written in list(drivers[name].get("violations", ())):
        if written.strip() in change.removed:
            del drivers[name]["violations"][written]


def _with_section(text: str, name: str, change: Change) -> str:
    document = tomlkit.parse(text)
    section = {"features": change.features, "violations": dict.fromkeys(sorted(change.added), "")}
    if isinstance(drivers := document.get("drivers"), InlineTable):  # which nothing may add to from outside
        drivers[name] = section
        return tomlkit.dumps(document)
    return f"{text.rstrip()}\n\n{tomlkit.dumps({'drivers': {name: section}})}"


def _describe(name: str, before: Baseline, change: Change) -> Iterator[str]:
    known = before.section(name)
    if added := change.added - known.violations.keys():
        yield f"  {name}: recorded {plural(len(added), 'violation')}"
    for entry in sorted(change.removed & known.violations.keys()):
        reason = known.violations[entry]
        yield f"  {name}: removed {entry}" + (f" ({reason})" if reason else "")
    for feature in sorted(known.features - set(change.features)):
        yield f"  {name}: dropped the feature {feature}"
