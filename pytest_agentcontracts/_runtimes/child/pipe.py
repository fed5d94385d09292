"""One child process, and the lines that go to it and come from it."""

from __future__ import annotations

import contextlib
import json
import queue
from collections.abc import Callable
from typing import IO, Any

from ..._clock import internals
from ..._clock.managed import as_harness
from ..._kernel.secrets import add_secrets
from ..._kernel.text import clip
from ..._kernel.verdicts import Misuse
from ..process import LOG_TAIL, log_tail
from .children import Child

PROTOCOL = 1
MAX_LINE = 64 * 2**20

Message = dict[str, Any]

_ENDED = "has ended"


class Ended(Misuse):
    """The child has ended by itself."""


class Pipe:
    """Its threads and queues are the C ones: they do real input and output, outside any scenario."""

    def __init__(self, child: Child) -> None:
        self.pid, self.is_alive = child.pid, True
        self.on_message: Callable[[], object] = lambda: None
        self.hello: Message | None = None
        self.inbox: internals.RawQueue[Message | str] = internals.RawQueue()
        self.answers: internals.RawQueue[Message | str] = internals.RawQueue()
        self._outbox: internals.RawQueue[bytes | None] = internals.RawQueue()
        self._child, self._final_log = child, b""
        self.log_of_others = 0
        """How many bytes of its error output are from incarnations or scenarios that have ended."""
        internals.start_raw_thread(self._read, child.reader)
        internals.start_raw_thread(self._write, child.writer)

    def send(self, *messages: Message) -> None:
        self._outbox.put("".join(json.dumps(message) + "\n" for message in messages).encode())

    def receive(self, timeout: float, *, answer: bool = False) -> Message | None:
        """``None`` if nothing came in time. A child that has broken the protocol raises ``Misuse``."""
        box = self.answers if answer else self.inbox
        try:
            message = box.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(message, str):
            box.put(message)
            raise self.ended() if message == _ENDED else self.problem(message)
        return message

    def greet(self, timeout: float) -> Message:
        if self.hello is None:
            hello = self.receive(timeout)
            if hello is None:
                raise self.problem(f"sent no hello in {timeout:g} s (see --agent-startup-timeout)")
            if hello["type"] == "problem":
                raise Misuse(str(hello.get("message")))
            if hello["type"] != "hello" or type(hello.get("protocol")) is not int:
                raise self.problem('must begin with {"type": "hello", "protocol": 1, ...}')
            if hello["protocol"] > PROTOCOL:
                newer = f"speaks protocol {hello['protocol']}, and this release knows {PROTOCOL}"
                raise self.problem(f"{newer}: upgrade pytest-agentcontracts")
            self.hello = hello
        return self.hello

    def problem(self, what: str) -> Misuse:
        return Misuse(f"The child process {what}.{self.log_tail()}")

    def ended(self) -> Ended:
        return Ended(str(self.problem(self._child.ending())))

    def log_tail(self) -> str:
        return log_tail(self.logs(max(0, self.log_size() - LOG_TAIL)))

    def log_size(self) -> int:
        return self._child.log.stat().st_size if self.is_alive else len(self._final_log)

    def logs(self, since: int) -> str:
        return self._read_log(since).decode(errors="replace")

    def _read_log(self, since: int) -> bytes:
        if not self.is_alive:
            return self._final_log[since:]
        with open(self._child.log, "rb") as log:
            log.seek(since)
            return log.read(16 * 2**20)

    def kill(self, *, holds_nothing: bool = False) -> None:
        """SIGKILL, to the child and to all that it has started. See ``Child.discard``."""
        if not self.is_alive:
            return
        with as_harness():
            self._child.discard() if holds_nothing else self._child.kill()
        self._final_log, self.is_alive = self._read_log(0), False
        self._outbox.put(None)
        with contextlib.suppress(OSError):
            self._child.log.unlink()

    def _write(self, stream: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stream:
            while (data := self._outbox.get()) is not None:
                stream.write(data)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while not isinstance(message := self._next(stream), str):
                if message["type"] == "secrets" and isinstance(message.get("values"), list):
                    add_secrets(map(str, message["values"]))
                    continue
                (self.answers if message["type"] == "answer" else self.inbox).put(message)
                self.on_message()
            self.inbox.put(message)
            self.answers.put(message)
            self.on_message()

    def _next(self, stream: IO[bytes]) -> Message | str:
        """A message, or else what went wrong."""
        line = b""
        with contextlib.suppress(ConnectionError):
            while (line := stream.readline(MAX_LINE + 1)).isspace():
                pass
        if not line:
            return _ENDED
        if len(line) > MAX_LINE:
            return f"sent a line of more than {MAX_LINE >> 20} MiB"
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(line)
            if isinstance(message, dict) and isinstance(message.get("type"), str):
                return message
        text = clip(line.decode(errors="replace").strip(), 80)
        return f"printed {text!r} on its standard output, which is for the protocol. Log to standard error"
