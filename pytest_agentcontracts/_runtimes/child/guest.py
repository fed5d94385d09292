"""The Python shim's side of one incarnation: an ordinary driver, whose world is at the end of a pipe."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..._clock.locks import Waiters
from ..._clock.strands import current
from ..._clock.threads import Fenced
from ..._http.endpoint import Endpoint
from ..._kernel.fake import Fake
from ..calls import Job, Outcome
from ..driver import Driver, kind_of
from ..threads import Threads
from ..view import RuntimeWorld
from . import values

Message = dict[str, Any]

_numbers = itertools.count(1)


class _Pending:
    """An operation whose result has not come yet."""

    def __init__(self) -> None:
        self.reply: Message | None = None
        self._waiters = Waiters()
        self._wake: Callable[[], object] = self._waiters.wake

    def resolve(self, reply: Message) -> None:
        self.reply = reply
        with contextlib.suppress(RuntimeError):  # its loop has closed
            self._wake()

    async def wait(self) -> Message:
        if current().blocking:
            self._waiters.wait(lambda: self.reply is not None, None)
        else:
            loop, arrived = asyncio.get_running_loop(), asyncio.Event()
            self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
            if self.reply is None:
                await arrived.wait()
        assert self.reply is not None
        return self.reply


class Guest:
    def __init__(
        self,
        driver: type[Driver],
        fakes: Iterable[type[Fake]],
        start: Message,
        send: Callable[[Message], None],
    ) -> None:
        self.dead = False
        self._start, self._send, self._kind = start, send, kind_of(driver)
        self._fakes = {fake.name: fake for fake in fakes if getattr(fake, "name", None) in start["fakes"]}
        self._calls: dict[Job, int] = {}
        self._pending: dict[int, _Pending] = {}
        self.process = Threads(self, driver)

    def view(self) -> RuntimeWorld:
        return RuntimeWorld(
            provider=Endpoint(**self._start["provider"]),
            max_rounds=self._start["max_rounds"],
            fakes=self._fakes,
            port=lambda name: functools.partial(self._operate, name),
            folder=lambda: Path(self._start["tmp_path"]),
            cancel_tasks=lambda: self._interrupt(lambda call: call.method in ("run", "resume")),
        )

    def handle(self, message: Message) -> None:
        match message["type"]:
            case "call":
                arguments = values.decode_arguments(getattr(self._kind, message["method"]), message["args"])
                call: Job = Job(message["method"], *arguments)
                self._calls[call] = message["id"]
                self.process.start(call)
            case "interrupt":
                self._interrupt(lambda call: self._calls[call] == message["id"])
            case "result" if message["id"] in self._pending:
                self._pending.pop(message["id"]).resolve(message)
            case "ask":
                self._send({"type": "answer", **self._translate(message)})

    def _translate(self, message: Message) -> Message:
        try:
            arguments = values.decode_arguments(getattr(self._kind, message["method"]), message["args"])
            return {"value": values.encode(self.process.translate(message["method"], *arguments))}
        except Exception as error:
            return {"error": values.encode_error(error, ())}

    def _interrupt(self, chosen: Callable[[Job], bool]) -> None:
        for call in filter(chosen, list(self._calls)):
            self.process.interrupt(call)

    def finish(self, call: Job, outcome: Outcome[Any]) -> None:
        if self.dead or (number := self._calls.pop(call, None)) is None:
            return
        ending: Message = {"value": values.encode(outcome.value)}
        if outcome.cancelled:
            ending = {"cancelled": True}
        elif outcome.error is not None:
            ending = {"error": values.encode_error(outcome.error, self._kind.errors)}
        self._send({"type": "return", "id": number, **ending})

    async def _operate(self, fake: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if self.dead:
            raise Fenced
        definition = self._fakes[fake].operations[name]
        arguments = values.encode_arguments(definition, args, kwargs)
        number = next(_numbers)
        pending = self._pending[number] = _Pending()
        self._send({"type": "operate", "id": number, "fake": fake, "name": name, "args": arguments})
        try:
            reply = await pending.wait()
        except asyncio.CancelledError:
            self._send({"type": "abandon", "id": number})
            if self.dead or not (reply := await pending.wait()).get("swallowed"):
                raise
        if reply.get("cancelled"):
            raise Fenced
        if "error" in reply:
            raise values.decode_error(reply["error"], self._fakes[fake].errors)
        return values.decode_result(definition, reply["value"])

    def die(self) -> None:
        self.dead = True
        for pending in list(self._pending.values()):
            pending.resolve({"cancelled": True})
        self.process.kill()
