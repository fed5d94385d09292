"""Edits a baseline in place, so that the comments, reasons and order that people gave it stay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from .._files import rewrite
from .._text import plural
from .reading import VERSION, Baseline, Section, read_baseline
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
    rewrite(path, text)
    described = [line for name in sorted(changes) for line in _describe(name, before, changes[name])]
    return [f"Updated the baseline {path.name}.", *described]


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
    document.setdefault("drivers", tomlkit.table(is_super_table=True))[name] = section
    return tomlkit.dumps(document)


def _describe(name: str, before: Baseline, change: Change) -> Iterator[str]:
    known = before.section(name)
    if added := change.added - known.violations.keys():
        yield f"  {name}: recorded {plural(len(added), 'violation')}"
    for entry in sorted(change.removed & known.violations.keys()):
        reason = known.violations[entry]
        yield f"  {name}: removed {entry}" + (f" ({reason})" if reason else "")
    for feature in sorted(known.features - set(change.features)):
        yield f"  {name}: dropped the feature {feature}"
