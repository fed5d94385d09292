"""The bug reports of the recall study, and the loop with the mistake of each."""

from __future__ import annotations

import asyncio
import runpy
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "recall"


@dataclass(frozen=True)
class Report:
    name: str
    kind: str
    url: str
    mistake: str
    edits: list[dict[str, str]]
    driver: str = "Plain"


@dataclass(frozen=True)
class Fix:
    """A report, and the two releases of a real package that lie on each side of its fix."""

    name: str
    url: str
    mistake: str
    package: str
    versions: list[str]
    beside: list[str]
    adapter: str
    case: str


def fixes() -> list[Fix]:
    listed = tomllib.loads((FOLDER / "releases.toml").read_text(encoding="utf-8"))
    return [Fix(name, **fields) for name, fields in listed.items()]


def reports() -> list[Report]:
    listed = tomllib.loads((FOLDER / "reports.toml").read_text(encoding="utf-8"))
    return [Report(name, **fields) for name, fields in listed.items()]


def labels() -> dict[str, list[str]]:
    return tomllib.loads((FOLDER / "labels.toml").read_text(encoding="utf-8"))


def build(folder: Path, *mistaken: Report) -> Path:
    """Writes the loop into a folder, with the mistakes of those reports."""
    sources = {path.name: path.read_text(encoding="utf-8") for path in (FOLDER / "loop").glob("*.py")}
    for edit in (edit for report in mistaken for edit in report.edits):
        places = [name for name, source in sources.items() for _ in range(source.count(edit["old"]))]
        if len(places) != 1:
            raise ValueError(f"{edit['old']!r} occurs {len(places)} times in the loop, and has to occur once")
        sources[places[0]] = sources[places[0]].replace(edit["old"], edit["new"])
    folder.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (folder / name).write_text(source, encoding="utf-8")
    return folder


def survives(loop: Path, report: Report) -> bool:
    """Whether the loop in that folder comes through the report's own trigger."""
    sys.path.insert(0, str(loop))
    try:
        return bool(asyncio.run(runpy.run_path(str(FOLDER / "triggers.py"))["TRIGGERS"][report.name]()))
    finally:
        sys.path.remove(str(loop))
        for module in loop.glob("*.py"):
            sys.modules.pop(module.stem, None)
