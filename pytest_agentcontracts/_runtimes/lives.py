"""The runtime through one scenario: its first incarnation, its crashes, and their successors."""

from __future__ import annotations

from typing import Any

from .._clock.managed import as_harness
from .._clock.threads import Fenced
from .._kernel.core import Core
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
        self._core, self._launcher = core, launcher

    def begin(self, around: Surroundings) -> None:
        """Add an incarnation. Its driver is built at the first call on it."""
        self.incarnations.append(Incarnation(around, len(self.incarnations) + 1))
        self._core.lives.append(self.newest)

    @property
    def newest(self) -> Incarnation:
        return self.incarnations[-1]

    def living(self) -> Incarnation:
        """The newest incarnation. After a crash, that is its successor."""
        if self.newest.dead and not self._core.is_over and self._core.finding is None:
            self.begin(self.newest.around)
            self._core.note("runtime.restart")
        return self.newest

    def crash(self) -> None:
        victim = self.newest
        if serves_a_command(self.driver):
            kill_command(self._core.clock)
        elif victim.setup is not None and not victim.dead:
            self._launcher.before_crash()
        if victim.dead:
            return
        with self._core.clock.undivided():  # or a slow disk would let the successor start without its folder
            victim.die(self._core.note("runtime.crash"))
            try:
                if not self._launcher.is_remote:
                    with as_harness():  # this may be the runtime's thread, whose use of files is watched
                        self.folders.snapshot()
            except Misuse as problem:
                self._core.abort(problem)
            victim.around.loopback.hang_up()
            for fake in victim.around.fakes.values():
                fake.crashed(victim.number)

    def translate(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Ask one of the driver's pure methods."""
        try:
            return self.newest.process.translate(method, args, kwargs)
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
    """A contract's ``runtime``: the driver of whichever incarnation is the current one."""

    def __init__(self, lives: Lives) -> None:
        self._lives = lives

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._lives.driver, name)
        if not callable(member):
            return member
        if is_translation(self._lives.driver, name):
            return lambda *args, **kwargs: self._lives.translate(name, *args, **kwargs)
        return lambda *args, **kwargs: self._lives.living().call(name, args, kwargs)
