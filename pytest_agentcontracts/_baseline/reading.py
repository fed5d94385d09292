"""Reads a baseline, and names the line of whatever is wrong with it."""

from __future__ import annotations

import bisect
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._files import read_text
from .._kernel.text import printable
from .._kernel.verdicts import Misuse, unknown

VERSION = 1

_STRING_OR_COMMENT = "|".join(
    [r'"{3}[\s\S]*?"{3}', r"'{3}[\s\S]*?'{3}", r'"(?:[^"\\\n]|\\.)*"', "'.*?'", "#.*"]
)
_ODD_SPACE = re.compile(rf"({_STRING_OR_COMMENT})|[^\S\n\t ]")  # a no-break space, pasted from a web page

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Section:
    """What a baseline holds about one driver. ``violations`` maps ``contract[case]`` to a reason."""

    features: frozenset[str] = frozenset()
    violations: Mapping[str, str] = field(default_factory=dict)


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
    return {name: _section(table, ("drivers", name)) for name, table in drivers.items()}


def _section(table: Any, keys: Keys) -> Section:
    _table(table, keys, allowed=("features", "violations"))
    features = table.get("features", [])
    if not isinstance(features, list) or not all(isinstance(one, str) for one in features):
        raise _Flaw((*keys, "features"), '`features` is a list of names, such as ["sessions"].')
    violations: dict[str, str] = {}
    for written, reason in _table(table.get("violations", {}), (*keys, "violations")).items():
        entry, name = (*keys, "violations", written), written.strip()
        if not isinstance(reason, str):
            raise _Flaw(entry, 'Write an entry as "suite.contract[case]" = "reason", with both in quotes.')
        if re.fullmatch(r"\w+\.explore(\[.*\])?", name):
            raise _Flaw(entry, f"{name} cannot be baselined: it would hide whatever exploration finds next.")
        if name in violations:
            raise _Flaw(entry, f"{name} is listed twice.")
        violations[name] = reason
    return Section(frozenset(one.strip() for one in features), violations)


def _table(value: Any, keys: Keys, allowed: Keys = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _Flaw(keys, f"`{keys[-1]}` must be a table: [{'.'.join(keys)}].")
    for key in value:
        if allowed and key not in allowed:
            raise _Flaw((*keys, key), str(unknown("key", key, allowed)))
    return value


def _beginning(lines: list[str]) -> tuple[int, dict[str, Any]]:
    """How many of the lines make a document, and that document."""
    for count in range(len(lines), 0, -1):
        try:
            return count, tomllib.loads("\n".join(lines[:count]))
        except tomllib.TOMLDecodeError:
            continue
    return 0, {}


def _line_of(text: str, keys: Keys) -> int:
    """TOML parsers keep no positions, but a key begins after the longest beginning that lacks it."""
    lines = text.split("\n")
    end = bisect.bisect(range(len(lines) + 1), False, key=lambda n: _holds(_beginning(lines[:n])[1], keys))
    return _beginning(lines[: end - 1])[0] + 1 if end <= len(lines) else 1


def _holds(value: Any, keys: Keys) -> bool:
    return not keys or (isinstance(value, dict) and keys[0] in value and _holds(value[keys[0]], keys[1:]))
