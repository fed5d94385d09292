"""Runs generated schedules against one driver, and shrinks those that break an invariant."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..._kernel.verdicts import Finding
from ..judge import Judge
from ..result import Explored, Result
from ..runner import Played
from ..suite import Suite
from .generation import generate
from .schedule import Schedule
from .schedule_run import UNNAMED, Scheduled, exploration_of, fault_of, without_final_zeros
from .source import as_contract

SHRINK_BUDGET = 400
"""The most scenarios that shrinking one failure may take."""

RUNAWAY_BUDGET = 6
"""Shrinking ends after this many scenarios that ran away, as each costs as much as ten others."""

_RESTLESS = 50_000
"""A runtime that has woken this often in one scenario has polled through hours, which takes seconds."""


def shard_sizes(total: int) -> list[int]:
    """Each shard is a pytest item. They depend on the total alone, so workers change no result."""
    count = math.ceil(total / min(500, max(50, total // 16)))
    return [total // count + (index < total % count) for index in range(count)]


@dataclass
class Trial:
    """A schedule as it was played. ``failure`` says what was broken, and shrinking keeps that the same."""

    played: Played
    schedule: Schedule
    name: str
    failure: str | None

    @property
    def is_exhausting(self) -> bool:
        """It failed, and took too long to be played again and again."""
        return self.played.tripped or (self.failure is not None and self.played.wakeups > _RESTLESS)


class Explorer:
    def __init__(self, judge: Judge, suite: Suite) -> None:
        self.judge, self.suite = judge, suite
        self._runaways_left = RUNAWAY_BUDGET

    def trial(self, schedule: Schedule) -> Trial:
        crashes = any(fault_of(self.suite, injection).kind == "crash" for injection in schedule.injections)
        played = self.judge.play(self.suite, Scheduled(schedule), apart=crashes)
        unplayed = schedule, UNNAMED, "error" if played.verdict == "error" else None
        return Trial(played, *(played.observed or unplayed))

    def explore(self, count: int, seed: str, *, stop_at_first: bool = False) -> Result:
        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle)
        return self._run(generate(self.suite.name, exploration_of(self.suite), count, seed), stop_at_first)

    def replay(self, schedule: Schedule) -> Result:
        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle)
        return self._run([schedule, schedule], stop_at_first=True, shrink=False)

    def _run(self, schedules: Iterable[Schedule], stop_at_first: bool, shrink: bool = True) -> Result:
        self._runaways_left = RUNAWAY_BUDGET
        tried: list[str] = []
        failures: dict[str, Trial] = {}
        verdicts: Counter[str] = Counter()
        set_aside: Result | None = None
        for schedule in schedules:
            trial = self.trial(schedule)
            tried.append(trial.schedule.fingerprint())
            verdicts[trial.played.verdict] += 1
            if trial.failure is not None:
                failures.setdefault(trial.failure, trial)
            elif trial.played.verdict != "passed" and not (
                set_aside and set_aside["verdict"] == "inconclusive"
            ):
                set_aside = trial.played.result
            if trial.is_exhausting or trial.played.ran_away or (failures and stop_at_first):
                break
        if failures:
            result = self._report_failures(list(failures.values()), len(tried), shrink)
        else:  # scenarios that the wire cannot play are set aside; too many that reach nothing are no pass
            judged = verdicts["passed"] > verdicts["inconclusive"] and not trial.played.tripped
            result = self._result(None) if judged or set_aside is None else set_aside | {"timeline": []}
            result["scenarios"] = len(tried)
        explored = result.setdefault("exploration", Explored())
        explored["schedules"] = sorted(set(tried))
        explored["set_aside"] = verdicts["unsupported"] + verdicts["inconclusive"]
        return result

    def _report_failures(self, failures: list[Trial], count: int, shrink: bool) -> Result:
        first, *others = sorted(failures, key=lambda one: one.played.result["level"])  # `must` first
        repeatable = first.is_exhausting or self._repeats(first)
        if repeatable and shrink:
            first = self.shrink(first)
        result = first.played.result | {"scenarios": count}
        if not repeatable:
            result["message"] += (
                "\nThe runtime is nondeterministic: it behaved differently when this schedule was replayed, "
                "so the schedule was not shrunk."
            )
        result["exploration"] = Explored(
            token=first.schedule.token(),
            faults=len(first.schedule.injections),
            nondeterministic=not repeatable,
            contract=as_contract(self.suite, first.schedule, first.name, result["rule"]),
            also={str(other.failure): self.shrink(other).schedule.token() for other in others},
        )
        return result

    def _repeats(self, trial: Trial) -> bool:
        return all(self.trial(trial.schedule).failure == trial.failure for _ in range(2))

    def shrink(self, best: Trial) -> Trial:
        """Until no one fault can go, and no one choice can be simpler, or a budget is spent."""
        seen = {best.schedule}
        improved = not best.is_exhausting
        while improved:
            improved = False
            for candidate in _simpler(best.schedule):
                if candidate not in seen and len(seen) < SHRINK_BUDGET and self._runaways_left > 0:
                    seen.add(candidate)
                    trial = self.trial(candidate)
                    self._runaways_left -= RUNAWAY_BUDGET if trial.is_exhausting else trial.played.ran_away
                    if trial.failure == best.failure:
                        best, improved = trial, True
                        break
        return best

    def _result(self, finding: Finding | None) -> Result:
        return Scheduled(Schedule(self.suite.name)).result(self.suite, self.judge.name, finding, None)


def _simpler(schedule: Schedule) -> Iterator[Schedule]:
    """Fewer faults first, then plainer faults, then plainer choices."""
    injections, choices = schedule.injections, schedule.choices
    for index in range(len(injections)):
        yield replace(schedule, injections=injections[:index] + injections[index + 1 :])
    if schedule.releases:
        yield replace(schedule, releases=())
    for index, injection in enumerate(injections):
        for plainer in (
            replace(injection, times=1),
            *(replace(injection, nth=n) for n in range(1, min(injection.nth, 4))),
        ):
            yield replace(schedule, injections=(*injections[:index], plainer, *injections[index + 1 :]))
    for keep in (0, len(choices) // 4, len(choices) // 2):
        yield replace(schedule, choices=without_final_zeros(choices[:keep]))
    for index, choice in enumerate(choices):
        for lower in (0, choice - 1) if choice else ():
            yield replace(
                schedule, choices=without_final_zeros((*choices[:index], lower, *choices[index + 1 :]))
            )
