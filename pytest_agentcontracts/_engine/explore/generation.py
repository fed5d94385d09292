"""Draws schedules from a seed. docs/exploration.md has the measured reason why Hypothesis does not."""

from __future__ import annotations

from random import Random

from ..suite import Exploration
from .schedule import Injection, Schedule

MAX_FAULTS = 4
MAX_CHOICES = 200
MAX_RELEASES = 8

REACHES = (2, 4, 8, 32)
"""A fault begins within this many passages of its point. Most are early, because every run has those."""

LENGTHS = (1, 1, 1, 1, 1, 2, None, None)
"""How many passages a fault lasts. ``None`` is for good."""


def generate(name: str, exploration: Exploration, count: int, seed: str) -> list[Schedule]:
    """The first schedule is the plainest: the first option of each choice, and no fault."""
    random = Random(seed)
    return [Schedule(name), *(_schedule(name, exploration, random) for _ in range(count - 1))][:count]


def _schedule(name: str, exploration: Exploration, random: Random) -> Schedule:
    points = sorted(point for point, faults in exploration.faults.items() if faults)

    def injection() -> Injection:
        point = random.choice(points)
        fault = random.randrange(len(exploration.faults[point]))
        return Injection(point, fault, random.randint(1, random.choice(REACHES)), random.choice(LENGTHS))

    injections = tuple(injection() for _ in range(random.randint(0, MAX_FAULTS) if points else 0))
    return Schedule(
        name, tuple(random.randbytes(MAX_CHOICES)), injections, tuple(random.randbytes(MAX_RELEASES))
    )
