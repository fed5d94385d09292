"""Holds a run's findings against the baseline: what fails the run, and what an update changes."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TypedDict

from .._engine.result import Result, Standing, baseline_state, clean, is_exploration, title
from .reading import Baseline, Section

UPDATE = "--agent-baseline-update"


class Subject(TypedDict):
    """A driver as its section of the baseline sees it. Plain data: it crosses from xdist's workers."""

    section: str
    features: list[str]
    orphans: dict[str, str | None]  # the entries that name no contract, each with the nearest that exists


def subject(section: str, features: Collection[str], titles: Collection[str], known: Section) -> Subject:
    orphans = {
        name: next(iter(difflib.get_close_matches(name, titles, n=1, cutoff=0.8)), None)
        for name in known.violations
        if name not in titles
    }
    return Subject(section=section, features=sorted(features), orphans=orphans)


def standing(result: Result, known: Section, *, whole: bool) -> Standing | None:
    """``whole`` is false where one step of a sweep ran: its pass says nothing about the other steps."""
    verdict, reason = result["verdict"], known.violations.get(title(result))
    if is_exploration(result):
        return None
    if verdict == "violated":
        return Standing(state="new" if reason is None else "known", reason=clean(reason or ""))
    if reason is not None and (verdict == "unsupported" or (verdict == "passed" and whole)):
        return Standing(state="stale", reason=clean(reason))
    return None


@dataclass
class Change:
    """What would bring one section up to date. Entries that the run did not reach are in neither set."""

    features: list[str]
    added: set[str] = field(default_factory=set)
    removed: set[str] = field(default_factory=set)


class Review:
    def __init__(self, baseline: Baseline) -> None:
        self._baseline = baseline
        self._subjects: dict[str, Subject] = {}
        self.changes: dict[str, Change] = {}

    def add(self, result: Result, subject: Subject) -> None:
        self._subjects[subject["section"]] = subject
        if result["verdict"] in ("error", "inconclusive") or is_exploration(result):
            return
        untouched = Change(subject["features"], removed=set(subject["orphans"]))
        change = self.changes.setdefault(subject["section"], untouched)
        state = baseline_state(result)
        if state == "new":
            change.added.add(title(result))
        elif state == "stale":
            change.removed.add(title(result))

    def problems(self) -> Iterator[str]:
        """The faults of the baseline that belong to no one contract."""
        for name, subject in sorted(self._subjects.items()):
            for feature in sorted(self._baseline.section(name).features - {*subject["features"]}):
                yield (
                    f"{self._baseline.place(name, 'features')}: {name} no longer declares the feature "
                    f"{feature!r}, so its contracts are not judged. Declare it again, or run {UPDATE}."
                )
            for orphan, nearest in subject["orphans"].items():
                hint = f" Did you mean {nearest!r}?" if nearest else ""
                yield (
                    f"{self._baseline.place(name, 'violations', orphan)}: {orphan!r} names no contract of "
                    f"{name}.{hint} Correct it, or run {UPDATE} to remove it."
                )

    def remarks(self) -> Iterator[str]:
        if self._subjects and (absent := sorted(self._baseline.drivers.keys() - self._subjects)):
            yield f"The baseline also lists {', '.join(absent)}, which this run did not judge."
        for name, subject in sorted(self._subjects.items()):
            if gained := sorted({*subject["features"]} - self._baseline.section(name).features):
                yield f"The baseline does not record that {name} has {', '.join(gained)}: run {UPDATE}."
