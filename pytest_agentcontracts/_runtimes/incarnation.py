"""One life of the runtime, from its ``setup`` to its crash or its ``teardown``."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._clock.strands import MUTEX
from .._clock.threads import Fenced
from .._clock.waiting import run_blocking
from .._kernel.arguments import by_name
from .._kernel.journal import Event
from .._kernel.text import show
from .._kernel.verdicts import Misuse, Unsupported
from .calls import Call, Outcome
from .driver import TurnDriver, is_async
from .process import CALLER, Process
from .view import RuntimeWorld

if TYPE_CHECKING:
    from .._engine.world import World


class Incarnation:
    """A crash fences an incarnation: nothing that it does afterwards reaches the world.

    Its threads and ``finally`` blocks may still run, so every point refuses them, and its successor
    gets a copy of ``tmp_path`` as it was at the crash. The copy has a new path, because the dead
    one's open SQLite connection would otherwise delete the successor's journal when it closes.
    """

    def __init__(self, world: World, number: int, folder: Path | None) -> None:
        self.world, self.number = world, number
        self.dead = False
        self.refusals = 0
        self.setup: Call[None] | None = None
        self._folder = folder
        self._pending: list[Call[Any]] = []
        self._queued: list[Call[Any]] | None = []  # calls that wait for setup to end

    @functools.cached_property
    def process(self) -> Process:
        return self.world.spawn(self)

    @property
    def has_process(self) -> bool:
        return "process" in vars(self)

    @property
    def has_calls_in_progress(self) -> bool:
        return bool(self._pending)

    def view(self) -> RuntimeWorld:
        return RuntimeWorld(
            provider=self.world.provider.endpoint,
            max_rounds=self.world.max_rounds,
            fakes={name: type(fake) for name, fake in self.world.fakes.items()},
            port=lambda name: functools.partial(self.operate, name),
            folder=self.folder,
            cancel_tasks=self.cancel_turns,
        )

    async def operate(self, fake: str, operation: str, /, *args: Any, **kwargs: Any) -> Any:
        before = CALLER.get()
        CALLER.set(self)
        try:
            return await getattr(self.world.fakes[fake], operation)(*args, **kwargs)
        finally:
            CALLER.set(before)

    def folder(self) -> Path:
        if self._folder is None:
            self._folder = self.world.new_folder()
        return self._folder

    def boot(self) -> Call[None]:
        if self.setup is None:
            self.setup = self._open("setup", (), {})
            self.process.start(self.setup)
        return self.setup

    def call(
        self, method: str, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Call[Any]:
        self.boot()
        call = self._open(method, args, kwargs or {})
        with MUTEX:
            if self._queued is not None:
                self._queued.append(call)
                return call
        self.process.start(call)
        return call

    def _open(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call[Any]:
        call: Call[Any] = Call(self, method, args, kwargs)
        arguments = by_name(getattr(self.world.driver, method), args, kwargs)
        call.event = self.world.record(
            "driver.call",
            lambda: f"{method}({', '.join(show(value, 60) for value in arguments.values())})",
            {"method": method, "arguments": arguments, "call": call},
            quiet=method in ("setup", "teardown"),
        )
        self._pending.append(call)
        return call

    def finish(self, call: Call[Any], outcome: Outcome[Any]) -> None:
        """A call has ended. This is a point too, so that a crash can follow a return at once."""
        if self.dead or call not in self._pending:
            return
        self._pending.remove(call)

        async def end() -> None:
            call.end(outcome)

        passing = self.world.point(
            "driver.return",
            end,
            detail=lambda: f"{call.method} {outcome}",
            data={"method": call.method, "outcome": outcome, "call": call},
            quiet=call.event.quiet and outcome.returned,
            step=False,
            on_event=lambda event: setattr(outcome, "event", event),
        )
        with contextlib.suppress(Fenced), self.world.clock.undivided():
            run_blocking(passing)
        if not call.done:
            call.end(Outcome(crashed=True, event=self.world.journal.last or call.event))
        if call is self.setup and not self.dead:
            self._after_setup(outcome)

    def _after_setup(self, outcome: Outcome[Any]) -> None:
        with MUTEX:
            queued, self._queued = self._queued or [], None
        if outcome.returned:
            for call in queued:
                self.process.start(call)
        elif self.number == 1 and not any(event.fault for event in self.world.journal):
            self.world.abort(Misuse(f"The driver's setup {outcome}"), cause=outcome.error)
        else:  # refusing to start on damaged or failing storage is the runtime's own choice
            for call in queued:
                self.finish(call, Outcome(error=outcome.error))
            self.world.crash()

    def cancel(self, call: Call[Any]) -> Event:
        driver = self.world.driver
        has_own = issubclass(driver, TurnDriver) and driver.cancel is not TurnDriver.cancel
        if not has_own and not is_async(driver):
            raise Unsupported(f"A plain {call.method}() cannot be cancelled: define cancel() on the driver.")
        event = self.world.note("user.cancel", call.method, call=call)
        if self.dead or call.done:
            return event
        if self._queued is not None and call in self._queued:
            self._queued.remove(call)
            self.finish(call, Outcome(cancelled=True))
        elif has_own:
            self.call("cancel")
        else:
            self.process.interrupt(call)
        return event

    def cancel_turns(self) -> None:
        for call in self._pending:
            if call.method in ("run", "resume"):
                self.process.interrupt(call)

    def die(self, event: Event) -> None:
        self.dead = True
        pending, self._pending = self._pending, []
        for call in pending:
            call.end(Outcome(crashed=True, event=event))
        if self.has_process:
            self.process.kill()

    def bequeath(self) -> Path | None:
        """A copy of the folder as it is now."""
        if self._folder is None:
            return None
        copy = self.world.new_folder()
        try:
            shutil.copytree(self._folder, copy, symlinks=True, dirs_exist_ok=True, copy_function=_copy_file)
        except shutil.Error as problem:
            if lost := [reason for source, _, reason in problem.args[0] if os.path.lexists(source)]:
                self.world.abort(Misuse(f"world.tmp_path could not be copied at a crash: {lost[0]}"))
        return copy


def _copy_file(source: str, target: str) -> None:
    if not os.path.isfile(source):  # a socket or a pipe does not outlive a crash
        return
    try:
        shutil.copy2(source, target)
    except PermissionError:
        if not source.endswith("-shm"):  # Windows locks it, and SQLite builds it anew
            raise
