"""Where an incarnation's code runs: here, on threads of its own in the contract's process.

The contract never shares a thread with the runtime. So a runtime that blocks its loop, spins, or
cancels every task it can find harms nobody but itself.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import sys
import threading
from collections.abc import Callable
from typing import Any, cast

from .._clock import internals
from .._clock.locks import SimpleQueue
from .._clock.loops import new_loop
from .._clock.managed import ManagedThread, Owner, current
from .._clock.threads import Fenced
from .._kernel.core import CALLER, Life
from .._kernel.verdicts import Misuse
from .._services.disk import Disk
from .._services.own.functions import ToolFunctions
from .._services.sqlite import Sqlite
from .calls import Job, Outcome
from .disk_watch import DiskWatch
from .driver import Driver, TurnDriver, has_parameter, is_async, shows_events, starts_a_turn
from .function_watch import FunctionWatch
from .process import Host
from .service.driver import ServiceDriver, answer_as_a_user
from .sqlite_watch import SqliteWatch
from .view import has_fake


class _Thread:
    """A thread of the harness's that runs a runtime's code."""

    def __init__(self, owner: Owner) -> None:
        self.managed: ManagedThread | None = None
        self.owner = owner
        self.retired = False
        threading.Thread(target=self._main, name="agentcontracts-runtime", daemon=True).start()

    def _main(self) -> None:
        self.managed = current()
        self.managed.owner, self.managed.pinned = self.owner, True
        self.serve()

    def serve(self) -> None:
        raise NotImplementedError

    def is_idle(self) -> bool:
        raise NotImplementedError

    def retire(self) -> None:
        self.retired = True
        if self.managed is not None:
            self.managed.pending_exception = Fenced
            self.managed.wake()


class _Loop(_Thread):
    def __init__(self, owner: Owner, at_an_await: Callable[[], None] | None) -> None:
        self.loop = new_loop(at_an_await)
        if sys.platform == "win32":
            internals.replace_subprocess_maker(self.loop, _refuse_children)
        super().__init__(owner)

    def serve(self) -> None:
        asyncio.set_event_loop(self.loop)
        try:
            while not self.retired:
                with contextlib.suppress(SystemExit, KeyboardInterrupt):  # a runtime's task raised it
                    self.loop.run_forever()
        finally:
            for task in asyncio.all_tasks(self.loop):
                internals.forget_silently(task)
            self.loop.close()

    def retire(self) -> None:
        with contextlib.suppress(RuntimeError):  # it has closed already
            self.loop.call_soon_threadsafe(self.loop.stop)
        super().retire()

    def cancel_everything(self) -> None:
        for task in asyncio.all_tasks(self.loop):
            task.cancel()

    def is_idle(self) -> bool:
        is_parked = self.managed is not None and self.managed.asleep
        return is_parked and not internals.has_callbacks(self.loop) and not asyncio.all_tasks(self.loop)


class _Worker(_Thread):
    def __init__(self, owner: Owner) -> None:
        self.jobs: Any = SimpleQueue()
        self.occupied = False
        super().__init__(owner)

    def serve(self) -> None:
        while not self.retired:
            self.jobs.get()()

    def is_idle(self) -> bool:
        return not self.occupied


class Threads:
    def __init__(
        self, host: Host, driver: type[Driver], at_an_await: Callable[[], None] | None = None
    ) -> None:
        self._host, self._at_an_await = host, at_an_await
        self._on_loop = is_async(driver)
        self._driver = driver.__new__(driver)
        world = self._world = self._driver.world = host.view()
        self._watches: list[DiskWatch | SqliteWatch | FunctionWatch] = []
        if has_fake(world, Disk):
            self._watches.append(DiskWatch(world.tmp_path, world.disk.sync))
        if has_fake(world, Sqlite):
            self._watches.append(SqliteWatch(world))
        self._loop: _Loop | None = None
        self._workers: list[_Worker] = []
        self._tasks: dict[Job, asyncio.Task[None]] = {}

    def translate(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return getattr(self._driver, method)(*args, **kwargs)

    def start(self, job: Job) -> None:
        context = contextvars.Context()
        if isinstance(self._host, Life):
            context.run(CALLER.set, self._host)
        if self._on_loop or inspect.iscoroutinefunction(getattr(self._driver, job.method)):
            self._soon(lambda: self._spawn(job, context))
        else:
            worker = self._idle_worker()
            worker.occupied = True
            worker.jobs.put(lambda: context.run(self._run_plain, job, worker))

    def _invoke(self, job: Job) -> Any:
        if job.method == "setup":
            self._driver.__init__()  # type: ignore[misc]
        kwargs = dict(job.kwargs)
        method = getattr(self._driver, job.method)
        is_an_answer = job.method == "answer" and starts_a_turn(type(self._driver), "answer")
        if (job.method == "run" or is_an_answer) and shows_events(type(self._driver)):
            kwargs["caller"] = self._world.caller(kwargs.get("caller", -1))  # a resumed turn has none
        if is_an_answer and isinstance(self._driver, ServiceDriver):
            method = functools.partial(answer_as_a_user, self._driver)
        elif is_an_answer:
            kwargs = {name: value for name, value in kwargs.items() if has_parameter(method, name)}
        return method(*job.args, **kwargs)

    def _returned(self, job: Job, value: Any) -> Outcome[Any]:
        world = self._driver.world
        if job.method == "setup" and has_fake(world, ToolFunctions):  # which may have imported them
            declared = cast(TurnDriver, self._driver).tool_functions
            self._watches.append(FunctionWatch(declared, world.tool_functions))
        return Outcome(returned=True, value=value)

    def _run_plain(self, job: Job, worker: _Worker) -> None:
        try:
            outcome = self._returned(job, self._invoke(job))
        except BaseException as error:
            outcome = _failed(error)
        worker.occupied = False
        self._host.finish(job, outcome)

    def _spawn(self, job: Job, context: contextvars.Context) -> None:
        self._tasks[job] = asyncio.get_running_loop().create_task(self._run(job), context=context)
        self._tasks[job].add_done_callback(lambda _: self._forget(job))

    def _forget(self, job: Job) -> None:
        del self._tasks[job]
        # This counts only if the task was cancelled before its first step: a job ends once.
        self._host.finish(job, Outcome(cancelled=True))

    async def _run(self, job: Job) -> None:
        try:
            value = self._invoke(job)
            outcome = self._returned(job, await value if inspect.isawaitable(value) else value)
        except GeneratorExit:
            raise
        except BaseException as error:
            outcome = _failed(error)
        self._host.finish(job, outcome)

    def _soon(self, action: Callable[[], object]) -> None:
        if self._loop is None:
            self._loop = _Loop(self._host, self._at_an_await)
        with contextlib.suppress(RuntimeError):  # the watchdog has stopped it, and it has closed
            self._loop.loop.call_soon_threadsafe(action)

    def _idle_worker(self) -> _Worker:
        """The first one that is free: a connection opened in ``setup`` is then used from its own thread."""
        if not (idle := [worker for worker in self._workers if worker.is_idle()]):
            idle = [_Worker(self._host)]
            self._workers += idle
        return idle[0]

    def interrupt(self, job: Job) -> None:
        if job in self._tasks and self._tasks[job].get_loop() is internals.running_loop():
            self._tasks[job].cancel()  # at this very await
        else:
            self._soon(lambda: job in self._tasks and self._tasks[job].cancel())

    def logs(self) -> str:
        return ""  # pytest captures them itself

    def kill(self) -> None:
        if self._loop is not None and not self._loop.is_idle():
            self._soon(self._loop.cancel_everything)

    def is_busy(self) -> bool:
        return not all(thread.is_idle() for thread in (self._loop, *self._workers) if thread is not None)

    def close(self) -> None:
        while self._watches:
            self._watches.pop().close()
        for thread in filter(None, (self._loop, *self._workers)):
            thread.retire()


def _refuse_children(*args: object, **kwargs: object) -> None:
    """Only the proactor loop can start them on Windows, and the clock cannot see what that one waits for."""
    if (caller := CALLER.get()) is not None:
        caller.core.abort(Misuse("On Windows, asyncio cannot start a process in a scenario. Use WSL."))
    raise Fenced


def _failed(error: BaseException) -> Outcome[Any]:
    return Outcome(error=error, cancelled=isinstance(error, asyncio.CancelledError))
