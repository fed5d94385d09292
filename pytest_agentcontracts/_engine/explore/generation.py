"""Hypothesis draws the schedules. They are run afterwards, so a runtime that is flaky cannot upset it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import hypothesis
from hypothesis import strategies as st

from ..._clock.patching import patched
from ..suite import Exploration
from .schedule import Schedule, Strike

MAX_FAULTS = 4
MAX_CHOICES = 200
MAX_RELEASES = 8


def _schedules(name: str, exploration: Exploration) -> st.SearchStrategy[Schedule]:
    points = sorted(point for point, faults in exploration.faults.items() if faults)

    def strike(dice: bytes) -> Strike:
        point = points[dice[0] % len(points)]
        reach = (2, 4, 8, 32)[dice[1] % 4]  # early passages are the ones that every run has
        times = (1, 1, 1, 1, 1, 2, None, None)[dice[2] % 8]
        return Strike(point, dice[3] % len(exploration.faults[point]), 1 + dice[4] % reach, times)

    def schedule(dice: bytes) -> Schedule:
        choices, rest = dice[:MAX_CHOICES], dice[MAX_CHOICES:]
        releases, faults = rest[:MAX_RELEASES], rest[MAX_RELEASES:]
        count = faults[0] % (MAX_FAULTS + 1) if points else 0
        strikes = tuple(strike(faults[1 + 5 * n :]) for n in range(count))
        return Schedule(name, tuple(choices), strikes, tuple(releases))

    # One draw. Given several, Hypothesis spends most examples on copying one over another, which only
    # blanks a part of the schedule before: more than half of the scenarios would be repeats.
    size = MAX_CHOICES + MAX_RELEASES + 1 + 5 * MAX_FAULTS
    return st.binary(min_size=size, max_size=size).map(schedule)


@contextmanager
def _only_the_seed_decides() -> Iterator[None]:
    """Hypothesis also draws constants from whichever modules are loaded, which differs between workers."""
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")  # older releases have none
    provider = getattr(providers, "HypothesisProvider", None)
    draws_constants = hasattr(provider, "_maybe_draw_constant")
    with patched(
        [(provider, "_maybe_draw_constant", lambda *args, **kwargs: None)] if draws_constants else []
    ):
        yield


def generate(name: str, exploration: Exploration, count: int, seed: str) -> list[Schedule]:
    drawn: list[Schedule] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=hypothesis.Verbosity.quiet,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(_schedules(name, exploration))
    def keep(schedule: Schedule) -> None:
        drawn.append(schedule)

    with _only_the_seed_decides():
        keep()
    return drawn[:count]
