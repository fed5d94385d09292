"""Holds a run's findings against the baseline: what fails the run, and what an update changes."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import TypedDict

from .._engine.result import Breach, Result, Standing, clean, is_exploration, title
from .._kernel.checks import is_same_check
from .._kernel.text import plural
from . import migration
from .reading import Baseline
from .section import Bound, Change, Section, is_looser


class Subject(TypedDict):
    """A driver as its section of the baseline sees it. Plain data: it crosses from xdist's workers."""

    section: str
    source: str | None
    features: list[str]
    bounds: dict[str, Bound]
    default_bounds: dict[str, Bound]
    orphans: dict[str, str | None]  # the listed cases that do not exist, each with the nearest that does


def orphans(known: Section, titles: Collection[str]) -> dict[str, str | None]:
    return {
        name: next(iter(difflib.get_close_matches(name, titles, n=1, cutoff=0.8)), None)
        for name in (*known.violations, *sorted(known.passed))
        if name not in titles
    }


class Review:
    """``accept`` is the command that updates the baseline.

    ``one_step`` says that only one step of each sweep runs, and ``real_clock`` that the run asked for real
    time. Either may leave a case without a full verdict, which then says nothing about its entry. Nor does a
    run say anything about the invariants that its pinned edition has ``left_out``.
    """

    def __init__(
        self,
        baseline: Baseline,
        accept: str,
        *,
        one_step: bool,
        real_clock: bool,
        left_out: Collection[str] = (),
    ) -> None:
        self.baseline, self.accept, self._left_out = baseline, accept, left_out
        self._one_step, self._real_clock = one_step, real_clock
        self._subjects: dict[str, Subject] = {}
        self._results: dict[str, list[Result]] = defaultdict(list)
        self.skipped: dict[str, str] = {}
        """The drivers of which a mark skipped a case, each with the mark's reason."""
        self.gone: dict[str, str] = {}
        """The listed drivers that no longer exist, each with the file that had it."""

    def standing(self, result: Result, section: str) -> Standing | None:
        known = self.baseline.section(section)
        reason = known.violations.get(title(result))
        if is_exploration(result):
            return None
        if result["verdict"] != "violated":
            is_stale = reason is not None and self._is_settled(result) and not self._unchecked(result, known)
            return Standing(state="stale", reason=clean(reason or "")) if is_stale else None
        found = Standing(state="new" if reason is None else "known", reason=clean(reason or ""))
        listed = known.checks.get(title(result)) or known.old_checks.get(title(result))
        new = (one for one in result["breaches"] if not _is_excused(one, title(result), known))
        if listed and (breach := next(new, None)):
            at_step = (
                f" (--agent-step {breach['step']})" if breach["step"] not in (None, result["step"]) else ""
            )
            place = self.baseline.place(section, "violations", title(result))
            found["state"] = "new"
            found["changed"] = (
                clean(
                    f"{place} excuses another failure of this contract.\n"
                    f"  Listed: {'; '.join(listed)}\n  Now:    {breach['check']}{at_step}"
                )
                + f"\nIf that is meant, run: {self.accept}"
            )
        return found

    def _is_settled(self, result: Result) -> bool:
        """Whether the verdict is the whole truth about the case, and not an effect of this run's options."""
        if result["verdict"] == "unsupported":
            return not (result["scenarios"] and (self._real_clock or self._one_step))
        return result["verdict"] in ("passed", "violated") and not self._one_step

    def add(self, result: Result, subject: Subject) -> None:
        self._subjects[subject["section"]] = subject
        if not is_exploration(result):
            self._results[subject["section"]].append(result)

    def changes(self) -> dict[str, Change]:
        changes = {name: self._change(name) for name in self._subjects if self._has_run(name)}
        for name in self.skipped.keys() & {*self.baseline.drivers, *changes}:
            changes.setdefault(name, Change()).skipped = True
        return changes | {name: Change(is_gone=True) for name in self.gone}

    def _has_run(self, name: str) -> bool:
        """A miswired driver shows none of its features, so even its unsupported cases say nothing."""
        results = self._results[name]
        is_miswired = any(one["verdict"] == "error" and not one["scenarios"] for one in results)
        return not is_miswired and any(one["verdict"] not in ("error", "inconclusive") for one in results)

    def _change(self, name: str) -> Change:
        subject, known = self._subjects[name], self.baseline.section(name)
        change = Change(subject["features"], bounds=subject["bounds"], source=subject["source"])
        change.removed.update(subject["orphans"])
        judged = {title(result) for result in self._results[name]}
        if judged >= {*known.violations, *known.passed} - change.removed:
            change.skipped = False
        for result in self._results[name]:
            if result["verdict"] == "violated":
                change.violated[title(result)] = self._checks_to_record(result, known)
            elif self._is_settled(result) and not self._unchecked(result, known):
                (change.passed if result["verdict"] == "passed" else change.removed).add(title(result))
        return change

    def _checks_to_record(self, result: Result, known: Section) -> tuple[str, ...]:
        found = [breach["check"] for breach in result["breaches"]]
        kept = self._unchecked(result, known)
        if self._one_step:
            kept = known.checks.get(title(result), ())  # the other steps may still fail these
            if title(result) in known.violations and not kept:
                return ()
        return (*kept, *(new for new in found if not any(is_same_check(new, old) for old in kept)))

    def _unchecked(self, result: Result, known: Section) -> tuple[str, ...]:
        """The invariants in a case's entry that this run has left out."""
        listed = known.checks.get(title(result), ())
        return tuple(one for one in listed if any(is_same_check(one, name) for name in self._left_out))

    def problems(self) -> Iterator[str]:
        """The ways in which the run judged less than the baseline records. Each of them fails the run."""
        found = [problem for name in sorted(self._subjects) for problem in self._problems_of(name)]
        for name, reason in sorted(self.skipped.items()):
            if name in self.baseline.drivers and not self.baseline.section(name).skipped:
                found.append(f"{self.baseline.place(name)}: {name} is listed, but was skipped: {reason}")
        for name, source in sorted(self.gone.items()):
            found.append(
                f"{self.baseline.place(name)}: {name} is listed, but is no longer a driver in {source}. "
                "If you renamed it, rename its tables to keep their entries."
            )
        yield from found
        if found:
            yield f"If that is meant, run: {self.accept}"

    def _problems_of(self, name: str) -> Iterator[str]:
        subject, known, place = self._subjects[name], self.baseline.section(name), self.baseline.place
        dropped = sorted(known.features - {*subject["features"]})
        for feature in dropped:
            yield (
                f"{place(name, 'features')}: {name} no longer declares the feature {feature!r}, "
                "so its contracts are not judged."
            )
        for orphan, nearest in subject["orphans"].items():
            if orphan in known.violations:
                hint = f" Did you mean {nearest!r}?" if nearest else ""
                yield f"{place(name, 'violations', orphan)}: {orphan!r} names no contract of {name}.{hint}"
        for bound, default in subject["default_bounds"].items() if known.bounds is not None else ():
            now, before = subject["bounds"].get(bound, default), (known.bounds or {}).get(bound, default)
            if is_looser(bound, now, before):
                yield f"{place(name, 'bounds')}: {name} has loosened {bound} from {before} to {now}."
        lost: dict[str, list[str]] = defaultdict(list)
        for result in self._unsupported(name):
            if title(result) in known.passed and self._is_settled(result):
                lost[result["message"]].append(title(result))
        for message, titles in sorted(lost.items()):
            yield (
                f"{place(name, 'passed')}: {name} is no longer judged on {plural(len(titles), 'case')} that "
                f"it passed ({_some(titles)}). {message}"
            )

    def _unsupported(self, name: str) -> list[Result]:
        return [result for result in self._results[name] if result["verdict"] == "unsupported"]

    def remarks(self, *, is_update: bool) -> Iterator[str]:
        """What the run did not hold against the baseline. None of it fails the run."""
        absent = self.baseline.drivers.keys() - self._subjects - self.gone.keys()
        if absent and (self._subjects or self.skipped):
            yield f"The baseline also lists {', '.join(sorted(absent))}, which this run did not judge."
        unrecorded = []
        for name in sorted(self._subjects):
            known = self.baseline.section(name)
            listed = {*known.violations, *known.passed}
            unsettled = {title(one) for one in self._unsupported(name) if not self._is_settled(one)}
            if kept := unsettled & listed:
                yield (
                    f"With these options {name} could not be judged on {plural(len(kept), 'case')} of the "
                    f"baseline ({_some(kept)}). The baseline keeps them."
                )
            if not is_update and self._has_run(name):
                if vanished := known.passed & self._subjects[name]["orphans"].keys():
                    unrecorded.append(f"that {name} is no longer judged by {_some(vanished)}")
                unrecorded += self._unrecorded(name)
        if unrecorded:
            yield f"The baseline does not record {'; '.join(unrecorded)}. Run: {self.accept}"

    def _unrecorded(self, name: str) -> Iterator[str]:
        known, change = self.baseline.section(name), self._change(name)
        if gained := sorted({*self._subjects[name]["features"]} - known.features):
            yield f"that {name} has {', '.join(gained)}"
        if vague := (change.violated.keys() & known.violations.keys()) - known.checks.keys():
            yield f"which check {name} fails in {plural(len(vague), 'case')}"
        if passed := change.passed - known.passed - known.violations.keys():
            yield f"{plural(len(passed), 'case')} that {name} passes"
        if known.bounds != change.bounds:
            yield f"the bounds of {name}"
        if known.skipped and change.skipped is False and name not in self.skipped:
            yield f"that {name} is no longer skipped"


def _is_excused(breach: Breach, case: str, known: Section) -> bool:
    if case in known.old_checks:
        return migration.excuses(known.old_checks[case], breach)
    return any(is_same_check(breach["check"], one) for one in known.checks[case])


def _some(titles: Collection[str]) -> str:
    first = ", ".join(sorted(titles)[:3])
    return first if len(titles) <= 3 else f"{first} and {len(titles) - 3} more"
