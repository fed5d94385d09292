"""What the module ``random`` gives a runtime.

A timeline repeats only if a retry's jitter does, so each scenario starts from the same seed. But an id from
that seed would collide with the last scenario's, in a database or a file that outlives them both. So a
runtime that may make its ids with ``random`` gets new numbers in each scenario, as a real process does. Two
kinds of draw repeat even then, since they are how jitter is made: ``uniform()``, and an installed library's
``random()``.
"""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Iterator

from ..._clock import internals
from .importing import is_library

_new, _jitter = random.random, random.Random()
_repeating = _new
_start: object = None


def _fraction() -> float:
    frame = internals.frame_above(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("pytest_agentcontracts"):
        frame = frame.f_back
    return _repeating() if is_library(frame.f_code.co_filename) else _new()


def _uniform(a: float, b: float) -> float:
    return a + (b - a) * _repeating()


def install() -> None:
    """Call this before the runtime is imported, since the SDKs say ``from random import random``."""
    vars(random).update(random=_fraction, uniform=_uniform)


def seed(incarnation: int, *, new_ids: bool) -> None:
    """A successor does not draw its predecessor's numbers."""
    global _repeating, _start
    random.seed(None if new_ids else incarnation - 1)
    _jitter.seed(incarnation - 1)
    _repeating, _start = _jitter.random if new_ids else _new, random.getstate()


def has_drawn() -> bool:
    """Whether anything has been drawn since ``seed``. With ``new_ids``, the usual jitter does not count."""
    return random.getstate() != _start


def note_a_childs_draw() -> None:
    global _start
    _start = None


@contextlib.contextmanager
def seeded(*, new_ids: bool) -> Iterator[Callable[[], bool]]:
    """For one scenario. It gives a ``has_drawn`` that still answers after the scenario's end."""
    before, in_the_end = random.getstate(), None
    seed(1, new_ids=new_ids)
    try:
        yield lambda: has_drawn() if in_the_end is None else in_the_end
    finally:
        in_the_end = has_drawn()
        random.setstate(before)
