"""What Hypothesis draws for one scenario of a suite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st

from ..suite import Exploration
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


@st.composite
def schedules(draw: st.DrawFn, name: str, exploration: Exploration) -> Schedule:
    made: list[int] = []

    def choose(options: Sequence[T], /) -> T:
        made.append(draw(st.sampled_from(range(len(options)))))
        return options[made[-1]]

    kinds = [
        st.builds(Injection, st.just(point), st.sampled_from(range(len(faults))), _PASSAGES, _LENGTHS)
        for point, faults in sorted(exploration.faults.items())
        if faults
    ]
    injections = draw(st.lists(st.one_of(kinds), max_size=MAX_FAULTS)) if kinds else []
    if exploration.plan is None:
        made += draw(_numbers(96))
    else:
        exploration.plan(choose)
    return Schedule(name, tuple(made), tuple(injections), draw(_numbers(8)) if kinds else ())
