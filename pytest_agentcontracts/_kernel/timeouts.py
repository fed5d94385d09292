"""How scenarios are run."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Timeouts:
    """Real seconds for which a runtime may compute or block without touching the world."""

    step: float = 10
    startup: float = 120
    """The same, inside an import or the driver's ``setup``."""
    real: float = 30
    """With the real clock, how long one scenario may take."""
    real_clock: bool = False
