"""One life of the runtime, from its ``setup`` to its crash or its ``teardown``."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._clock.clock import Clock
from .._clock.managed import MUTEX
from .._clock.outside import Pace
from .._clock.paced import RealClock
from .._clock.threads import Fenced
from .._clock.waiting import run_blocking
from .._http.endpoint import Endpoint
from .._http.loopback import Loopback
from .._kernel.arguments import by_name, spread
from .._kernel.context import Context
from .._kernel.core import Core, Life
from .._kernel.event import Event
from .._kernel.fake import Fake, operate
from .._kernel.points import AWAIT, Points
from .._kernel.text import show
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse, Unsupported
from .calls import Call, Job, Outcome
from .clients.choice import client_for
from .clients.client import Client
from .driver import ChannelDriver, Driver, TurnDriver, is_async, shows_events, starts_a_turn
from .process import Process
from .profile import Profile
from .service.driver import takes_a_timeout
from .threads import Threads
from .view import RuntimeWorld, fresh_id


class Launcher(ABC):
    """A kind of runtime: it says where and how each incarnation of a driver runs."""

    is_remote = False
    """The driver runs in another process, which a crash really kills."""
    is_disposable = False
    """The contract's process ends with the scenario, so nothing in it has to be put back."""
    keeps_real_time = False
    """Its waits cannot be seen, so the scenario needs the real clock."""

    def __init__(self, driver: type[Driver]) -> None:
        self.driver = driver

    @abstractmethod
    def launch(self, incarnation: Incarnation) -> Process: ...

    @property
    def takes_a_timeout(self) -> bool:
        """Whether the runtime is handed ``${timeout}``."""
        return takes_a_timeout(self.driver)

    def clock(self, timeouts: Timeouts, pace: Pace | None) -> Clock:
        """A new clock for one scenario."""
        return RealClock() if timeouts.real_clock or self.keeps_real_time else Clock(pace)

    def separate(self) -> None:  # noqa: B027 - most kinds have nothing to do
        """An incarnation needs a process of its own: it is about to die, or to live beside another."""


class OnThreads(Launcher):
    """The driver runs in the contract's own process."""

    def launch(self, incarnation: Incarnation) -> Process:
        return Threads(incarnation, self.driver, incarnation.pass_an_await)


@dataclass(frozen=True)
class Surroundings:
    """What all incarnations of one scenario have around them."""

    core: Core
    context: Context
    launcher: Launcher
    fakes: Mapping[str, Fake]
    loopback: Loopback
    provider: Endpoint
    fallback: Endpoint
    origin_variables: Mapping[str, str]
    unique: str
    new_ids: bool
    max_rounds: Callable[[], int]
    budget: Callable[[], int | None]
    timeout: Callable[[], int]
    folder: Callable[[], Path]
    crash: Callable[[Life], None]
    points: Points


class Incarnation(Life):
    """Starts the contract's calls on the driver, and journals how they end."""

    def __init__(self, around: Surroundings, number: int, replica: int = 1) -> None:
        super().__init__(around.core, number, replica)
        self.around, self.driver = around, around.launcher.driver
        self.setup: Call[None] | None = None
        self.is_killed = self.is_shutting_down = self.is_paused = False
        self._profile = Profile(self.driver)
        self._folder: Path | None = None
        self._pending: dict[Job, Call[Any]] = {}
        self._queued: list[Job] | None = []  # they wait for setup to end

    @functools.cached_property
    def _client(self) -> Client:
        return client_for(self, self, self.driver, self.around.fakes)

    @functools.cached_property
    def process(self) -> Process:
        return self.around.launcher.launch(self)

    @property
    def has_process(self) -> bool:
        return "process" in vars(self)

    @property
    def has_calls_in_progress(self) -> bool:
        return bool(self._pending)

    def view(self) -> RuntimeWorld:
        fakes = self.around.fakes
        return RuntimeWorld(
            provider=self.around.provider,
            fallback=self.around.fallback,
            max_rounds=self.around.max_rounds(),
            budget=self.around.budget(),
            timeout=self.around.timeout(),
            unique=self.around.unique,
            fakes={name: type(fake) for name, fake in fakes.items()},
            port=lambda name: functools.partial(operate, self, fakes[name]),
            folder=self.folder,
            cancel_tasks=self.cancel_turns,
        )

    def folder(self) -> Path:
        if self._folder is None:
            if self.dead:  # it must not be handed its successor's
                raise Fenced
            self._folder = self.around.folder()
        return self._folder

    def boot(self) -> Call[None]:
        if self.setup is None:
            self.setup = self._open(Job("setup", (), {}))
            self.process.start(self.setup.job)
        return self.setup

    def call(
        self, method: str, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Call[Any]:
        self.boot()
        call = self._open(Job(method, args, dict(kwargs or {})))
        if self._needs_a_fresh_session(method) and len(args) < 2:
            call.job.kwargs["session"] = fresh_id(
                self.around.unique, call.job.kwargs.get("session", "default")
            )
        with MUTEX:
            if self._queued is not None:
                self._queued.append(call.job)
                return call
        self._client.start(call.job)
        return call

    def _needs_a_fresh_session(self, method: str) -> bool:
        """Sessions in a real database outlive the scenario, and so need names that no other one has."""
        if "many_sessions" not in self.driver.features or self._profile.is_service:
            return False
        is_real = self._profile.has_a_real_upstream
        parameters = inspect.signature(getattr(self.driver, method)).parameters
        return is_real and (method == "run" or (method == "resume" and "session" in parameters))

    def _open(self, job: Job) -> Call[Any]:
        call: Call[Any] = Call(self.core, job, self._cancel)
        method = getattr(self.driver, job.method)
        is_a_turn = job.method != "resume" and starts_a_turn(self.driver, job.method)
        method = TurnDriver.answer if is_a_turn and job.method == "answer" else method
        caller = {"caller": None} if is_a_turn and shows_events(self.driver) else {}
        has_an_id = job.method == "run" and is_a_turn and "message_ids" in self.driver.features
        unsaid = caller | ({"message_id": None} if has_an_id and "message_id" not in job.kwargs else {})
        given = spread(method, by_name(method, job.args, job.kwargs | unsaid))
        arguments = {name: value for name, value in given.items() if name not in unsaid}
        labels = {
            name: f"{name}=" if job.method == "run" and name in job.kwargs else "" for name in arguments
        }
        call.event = self.core.record(
            "driver.call",
            self._client.describe(job)
            or (
                lambda: f"{job.method}({', '.join(labels[one] + show(arguments[one], 60) for one in labels)})"
            ),
            {"method": job.method, "arguments": arguments, "call": call},
            quiet=job.method in ("setup", "teardown"),
        )
        call.event.incarnation = self.number
        if caller:  # only a number crosses to the driver's process, which makes a `Caller` of it
            job.kwargs["caller"] = call.event.seq
        if has_an_id:  # it is the same in each run, unless it may outlive the scenario in a real database
            outlives = self._profile.is_service or self._profile.has_a_real_upstream
            name = arguments.setdefault("message_id", f"of turn {call.event.seq}")
            job.kwargs["message_id"] = fresh_id(self.around.unique if outlives else "", f"message {name}")
        self._pending[job] = call
        return call

    def finish(self, job: Job, outcome: Outcome[Any]) -> None:
        """A call has ended. This is a point too, so that a crash can follow a return at once."""
        if self.dead or self._client.takes(job, outcome) or (call := self._pending.pop(job, None)) is None:
            return

        async def end() -> None:
            call.end(outcome)

        def note(event: Event) -> None:
            outcome.event, event.incarnation = event, self.number

        passing = self.around.context.point(
            "driver.return",
            end,
            detail=lambda: f"{call.method} {outcome}",
            data={"method": call.method, "outcome": outcome, "call": call},
            quiet=call.event.quiet and outcome.returned,
            step=False,
            on_event=note,
        )
        with contextlib.suppress(Fenced), self.core.clock.undivided():
            run_blocking(passing)
        if not call.done:
            call.end(Outcome(crashed=True, event=self.core.journal.last or call.event))
        if call is self.setup and not self.dead:
            self._after_setup(outcome)

    def pass_an_await(self) -> None:
        async def go_on() -> None:
            pass

        if self.around.points.watches_awaits and self._pending and self._queued is None and not self.dead:
            with contextlib.suppress(Fenced), self.core.clock.undivided():
                run_blocking(self.around.context.point(AWAIT, go_on, quiet=True, step=False))

    def _after_setup(self, outcome: Outcome[Any]) -> None:
        with MUTEX:
            queued, self._queued = self._queued or [], None
        if outcome.returned:
            for job in queued:
                self._client.start(job)
        elif isinstance(outcome.error, Misuse):
            self.core.abort(outcome.error)
        elif self.number == 1 and not any(event.fault for event in self.core.journal):
            self.core.abort(
                Misuse(f"The driver's setup {outcome}{_advice(outcome.error)}"), cause=outcome.error
            )
        else:  # refusing to start on damaged or failing storage is the runtime's own choice
            for job in queued:
                self.finish(job, Outcome(error=outcome.error))
            self.around.crash(self)

    def note(self, point: str, detail: str = "", /, **data: Any) -> Event:
        """Journal something that happens to this incarnation, whoever brings it about."""
        event = self.core.note(point, detail, **data)
        event.incarnation = self.number
        return event

    def _cancel(self, call: Call[Any]) -> Event:
        has_own = self._profile.has_own_cancel
        if not has_own and issubclass(self.driver, ChannelDriver):
            raise Unsupported("A chat has no stop button: if the runtime has a command, define cancel().")
        if not has_own and not is_async(self.driver):
            raise Unsupported(f"A plain {call.method}() cannot be cancelled: define cancel() on the driver.")
        if not has_own and "detached" in self.driver.features:
            raise Unsupported("A detached run is not stopped by a disconnect: define cancel() on the driver.")
        event = self.note("user.cancel", call.method, call=call)
        if self.dead or call.done:
            return event
        if self._queued is not None and call.job in self._queued:
            self._queued.remove(call.job)
            self.finish(call.job, Outcome(cancelled=True))
        elif has_own:
            self._client.cancelled(call.job, self.call("cancel"))
        else:
            self._client.interrupt(call.job)
            self._client.cancelled(call.job, None)
        return event

    def cancel_turns(self) -> None:
        for job in list(self._pending):
            if job.method in ("run", "resume", "answer"):
                self._client.interrupt(job)

    def interrupt_all(self) -> None:
        for job in list(self._pending):
            self._client.interrupt(job)

    def die(self, event: Event) -> None:
        self.dead = self.is_killed = True
        self.core.clock.resume(self)
        pending, self._pending = self._pending, {}
        for call in pending.values():
            call.end(Outcome(crashed=True, event=event))
        if self.has_process:
            self._client.close()
            self.process.kill()


def _advice(error: BaseException | None) -> str:
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, KeyError) else None
    if not frames or frames[-1].filename not in ("<frozen os>", os.__file__):
        return ""
    return (
        ". That environment variable is not set. If it is the address of a service, name it in `upstreams`. "
        "Otherwise set it, which a ServiceDriver does in `env`."
    )
