"""How scenarios are run."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Timeouts:
    """Real seconds for which a runtime may compute or block without touching the world."""

    step: float = 10
    startup: float = 120
    """The same, inside an import or the driver's ``setup``."""
    real: float = 30
    """With the real clock, how long one scenario may take."""
    real_clock: bool = False
    real_because: str = ""
    """Why the real clock is used, if nobody has asked for it."""
    case: float = 120
    """How long one case may take, with all its scenarios, less the time in which the runtime starts."""
    spent: float = 0
    """How much of that the case's earlier scenarios have taken."""

    def stretched(self) -> Timeouts:
        """With the limit on a case raised by as much as any of the others has been."""
        usual = Timeouts()
        ratio = max(1, self.step / usual.step, self.startup / usual.startup, self.real / usual.real)
        return replace(self, case=usual.case * ratio)
