"""Reads a baseline, and names the line of whatever is wrong with it."""

from __future__ import annotations

import bisect
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._files import read_text
from .._kernel.text import printable
from .._kernel.verdicts import Misuse, unknown
from .section import Section, is_bound

VERSION = 3

_STRING_OR_COMMENT = "|".join(
    [r'"{3}[\s\S]*?"{3}', r"'{3}[\s\S]*?'{3}", r'"(?:[^"\\\n]|\\.)*"', "'.*?'", "#.*"]
)
_ODD_SPACE = re.compile(rf"({_STRING_OR_COMMENT})|[^\S\n\t ]")  # a no-break space, pasted from a web page

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Baseline:
    path: Path
    text: str
    drivers: Mapping[str, Section]

    def section(self, driver: str) -> Section:
        return self.drivers.get(driver, Section())

    def place(self, driver: str, *keys: str) -> str:
        return f"{self.path.name}, line {_line_of(self.text, ('drivers', driver, *keys))}"


class _Flaw(Exception):
    def __init__(self, keys: Keys, problem: str) -> None:
        self.keys, self.problem = keys, problem


def read_baseline(path: Path, *, may_be_new: bool = False) -> Baseline:
    return parse_baseline(path, _text_of(path, may_be_new))


def parse_baseline(path: Path, text: str) -> Baseline:
    try:
        return Baseline(path, text, _sections(tomllib.loads(text)))
    except tomllib.TOMLDecodeError as error:
        found = re.search(r"\(at line (\d+)", str(error))
        line = int(found[1]) if found else _beginning(text.split("\n"))[0] + 1
        problem = f"{str(error).rpartition(' (at ')[0]}."
        if re.search(r"^<{7} ", text, re.MULTILINE):
            problem = "A merge conflict is not resolved."
    except _Flaw as flaw:
        line, problem = _line_of(text, flaw.keys), flaw.problem
    raise Misuse(printable(f"The baseline {path}, line {line}: {problem}"))


def _text_of(path: Path, may_be_new: bool) -> str:
    try:
        return _ODD_SPACE.sub(lambda found: found[1] or " ", read_text(path))
    except FileNotFoundError:
        if may_be_new:
            return ""
        raise Misuse(
            f"The baseline {path} does not exist. Add --agent-baseline-update to write it."
        ) from None
    except OSError as error:
        raise Misuse(f"The baseline {path} cannot be read: {error.strerror}.") from None


def _sections(document: dict[str, Any]) -> dict[str, Section]:
    if not document:
        return {}
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise _Flaw(("version",), f"A baseline begins with `version = {VERSION}`.")
    if version > VERSION:
        raise _Flaw(
            ("version",), f"Version {version} is newer than {VERSION}: upgrade pytest-agentcontracts."
        )
    _table(document, (), allowed=("version", "drivers"))
    drivers = _table(document.get("drivers", {}), ("drivers",))
    return {name: _section(table, ("drivers", name), version) for name, table in drivers.items()}


def _section(table: Any, keys: Keys, version: int) -> Section:
    """Each version adds to the one before, so this reads all. What an old file lacks stays unrecorded."""
    _table(table, keys, allowed=("source", "skipped", "features", "bounds", "passed", "violations"))
    violations: dict[str, str] = {}
    checks: dict[str, tuple[str, ...]] = {}
    old_checks: dict[str, tuple[str, ...]] = {}
    for written, value in _table(table.get("violations", {}), (*keys, "violations")).items():
        entry, name = (*keys, "violations", written), written.strip()
        if re.fullmatch(r"\w+\.explore(\[.*\])?", name):
            raise _Flaw(entry, f"{name} cannot be baselined: it would hide whatever exploration finds next.")
        if name in violations:
            raise _Flaw(entry, f"{name} is listed twice.")
        violations[name], some = _entry(value, entry)
        if some:
            (old_checks if version < 3 or "check" not in value else checks)[name] = some
    if not isinstance(table.get("source", ""), str):
        raise _Flaw((*keys, "source"), "`source` is the path of the driver's file, in quotes.")
    if not isinstance(table.get("skipped", False), bool):
        raise _Flaw((*keys, "skipped"), "`skipped` is true or false.")
    return Section(
        features=_names(table, (*keys, "features"), example="sessions"),
        violations=violations,
        checks=checks,
        old_checks=old_checks,
        passed=_names(table, (*keys, "passed"), example="turn.answers"),
        bounds=_bounds(table["bounds"], (*keys, "bounds")) if "bounds" in table else None,
        source=table.get("source", "").strip() or None,
        skipped=table.get("skipped", False),
    )


def _entry(value: Any, keys: Keys) -> tuple[str, tuple[str, ...]]:
    """The reason and the checks. An entry that is only a reason records no check."""
    if isinstance(value, str):
        return value, ()
    if not isinstance(value, dict) or not value.keys() & {"reason", "check", "check_v2"}:
        raise _Flaw(keys, 'Write an entry as "suite.contract[case]" = "reason", with both in quotes.')
    _table(value, keys, allowed=("reason", "check", "check_v2"))
    reason, check = value.get("reason", ""), value.get("check", value.get("check_v2", []))
    checks = check if isinstance(check, list) else [check]
    if not all(isinstance(text, str) for text in (reason, *checks)):
        raise _Flaw(keys, "An entry's `reason` and `check` are text, in quotes.")
    return reason, tuple(filter(None, (str(one).strip() for one in checks)))


def _names(table: dict[str, Any], keys: Keys, *, example: str) -> frozenset[str]:
    names = table.get(keys[-1], [])
    if not isinstance(names, list) or not all(isinstance(one, str) for one in names):
        raise _Flaw(keys, f'`{keys[-1]}` is a list of names, such as ["{example}"].')
    return frozenset(one.strip() for one in names)


def _bounds(value: Any, keys: Keys) -> dict[str, Any]:
    for name, bound in _table(value, keys).items():
        if not is_bound(bound):
            raise _Flaw((*keys, name), f"The bound `{name}` is a number, or a range such as [4, 15].")
    return dict(value)


def _table(value: Any, keys: Keys, allowed: Keys = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Flaw(keys, f"`{keys[-1]}` must be a table: [{'.'.join(keys)}].")
    for key in value:
        if allowed and key not in allowed:
            raise _Flaw((*keys, key), str(unknown("key", key, allowed)))
    return value


def _beginning(lines: list[str]) -> tuple[int, dict[str, Any]]:
    """The longest run of first lines that is valid TOML: its length, and what it says."""
    for count in range(len(lines), 0, -1):
        try:
            return count, tomllib.loads("\n".join(lines[:count]))
        except tomllib.TOMLDecodeError:
            continue
    return 0, {}


def _line_of(text: str, keys: Keys) -> int:
    """The line that defines a key. tomllib keeps no positions, so this bisects over the first lines."""
    lines = text.split("\n")
    end = bisect.bisect(range(len(lines) + 1), False, key=lambda n: _holds(_beginning(lines[:n])[1], keys))
    return _beginning(lines[: end - 1])[0] + 1 if end <= len(lines) else 1


def _holds(value: Any, keys: Keys) -> bool:
    return not keys or (isinstance(value, dict) and keys[0] in value and _holds(value[keys[0]], keys[1:]))
