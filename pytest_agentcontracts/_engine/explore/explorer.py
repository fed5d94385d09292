"""Explores one driver with a suite, or replays one schedule, and gives that as one result."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from ..._kernel.verdicts import Finding
from ..judge import Judge
from ..result import Explored, Result
from ..suite import Suite
from .schedule import Schedule
from .schedule_run import Scheduled
from .source import as_contract
from .trials import Trial, Trials


def shard_sizes(total: int) -> list[int]:
    """Each shard is a pytest item. They depend on the total alone, so workers change no result."""
    count = math.ceil(total / min(500, max(50, total // 16)))
    return [total // count + (index < total % count) for index in range(count)]


class Explorer:
    def __init__(self, judge: Judge, suite: Suite) -> None:
        self.judge, self.suite = judge, suite
        self.trials = Trials(judge, suite)

    def explore(
        self, count: int, seed: str, folder: Path | None = None, *, only_finds: bool = False
    ) -> Result:
        """``only_finds`` ends it at the first failure, as that is."""
        from .search import Search

        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle)
        search, before = Search(self.suite, self.trials, count, folder, shrinks=not only_finds), -1
        search.recall()
        # A failure ends a run of Hypothesis, and the next looks for others.
        while not (search.is_over or (only_finds and search.failures)) and before < len(search.tried):
            search.generate(f"{seed}/{(before := len(search.tried))}")
        return self._summed_up(search.tried, list(search.failures.values()), search.unrepeatable)

    def replay(self, schedule: Schedule) -> Result:
        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle)
        tried = [self.trials.play(schedule)]
        if not tried[0].is_exhausting:
            tried.append(self.trials.play(schedule))
        failures = [one for one in tried if one.failure][:1]
        differ = {one.failure for one in tried}
        return self._summed_up(tried, failures, differ if len(differ) > 1 else ())

    def _summed_up(
        self, tried: list[Trial], failures: list[Trial], unrepeatable: Collection[object]
    ) -> Result:
        verdicts = Counter(one.played.verdict for one in tried)
        set_aside = [
            one.played.result for one in tried if one.played.verdict in ("inconclusive", "unsupported")
        ]
        # Scenarios that the wire cannot play are set aside. Too many that reach nothing are no pass.
        is_judged = verdicts["passed"] > verdicts["inconclusive"] and not tried[-1].played.tripped
        if failures:
            result = self._reported(failures, unrepeatable)
        elif is_judged or not set_aside:
            result = self._result(None)
        else:
            result = min(set_aside, key=lambda one: one["verdict"]) | {"timeline": []}
        result["scenarios"] = len(tried)
        explored = result.setdefault("exploration", Explored())
        explored["schedules"] = sorted({one.seen.schedule.fingerprint() for one in tried})
        explored["set_aside"] = len(set_aside)
        return result

    def _reported(self, failures: list[Trial], unrepeatable: Collection[object]) -> Result:
        first, *others = sorted(failures, key=lambda one: one.played.result["level"])  # `must` first
        result, schedule = first.played.result.copy(), first.seen.schedule
        if first.failure in unrepeatable:
            result["message"] += (
                "\nThe runtime is nondeterministic: it behaved differently when this schedule was replayed, "
                "so the schedule was not shrunk."
            )
        result["exploration"] = Explored(
            token=schedule.token(),
            faults=len(schedule.injections),
            nondeterministic=first.failure in unrepeatable,
            contract=as_contract(self.suite, schedule, first.seen.name, result["rule"]),
            also={str(other.failure): other.seen.schedule.token() for other in others},
        )
        return result

    def _result(self, finding: Finding | None) -> Result:
        return Scheduled(Schedule(self.suite.name)).result(self.suite, self.judge.name, finding, None)
