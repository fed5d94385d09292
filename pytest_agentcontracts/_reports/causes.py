"""Groups a run's violations by their likely cause, so that twenty of them do not read as twenty bugs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from .._engine.result import Result, title
from .._kernel.text import clip, plural
from .._kernel.verdicts import Level
from .report import Report

_STUMBLE = re.compile(r"\nObserved: (?:.*?\braised )?(\w+(?:Error|Exception): .*)")


@dataclass(frozen=True)
class Cause:
    """The first of its ``results`` is the one that shows it best."""

    driver: str
    words: str
    results: list[Result]

    @property
    def cost(self) -> tuple[int, int]:
        return sum(result["level"] == "must" for result in self.results), len(self.results)


def causes(results: list[Result]) -> list[Cause]:
    """The costliest first. A violation counts for each invariant that it breaks, or else has one cause."""
    by_invariant: dict[tuple[str, str], list[Result]] = defaultdict(list)
    words = {}
    for result in results:
        for breach in {
            one["invariant"]: one for one in result.get("breaches", ()) if one["invariant"]
        }.values():
            by_invariant[key := (result["driver"], str(breach["invariant"]))].append(result)
            if key not in words or not breach["is_own"]:  # then it has the invariant's own fix
                words[key] = f"{breach['invariant']}: {breach['fix'] or breach['rule']}"
    found = [
        Cause(key[0], words[key], _clearest_first(some, key[1])) for key, some in sorted(by_invariant.items())
    ]
    found += _of_own_checks([one for one in results if not one.get("invariants")])
    return sorted(found, key=lambda cause: cause.cost, reverse=True)


def _of_own_checks(results: list[Result]) -> list[Cause]:
    """Violations share a cause if the runtime stumbled in the same words in several contracts, or else if
    one place of the reference prevents them."""
    words = [(one, found[1] if (found := _STUMBLE.search(one["message"])) else None) for one in results]
    spread = Counter((driver, text) for driver, text, _ in {(r["driver"], t, r["id"]) for r, t in words})
    groups: dict[tuple[str, bool, str], list[Result]] = defaultdict(list)
    for result, text in words:
        is_shared = text is not None and spread[result["driver"], text] > 1
        key = text if text and is_shared else result["reference"] or result["id"]
        groups[result["driver"], is_shared, key].append(result)
    return [
        Cause(driver, key if is_shared else _commonest_fix(some), _clearest_first(some))
        for (driver, is_shared, key), some in sorted(groups.items())
    ]


def _clearest_first(results: list[Result], invariant: str | None = None) -> list[Result]:
    """A timeline marks only the first of a result's breaches, and a short one is quicker to read."""

    def obscurity(one: Result) -> tuple[bool, Level, int, str]:
        is_unmarked = invariant is not None and one["breaches"][0]["invariant"] != invariant
        return is_unmarked, one["level"], len(one["timeline"]), title(one)

    return sorted(results, key=obscurity)


def _commonest_fix(results: list[Result]) -> str:
    return Counter(result["fix"] or result["rule"] for result in results).most_common(1)[0][0]


def pressing_causes(report: Report) -> list[Cause]:
    return causes(_pressing_violations(report))


def _pressing_violations(report: Report) -> list[Result]:
    return [one for one in report.results if one["verdict"] == "violated" and report.is_pressing(one)]


def by_cause(report: Report) -> Iterator[str]:
    """Nothing, where no two violations share one."""
    found, count = pressing_causes(report), len(_pressing_violations(report))
    if all(len(one.results) == 1 for one in found):
        return
    yield f"{count} violations have {plural(len(found), 'likely cause')}, the costliest first:"
    for cause in found:
        first, others = cause.results[0], len(cause.results) - 1
        yield f"  {cause.driver}::{title(first)}" + (f" and {others} more" if others else "")
        yield f"      {clip(cause.words, 110)}"
