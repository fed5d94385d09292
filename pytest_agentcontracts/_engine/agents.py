"""Judging a whole agent: choosing its clock, and confirming its violations."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .._clock import preload
from .._clock.managed import real_monotonic
from .._clock.outside import Pace
from .._kernel.checks import is_same_check
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.acp.launcher import OverAcp, driver_for
from .._runtimes.acp.recipe import Recipe
from .interview import Interview
from .result import clean
from .scripts import Case
from .suite import LOCAL, Suite
from .venue import Order, Played, Venue, perform

_LATE = 1.25
"""How much longer a program's waits may seem on the skipping clock."""


class AgentVenue(Venue):
    """Plays an ACP agent's scenarios. Making one starts the agent, so that a bad recipe gets one message."""

    takes_declarations = False
    confirms_violations = True

    def __init__(self, recipe: Recipe, timeouts: Timeouts) -> None:
        if recipe.real_limit:
            timeouts = replace(timeouts, real=recipe.real_limit)
        self._recipe, self._timeouts = recipe, timeouts
        self._generated: set[str] = set()
        """The checks whose violation by a generated scenario has been confirmed."""
        library, reason = self._library()
        played = self._interview(library)
        if library and played.verdict != "error" and not (played.observed and played.observed.can_skip):
            library, reason = None, "the skipping clock does not reach all of its processes and timers"
            played = played if played.verdict == "passed" else self._interview(None)
        if (traits := played.observed) is None or played.verdict == "error":
            message = played.result["message"]
            raise Misuse(message if recipe.name in message[:100] else f"{recipe.name}: {message}")
        self.driver = driver_for(recipe, traits.features, wire=traits.wire)
        self._launcher = OverAcp(self.driver, recipe, library, traits.disguise)
        self._exact = OverAcp(self.driver, recipe, library, traits.disguise, exact=True)
        clock = "skipping clock" if library else f"real clock, because {reason}"
        self.remark = f"was judged on the {clock}"

    def _library(self) -> tuple[Path | None, str]:
        if self._timeouts.real_clock:
            return None, "--agent-clock asks for that"
        try:
            return preload.library(), ""
        except preload.Unavailable as reason:
            return None, str(reason)

    def _interview(self, library: Path | None) -> Played:
        driver = driver_for(self._recipe, {"sessions", "approvals"})
        suite = Suite(LOCAL, driver=driver, contracts=[])
        order = Order(Interview(), self._recipe.name, self._timeouts, Pace())
        return perform(OverAcp(driver, self._recipe, library), suite, order)

    def play(self, suite: Suite, order: Order) -> Played:
        order = replace(order, timeouts=self._timeouts)
        began, played = real_monotonic(), perform(self._launcher, suite, order)
        # Shrinking a generated scenario meets one violation hundreds of times, and that is confirmed once.
        check = None if isinstance(order.script, Case) else played.result["check"]
        if played.verdict == "violated" and check not in self._generated:
            played = self._confirmed(played, suite, order, real_monotonic() - began)
        if played.verdict == "violated" and check:
            self._generated.add(check)
        played.remarks |= {self.remark}
        return played

    def _confirmed(self, first: Played, suite: Suite, order: Order, took: float) -> Played:
        """The program is only watched from outside, so a violation counts when a second run repeats it.

        That run is on the real clock if it fits. A pass there is evidence for the agent, unless the contract
        has shortened a wait, and may so have missed a true fault. It gets the real seconds that the first run
        ``took`` on top of its limit, so that a slow machine leaves as much for the waits.
        """
        real, limit = None, order.timeouts.real + took
        if first.unshortened < _LATE * limit or not self._launcher.library:
            on_real_clock = replace(order, timeouts=replace(order.timeouts, real_clock=True, real=limit))
            if _agree(first, real := perform(self._launcher, suite, on_real_clock)):
                return _noted(first, "A second run, on the real clock, violated it too.")
        fits = real is not None and real.verdict in ("passed", "violated") and not _is_shortened(real)
        again = perform(self._exact, suite, order)
        if _agree(first, again) and not self._launcher.library:
            return _noted(first, "A second run did not violate it, but a third did.")
        if _agree(first, again) and not fits:
            return _noted(first, "A second run violated it too. Its waits are too long for the real clock.")
        if again.verdict == "passed" and self._launcher.library and not (real and real.verdict == "violated"):
            return again
        other = real if real and fits else again
        words = "another check failed" if other.verdict == "violated" else f"the verdict was {other.verdict}"
        where = " on the real clock" if other is real else ""
        message = f"One run violated the contract, but in another{where} {words}.\n{first.result['message']}"
        first.result |= {"verdict": "inconclusive", "message": clean(message), "check": None}
        return first


def _agree(first: Played, second: Played) -> bool:
    checks = first.result["check"] or "", second.result["check"] or ""
    return second.verdict == "violated" and is_same_check(*checks)


def _is_shortened(played: Played) -> bool:
    return any(line["point"] == "clock.shortened" for line in played.result["timeline"])


def _noted(played: Played, note: str) -> Played:
    played.result["message"] += f"\n{note}"
    return played
