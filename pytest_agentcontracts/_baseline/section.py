"""What a baseline holds about one driver, and what a run would change in it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

Bound = float | list[float]
"""A number, or a range as its two ends."""


@dataclass(frozen=True)
class Section:
    """Cases go by their titles, ``suite.contract[case]``.

    Version 1 of the file has only ``features`` and ``violations``. The other fields' defaults mean "not
    recorded". Nothing fails for what is not recorded, so an old baseline stays green until it is updated.
    """

    features: frozenset[str] = frozenset()
    violations: Mapping[str, str] = field(default_factory=dict)
    """The reason for each known violation."""
    checks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The names of the checks and invariants that each violated case fails."""
    passed: frozenset[str] = frozenset()
    bounds: Mapping[str, Bound] | None = None
    """The bounds that the driver sets to other than their defaults."""
    source: str | None = None
    """The file that defines the driver, relative to the baseline's folder, or else its module."""
    skipped: bool = False
    """An update has accepted that a mark skips the driver."""
    old_checks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """In place of ``checks``, what version 2 of the file has recorded. See ``migration``."""


@dataclass
class Change:
    """What a run found out about a driver. Cases that it did not judge are in none of the collections."""

    features: list[str] | None = None
    violated: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The checks that each violated case fails."""
    removed: set[str] = field(default_factory=set)
    """The cases that are unsupported now, or no longer exist."""
    passed: set[str] = field(default_factory=set)
    bounds: dict[str, Bound] | None = None
    source: str | None = None
    skipped: bool | None = None
    is_gone: bool = False

    def applied_to(self, known: Section) -> Section:
        dropped = self.removed | self.passed
        reasons = {title: reason for title, reason in known.violations.items() if title not in dropped}
        checks = {**known.checks, **self.violated}
        return replace(
            known,
            features=known.features if self.features is None else frozenset(self.features),
            violations=dict.fromkeys(self.violated, "") | reasons,
            checks={title: some for title, some in checks.items() if some and title not in dropped},
            old_checks={
                title: some
                for title, some in known.old_checks.items()
                if title not in dropped and not checks.get(title)
            },
            passed=(known.passed | self.passed) - self.removed - self.violated.keys(),
            bounds=known.bounds if self.bounds is None else self.bounds,
            source=self.source or known.source,
            skipped=known.skipped if self.skipped is None else self.skipped,
        )


def is_bound(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) == 2 and all(type(end) in (int, float) for end in value)
    return type(value) in (int, float)


def is_looser(name: str, now: Bound, before: Bound) -> bool:
    """A range is looser if either end has moved out. A number is an upper limit, unless it is a ``min_``."""
    if isinstance(now, list) and isinstance(before, list):
        return now[0] < before[0] or now[1] > before[1]
    if isinstance(now, list) or isinstance(before, list):
        return True
    return now < before if name.startswith("min_") else now > before
