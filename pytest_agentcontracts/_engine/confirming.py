"""Which clock a scenario is played on, and when its verdict has to be confirmed.

Python's stand-ins see each wait exactly, so a scenario that only they took part in is played once. Processes,
native code and servers are watched from outside, and the first run cuts corners for them: it lets pollers
wake late, and skips waits on which nothing seemed to depend. So if such a scenario does not pass, it is
played again *carefully*. And where the runtime is a whole program, of which nothing is known, its violation
is first tried on the real clock, if its waits fit there.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._clock.managed import real_monotonic
from .._kernel.checks import is_same_check
from .._kernel.verdicts import Inconclusive
from .result import narrowed
from .runner import Played, Runner, ScenarioSpec
from .scripts import Case
from .suite import Suite

_LATE = 1.25
"""How much longer a program's waits may seem where its pollers wake late."""


class Confirmer:
    """Plays one driver's scenarios."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.real_because = runner.real_because
        """Why all its scenarios need the real clock, if a first turn has shown that."""
        self.spent = 0.0
        """The real seconds that count against the limit on the current case."""
        self._generated: set[str] = set()
        """The checks whose violation by a generated scenario has been confirmed."""

    def begin_case(self) -> None:
        self.spent = 0

    def once(self, suite: Suite, spec: ScenarioSpec) -> Played:
        """On the virtual clock, unless the runtime turns out to be where that does not reach."""
        reason = self.real_because
        played = self._play(suite, _on_the_real_clock(spec, real_because=reason) if reason else spec)
        if played.out_of_reach is not None:
            reason = played.out_of_reach
            self.real_because = reason if spec.script.is_first_turn else None
            played = self._play(suite, _on_the_real_clock(spec, real_because=reason))
        if reason is not None:
            played.remarks |= {f"was judged on the real clock, because {reason}"}
        return played

    def _play(self, suite: Suite, spec: ScenarioSpec) -> Played:
        spent = self.spent if isinstance(spec.script, Case) else 0
        played = self._runner.play(suite, replace(spec, timeouts=replace(spec.timeouts, spent=spent)))
        self.spent += played.spent if isinstance(spec.script, Case) else 0
        return played

    def confirmed(self, suite: Suite, spec: ScenarioSpec) -> Played:
        began, first = real_monotonic(), self.once(suite, spec)
        if first.parts and first.parts.is_a_pack:
            return first
        is_settled = first.verdict in ("passed", "unsupported") or first.tripped or first.outside.abandoned
        # Shrinking a generated scenario meets one violation hundreds of times, and that is confirmed once.
        generated = first.outside.has_program and not isinstance(spec.script, Case) and first.result["check"]
        # Where no plain run has shown what it draws, its ids may have met those of an earlier scenario.
        needs_new_ids = suite.preflight is None and first.drew and not spec.new_ids
        if is_settled or not (first.outside.waited or needs_new_ids) or generated in self._generated:
            return first
        spec = replace(spec, apart=first.apart, new_ids=spec.new_ids or needs_new_ids)
        if first.verdict != "violated" or not first.outside.has_program:
            again = self._carefully(suite, spec)
            is_same = (first.verdict, _checks(first)) == (again.verdict, _checks(again))
            return first if is_same else again  # the first has the timeline that repeats
        played = self._confirmed_of_a_program(first, suite, spec, real_monotonic() - began)
        if generated and played.verdict == "violated":
            self._generated.add(generated)
        return played

    def _carefully(self, suite: Suite, spec: ScenarioSpec) -> Played:
        return self.once(suite, replace(spec, pace=replace(spec.pace, careful=True)))

    def _confirmed_of_a_program(self, first: Played, suite: Suite, spec: ScenarioSpec, took: float) -> Played:
        """A pass on the real clock is evidence for the program, unless the contract has shortened a wait.

        That run gets the real seconds that the first one ``took`` on top of its limit, so that a slow machine
        leaves as much for the waits.
        """
        real, limit = None, spec.timeouts.real + took
        if first.real_time_needed < _LATE * limit or first.is_real:
            real = self._play(suite, _on_the_real_clock(spec, real=limit))
            if _agree(first, real):
                return _repeated(first, real, "A second run, on the real clock, violated it too.")
        fits = real is not None and real.verdict in ("passed", "violated") and not _is_shortened(real)
        again = self._carefully(suite, spec)
        if _agree(first, again) and first.is_real:
            return _repeated(first, again, "A second run did not violate it, but a third did.")
        if _agree(first, again) and not fits:
            return _repeated(
                first, again, "A second run violated it too. Its waits are too long for the real clock."
            )
        if again.verdict == "passed" and not first.is_real and not (real and real.verdict == "violated"):
            return again
        other = real if real and fits else again
        words = "another check failed" if other.verdict == "violated" else f"the verdict was {other.verdict}"
        where = " on the real clock" if other is real else ""
        message = f"One run violated the contract, but in another{where} {words}.\n{first.result['message']}"
        unproven = spec.unplayed(suite, Inconclusive(message)).result
        return replace(first, result=unproven | {"timeline": first.result["timeline"]})


def _on_the_real_clock(spec: ScenarioSpec, **changes: Any) -> ScenarioSpec:
    return replace(spec, timeouts=replace(spec.timeouts, real_clock=True, **changes))


def _checks(played: Played) -> list[str]:
    return [breach["check"] for breach in played.result.get("breaches", ())]


def _agree(first: Played, second: Played) -> list[str]:
    """The checks that the first run has failed, and the second too."""
    return [one for one in _checks(first) if any(is_same_check(one, other) for other in _checks(second))]


def _is_shortened(played: Played) -> bool:
    return any(line["point"] == "clock.shortened" for line in played.result["timeline"])


def _repeated(first: Played, second: Played, note: str) -> Played:
    """A violation, with only the breaches that both runs have."""
    result = narrowed(first.result, _agree(first, second))
    return replace(first, result=result | {"message": f"{result['message']}\n{note}"})
