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
from ..._clock.managed import current
from ..._clock.threads import Fenced
from ..._http.endpoint import Endpoint
from ..._kernel.fake import Fake
from ..._kernel.verdicts import Misuse
from ..calls import Job, Outcome
from ..driver import Driver, kind_of
from ..threads import Threads
from ..view import RuntimeWorld
from . import values
from .pipe import Message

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
        codec: Any,
    ) -> None:
        self.dead = False
        self._start, self._send, self._codec = start, send, codec
        self._kind = kind_of(driver) if codec is values else driver  # whose definitions the two sides share
        self._fakes = {fake.name: fake for fake in fakes if getattr(fake, "name", None) in start["fakes"]}
        self._calls: dict[Job, int] = {}
        self._pending: dict[int, _Pending] = {}
        self._provider = Endpoint(**start["provider"])
        self.process = Threads(self, driver)

    def view(self) -> RuntimeWorld:
        return RuntimeWorld(
            provider=self._provider,
            fallback=Endpoint(**self._start["fallback"]),
            max_rounds=self._start["max_rounds"],
            budget=self._start.get("budget"),
            timeout=self._start["timeout"],
            unique=self._start["unique"],
            fakes=self._fakes,
            port=lambda name: functools.partial(self._operate, name),
            folder=lambda: Path(self._start["tmp_path"]),
            cancel_tasks=lambda: self._interrupt(lambda call: call.method in ("run", "resume", "answer")),
        )

    def handle(self, message: Message) -> None:
        match message["type"]:
            case "call":
                arguments = self._codec.decode_arguments(
                    getattr(self._kind, message["method"]), message["args"]
                )
                call: Job = Job(message["method"], *arguments)
                self._calls[call] = message["id"]
                self.process.start(call)
            case "interrupt":
                self._interrupt(lambda call: self._calls[call] == message["id"])
            case "result" if message["id"] in self._pending:
                self._pending.pop(message["id"]).resolve(message)
            case "key":
                self._provider.api_key = message["api_key"]
            case "ask":
                self._send({"type": "answer", **self._translate(message)})

    def _translate(self, message: Message) -> Message:
        try:
            arguments = self._codec.decode_arguments(getattr(self._kind, message["method"]), message["args"])
            return {"value": self._codec.encode(self.process.translate(message["method"], *arguments))}
        except Exception as error:
            return {"error": self._codec.encode_error(error, ())}

    def _interrupt(self, chosen: Callable[[Job], bool]) -> None:
        for call in filter(chosen, list(self._calls)):
            self.process.interrupt(call)

    def finish(self, call: Job, outcome: Outcome[Any]) -> None:
        if (number := self._calls.pop(call, None)) is None:
            return
        ending: Message = {"value": self._codec.encode(outcome.value)}
        if outcome.cancelled:
            ending = {"cancelled": True}
        elif outcome.error is not None:
            ending = {"error": self._codec.encode_error(outcome.error, self._kind.errors)}
        self._send({"type": "return", "id": number, **ending})

    async def _operate(self, fake: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        definition = self._fakes[fake].operations[name]
        try:
            arguments = self._codec.encode_arguments(definition, args, kwargs)
        except Misuse as problem:
            self._send({"type": "problem", "message": str(problem)})
            raise Fenced from None
        number = next(_numbers)
        pending = self._pending[number] = _Pending()
        self._send({"type": "operate", "id": number, "fake": fake, "name": name, "args": arguments})
        try:
            reply = await pending.wait()
        except asyncio.CancelledError:
            self._send({"type": "abandon", "id": number})
            if not (reply := await pending.wait()).get("swallowed"):
                raise
        if reply.get("cancelled"):
            raise Fenced
        if "error" in reply:
            raise self._codec.decode_error(reply["error"], self._fakes[fake].errors)
        return self._codec.decode_result(definition, reply["value"])
