"""The runtime through one scenario: its incarnations, their crashes, and their successors."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, cast

from .._clock import system
from .._clock.managed import as_harness
from .._clock.threads import Fenced
from .._kernel.core import Core, Life
from .._kernel.text import describe_error
from .._kernel.verdicts import Misuse
from .driver import is_async, is_translation
from .folders import Folders
from .incarnation import Incarnation, Launcher, Surroundings
from .process import log_tail
from .service.commands import kill_command
from .service.driver import serves_a_command


class Lives:
    def __init__(self, core: Core, launcher: Launcher) -> None:
        self.driver, self.is_async = launcher.driver, is_async(launcher.driver)
        self.folders = Folders()
        self.incarnations: list[Incarnation] = []
        self.alternating: Collection[str] = ()
        """The methods whose calls go to the two replicas in turn."""
        self._core, self._launcher = core, launcher
        self._has_alternated = False
        self._last_death: tuple[float, Life] | None = None

    def begin(self, around: Surroundings, replica: int = 1) -> None:
        """Add an incarnation. Its driver is built at the first call on it."""
        self.incarnations.append(Incarnation(around, len(self.incarnations) + 1, replica))
        self._core.lives.append(self.newest)

    @property
    def newest(self) -> Incarnation:
        return self.incarnations[-1]

    @property
    def current(self) -> Incarnation:
        return cast(Incarnation, self._core.current)

    @property
    def has_calls_in_progress(self) -> bool:
        return any(one.has_calls_in_progress for one in self.incarnations)

    def alive(self) -> list[Incarnation]:
        return [one for one in self.incarnations if not one.dead]

    def latest_of(self, replica: int) -> Incarnation | None:
        return next((one for one in reversed(self.incarnations) if one.replica == replica), None)

    def living(self, replica: int | None = None) -> Incarnation:
        """A replica's incarnation, by default the current one's. After a crash, that is its successor."""
        replica = replica or self._core.replica
        latest = self.latest_of(replica)
        if (latest is None or latest.dead) and not self._core.is_over and self._core.finding is None:
            if latest is None:
                self.separate()
            self.begin(self.newest.around, replica)
            self.newest.note(*(("runtime.restart",) if latest else ("runtime.join", f"replica {replica}")))
        return self.latest_of(replica) or self.newest

    def route(self, method: str) -> Incarnation:
        """Where a call on the contract's ``runtime`` goes."""
        if method in self.alternating:
            if self._has_alternated:
                self._core.replica = 2 if self._core.replica == 1 else 1
            self._has_alternated = True
        return self.living()

    def at_port(self, port: int) -> Life:
        """The incarnation that has a connection from this port. One that nobody has may be of the dead."""
        if self.latest_of(2) is None:
            return self.current
        for one in self.alive():
            if port in one.ports:
                return one
        lives = {
            pid: one
            for one in self.alive()
            for root in one.programs
            for pid in (root, *system.descendants_of(root))
        }
        if (seen := self._core.clock.page.process_at(port)) in lives:
            return lives[seen]
        for pid, one in lives.items():  # this reads the machine's whole table of sockets each time
            if port in system.ports_of(pid):
                return one
        death = self._last_death
        return death[1] if death and self._core.clock.now - death[0] < 1e-3 else self.current

    def separate(self) -> None:
        """See ``Launcher.separate``. A command is a process of its own anyway."""
        if not serves_a_command(self.driver):
            self._launcher.separate()

    def crash(self, life: Life | None = None) -> None:
        victim = cast(Incarnation, life or self.current)
        if serves_a_command(self.driver):
            kill_command(victim)
        if victim.dead:
            return
        if victim.setup is not None:
            self.separate()
        is_alone = self.alive() == [victim]
        self._last_death = self._core.clock.now, victim
        with self._core.clock.undivided():  # or a slow disk would let the successor start without its folder
            victim.die(victim.note("runtime.crash", "it is gone" if victim.is_shutting_down else ""))
            try:
                if is_alone and not self._launcher.is_remote:
                    with as_harness():  # this may be the runtime's thread, whose use of files is watched
                        self.folders.snapshot()
            except Misuse as problem:
                self._core.abort(problem)
            victim.around.loopback.hang_up(None if is_alone else victim)
            for fake in victim.around.fakes.values():
                fake.crashed(victim.number)

    def translate(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Ask one of the driver's pure methods."""
        try:
            asking = self._core.caller()  # the other replica may be dead, or paused
            is_fit = asking.core is self._core and not asking.dead
            return cast(Incarnation, asking if is_fit else self.current).process.translate(
                method, args, kwargs
            )
        except Exception as error:
            self._core.abort(Misuse(f"The driver's {method}() raised {describe_error(error)}"), cause=error)
            raise Fenced from None

    def logs(self) -> str:
        """What the runtime has written to standard error, if it runs in other processes."""
        return "".join(one.process.logs() for one in self.incarnations if one.has_process)

    def log_tail(self) -> str:
        """The end of that, for a message."""
        return log_tail(self.logs())

    def is_busy(self) -> bool:
        return any(one.process.is_busy() for one in self.incarnations if one.has_process)

    def shut(self) -> None:
        """Fence every incarnation, and journal no more."""
        if self._core.is_over:
            return
        self._core.is_over = True
        for incarnation in self.incarnations:
            incarnation.die(self._core.note("scenario.end"))

    def close(self) -> None:
        for incarnation in self.incarnations:
            if incarnation.has_process:
                incarnation.process.close()
        self.folders.remove()


class Runtime:
    """A contract's ``runtime``: the driver of the current incarnation, or else of one replica's."""

    def __init__(self, lives: Lives, replica: int | None = None) -> None:
        self._lives, self._replica = lives, replica

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._lives.driver, name)
        if not callable(member):
            return member
        if is_translation(self._lives.driver, name):
            return lambda *args, **kwargs: self._lives.translate(name, *args, **kwargs)
        return lambda *args, **kwargs: self._incarnation_for(name).call(name, args, kwargs)

    def _incarnation_for(self, method: str) -> Incarnation:
        return self._lives.living(self._replica) if self._replica else self._lives.route(method)
