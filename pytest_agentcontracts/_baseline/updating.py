"""Edits a baseline in place, so that the comments, reasons and order that people gave it stay."""

from __future__ import annotations

import bisect
import hashlib
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import tomlkit
from tomlkit.items import InlineTable

from .._files import rewrite
from .._kernel.checks import is_same_check
from .._kernel.text import plural
from .._kernel.verdicts import Misuse
from .reading import VERSION, Baseline, parse_baseline, read_baseline
from .section import Change, Section

_BLANK = f"""\
# What agent contracts found: the known violations, each with a reason that you may fill in, and what passed.
# pytest --agent-baseline-update keeps this file current, and keeps your comments and reasons.
version = {VERSION}
"""


def update_baseline(path: Path, changes: Mapping[str, Change]) -> list[str]:
    """Apply the changes to the file as it is now, and say what changed.

    A person or another run may have edited the file since this run began. So it is read again, and a lock
    keeps other updates out until it is written.
    """
    with filelock.FileLock(_lock_file(path), mode=0o666):
        before = read_baseline(path, may_be_new=True)
        meant = dict(before.drivers)
        for name, change in changes.items():
            meant[name] = change.applied_to(before.section(name))
            if change.is_gone:
                del meant[name]
        text = _edited(before, meant)
        if not changes or text == before.text:
            return [f"The baseline {path.name} is unchanged."]
        if not _says(path, text, meant):
            raise Misuse(
                f"The baseline {path} has a layout that cannot be edited safely. Give each driver a "
                "[drivers.NAME] table and a [drivers.NAME.violations] table."
            )
        rewrite(path, text)
    described = [
        f"  {name}: {line}"
        for name in sorted(changes)
        for line in _describe(before.section(name), meant.get(name))
    ]
    return [f"Updated the baseline {path.name}.", *described]


def _lock_file(path: Path) -> Path:
    """It outlives the update, so it is kept out of the user's repository."""
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:24]
    return Path(tempfile.gettempdir(), f"agentcontracts-baseline-{digest}.lock")


def _says(path: Path, text: str, meant: Mapping[str, Section]) -> bool:
    """An edit among dotted keys can move keys to another table, so the new text is read back first."""
    try:
        return parse_baseline(path, text).drivers == meant
    except Misuse:
        return False


def _edited(baseline: Baseline, meant: Mapping[str, Section]) -> str:
    document: Any = tomlkit.parse(baseline.text)
    if "version" not in document:
        document = tomlkit.parse(f"{baseline.text}\n{_BLANK}".lstrip())
    if document["version"] != VERSION:
        document["version"] = VERSION
    for name, known in baseline.drivers.items():
        if name in meant:
            _edit(document["drivers"], name, known, meant[name])
        else:
            del document["drivers"][name]
    text = tomlkit.dumps(document)
    for name in sorted(meant.keys() - baseline.drivers.keys()):
        text = _with_section(text, name, meant[name])
    return text


def _facts(section: Section) -> dict[str, Any]:
    """The keys of a driver's table, apart from its cases. ``None`` stands for a key that is left out."""
    return {
        "source": section.source,
        "skipped": section.skipped or None,
        "features": sorted(section.features),
        "bounds": None if section.bounds is None else _inline(section.bounds),
    }


def _edit(drivers: Any, name: str, known: Section, meant: Section) -> None:
    """The table is looked up afresh for each edit: tomlkit's view of a scattered table does not last."""
    before = _facts(known)
    for key, value in _facts(meant).items():
        if value is None and before[key] is not None:
            del drivers[name][key]
        elif value != before[key]:
            drivers[name][key] = value
    if meant.passed != known.passed:
        if known.passed:
            _edit_list(drivers[name]["passed"], meant.passed)
        else:
            drivers[name]["passed"] = _listed(meant.passed)
    for title in sorted(meant.violations.keys() - known.violations.keys()):
        drivers[name].setdefault("violations", {})
        drivers[name]["violations"][title] = _entry(meant, title)
    for written in list(drivers[name].get("violations", ())):
        if (title := written.strip()) not in meant.violations:
            del drivers[name]["violations"][written]
        elif title in known.violations and _is_outdated(
            drivers[name]["violations"][written], known, meant, title
        ):
            drivers[name]["violations"][written] = _entry(meant, title)


def _is_outdated(written: Any, known: Section, meant: Section, title: str) -> bool:
    """An entry of version 2 that no update has judged yet keeps its checks, under another key."""
    is_left_over = title in meant.old_checks and "check_v2" not in written
    return is_left_over or meant.checks.get(title) != known.checks.get(title)


def _edit_list(written: Any, meant: frozenset[str]) -> None:
    for index in reversed(range(len(written))):
        if written[index].strip() not in meant:
            del written[index]
    for title in sorted(meant - {one.strip() for one in written}):
        written.insert(bisect.bisect(written, title), title)


def _listed(titles: frozenset[str]) -> Any:
    """One title on each line, so that diffs and merges are small."""
    listed = tomlkit.array()
    listed.extend(sorted(titles))
    return listed.multiline(True)


def _entry(section: Section, title: str) -> Any:
    key, recorded = (
        ("check_v2", section.old_checks) if title in section.old_checks else ("check", section.checks)
    )
    reason, checks = section.violations[title], list(recorded.get(title, ()))
    return _inline({"reason": reason, key: checks[0] if len(checks) == 1 else checks}) if checks else reason


def _inline(values: Mapping[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _with_section(text: str, name: str, section: Section) -> str:
    document = tomlkit.parse(text)
    table = {key: value for key, value in _facts(section).items() if value is not None}
    table["passed"] = _listed(section.passed)
    entries = {title: _entry(section, title) for title in sorted(section.violations)}
    if isinstance(drivers := document.get("drivers"), InlineTable):  # TOML lets no later table add to one
        drivers[name] = _inline({**table, "violations": _inline(entries)})
        return tomlkit.dumps(document)
    heading = f"drivers.{tomlkit.key(name).as_string()}"
    return f"{text.rstrip()}\n\n[{heading}]\n{_lines(table)}\n[{heading}.violations]\n{_lines(entries)}"


def _lines(values: Mapping[str, Any]) -> str:
    return "".join(
        f"{tomlkit.key(key).as_string()} = {tomlkit.item(value).as_string()}\n"
        for key, value in values.items()
    )


def _describe(known: Section, meant: Section | None) -> Iterator[str]:
    if meant is None:
        yield "removed the driver"
        meant = Section()
    if added := meant.violations.keys() - known.violations.keys():
        yield f"recorded {plural(len(added), 'violation')}"
    for title, reason in sorted(known.violations.items()):
        if title not in meant.violations:
            yield f"removed {title}" + (f" ({reason})" if reason else "")
        for check in meant.checks.get(title, ()) if title in known.checks else ():
            if not any(is_same_check(check, old) for old in known.checks[title]):
                yield f"{title} now fails {check}"
    if lost := known.passed - meant.passed - meant.violations.keys():
        yield f"no longer judged on {plural(len(lost), 'case')} that it passed"
    for feature in sorted(known.features - meant.features):
        yield f"dropped the feature {feature}"
    for bound, value in (meant.bounds or {}).items():
        if value != (known.bounds or {}).get(bound):
            yield f"recorded {bound} = {value}"
    if meant.skipped and not known.skipped:
        yield "recorded that it is skipped, and kept its entries"
