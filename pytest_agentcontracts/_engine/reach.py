"""What becomes of a verdict that may rest on something which the clock does not reach."""

from __future__ import annotations

from .._clock import preload
from .._clock.clock import Clock
from .._kernel.verdicts import Finding, Inconclusive, Unsupported, Violation
from .rig import Rig

SILENCE = 2.0
"""A violation is taken for a hang if it finds a call that has not touched the world for this long."""

HANGS_UNJUDGED = "was not judged on every hang, because the clock does not reach {}"


class OutOfReach(Unsupported):
    """The runtime's own waits are in this process. The scenario has to be played again on the real clock."""

    def __init__(self, process: str) -> None:
        self.reason = f"the clock does not reach {process}: {_why()}"
        super().__init__(f"It needs the real clock, because {self.reason}.")


class Unproven(Unsupported):
    """Nothing in this scenario counts, since it might have gone otherwise on a clock that reached it all."""


def _why() -> str:
    return preload.obstacle() or "like Go or a static binary, it does not wait through libc"


def unseen_client(clock: Clock, port: int) -> Unsupported:
    """The contract keeps a client waiting whose own timeouts would never fire."""
    process = clock.tree.caller_at(port)
    name = process or next(iter(clock.out_of_reach()), "a client in native code")
    why = _why() if process or preload.obstacle() else "its process was started without the clock's library"
    clock.remark(HANGS_UNJUDGED.format(name))
    return Unsupported(
        f"This case keeps {name} waiting, and the clock cannot see its timers: {why}. "
        "Use --agent-clock real, and raise --agent-real-limit."
    )


def within_reach(rig: Rig, finding: Finding | None) -> Finding | None:
    """The contract's finding, unless it may have come out otherwise on a clock that reached everything."""
    core, outside = rig.core, rig.core.clock.outside
    may_count = rig.is_judged and (finding is None or isinstance(finding, Violation))
    if may_count and (doubt := rig.databases.doubt(is_violated=finding is not None)) is not None:
        return Unproven(doubt)
    if not isinstance(finding, Violation):
        return finding
    touched = core.last_touch.time if core.last_touch else 0
    is_a_hang = rig.lives.has_calls_in_progress and core.clock.now - touched > SILENCE
    unseen = core.clock.out_of_reach() if is_a_hang and not core.clock.is_real else []
    unseen += [one.what for one in outside.findings().abandoned if one.kind == "timer" and not unseen]
    if unseen:
        core.clock.remark(HANGS_UNJUDGED.format(unseen[0]))
        return Unproven(
            f"The runtime may have been waiting for {unseen[0]}, whose timers the clock cannot see: {_why()}."
        )
    for wait in outside.findings().abandoned:
        return Inconclusive(
            f"The runtime was still waiting for {wait.what} when time had to go on. If that is only slow, "
            f"raise --agent-timeout. Otherwise the verdict would have been a violation.\n{finding}"
        )
    return finding
