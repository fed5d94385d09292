"""The state that all parts of one scenario share: its clock, its journal, its lives and its verdict."""

from __future__ import annotations

import contextvars
import math
from collections.abc import Callable
from typing import Any

from .._clock import waiting
from .._clock.clock import Clock
from .._clock.managed import MUTEX, current
from .._clock.threads import Fenced
from .event import Event
from .journal import Journal
from .limits import Usage
from .text import duration
from .timeouts import Timeouts
from .verdicts import Finding, Unsupported


class Life:
    """One incarnation of the runtime, as the kernel sees it.

    Once it is ``dead`` it is behind the *fence*: its threads and ``finally`` blocks may still run, but
    every point raises ``Fenced`` for them, so nothing that they do reaches the world.
    """

    def __init__(self, core: Core, number: int, replica: int = 1) -> None:
        self.core, self.number, self.replica = core, number, replica
        self.dead = False
        self.refusals = 0
        self.programs: set[int] = set()
        """The other processes that it runs in, each with its descendants."""
        self.ports: set[int] = set()
        """Those of its connections to the world that it has reported itself."""


CALLER: contextvars.ContextVar[Life | None] = contextvars.ContextVar("incarnation", default=None)
"""The incarnation for which the current task works. It is ``None`` in the contract's own code."""


class Core:
    """``max_wait`` is the longest wait that the runtime declares, and ``max_requests`` its request limit."""

    def __init__(self, clock: Clock, timeouts: Timeouts, *, max_wait: float, max_requests: int) -> None:
        self.clock, self.timeouts = clock, timeouts
        self.journal = Journal()
        self.usage = Usage(self.journal, self.abort, max_requests)
        self.lives: list[Life] = []
        self.replica = 1
        """The replica that the contract's ``runtime`` stands for."""
        self.contract_thread = current()
        self.horizon = 2 * max_wait
        """A runtime that is silent for this many virtual seconds hangs."""
        self.quiet_since = 0.0
        self.background = {"network.refused"}
        """The points that a runtime may pass all the time without progress, as a health check does."""
        self.changes_nothing: set[str] = set()
        """The points that leave nothing behind for a successor."""
        self.progress = 0
        """How many events were at other points."""
        self.last_touch: Event | None = None
        """The latest of those that was the runtime's own doing."""
        clock.outside.progress = lambda: self.progress
        self.alike_until = math.inf
        """When the contract first asked which clock this is. Up to then, it takes as long on the real one."""
        self.finding: Finding | None = None
        """The verdict, if something other than the contract has ended the scenario."""
        self.on_abort: Callable[[], object] = lambda: None
        self.before_event: Callable[[], object] = lambda: None
        """Records first what another process has seen happen."""
        self.verdict_at: int | None = None
        """How many events the journal had when the contract ended. The teardown comes after them."""
        self.is_over = False

    @property
    def current(self) -> Life:
        """The latest life of the replica that the contract's ``runtime`` stands for."""
        return next((one for one in reversed(self.lives) if one.replica == self.replica), self.lives[-1])

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        if current() is self.contract_thread and CALLER.get() is None:
            seconds = self.horizon if timeout is None else timeout
            return await waiting.until(self.clock, condition, seconds, last=True)
        caller = self.admit()
        if condition():
            return True
        held = await waiting.until(self.clock, lambda: caller.dead or condition(), timeout, last=False)
        self.admit()
        return held

    async def sleep(self, seconds: float) -> None:
        if self.clock.is_real and seconds > self.timeouts.real and CALLER.get() is None:
            raise self.too_long()
        await self.until(lambda: False, seconds)

    def too_long(self) -> Unsupported:
        why = f", and {self.timeouts.real_because}" if self.timeouts.real_because else ""
        return Unsupported(
            f"It would take more than {duration(self.timeouts.real)} of real time{why}. "
            f"Raise --agent-real-limit{'' if why else ', or use virtual time'}."
        )

    def expect_silence(self, seconds: float) -> None:
        """The script makes the runtime wait this long, so that time does not count as hanging."""
        self.quiet_since = max(self.quiet_since, self.clock.now + seconds)

    def record(
        self, point: str, detail: str | Callable[[], str], data: dict[str, Any], *, quiet: bool = False
    ) -> Event:
        self.before_event()
        with MUTEX:
            event = Event(len(self.journal), self.clock.now, point, self.caller().number, data, detail, quiet)
            if not self.is_over:
                self.journal.append(event)
        if point not in self.background:
            self.progress += 1
            self.quiet_since = max(self.quiet_since, event.time)
            self.last_touch = self.last_touch if point.startswith("driver.") else event
            self.usage.count_event(event, self.progress)
        return event

    def note(self, point: str, detail: str = "", /, **data: Any) -> Event:
        return self.record(point, detail, data)

    def caller(self) -> Life:
        """The incarnation that the running code belongs to. It may be a dead one, of an earlier scenario."""
        by_task = CALLER.get()
        if by_task is not None and by_task.core is self:
            return by_task
        by_thread = current().owner
        return by_thread if isinstance(by_thread, Life) else self.current

    def admit(self) -> Life:
        """The caller, whose thread joins the scenario. A dead one gets ``Fenced``."""
        caller = self.caller()
        if not caller.dead:
            if (thread := current()).clock is None:
                self.clock.enlist(thread)
            return caller
        caller.refusals += 1
        if caller.refusals > 1000:  # it swallows every exception, and would spin
            current().freeze()
        raise Fenced

    def abort(self, finding: Finding, *, cause: BaseException | None = None) -> None:
        """End the scenario with this verdict, from any thread."""
        if self.finding is None and not self.is_over:
            finding.__cause__ = cause
            self.finding = finding
            for life in self.lives:
                life.dead = True
            self.on_abort()
