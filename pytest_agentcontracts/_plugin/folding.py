"""Has pytest print one timeline for each cause, with the other cases listed under it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pytest

from .._engine.result import Result, change_of, gist, title
from .._kernel.text import clip, plural
from .._reports.causes import causes

MOST_LISTED = 12


@dataclass
class _Note:
    """A failure's text, in the shape from which pytest takes a single line for its short summary."""

    text: str
    reprcrash: SimpleNamespace

    def toterminal(self, writer: Any) -> None:
        writer.line(self.text)

    def __str__(self) -> str:
        return self.text


class Folding:
    """It changes pytest's reports only once the run is over, so that JUnit has each of them whole."""

    def __init__(self) -> None:
        self._failures: list[tuple[Result, pytest.TestReport]] = []

    def add(self, result: Result, driver_id: str, report: pytest.TestReport) -> None:
        if report.failed and result["verdict"] == "violated":
            self._failures.append((result | {"driver": driver_id}, report))

    def fold(self, *, is_verbose: bool) -> None:
        """A case that fails in another way than its baseline says is always shown."""
        foldable = [] if is_verbose else [one for one, _ in self._failures if not change_of(one)]
        under: dict[int, list[Result]] = defaultdict(list)
        for cause in causes(foldable):
            under[id(cause.results[0])] += cause.results[1:]
        folded = {id(one) for one in foldable} - under.keys()
        for result, report in self._failures:
            others = {id(one): one for one in under.get(id(result), ()) if id(one) in folded}
            text = f"{report.longrepr}{_listed([*others.values()])}"
            vars(report)["longrepr"] = _Note(text, SimpleNamespace(message=clip(gist(result), 200)))
            if id(result) in folded:
                vars(report)["_pdbshown"] = True  # pytest leaves such a report out of its FAILURES


def _listed(others: list[Result]) -> str:
    if not others:
        return ""
    lines = [f"  {title(one)}: {clip(gist(one), 90)}" for one in others[:MOST_LISTED]]
    rest = [f"  and {len(others) - MOST_LISTED} more"] if len(others) > MOST_LISTED else []
    heading = f"The same cause is likely in {plural(len(others), 'more case')}. -v shows each:"
    return "\n".join(["\n", heading, *lines, *rest])
