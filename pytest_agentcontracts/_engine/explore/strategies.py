"""What Hypothesis draws for one scenario of a suite."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from hypothesis import strategies as st

from ..suite import Choose, Exploration
from .schedule import Injection, Schedule

T = TypeVar("T")

MAX_FAULTS = 4

_PASSAGES = st.sampled_from((1, 2, 1, 2, 3, 4)) | st.integers(1, 8) | st.sampled_from(range(1, 33))
"""At which passage of its point a fault begins. Most are early, because every run has those."""

_LENGTHS = st.sampled_from((1, 1, 1, 1, 1, 2, None, None))
"""How many passages a fault lasts. ``None`` is for good."""


def _numbers(count: int) -> st.SearchStrategy[tuple[int, ...]]:
    """For choices that are made only as the scenario is played. Each takes a number modulo its options."""
    return st.tuples(*[st.sampled_from(range(240))] * count)


def schedules(name: str, exploration: Exploration) -> st.SearchStrategy[Schedule]:
    kinds = [
        st.builds(Injection, st.just(point), st.sampled_from(range(len(faults))), _PASSAGES, _LENGTHS)
        for point, faults in sorted(exploration.faults.items())
        if faults
    ]
    choices = _choices(exploration.plan) if exploration.plan else _numbers(96)
    if not kinds:
        return st.builds(Schedule, st.just(name), choices)
    injections = st.lists(st.one_of(kinds), max_size=MAX_FAULTS).map(tuple)
    return st.builds(Schedule, st.just(name), choices, injections, _numbers(8))


@st.composite
def _choices(draw: st.DrawFn, plan: Callable[[Choose], object]) -> tuple[int, ...]:
    made: list[int] = []

    def choose(options: Sequence[T], /) -> T:
        made.append(draw(st.sampled_from(range(len(options)))))
        return options[made[-1]]

    plan(choose)
    return tuple(made)
