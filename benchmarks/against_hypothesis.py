"""Would Hypothesis' public API generate and shrink schedules better than the explorer does?

    python benchmarks/against_hypothesis.py [--budget 100] [--seed 0] [SUITE ...]

Both explore each `must` mutant of the suites, with the same budget and the same space of schedules.
"""

import logging
from argparse import ArgumentParser, RawTextHelpFormatter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from statistics import mean, median

import hypothesis
from exploration import must_mutants
from hypothesis import strategies as st

from pytest_agentcontracts import Suite
from pytest_agentcontracts._engine.explore import generation
from pytest_agentcontracts._engine.explore.explorer import Explorer, Trial
from pytest_agentcontracts._engine.explore.schedule import Injection, Schedule
from pytest_agentcontracts._engine.judge import Judge


@dataclass
class Found:
    shrinking: int
    """The scenarios that were played after the first failure."""
    faults: int


class Counting(Explorer):
    def __init__(self, judge: Judge, suite: Suite) -> None:
        super().__init__(judge, suite)
        self.trials: list[Trial] = []

    def trial(self, schedule: Schedule) -> Trial:
        self.trials.append(super().trial(schedule))
        return self.trials[-1]

    def found(self) -> Found | None:
        failures = [one for one in self.trials if one.failure]
        if not failures:
            return None
        faults = min(len(one.schedule.injections) for one in failures if one.failure == failures[0].failure)
        return Found(len(self.trials) - self.trials.index(failures[0]) - 1, faults)


def schedules(suite: Suite) -> st.SearchStrategy[Schedule]:
    assert suite.exploration is not None
    injections = st.one_of(
        st.builds(
            Injection,
            st.just(point),
            st.integers(0, len(faults) - 1),
            st.sampled_from(generation.REACHES).flatmap(lambda reach: st.integers(1, reach)),
            st.sampled_from(generation.LENGTHS),
        )
        for point, faults in sorted(suite.exploration.faults.items())
    )

    def numbers(size: int) -> st.SearchStrategy[tuple[int, ...]]:
        return st.binary(min_size=size, max_size=size).map(tuple)

    return st.builds(
        Schedule,
        st.just(suite.name),
        numbers(generation.MAX_CHOICES),
        st.lists(injections, max_size=generation.MAX_FAULTS).map(tuple),
        numbers(generation.MAX_RELEASES),
    )


def with_hypothesis(explorer: Counting, budget: int, seed: str) -> None:
    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=budget,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(schedules(explorer.suite))
    def holds(schedule: Schedule) -> None:
        assert explorer.trial(schedule).failure is None

    with suppress(AssertionError, hypothesis.errors.Flaky):
        holds()


def ours(explorer: Counting, budget: int, seed: str) -> None:
    explorer.explore(budget, seed, stop_at_first=True)


def measure(suites: list[str], budget: int, seed: str) -> Iterator[dict[str, Found | None]]:
    for mutant, suite, contract in must_mutants():
        if suite.name in suites:
            row = {}
            for method in (ours, with_hypothesis):
                with mutant.drivers() as drivers:
                    explorer = Counting(Judge(mutant.pick(drivers, suite, contract)), suite)
                    method(explorer, budget, seed)
                    row[method.__name__] = explorer.found()
            print(mutant.name, row, flush=True)
            yield row


def main() -> None:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", default=["launch", "verbs"])
    parser.add_argument("--budget", type=int, default=100, help="scenarios for each mutant")
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    logging.disable()  # the reference logs each fault that it survives
    rows = list(measure(options.suites, options.budget, options.seed))
    for name in rows[0]:
        shared = [found for row in rows if all(row.values()) and (found := row[name])]
        print(
            f"{name:16} caught {sum(bool(row[name]) for row in rows)} of {len(rows)}. "
            f"Of the {len(shared)} that both caught: {median(one.shrinking for one in shared):g} scenarios "
            f"to shrink (median), {mean(one.faults for one in shared):.2f} faults left (mean)"
        )


if __name__ == "__main__":
    main()
