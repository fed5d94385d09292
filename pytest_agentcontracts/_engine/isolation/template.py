"""pytest's end of isolation: it starts templates, and has their workers play scenarios."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ..._clock import system
from ..._clock.managed import real_monotonic
from ..._kernel.secrets import redact
from ..._kernel.text import duration, printable
from ..._kernel.timeouts import Timeouts
from ..._kernel.verdicts import Misuse
from ..._runtimes.child import importing, pickled
from ..._runtimes.child.children import DOOR_PREFIX, REAPER
from ..._runtimes.child.pipe import Ended, Message, Pipe
from . import debugger, measuring
from .description import Description
from .plan import Plan
from .worker import Recipe

MOST_TEMPLATES = 3
"""Each holds a whole application in memory, so the one that has been idle longest makes room."""

TYPICAL_JOB = 8
"""The one from which spare forks learn what memory to copy: the first few still import and describe."""

MOST_OUTPUT = 64_000
"""The bytes of one scenario's output that are shown: its end."""


class Frozen(Exception):
    """A worker has stopped reporting, as when C code holds the interpreter's lock."""


class Isolation:
    """The templates of one pytest run, and what they share."""

    def __init__(self, timeouts: Timeouts, ask: debugger.Ask) -> None:
        self.timeouts, self.console = timeouts, debugger.Console(ask)
        self.folder = Path(tempfile.mkdtemp(prefix="", dir=REAPER.folder))
        self._numbers = itertools.count(1)
        self._running: list[Template] = []

    def new_folder(self) -> Path:
        folder = self.folder / str(next(self._numbers))
        (folder / "tmp").mkdir(parents=True)
        return folder

    def make_room_for(self, template: Template) -> None:
        self._running = [*(one for one in self._running if one is not template), template]
        while len(self._running) > MOST_TEMPLATES:
            self._running.pop(0).stop()

    def close(self) -> None:
        while self._running:
            self._running.pop().stop()
        self.console.close()
        shutil.rmtree(self.folder, ignore_errors=True)


class Template:
    """One plan's workers. Its process is started when it is first needed."""

    def __init__(self, isolation: Isolation, plan: Plan) -> None:
        self._isolation, self._timeouts = isolation, isolation.timeouts
        self._recipe = Recipe(plan, isolation.folder, isolation.console.address)
        self._pipe: Pipe | None = None
        self._forks = importing.CAN_FORK
        self._preloads = True
        self._preloaded: list[Message] = []
        self._jobs, self._knows_pages = 0, False
        self._problem: Misuse | None = None

    def describe(self) -> tuple[str, dict[str, Description]]:
        """The adapter's source, and its drivers by the names that select them."""
        answer = self.do({"type": "describe"})
        return answer["source"], pickled.unpack(answer["drivers"])

    def do(self, job: Message) -> Message:
        """Give a new worker a job, and kill it when it has answered."""
        self._start()
        self._jobs += 1
        is_typical = self._pipe is not None and self._jobs >= TYPICAL_JOB and not self._knows_pages
        folder = self._isolation.new_folder()
        pipe = self._recipe.worker(folder / "tmp")
        answer: Message = {}
        try:
            pipe.send({**job, "folder": str(folder), "pages": is_typical})
            answer = self._answer(pipe, folder)
        finally:
            pipe.kill(holds_nothing=answer.get("holds_nothing", False))
            _show(pipe)
            measuring.collect(folder)
            shutil.rmtree(folder, ignore_errors=True)
        if is_typical and answer["type"] == "played" and "lazy" not in answer:
            self._tell({"type": "pages", "pages": answer.get("pages", [])})
            self._knows_pages = True
        return answer

    def _tell(self, message: Message) -> Message:
        """The template kills all its forks when it is told something."""
        assert self._pipe is not None
        self._pipe.send(message)
        return self._answer(self._pipe)

    def preload(self, lazy: Message | None) -> None:
        """Do in the template what a scenario's libraries did lazily, so that not each scenario has to.

        If that spoils the template, the next one does only what has worked before.
        """
        if self._pipe is None or lazy is None or not self._preloads or lazy in self._preloaded:
            return
        if self._has_preloaded(lazy):
            self._preloaded.append(lazy)
        else:
            self._preloads = False

    def _has_preloaded(self, lazy: Message) -> bool:
        with contextlib.suppress(Misuse, Frozen):
            if self._tell({"type": "preload", **lazy})["obstacle"] is None:
                return True
        self.stop()
        return False

    def stop(self) -> None:
        if self._pipe is not None:
            self._pipe.kill()
            self._pipe, self._knows_pages, self._jobs = None, False, 0

    def _start(self) -> None:
        if self._problem is not None:
            raise self._problem
        self._isolation.make_room_for(self)
        self._recipe = replace(self._recipe, coverage=measuring.settings())
        while self._forks and self._pipe is None:
            folder = self._isolation.new_folder()
            self._recipe = replace(self._recipe, door=DOOR_PREFIX + os.urandom(16).hex())
            self._pipe = self._recipe.spawn(folder / "tmp")
            try:
                self._take_note(self._answer(self._pipe))
            except BaseException as error:
                self.stop()
                if isinstance(error, Frozen | Misuse):
                    self._problem = (
                        Misuse(f"The adapter could not be imported. {error}")
                        if isinstance(error, Frozen | Ended)
                        else error
                    )
                    raise self._problem from None
                raise
            if self._pipe is not None and not all(map(self._has_preloaded, self._preloaded)):
                self._preloaded = []

    def _take_note(self, imported: Message) -> None:
        """After an obstacle, try a template of the libraries alone, and then do without a template."""
        assert self._pipe is not None
        if imported["obstacle"] is None:
            _show(self._pipe)
            return
        self.stop()
        if self._recipe.libraries is None:
            self._recipe = replace(
                self._recipe, libraries=imported["libraries"], library_environment=imported["environment"]
            )
        else:
            self._recipe, self._forks = replace(self._recipe, door=None), False

    def _answer(self, pipe: Pipe, folder: Path | None = None) -> Message:
        heard, used, patience = real_monotonic(), 0.0, self._timeouts.startup
        imported_for = 0.0
        while True:
            message = pipe.receive(0.05)
            if self._isolation.console.attend() or (folder and (folder / "debugging").exists()):
                heard, patience = real_monotonic(), float("inf")
            if message is None:
                if not used and imported_for + 0.5 < (spent := system.processor_time(pipe.pid)) < patience:
                    heard, imported_for = real_monotonic(), spent  # a starved import is waited for
                self._check_on(pipe, real_monotonic() - heard, used, patience)
            elif message["type"] == "alive":
                heard, used = real_monotonic(), system.processor_time(pipe.pid) or 1e-9
            elif message["type"] == "problem":
                raise Misuse(message["message"])
            elif message["type"] == "interrupted":
                raise KeyboardInterrupt
            else:
                return message

    def _check_on(self, pipe: Pipe, silence: float, used: float, patience: float) -> None:
        """``used`` is its processor time at its last sign of life, or zero while it is starting."""
        if silence < 1 or patience == float("inf"):
            return
        if not system.is_alive(pipe.pid):  # its children keep its output open
            raise pipe.ended()
        if used and system.processor_time(pipe.pid) - used > self._timeouts.step + 1:
            raise Frozen("Its process spun without letting any other thread run.")
        if silence > patience:
            raise Frozen(
                f"Its process gave no sign of life for {duration(patience)}. "
                f"If it is only slow, raise --agent-startup-timeout.{pipe.log_tail()}"
            )


def _show(pipe: Pipe) -> None:
    """Hand what a worker has printed to pytest, which shows it with a failure."""
    shown, pipe.log_of_others = pipe.log_of_others, pipe.log_size()
    if output := pipe.logs(max(shown, pipe.log_of_others - MOST_OUTPUT)):
        sys.stdout.write(printable(redact(output)))
