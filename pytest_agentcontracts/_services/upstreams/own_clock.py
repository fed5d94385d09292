"""Notices where a verdict would rest on the clock of a server that does not follow the scenario's.

A server of the user's own keeps real time. After a jump of ten minutes its lease of one is still held, and a
history that it should have dropped is still there. Neither a pass nor a violation means anything then.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._clock.managed import real_monotonic
from ..._kernel.text import clip
from .dialect import Expiry, Query

DRIFT = 1.0
"""The seconds by which the two clocks may differ before a reading of the server's is called wrong."""


class OwnClock:
    """``now`` is the scenario's time."""

    def __init__(self, now: Callable[[], float]) -> None:
        self.rests_on: str | None = None
        """The first thing in this scenario that the server's clock has decided."""
        self.skipped_a_wait: str | None = None
        """A query that a timer of the server's might have ended while time jumped."""
        self._now, self._began = now, real_monotonic()
        self._expiries: dict[bytes, tuple[int, float, float]] = {}  # its date, and when by each clock
        self._least_lead = 0.0

    def lead(self) -> float:
        """How far the scenario's clock has got ahead. Real time that it has stood still for is left out."""
        lead = self._now() - (real_monotonic() - self._began)
        self._least_lead = min(self._least_lead, lead)
        return lead - self._least_lead

    def before(self, query: Query) -> None:
        if query.reads_the_clock and self.lead() > DRIFT:
            self.rests_on = self.rests_on or f"its own time in {clip(query.text, 70)!r}"
        for key in self._expiries.keys() & query.words:
            _, virtual, real = self._expiries[key]
            if self._now() > virtual or real_monotonic() > real:
                self.rests_on = self.rests_on or "the expiry of a key"

    def note_expiry(self, key: bytes, expiry: Expiry | None) -> None:
        """A key has been written. If its date is the same as before, that has not renewed it."""
        if expiry is None:
            self._expiries.pop(key, None)
        elif key not in self._expiries or expiry.date != self._expiries[key][0]:
            left = expiry.left - self.lead() * expiry.is_by_date
            self._expiries[key] = expiry.date, self._now() + left, real_monotonic() + expiry.left
