"""An incarnation that runs in a child process.

With virtual time the two sides move in lockstep. A thread here stands for the child: it is busy until the
child says that it is idle, and then parks until the child's next timer, or until there is news for it.
"""

from __future__ import annotations

import asyncio
import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any, cast

from ..._clock import managed, preload
from ..._clock.keeper import TICK
from ..._clock.managed import MUTEX, ManagedThread, as_harness, current
from ..._clock.threads import Fenced
from ..._http.background import services
from ..._http.loopback import DELIVERY
from ..._kernel.core import CALLER
from ..._kernel.fake import operate
from ..._kernel.text import describe_error
from ..._kernel.verdicts import Finding, Misuse, Violation, unknown
from ..._services.provider.service import Provider
from ..calls import Job, Outcome
from ..driver import is_translation, kind_of
from ..environs import note_environments
from ..incarnation import Incarnation
from . import seeding, values
from .activity import Activity
from .children import GUARD
from .pipe import Ended, Message, Pipe


class Bridge:
    """``codec`` is ``pickled`` for one of the harness's own workers, which has the driver's very class."""

    def __init__(
        self, incarnation: Incarnation, pipe: Pipe, give_back: Callable[[Pipe], None], codec: Any = values
    ) -> None:
        self._incarnation, self._around, self._core = incarnation, incarnation.around, incarnation.core
        self._pipe, self._give_back = pipe, give_back
        self._codec, self._is_worker = codec, codec is not values
        self._kind = incarnation.driver if self._is_worker else kind_of(incarnation.driver)
        self._numbers = itertools.count()
        self._lockstep = not self._core.clock.is_real
        self._log_start = self._pipe.log_of_others
        self._calls: dict[int, Job] = {}
        self._operations: dict[object, asyncio.Task[None]] = {}
        self._outbox: list[Message] = []
        self._seen = self._around.loopback.activity
        self._due: float | None = None
        self._idle = self._stopped = self._ended = False
        self._activity = Activity(self._core.clock, pipe)
        incarnation.programs.add(pipe.pid)
        self._pipe.send(self._start_message())
        provider = cast(Provider, self._around.fakes[Provider.name])
        provider.on_new_key.append(
            lambda key: None if self._stopped else self._post({"type": "key", "api_key": key})
        )
        threading.Thread(target=self._main, name="agentcontracts-child", daemon=True).start()

    def _start_message(self) -> Message:
        around, now = self._around, self._core.clock.now
        return {
            "type": "start",
            "driver": self._incarnation.driver.__name__,
            "incarnation": self._incarnation.number,
            "virtual_time": self._lockstep,
            "now": now,
            "date": self._core.clock.page.shared.date // 10**9,
            "provider": vars(around.provider),
            "fallback": vars(around.fallback),
            "unique": around.unique,
            "new_ids": around.new_ids,
            "origins": around.origin_variables,
            "max_rounds": around.max_rounds(),
            "budget": around.budget(),
            "timeout": around.timeout(),
            "clock": self._core.clock.variables(os.environ),
            "careful": self._core.clock.outside.pace.careful,
            "tmp_path": str(self._incarnation.folder()),
            "fakes": {
                name: {one: values.parameters_of(method) for one, method in fake.operations.items()}
                for name, fake in around.fakes.items()
                if fake.operations
            },
        }

    # What the incarnation asks for

    def start(self, call: Job) -> None:
        number = next(self._numbers)
        self._calls[number] = call
        arguments = self._codec.encode_arguments(getattr(self._kind, call.method), call.args, call.kwargs)
        if self._defines(call.method) or call.method == "setup":
            self._post({"type": "call", "id": number, "method": call.method, "args": arguments})
        else:
            self._incarnation.finish(call, Outcome(error=NotImplementedError(call.method)))

    def _defines(self, method: str) -> bool:
        driver = self._incarnation.driver
        is_default = is_translation(driver, method) and getattr(driver, method) is getattr(
            kind_of(driver), method, None
        )
        return not is_default if self._is_worker else method in vars(driver)

    def interrupt(self, call: Job) -> None:
        for number, running in list(self._calls.items()):
            if running is call:
                self._post({"type": "interrupt", "id": number})

    def translate(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        definition = getattr(self._kind, method)
        if not self._defines(method):
            return definition(self._incarnation.driver, *args, **kwargs)
        self._pipe.send(
            {"type": "ask", "method": method, "args": self._codec.encode_arguments(definition, args, kwargs)}
        )
        with as_harness():
            answer = self._pipe.receive(self._core.timeouts.startup, answer=True)
        if answer is None:
            raise self._pipe.problem("stopped answering")
        if "error" in answer:
            raise self._codec.decode_error(answer["error"], ())
        return self._codec.decode_result(definition, answer.get("value"))

    def logs(self) -> str:
        return self._pipe.logs(self._log_start)

    def kill(self) -> None:
        """A crash is a real SIGKILL. At the end of a scenario, a child that can start afresh is kept."""
        if self._stopped:
            return
        self._stopped = True
        self._activity.end()
        reusable = self._core.is_over and self._idle and (self._pipe.hello or {}).get("reusable")
        if not reusable or self._core.finding is not None:
            self._pipe.kill()
        services().soon(self._core.clock, self._abandon_all)

    def is_busy(self) -> bool:
        return bool(self._calls) if not self._stopped else not self._ended

    def close(self) -> None:
        note_environments([] if self._is_worker or not self._pipe.is_alive else [self._pipe.pid])
        if self._ended and self._is_fresh_again():
            self._pipe.log_of_others = self._pipe.log_size()
            self._give_back(self._pipe)
        else:
            self._pipe.kill()

    def _is_fresh_again(self) -> bool:
        self._pipe.on_message = lambda: None
        self._pipe.send({"type": "end"})
        try:
            while (message := self._pipe.receive(2) if self._pipe.is_alive else None) is not None:
                if message["type"] == "ended":
                    return message.get("clean") is True
        except Misuse:
            pass
        return False

    def _post(self, message: Message) -> None:
        if self._lockstep:
            with MUTEX:
                self._outbox.append(message)
        else:
            self._pipe.send(message)

    # The thread that stands for the child

    def _main(self) -> None:
        thread = current()
        thread.owner, thread.pinned, thread.is_harness = self._incarnation, True, True
        preload.keep_real_time(True)
        try:
            self._pipe.greet(self._core.timeouts.startup)
            if not self._lockstep:
                self._pipe.on_message = thread.wake
            while not self._stopped:
                self._take_turn() if self._lockstep else self._take_news()
                self._rest(thread)
        except Ended as problem:
            if self._incarnation.is_shutting_down:
                self._around.crash(self._incarnation)
            else:
                self._give_up(self._blame(problem) if self._is_worker and self._pipe.hello else problem)
        except Misuse as problem:
            self._give_up(problem)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            self._give_up(self._pipe.problem(f"sent a message that cannot be used: {describe_error(error)}"))
        finally:
            self._ended = True

    def _blame(self, ending: Ended) -> Violation:
        """An exit takes with it every other conversation that the process was serving."""
        observed = f"it exited, or was killed by a signal.{self._pipe.log_tail()}"
        event = None if self._stopped else self._core.note("runtime.exit")
        return Violation("the runtime's process stays alive", observed, event, way="exits")

    def _give_up(self, problem: Finding) -> None:
        if not self._stopped:
            self._incarnation.is_killed = True
            self._core.abort(problem)

    def _take_news(self) -> None:
        while (message := self._pipe.receive(0)) is not None:
            self._handle(message)
        self._idle = True

    def _take_turn(self) -> None:
        """Hand over the news, and wait until the child is idle and no bytes are on their way."""
        loopback, deadline = self._around.loopback, managed.real_monotonic() + DELIVERY
        while not self._stopped:
            self._idle, self._seen = False, loopback.activity
            with MUTEX:
                news, self._outbox = self._outbox, []
            moment = {"type": "time", "now": self._core.clock.now, "progress": self._core.progress}
            self._activity.begin_turn()
            self._pipe.send(moment, *news, {"type": "settle"})
            if (idle := self._await_idle()).get("busy"):
                continue
            self._activity.end_turn(idle)
            self._idle, self._due = True, idle.get("next")
            self._incarnation.ports = {one["port"] for one in idle.get("connections") or ()}
            if idle.get("connections") is None or not loopback.is_behind(
                idle["connections"], self._incarnation
            ):
                return
            if managed.real_monotonic() > deadline:
                loopback.excuse()
            managed.real_sleep(0.0005)

    def _await_idle(self) -> Message:
        while not self._stopped:
            message = self._pipe.receive(10 * TICK)
            if message is not None and message["type"] == "idle":
                if message.get("drew"):
                    seeding.note_a_childs_draw()
                return message
            if message is not None:
                self._handle(message)
        return {}

    def _rest(self, thread: ManagedThread) -> None:
        def has_news() -> bool:
            unseen = self._lockstep and self._seen != self._around.loopback.activity
            return (
                self._stopped
                or bool(self._outbox)
                or unseen
                or not self._pipe.inbox.empty()
                or self._activity.is_stale()
            )

        left = None if self._due is None else self._due - self._core.clock.now
        if thread.clock is None:
            raise Fenced
        thread.park_watching(has_news, left)

    def _handle(self, message: Message) -> None:
        match message["type"]:
            case "return":
                call = self._calls.pop(message["id"])
                self._incarnation.finish(call, self._outcome(call, message))
            case "operate":
                work = self._prepare(message)
                services().soon(self._core.clock, lambda: self._begin(message["id"], *work))
            case "abandon":
                services().soon(self._core.clock, lambda: self._abandon(message["id"]))
            case "problem":
                raise Misuse(str(message["message"]))
            case "refused":
                GUARD.record(str(message["host"]), int(message.get("port", 0)))

    def _outcome(self, call: Job, message: Message) -> Outcome[Any]:
        if message.get("cancelled"):
            return Outcome(cancelled=True)
        if message.get("error") is not None:
            note_environments([] if self._is_worker else [self._pipe.pid])  # the error may quote a secret
            return Outcome(error=self._codec.decode_error(message["error"], self._kind.errors))
        value = self._codec.decode_result(getattr(self._kind, call.method), message.get("value"))
        return Outcome(returned=True, value=value)

    # The child's operations on the world. They run on the services' loop.

    def _prepare(self, message: Message) -> tuple[str, str, tuple[Any, ...], dict[str, Any]]:
        fakes = self._around.fakes
        if message["fake"] not in fakes:
            raise unknown("fake", message["fake"], fakes)
        operations = fakes[message["fake"]].operations
        if message["name"] not in operations:
            raise unknown(f"operation of {message['fake']}:", message["name"], operations)
        arguments = self._codec.decode_arguments(operations[message["name"]], message.get("args", {}))
        return message["fake"], message["name"], *arguments

    def _begin(
        self, number: object, fake: str, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        async def perform() -> None:
            CALLER.set(self._incarnation)
            try:
                value = await operate(self._incarnation, self._around.fakes[fake], name, *args, **kwargs)
                reply = {"value": self._codec.encode(value), "swallowed": bool(task.cancelling())}
            except Exception as error:
                reply = {
                    "error": {
                        **self._codec.encode_error(error, self._around.fakes[fake].errors),
                        "trace": None,
                    }
                }
            self._post({"type": "result", "id": number, **reply})

        task = self._operations[number] = services().spawn(perform())
        task.add_done_callback(functools.partial(self._forget, number))

    def _forget(self, number: object, task: asyncio.Task[None]) -> None:
        del self._operations[number]
        if task.cancelled() and not self._stopped:
            self._post({"type": "result", "id": number, "cancelled": True})

    def _abandon(self, number: object) -> None:
        if number in self._operations:
            self._operations[number].cancel()

    def _abandon_all(self) -> None:
        for task in self._operations.values():
            task.cancel()
