"""One of the processes that a runtime is deployed as, and what an operator or a network can do to it."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import Any

from .._kernel.core import Core
from .._kernel.event import Event
from .._kernel.faults import Rule, fail
from .._kernel.points import Points
from .._kernel.verdicts import Misuse, Unsupported
from .calls import Call, Outcome
from .incarnation import Incarnation
from .lives import Lives, Runtime
from .profile import Profile
from .service.commands import set_paused

LEEWAY = 1.0
"""The seconds by which SIGKILL follows the grace, so that a drain of just that length gets to its end."""


class Replica:
    """A place in the deployment, which has one incarnation at a time. It is ``world.replica(number)``.

    Replicas share the world, ``tmp_path`` and the clock. ``runtime`` is this one's driver, and the first call
    on it starts it::

        first, second = world.replica(1), world.replica(2)
        await first.runtime.run("Hi")
        await first.terminate()
        await second.runtime.run("Are you still there?")
    """

    def __init__(self, core: Core, points: Points, lives: Lives, number: int) -> None:
        if number not in (1, 2):
            raise Misuse(f"A scenario has the replicas 1 and 2, and no {number!r}.")
        if number == 2 and "replicas" not in lives.driver.features:
            raise Unsupported("The driver does not declare the feature 'replicas'.")
        self.number = number
        self.runtime: Any = Runtime(lives, number)
        self._core, self._points, self._lives = core, points, lives

    @property
    def is_up(self) -> bool:
        """Whether it has been started, and has not died since."""
        latest = self._lives.latest_of(self.number)
        return latest is not None and latest.setup is not None and not latest.dead

    def did(self, event: Event) -> bool:
        """Whether the event is of one of its incarnations. It can be the ``where`` of a fault."""
        return self._core.lives[event.incarnation - 1].replica == self.number

    def take_over(self) -> None:
        """Have the contract's ``runtime``, ``world.crash()`` and ``world.restart()`` stand for this one."""
        self._core.replica, self._lives.alternating = self.number, ()

    async def start(self) -> Outcome[None]:
        """Set it up, unless it is up."""
        return await self._living().boot().wait()

    def crash(self) -> None:
        """SIGKILL."""
        if (latest := self._lives.latest_of(self.number)) is not None:
            self._lives.crash(latest)

    def terminate(self) -> Awaitable[None]:
        """SIGTERM: its driver's ``shutdown`` is called. It dies when that ends, or else after its ``grace``.

        That goes on whether or not the result is awaited, which waits until it is gone.
        """
        if not Profile(self._lives.driver).has_shutdown:
            raise Unsupported("It needs `shutdown()` on the driver, which does what SIGTERM does.")
        self._lives.separate()
        victim = self._living()
        victim.is_shutting_down = True
        victim.note("runtime.sigterm", f"SIGKILL follows in {victim.driver.grace:g} s")
        return asyncio.ensure_future(self._await_exit(victim, victim.call("shutdown")))

    async def _await_exit(self, victim: Incarnation, shutdown: Call[None]) -> None:
        await self._core.until(lambda: shutdown.done, victim.driver.grace + LEEWAY)
        if shutdown.done and Profile(victim.driver).is_service:  # its clients read what it has sent
            await self._core.until(lambda: not victim.has_calls_in_progress, 0.1)
        self._lives.crash(victim)

    def cancel(self, turn: Call[Any]) -> Event:
        """The user's stop of a turn reaches this replica, wherever that turn runs."""
        if not Profile(self._lives.driver).has_own_cancel:
            raise Unsupported("A stop goes with the turn's own connection, unless the driver has cancel().")
        incarnation = self._living()
        event = incarnation.note("user.cancel", turn.method, call=turn)
        incarnation.call("cancel")
        return event

    def cut_off(self) -> Rule:
        """Fail all that it asks of the store, until the rule is lifted."""
        self._living().note("runtime.cut_off", "from the store")
        return self._points.inject("store.*", fail(), nth=1, times=None, where=self.did, optional=True)

    def pause(self) -> None:
        """Stop it until ``resume``, as a frozen virtual machine is. Time goes on, and so do its deadlines."""
        if self._core.clock.is_real:
            raise Unsupported("Only the virtual clock can pause a replica.")
        incarnation = self._living()
        incarnation.is_paused = True
        incarnation.note("runtime.pause")
        set_paused(incarnation, True)
        self._core.clock.pause(incarnation)

    def resume(self) -> None:
        """Let it go on after ``pause``."""
        if (incarnation := self._lives.latest_of(self.number)) is None or not incarnation.is_paused:
            return
        incarnation.is_paused = False
        incarnation.note("runtime.resume")
        set_paused(incarnation, False)
        self._core.clock.resume(incarnation)

    def _living(self) -> Incarnation:
        return self._lives.living(self.number)
