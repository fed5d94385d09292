"""Runs generated schedules against one driver, and shrinks those that break an invariant."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ..._kernel.verdicts import Finding, Inconclusive, Misuse, Violation
from ..contract import Notes
from ..judge import Judge
from ..result import Explored, Result, make_result
from ..scenario import Scenario
from ..suite import Suite
from .generation import generate
from .performance import Performance, exploration_of, without_final_zeros
from .schedule import Schedule
from .source import as_contract

SHRINK_BUDGET = 400
"""The most scenarios that shrinking one failure may take."""

_STANDING = Notes(
    "Under any faults the runtime ends each call, and sends only what the real service accepts."
)


def shard_sizes(total: int) -> list[int]:
    """Each shard is a pytest item. They depend on the total alone, so workers change no result."""
    count = math.ceil(total / min(500, max(50, total // 16)))
    return [total // count + (index < total % count) for index in range(count)]


@dataclass
class Trial:
    schedule: Schedule
    scenario: Scenario
    name: str
    notes: Notes

    @property
    def failure(self) -> str | None:
        """What was broken. Shrinking keeps it the same."""
        finding = self.scenario.finding
        if isinstance(finding, Violation):
            return self.name if self.notes is not _STANDING else finding.expected
        return "error" if isinstance(finding, Misuse) else None


class Explorer:
    def __init__(self, judge: Judge, suite: Suite) -> None:
        self.judge, self.suite = judge, suite

    def trial(self, schedule: Schedule) -> Trial:
        performance = Performance(self.suite, schedule)
        scenario = self.judge.play(self.suite, performance)
        broken = performance.broken if scenario.finding is performance.violation else None
        name, notes = (broken.__name__, Notes.of(broken)) if broken else ("survives_this_schedule", _STANDING)
        return Trial(performance.as_played, scenario, name, notes)

    def explore(self, count: int, seed: str, *, stop_at_first: bool = False) -> Result:
        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle, None, 0)
        return self._run(generate(self.suite.name, exploration_of(self.suite), count, seed), stop_at_first)

    def replay(self, schedule: Schedule) -> Result:
        if (obstacle := self.judge.obstacle(self.suite)) is not None:
            return self._result(obstacle, None, 0)
        return self._run([schedule, schedule], stop_at_first=True, shrink=False)

    def _run(self, schedules: Iterable[Schedule], stop_at_first: bool, shrink: bool = True) -> Result:
        tried: list[str] = []
        failures: dict[str, Trial] = {}
        verdicts: Counter[str] = Counter()
        set_aside: Finding | None = None
        for schedule in schedules:
            trial = self.trial(schedule)
            finding = trial.scenario.finding
            tried.append(trial.schedule.fingerprint())
            verdicts[finding.verdict if finding else "passed"] += 1
            if trial.failure is not None:
                failures.setdefault(trial.failure, trial)
            elif finding is not None and not isinstance(set_aside, Inconclusive):
                set_aside = finding
            if trial.scenario.watchdog_tripped or (failures and stop_at_first):
                break
        if failures:
            result = self._report_failures(list(failures.values()), len(tried), shrink)
        else:  # scenarios that the wire cannot play are set aside; too many that reach nothing are no pass
            judged = verdicts["passed"] > verdicts["inconclusive"] and not trial.scenario.watchdog_tripped
            result = self._result(None if judged else set_aside, None, len(tried))
        explored = result.setdefault("exploration", Explored())
        explored["schedules"] = sorted(set(tried))
        explored["set_aside"] = verdicts["unsupported"] + verdicts["inconclusive"]
        return result

    def _report_failures(self, failures: list[Trial], count: int, shrink: bool) -> Result:
        first, *others = failures
        repeatable = first.scenario.watchdog_tripped or self._repeats(first)
        if repeatable and shrink:
            first = self.shrink(first)
        result = self._result(first.scenario.finding, first, count)
        if not repeatable:
            result["message"] += (
                "\nThe runtime is nondeterministic: it behaved differently when this schedule was replayed, "
                "so the schedule was not shrunk."
            )
        result["exploration"] = Explored(
            token=first.schedule.token(),
            faults=len(first.schedule.strikes),
            nondeterministic=not repeatable,
            contract=as_contract(self.suite, first.schedule, first.name, first.notes.rule),
            also={str(other.failure): self.shrink(other).schedule.token() for other in others},
        )
        return result

    def _repeats(self, trial: Trial) -> bool:
        return all(self.trial(trial.schedule).failure == trial.failure for _ in range(2))

    def shrink(self, best: Trial) -> Trial:
        """Until no one fault can go, and no one choice can be simpler."""
        seen = {best.schedule}
        improved = not best.scenario.watchdog_tripped
        while improved:
            improved = False
            for candidate in _simpler(best.schedule):
                if candidate not in seen and len(seen) < SHRINK_BUDGET:
                    seen.add(candidate)
                    if (trial := self.trial(candidate)).failure == best.failure:
                        best, improved = trial, True
                        break
        return best

    def _result(self, finding: Finding | None, trial: Trial | None, count: int) -> Result:
        return make_result(
            id=f"{self.suite.name}.explore",
            case=None,
            driver=self.judge.name,
            level="must",
            edition=1,
            notes=trial.notes if trial else _STANDING,
            finding=finding,
            core=trial.scenario.stage.core if trial else None,
            scenarios=count,
        )


def _simpler(schedule: Schedule) -> Iterator[Schedule]:
    """Fewer faults first, then plainer faults, then plainer choices."""
    strikes, choices = schedule.strikes, schedule.choices
    for index in range(len(strikes)):
        yield replace(schedule, strikes=strikes[:index] + strikes[index + 1 :])
    if schedule.releases:
        yield replace(schedule, releases=())
    for index, strike in enumerate(strikes):
        for plainer in (
            replace(strike, times=1),
            *(replace(strike, nth=n) for n in range(1, min(strike.nth, 4))),
        ):
            yield replace(schedule, strikes=(*strikes[:index], plainer, *strikes[index + 1 :]))
    for keep in (0, len(choices) // 4, len(choices) // 2):
        yield replace(schedule, choices=without_final_zeros(choices[:keep]))
    for index, choice in enumerate(choices):
        for lower in (0, choice - 1) if choice else ():
            yield replace(
                schedule, choices=without_final_zeros((*choices[:index], lower, *choices[index + 1 :]))
            )
