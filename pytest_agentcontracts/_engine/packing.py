"""Judges a case whose contract has parts: many to a scenario, and one by one where such a pack fails."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from .._kernel.checks import is_same_check
from .._kernel.parts import Parts, Share
from .._kernel.verdicts import Finding, Inconclusive
from .result import narrowed
from .runner import Played


def played_in_parts(
    first: Played, play: Callable[[Share], Played], instead: Callable[[Finding], Played]
) -> Iterator[Played]:
    """The scenarios that count towards the verdict. The caller stops asking once it knows enough."""
    pack: Played | None = first
    finished = 0
    while pack is not None and (parts := pack.parts) is not None:
        if pack.verdict != "passed" and parts.is_a_pack:
            yield from _taken_apart(pack, parts, play)
        else:
            yield at_step(pack, parts.begun[0]) if parts.begun and pack.verdict != "passed" else pack
        if pack is first and pack.verdict == "unsupported" and not parts.finished:
            return
        rest = parts.after(max(1, parts.finished) if pack.verdict == "passed" else len(parts.begun))
        pack, finished = play(rest) if rest else None, finished + parts.finished
    if pack is not None:  # it has ended before its parts were known
        yield pack
    elif not finished:
        yield instead(Inconclusive("The runtime never came to the step at which an incident was to strike."))


def _taken_apart(pack: Played, parts: Parts, play: Callable[[Share], Played]) -> Iterator[Played]:
    """Each part alone, until all that the pack has broken is accounted for.

    A contract's own checks are about one incident, and so count only if they fail there. An invariant holds
    whatever happens, so one that only the whole pack breaks is reported with the pack.
    """
    left = pack.result.get("breaches", [])
    for name in parts.suspects:
        yield (alone := at_step(play(Share(name, 1)), name))
        found = [breach["check"] for breach in alone.result.get("breaches", ())]
        left = [one for one in left if not any(is_same_check(one["check"], check) for check in found)]
        if pack.verdict == "violated" and not left:
            return
    if any(one["invariant"] for one in left):
        again = play(whole := Share(parts.begun[0], len(parts.begun)))
        if checks := [one["check"] for one in again.result.get("breaches", ()) if one["invariant"]]:
            yield at_step(replace(again, result=narrowed(again.result, checks)), whole)


def at_step(played: Played, step: object) -> Played:
    """Note which step of a sweep, or which part, this scenario has played."""
    played.result["step"] = str(step)
    for breach in played.result.get("breaches", ()):
        breach["step"] = str(step)
    return played
