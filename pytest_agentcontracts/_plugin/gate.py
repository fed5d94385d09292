"""Decides whether a verdict passes, fails, is skipped or is an xfail, given the level and the baseline."""

from __future__ import annotations

from typing import NoReturn

import pytest

from .._engine.result import Result, baseline_state, change_of, title
from .items import VerdictItem
from .settings import Settings


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._items: list[VerdictItem] = []

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._items = [item for item in session.items if isinstance(item, VerdictItem)]

    def decide(self, item: VerdictItem, result: Result) -> None:
        self._mark(item, result)
        verdict = result["verdict"]
        if baseline_state(result) == "stale" and not self._settings.baseline_update:
            self._fail_stale(item, result)
        if verdict == "unsupported":
            pytest.skip(f"unsupported: {result['message']}")
        if verdict == "error" and not result["scenarios"]:
            self._fail_once(item, result)
        if verdict == "violated" and (excuse := self._excuse(result)):
            pytest.xfail(excuse)  # --runxfail makes this do nothing, and so shows the whole note
        if verdict != "passed":
            pytest.fail(item.note(result), pytrace=False)

    def _mark(self, item: VerdictItem, result: Result) -> None:
        if (review := self._settings.review) is None:
            return
        if found := review.standing(result, item.owner.section):
            result["baseline"] = found
            item.user_properties.append(("baseline", found["state"]))

    def _excuse(self, result: Result) -> str | None:
        if baseline_state(result) == "known":
            return f"violated (known): {result['baseline']['reason'] or 'in the baseline'}"
        if baseline_state(result) == "new" and self._settings.baseline_update:
            return "violated: added to the baseline"
        if (result["level"], self._settings.level) == ("should", "must") and not change_of(result):
            return f"violated (should): {' '.join(result['message'].split())}"
        return None

    def _fail_stale(self, item: VerdictItem, result: Result) -> NoReturn:
        review = self._settings.review
        assert review is not None
        place = review.baseline.place(item.owner.section, "violations", title(result))
        if result["verdict"] == "passed":
            now = f"it passes now.\nSo that the bug cannot return unseen, run: {review.accept}"
        else:
            now = f"it is unsupported now. {result['message']}\nIf that is meant, run: {review.accept}"
        heading = f"STALE BASELINE: {title(result)} on {result['driver']}"
        pytest.fail(f"{heading}\n{place} lists it as violated, but {now}", pytrace=False)

    def _fail_once(self, item: VerdictItem, result: Result) -> NoReturn:
        """A miswired adapter fails one item, and the others are skipped.

        It is the first affected item in collection order, so that every xdist worker picks the same one.
        """
        judge = item.owner.judge
        spoiled = (
            other
            for other in self._items
            if other.owner.judge is judge and str(other.obstacle()) == str(judge.obstacle(item.suite))
        )
        if next(spoiled, item) is not item:
            pytest.skip(f"not judged: {judge.name} is miswired")
        pytest.fail(f"{judge.name} cannot be judged. {result['message']}", pytrace=False)
