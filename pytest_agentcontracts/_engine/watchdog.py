"""Ends a scenario that virtual time cannot end: one that spins, crawls, or waits outside for too long.

Only spinning is the runtime's fault, and it is measured in processor time, which a loaded machine does not
inflate. Whatever else merely takes long is waited for, and is at worst inconclusive.
"""

from __future__ import annotations

import asyncio
import os
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from .._clock import internals
from .._clock.managed import ManagedThread, real_monotonic
from .._clock.subprocesses import name_of
from .._clock.threads import Fenced, interrupt
from .._kernel.text import clip, duration
from .._kernel.verdicts import Finding, Inconclusive, Unsupported, Violation
from .reach import OutOfReach, unseen_client
from .rig import Rig

T = TypeVar("T")

_HARNESS = str(Path(__file__).parents[1])

COLD_START = 3
"""How many times the usual allowance a runtime gets before it first touches the world."""

LULL_AFTER = 60
"""The virtual seconds of silence in a call after which its polls are made cheaper. See ``Clock.naps``."""

NATIVE_WAIT = 2.0
"""The virtual seconds for which a client whose timers cannot be seen may be kept waiting.

No real one gives up sooner.
"""

DEBUGGING = "AGENTCONTRACTS_DEBUGGING"
"""The variable that names a file which exists once a debugger has stopped the scenario."""


class Watchdog:
    """The clock's keeper calls it several times a second. It calls ``heartbeat`` about once a second."""

    def __init__(self, rig: Rig, heartbeat: Callable[[], object] = lambda: None) -> None:
        self.tripped = False
        self.spent = 0.0
        """The real seconds that the scenario has taken, less those in which the runtime was starting."""
        self._ticked = real_monotonic()
        self._rig, self._core, self._clock = rig, rig.core, rig.core.clock
        self._timeouts, self._heartbeat = rig.core.timeouts, heartbeat
        self._works_only_in_calls = rig.profile.has_turns
        self._allowed = self._timeouts.real
        self._beat = 0.0
        self._may_interrupt, self._interrupting = False, internals.raw_lock()
        self._mark()
        self._clock.on_tick, self._clock.before_jump, self._clock.slack = self, self._before_jump, self._slack
        self._clock.outside.patience, self._clock.is_in_a_lull = self._patience, self._is_in_a_lull
        rig.loopback.on_unseen_client = self._meet_unseen_client

    def _mark(self) -> None:
        self._progress, self._began = self._core.progress, real_monotonic()
        self._used, self._virtual = time.process_time(), self._clock.now

    def watching(self, work: Callable[[], T]) -> T | None:
        """Run a contract's or an invariant's code on the contract's thread. Gives None if it was stopped.

        Nowhere else is that thread interrupted, so the world is always set up and taken down in full.
        """
        try:
            try:
                self._may_interrupt = True
                return work()
            finally:
                self._may_interrupt = False
                with self._interrupting:  # an interruption that is on its way arrives here at the latest
                    pass
        except asyncio.CancelledError:
            return None

    # What the clock asks

    def _is_idle(self) -> bool:
        return not self._rig.lives.has_calls_in_progress

    def _patience(self) -> float | None:
        pace = self._clock.outside.pace
        if self._is_idle() and (pace.learning or (self._works_only_in_calls and not pace.careful)):
            return None
        return self._timeouts.startup if self._is_cold() and not self._is_idle() else self._timeouts.step

    def _slack(self) -> float:
        """Between turns a poller may wake a tenth of the quiet time late, and so far less often."""
        if not self._works_only_in_calls or not self._is_idle() or self._clock.outside.pace.careful:
            return 0
        quiet = self._clock.now - self._core.quiet_since
        return quiet / 10 if quiet > 2 else 0

    def _is_in_a_lull(self) -> bool:
        is_silent = self._clock.now - self._core.quiet_since > LULL_AFTER
        return is_silent and not self._is_idle() and not self._clock.outside.pace.careful

    def _before_jump(self, seconds: float) -> None:
        stranger = self._rig.loopback.waiting_stranger()
        if stranger is not None and self._clock.now + seconds - (stranger.asked_at or 0) > NATIVE_WAIT:
            self._core.abort(unseen_client(self._clock, stranger.port))

    def _meet_unseen_client(self, port: int) -> None:
        """It asks the model. If it is a process, all the runtime's waits are in there."""
        if not self._clock.is_real and (process := self._clock.tree.caller_at(port)) is not None:
            self._core.abort(OutOfReach(process))

    # Its own rounds

    def __call__(self) -> None:
        if (now := real_monotonic()) - self._beat > 1:
            self._beat = now
            self._heartbeat()
        if self._core.progress != self._progress:
            self._mark()
        self.spent += 0 if self._is_starting() else now - self._ticked
        self._ticked = now
        finding = self._limit_real_time() if self._clock.is_real else self._examine(now - self._began)
        # A limit on real time runs out at any moment, even while the contract's thread starts a process.
        # That thread heeds the abort at its next wait. If it comes to none, a later round finds it stuck.
        is_stuck = finding is not None and (self.tripped or not self._clock.is_real)
        finding = finding or self._limit_the_case()
        if finding is not None and not os.path.exists(os.environ.get(DEBUGGING, "")):
            self.tripped = True
            self._mark()
            self._trip(finding, is_stuck=is_stuck)

    def _limit_the_case(self) -> Finding | None:
        """Whatever the runtime does, and however often it touches the world, its case comes to an end."""
        if self.tripped or self._timeouts.spent + self.spent < self._timeouts.case:
            return None
        last = self._core.last_touch
        where = f"{last.point} {clip(last.story(), 80)}".strip() if last else "its start"
        return (Unsupported if self._clock.is_real else Inconclusive)(
            f"The case was stopped after {duration(round(self._timeouts.case))} of real time. This scenario "
            f"had come to {duration(round(self._clock.now))} on its clock and {self._core.progress:,} "
            f"events, and was last at: {where}. If it is only slow, raise --agent-case-limit."
        )

    def _limit_real_time(self) -> Finding | None:
        """Here a wait cannot be told from a hang, so neither is judged."""
        setup, now = self._rig.lives.newest.setup, self._clock.now
        is_starting = setup is not None and not setup.done and now - setup.event.time < self._timeouts.startup
        is_over = not is_starting and now > self._allowed
        if is_starting or is_over:
            self._allowed = now + self._timeouts.real
        return self._core.too_long() if is_over else None

    def _examine(self, waited: float) -> Finding | None:
        used, worked, step = time.process_time() - self._used, self._clock.keeper.worked, self._timeouts.step
        # A loop of tiny sleeps lets the clock idle, but it spins all the same.
        spun = max(
            min(worked, waited * (os.cpu_count() or 1)),
            used if self._clock.now - self._virtual < used / 4 else 0,
        )
        if (tree := self._clock.tree).worked > step:
            allowance, option = self._allowance()
            if min(tree.worked, waited * (os.cpu_count() or 1)) > allowance + tree.grace:
                return self._tree_spinning(allowance, option)
        if spun > step:
            allowance, option = self._allowance()
            if spun > allowance:
                return self._spinning(allowance, option)
        elif used > COLD_START * step and not self._clock.stalled_for:
            return Inconclusive(_CRAWLING)
        is_jumping = self._clock.now - self._virtual > 2 * waited  # then it is starved, and will get there
        patience = self._timeouts.startup + (0 if self._is_starting() else step)
        if waited > patience * (5 if is_jumping else 1):
            return Inconclusive(
                f"Nothing reached the world for {duration(round(waited))} of real time. If the runtime is "
                f"only slow, raise --agent-startup-timeout. It was waiting for {self._whereabouts()}"
            )
        return None

    def _is_starting(self) -> bool:
        setup = self._rig.lives.newest.setup
        return setup is not None and not setup.done

    def _is_cold(self) -> bool:
        """Whether the incarnation has yet to touch the world in a call."""
        setup, last = self._rig.lives.newest.setup, self._core.last_touch
        return setup is None or not setup.done or last is None or last.seq < setup.outcome.event.seq

    def _allowance(self) -> tuple[float, str]:
        if self._is_starting() or any(thread.is_importing() for thread in self._culprits()):
            return self._timeouts.startup, "--agent-startup-timeout"
        return self._timeouts.step * (COLD_START if self._is_cold() else 1), "--agent-timeout"

    def _culprits(self) -> list[ManagedThread]:
        """The threads that are busy, those that run the driver's calls first."""
        busy = [thread for thread in tuple(self._clock.busy) if thread is not self._core.contract_thread]
        return sorted(busy, key=lambda thread: not thread.pinned)

    def _whereabouts(self) -> str:
        if waits := self._clock.outside.current:
            return f"{waits[0].what}."
        if self._clock.tree.worked:
            return f"{name_of(self._clock.tree.runner)}."
        if self._rig.launcher.is_remote:
            return f"its process, which stopped answering.{self._rig.lives.log_tail()}"
        threads = self._culprits() or [one for one in tuple(self._clock.members) if one.pinned]
        return f"this:\n{stack_of(threads[0] if threads else self._core.contract_thread)}"

    def _spinning(self, allowance: float, option: str) -> Finding:
        culprits, contract = self._culprits(), self._core.contract_thread
        advice = f"If it is only slow, raise {option}."
        if not culprits and contract in self._clock.busy:
            return Inconclusive(
                f"The contract computed for {duration(allowance)}. {advice}\n{stack_of(contract)}"
            )
        where = self._rig.lives.log_tail() if self._rig.launcher.is_remote else ""
        where = where or (f"\n{stack_of(culprits[0])}" if culprits and not culprits[0].is_harness else "")
        others_wait = any(one.timer is not None for one in tuple(self._clock.members) if one is not contract)
        if culprits and not culprits[0].pinned and others_wait:
            return Inconclusive(
                f"Virtual time could not pass, because a thread of the runtime computed for "
                f"{duration(allowance)} while others waited. {advice}{where}"
            )
        observed = f"it spun for {duration(allowance)} of processor time. {advice}{where}"
        return Violation(_ENDS_OR_WAITS, observed, self._core.journal.last, way="spins")

    def _tree_spinning(self, allowance: float, option: str) -> Finding:
        tree = self._clock.tree
        observed = (
            f"{name_of(tree.runner)} spun for {duration(allowance)} of processor time. If it is only slow, "
            f"raise {option}."
        )
        if not tree.programs:
            return Inconclusive(f"Virtual time could not pass, because {observed}")
        return Violation(_ENDS_OR_WAITS, observed, self._core.journal.last, way="spins")

    def _trip(self, finding: Finding, *, is_stuck: bool) -> None:
        # The abort wakes the contract's thread. It must not then be interrupted while it cleans up.
        was_computing = self._core.contract_thread in self._clock.busy and not self._core.is_over
        self._core.abort(finding)
        self._clock.outside.sources.clear()
        if not (culprits := self._culprits()) and was_computing and is_stuck:
            with self._interrupting:
                if self._may_interrupt:
                    interrupt(self._core.contract_thread)
        for thread in culprits:
            if not thread.is_harness:  # one that is blocked in C is just left behind
                thread.pending_exception = Fenced
                interrupt(thread)
            self._clock.leave(thread)


_CRAWLING = (
    "Virtual time passed too slowly to reach a verdict, because the runtime wakes up very often. "
    "Poll less often under test, or raise --agent-timeout."
)
_ENDS_OR_WAITS = "the runtime finishes, or waits for something"


def stack_of(thread: ManagedThread) -> str:
    frames = traceback.extract_stack(frame) if (frame := thread.frame()) else []
    own = [frame for frame in frames if not frame.filename.startswith((_HARNESS, threading.__file__))]
    return "\n".join(
        f"  {Path(frame.filename).name}:{frame.lineno} in {frame.name}: {frame.line}" for frame in own[-6:]
    )
