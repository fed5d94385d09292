"""One incarnation of a whole agent. It runs on the services' loop, and so takes turns with the clock."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Any, cast

from ..._clock import system
from ..._clock.managed import as_harness
from ..._http.background import services
from ..._kernel.core import CALLER
from ..._kernel.limits import MAX_REQUEST_BYTES
from ..._kernel.verdicts import Finding, Misuse, Unsupported
from ..._services.mcp.fake import Mcp
from ..._services.tools import Tools
from ..calls import Job, Outcome
from ..child.children import Spawned
from ..incarnation import Incarnation
from ..process import log_tail
from .asides import Asides
from .home import Home
from .recipe import Recipe
from .turn import Disguise, Turn

_ADOPT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("adopt.py"))]


class Program(ABC):
    """The ``Process`` behind an incarnation. A subclass knows how the agent is spoken to."""

    def __init__(
        self, incarnation: Incarnation, recipe: Recipe, home: Home, disguise: Disguise | None
    ) -> None:
        self._incarnation, self._core, self._clock = incarnation, incarnation.core, incarnation.core.clock
        self._recipe, self._home, self._disguise = recipe, home, disguise
        self._tools = cast(Tools, incarnation.around.fakes["tools"])
        self._server = cast("Mcp | None", incarnation.around.fakes.get("mcp"))
        self._asides = Asides(self._tools if self._server else None, recipe.side_requests)
        self._children: list[Spawned] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._turn: Turn | None = None
        self._is_killed, self._logs = False, ""
        self._opened = contextlib.AsyncExitStack()

    @abstractmethod
    async def _perform(self, job: Job) -> None:
        """Report the job's end to the incarnation, or give up."""

    @abstractmethod
    async def _cancel(self) -> None: ...

    # What the incarnation asks for

    def start(self, job: Job) -> None:
        perform = self._shut_down if job.method == "shutdown" else self._perform
        services().soon(self._clock, lambda: self._spawn(perform(job)))

    def interrupt(self, job: Job) -> None:
        services().soon(self._clock, lambda: self._spawn(self._cancel()))

    def translate(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if method != "is_side_request":
            return getattr(self._incarnation.driver, method)(self._incarnation.driver, *args, **kwargs)
        if not (is_aside := self._asides.includes(*args, **kwargs)):
            self._check_rounds()
        return is_aside

    def logs(self) -> str:
        with contextlib.suppress(OSError):
            self._logs = "".join(map(errors_of, self._children))
        return self._logs

    def kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            with as_harness():
                for child in self._children[-1:]:  # any earlier one has ended
                    child.kill()
            services().soon(self._clock, self._hang_up)

    def is_busy(self) -> bool:
        return bool(self._tasks)

    def close(self) -> None:
        self.kill()
        self.logs()
        for child in self._children:
            child.log.unlink(missing_ok=True)

    # Its processes

    def _start_process(self, command: Sequence[str], **of_the_turn: str) -> Spawned:
        environment = self._home.environment(**of_the_turn)
        environment |= self._clock.variables(environment)
        words = [self._home.fill(word, **of_the_turn) for word in command]
        self._children.append(child := Spawned([*_ADOPT, *words], self._home.work, environment))
        self._clock.tree.programs.add(child.pid)
        return child

    async def _shut_down(self, job: Job) -> None:
        """SIGTERM goes to the agent, past the script that has adopted it. That one ends when it does."""
        for child in self._children[-1:]:
            if child.status() is None:
                for agent in system.children_of(child.pid)[:1]:  # any later one is an orphan of its own
                    with contextlib.suppress(OSError):
                        os.kill(agent, signal.SIGTERM)
            while child.status() is None:
                await self._core.sleep(0.25)
        self._incarnation.finish(job, Outcome(returned=True))

    async def _open_streams(self, child: Spawned) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), child.reader)
        self._opened.callback(incoming.close)
        outgoing, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), child.writer
        )
        self._opened.callback(outgoing.close)
        return reader, asyncio.StreamWriter(outgoing, protocol, None, loop)

    async def _serve_tools(self) -> list[str]:
        """The command of the MCP server, unless the agent is judged without tools."""
        if self._server is None:
            return []
        self._home.serve_mcp_by(command := await self._server.command())
        return command

    # Tasks

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        CALLER.set(self._incarnation)
        task = services().spawn(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _hang_up(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._spawn(self._close_streams())

    async def _close_streams(self) -> None:
        with contextlib.suppress(OSError):
            await self._opened.aclose()
        for stream in (one for child in self._children for one in (child.reader, child.writer)):
            with contextlib.suppress(OSError):
                stream.close()

    def _give_up(self, finding: Finding) -> None:
        if not self._is_killed:
            self._core.abort(finding)

    def _problem(self, what: str) -> Misuse:
        return Misuse(f"The agent {self._recipe.name} {what}{log_tail(self.logs())}")

    def _check_rounds(self) -> None:
        """An agent cannot be held to a round limit that it was not given and does not declare."""
        if self._turn is None or "max_rounds" in {*self._recipe.placeholders(), *self._recipe.attributes}:
            return
        replies = [event.data["reply"] for event in self._turn.events("provider.reply")]
        if sum(bool(reply and reply.calls) for reply in replies) > self._incarnation.around.max_rounds():
            self._give_up(
                Unsupported(
                    "The agent's round limit is not known. In the recipe, give it ${max_rounds}, or declare "
                    "its own as `max_rounds`."
                )
            )


def errors_of(child: Spawned) -> str:
    with child.log.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_REQUEST_BYTES))
        return log.read().decode(errors="replace")
