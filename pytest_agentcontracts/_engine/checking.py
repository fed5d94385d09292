"""Checks the invariants once a scenario's contract has ended."""

from __future__ import annotations

from collections.abc import Sequence

from .._kernel.text import describe_error
from .._kernel.verdicts import Finding, Misuse, Violation
from .._runtimes.lives import Runtime
from .invariant import Broken, Invariant, broken_in, with_invariants
from .rig import Rig
from .world import World


async def take_readings(rig: Rig, invariants: Sequence[Invariant]) -> Misuse | None:
    """Let the invariants ask their last questions. Those are no part of the incident, nor of its timeline."""
    journal, problem = rig.core.journal, None
    first = len(journal)
    for reads in dict.fromkeys(one.reads for one in invariants if one.reads):
        try:
            await reads(World(rig), Runtime(rig.lives))
        except Misuse as found:
            problem = found
        except Finding:  # with no answer, the invariant has less to judge
            continue
        except Exception as error:
            problem = Misuse(f"An invariant's {reads.__name__}() raised {describe_error(error)}")
    for event in list(journal)[first:]:
        event.quiet |= event.point.startswith("driver.")
    return problem


def judged(rig: Rig, own: Finding | None, invariants: Sequence[Invariant]) -> Finding | None:
    """The scenario's finding, given what the contract or the harness has found by itself."""
    if isinstance(own, Misuse):
        return own
    others = [one for one in invariants if not (isinstance(own, Broken) and own.invariant.name == one.name)]
    try:
        broken = list(broken_in(rig.historian.history(), others))
    except Misuse as problem:
        return problem
    # What a runtime's own tools cannot show is no evidence for an invariant either.
    broken = [one for one in broken if isinstance(rig.aliases.fair(one, rig.points.rules), Violation)]
    return with_invariants(own, broken, invariants)
