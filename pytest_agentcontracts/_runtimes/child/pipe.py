"""One child process, and the lines that go to it and come from it."""

from __future__ import annotations

import _queue
import _thread
import atexit
import contextlib
import functools
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import IO, Any

from ..._kernel.text import clip, printable, scrub
from ..._kernel.verdicts import Misuse
from ..._wires.registry import sdk_variables

PROTOCOL = 1
MAX_LINE = 64 * 2**20

Message = dict[str, Any]

_alive: set[Pipe] = set()


class Pipe:
    """Its threads and queues are the C ones: they do real input and output, outside any scenario."""

    def __init__(self, argv: Sequence[str], folder: Path) -> None:
        self.on_message: Callable[[], object] = lambda: None
        self._final_log = b""
        self.hello: Message | None = None
        self.inbox: _queue.SimpleQueue[Message | str] = _queue.SimpleQueue()
        self.answers: _queue.SimpleQueue[Message | str] = _queue.SimpleQueue()
        self._outbox: _queue.SimpleQueue[bytes | None] = _queue.SimpleQueue()
        descriptor, self._log = tempfile.mkstemp(prefix="agentcontracts-log-")
        variables = {**os.environ, **sdk_variables()}
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=folder,
                env={name: value for name, value in variables.items() if value is not None},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=descriptor,
                start_new_session=True,
            )
        except OSError as error:
            os.unlink(self._log)
            raise Misuse(f"The command {argv[0]!r} could not be started: {error.strerror}.") from None
        finally:
            os.close(descriptor)
        _alive.add(self)
        _tell_reaper(f"+{self._process.pid}")
        assert self._process.stdin and self._process.stdout
        _thread.start_new_thread(self._read, (self._process.stdout,))
        _thread.start_new_thread(self._write, (self._process.stdin,))

    @property
    def is_alive(self) -> bool:
        return self in _alive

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
            raise self.problem(message)
        return message

    def greet(self, timeout: float) -> Message:
        if self.hello is None:
            hello = self.receive(timeout)
            if hello is None:
                raise self.problem(f"sent no hello in {timeout:g} s (see --agent-startup-timeout)")
            if hello["type"] != "hello" or type(hello.get("protocol")) is not int:
                raise self.problem('must begin with {"type": "hello", "protocol": 1, ...}')
            if hello["protocol"] > PROTOCOL:
                newer = f"speaks protocol {hello['protocol']}, and this release knows {PROTOCOL}"
                raise self.problem(f"{newer}: upgrade pytest-agentcontracts")
            self.hello = hello
        return self.hello

    def problem(self, what: str) -> Misuse:
        return Misuse(f"The child process {what}.{self.last_words()}")

    def last_words(self) -> str:
        lines = self.logs(max(0, self.log_size() - 2000)).splitlines()[-12:]
        return (
            "".join(["\nIts error output ends:", *(f"\n  {printable(scrub(line))}" for line in lines)])
            if lines
            else ""
        )

    def log_size(self) -> int:
        return os.path.getsize(self._log) if self in _alive else len(self._final_log)

    def logs(self, since: int) -> str:
        return self._read_log(since).decode(errors="replace")

    def _read_log(self, since: int) -> bytes:
        if self not in _alive:
            return self._final_log[since:]
        with open(self._log, "rb") as log:
            log.seek(since)
            return log.read(16 * 2**20)

    def kill(self) -> None:
        """SIGKILL, to the child and to all that it has started."""
        if self not in _alive:
            return
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._final_log = self._read_log(0)
        _alive.discard(self)
        _tell_reaper(f"-{self._process.pid}")
        self._outbox.put(None)
        with contextlib.suppress(OSError):
            os.unlink(self._log)

    def _write(self, stream: IO[bytes]) -> None:
        with contextlib.suppress(OSError), stream:
            while (data := self._outbox.get()) is not None:
                stream.write(data)
                stream.flush()

    def _read(self, stream: IO[bytes]) -> None:
        with stream:
            while not isinstance(message := self._next(stream), str):
                (self.answers if message["type"] == "answer" else self.inbox).put(message)
                self.on_message()
            self.inbox.put(message)
            self.answers.put(message)
            self.on_message()

    def _next(self, stream: IO[bytes]) -> Message | str:
        """A message, or else what went wrong."""
        while (line := stream.readline(MAX_LINE + 1)).isspace():
            pass
        if not line:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return f"exited with status {self._process.wait(1)}"
            return "closed its standard output"
        if len(line) > MAX_LINE:
            return f"sent a line of more than {MAX_LINE >> 20} MiB"
        with contextlib.suppress(ValueError, RecursionError):
            message = json.loads(line)
            if isinstance(message, dict) and isinstance(message.get("type"), str):
                return message
        text = clip(line.decode(errors="replace").strip(), 80)
        return f"printed {text!r} on its standard output, which is for the protocol. Log to standard error"


@functools.cache
def _reaper() -> subprocess.Popen[bytes]:
    script = Path(__file__).with_name("reaper.py")
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-IS", script],
        stdin=subprocess.PIPE,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )


def _tell_reaper(line: str) -> None:
    if os.name == "posix" and (stream := _reaper().stdin) is not None:
        with contextlib.suppress(OSError):
            stream.write(f"{line}\n".encode())
            stream.flush()


@atexit.register
def kill_all() -> None:
    for pipe in list(_alive):
        pipe.kill()
    if _reaper.cache_info().currsize:
        _reaper().communicate()
        _reaper.cache_clear()
