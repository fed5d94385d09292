"""One incarnation of an agent: its process tree, and the editor's side of the conversation with it.

All of it runs on the services' loop, so it takes turns with the clock as the provider does.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import Any, cast

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from ..._clock.managed import as_harness
from ..._http.background import services
from ..._kernel.core import CALLER
from ..._kernel.limits import MAX_REQUEST_BYTES
from ..._kernel.text import describe_error, duration
from ..._kernel.verdicts import Finding, Misuse, Unsupported, Violation
from ..._services.caller import Ending
from ..._services.mcp.fake import SERVER_NAME, Mcp
from ..._services.tools import Tools
from ..calls import Job, Outcome
from ..child.children import Spawned
from ..incarnation import Incarnation
from ..process import log_tail
from ..streams.acp import text_of
from .asides import Asides
from .editor import Window
from .home import Home
from .permissions import CANCELLED, Permissions
from .recipe import Recipe
from .turn import AgentError, Disguise, Turn

_ADOPT = str(Path(__file__).with_name("adopt.py"))
_PYTHON = [sys.executable, "-I", "-S"]
_AUTH_REQUIRED = RequestError.auth_required().code

LISTING = 2.0
"""The seconds that a new session gets to fetch the tools. Some agents do that only at the first prompt."""


class Agent:
    """The ``Process`` behind an incarnation of an ACP agent."""

    def __init__(
        self, incarnation: Incarnation, recipe: Recipe, home: Home, disguise: Disguise | None
    ) -> None:
        self._incarnation, self._core = incarnation, incarnation.core
        self._recipe, self._home, self._disguise = recipe, home, disguise
        self._clock = self._core.clock
        tools = cast(Tools, incarnation.around.fakes["tools"])
        self._server, self._asides = (
            cast(Mcp, incarnation.around.fakes["mcp"]),
            Asides(tools, recipe.side_requests),
        )
        self._permissions = Permissions(incarnation, tools, incarnation.around.fakes["owner"])
        self._tasks: set[asyncio.Task[Any]] = set()
        self._questions: set[asyncio.Task[Any]] = set()
        self._turn: Turn | None = None
        self._window: Window | None = None
        self._replayed: list[str] = []
        self._is_killed, self._logs = False, ""
        self.can_load = False
        self._logins: list[str] = []
        environment = home.environment()
        environment |= self._clock.variables(environment)
        self._child = Spawned([*_PYTHON, _ADOPT, *home.command()], home.work, environment)
        self._clock.tree.programs.add(self._child.pid)
        self._opened = contextlib.AsyncExitStack()

    # What the incarnation asks for

    def start(self, job: Job) -> None:
        services().soon(self._clock, lambda: self._spawn(self._perform(job)))

    def interrupt(self, job: Job) -> None:
        services().soon(self._clock, lambda: self._spawn(self._cancel()))

    def translate(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if method != "is_side_request":
            return getattr(self._incarnation.driver, method)(self._incarnation.driver, *args, **kwargs)
        if not (is_aside := self._asides.includes(*args, **kwargs)):
            self._check_rounds()
        return is_aside

    def logs(self) -> str:
        with contextlib.suppress(OSError), self._child.log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - MAX_REQUEST_BYTES))
            self._logs = log.read().decode(errors="replace")
        return self._logs

    def kill(self) -> None:
        if not self._is_killed:
            self._is_killed = True
            with as_harness():
                self._child.kill()
            services().soon(self._clock, self._hang_up)

    def is_busy(self) -> bool:
        return bool(self._tasks)

    def close(self) -> None:
        self.kill()
        self.logs()
        self._child.log.unlink(missing_ok=True)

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
        for stream in (self._child.reader, self._child.writer):
            with contextlib.suppress(OSError):
                stream.close()

    async def _perform(self, job: Job) -> None:
        if self._is_killed:
            return
        try:
            self._incarnation.finish(job, await self._outcome_of(job))
        except ConnectionError:
            self._give_up(self._blame_for_ending(job))
        except Finding as finding:
            self._give_up(finding)
        except Exception as error:
            self._give_up(self._problem(f"sent a message that cannot be used: {describe_error(error)}"))

    async def _outcome_of(self, job: Job) -> Outcome[Any]:
        try:
            if job.method == "run":
                return await self._prompt(*job.args, **job.kwargs)
            await (self._set_up() if job.method == "setup" else self._cancel())
        except RequestError as error:
            if error.code == _AUTH_REQUIRED and not self._core.journal.events("provider.*"):
                raise self._wants_a_login(error) from None
            return Outcome(error=AgentError(_words_of(error)))
        except ConnectionError:
            if job.method != "setup" or not self._is_refused_its_server():
                raise
            return Outcome(error=AgentError("It has exited."))
        return Outcome(returned=True, value=None)

    def _is_refused_its_server(self) -> bool:
        """An agent may decline to start without its tools."""
        attempts = self._core.journal.events("mcp.connect")
        return any(one.fault and one.incarnation == self._incarnation.number for one in attempts)

    def _give_up(self, finding: Finding) -> None:
        if not self._is_killed:
            self._core.abort(finding)

    def _problem(self, what: str) -> Misuse:
        return Misuse(f"The agent {self._recipe.name} {what}{log_tail(self.logs())}")

    def _blame_for_ending(self, job: Job) -> Finding:
        with as_harness():
            ending = self._child.ending()
        if job.method == "setup" and self._incarnation.number == 1:
            return self._problem(
                f"{ending} before it had opened a session. Does the command start it in ACP mode?"
            )
        event = None if self._is_killed else self._core.note("runtime.exit")
        observed = f"it {ending}.{log_tail(self.logs())}"
        return Violation("the runtime's process stays alive", observed, event, way="exits")

    # Starting

    async def _set_up(self) -> None:
        await self._connect()
        try:
            async with asyncio.timeout(self._core.timeouts.startup):
                await self._greet_and_open()
        except TimeoutError:
            raise self._problem(
                f"opened no session within {duration(self._core.timeouts.startup)}. Does the command start "
                "it in ACP mode? If it is only slow, raise --agent-startup-timeout."
            ) from None
        await self._core.until(lambda: self._incarnation.number in self._server.listed_by, LISTING)
        await self._core.sleep(1e-6)  # which ends once it rests, and so has taken the tools in

    async def _connect(self) -> None:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        incoming, _ = await loop.connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), self._child.reader
        )
        self._opened.callback(incoming.close)
        outgoing, protocol = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), self._child.writer
        )
        self._opened.callback(outgoing.close)
        self._connection = Connection(
            self._handle, asyncio.StreamWriter(outgoing, protocol, None, loop), reader
        )
        self._opened.push_async_callback(self._connection.close)

    async def _greet_and_open(self) -> None:
        ask = self._connection.send_request
        try:
            ours = {"name": "pytest-agentcontracts", "version": "1"}
            hello = await ask(
                "initialize",
                {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": ours},
            )
            if hello["protocolVersion"] != PROTOCOL_VERSION:
                raise self._problem(
                    f"speaks version {hello['protocolVersion']} of ACP, not {PROTOCOL_VERSION}."
                )
            self._logins = [str(method["id"]) for method in hello.get("authMethods") or ()]
            self.can_load = bool((hello.get("agentCapabilities") or {}).get("loadSession"))
            if self._recipe.authenticate:
                await ask("authenticate", {"methodId": self._recipe.authenticate})
            await self._open_session()
        except RequestError as error:
            if self._incarnation.number > 1 or self._is_refused_its_server():  # the incident is the cause
                raise
            if error.code != _AUTH_REQUIRED and not (
                self._recipe.authenticate and self._recipe.authenticate not in self._logins
            ):
                raise self._problem(f"refused to open a session: {_words_of(error)}") from None
            raise self._wants_a_login(error) from None

    def _wants_a_login(self, error: RequestError) -> Misuse:
        methods = f", or set `authenticate` to one of: {', '.join(self._logins)}" if self._logins else ""
        return self._problem(
            f"asks for a login ({_words_of(error)}). Its HOME is fresh, so it has none of yours. In the "
            f"recipe, give it ${{api_key}} where it looks for a key{methods}."
        )

    async def _open_session(self) -> None:
        ask, home = self._connection.send_request, self._home
        program, *arguments = await self._server.command()
        server = {"name": SERVER_NAME, "command": program, "args": arguments, "env": []}
        place = {"cwd": str(home.work), "mcpServers": [server]}
        if home.session is not None and self.can_load:
            try:
                await ask("session/load", {**place, "sessionId": home.session})
                self._core.record("runtime.replay", "", {"text": "".join(self._replayed)}, quiet=True)
                return
            except RequestError:
                if home.has_completed_a_turn:  # otherwise nothing is lost
                    raise
        home.session = (await ask("session/new", place))["sessionId"]
        self._core.record("runtime.session", "", {}, quiet=True)

    # Turns

    async def _prompt(self, prompt: str, caller: int) -> Outcome[Any]:
        if self._turn is not None:
            raise Unsupported("An ACP session takes one prompt at a time.")
        turn = self._turn = Turn(self._core)
        window = self._window = Window(self._incarnation.view().caller(caller), self._leave)
        self._asides.follows = None
        try:
            blocks = [{"type": "text", "text": prompt}]
            ending = await self._connection.send_request(
                "session/prompt", {"sessionId": self._home.session, "prompt": blocks}
            )
        except RequestError:
            window.reader.end("failed")
            await window.refresh()
            raise
        finally:
            self._turn = None
        outcome = turn.outcome(ending["stopReason"], self._disguise)
        how = "completed" if outcome.returned else "cancelled" if outcome.cancelled else "failed"
        window.reader.end(cast(Ending, how), ending["stopReason"])
        await window.refresh()
        if outcome.returned and not turn.is_cancelled:
            self._home.has_completed_a_turn, self._asides.follows = True, outcome.value.strip()
        return outcome

    async def _leave(self) -> None:
        if self._turn is not None:
            self._core.note("user.disconnect", "the editor has failed, and cancels the turn")
            await self._cancel()

    async def _cancel(self) -> None:
        if self._window is not None:
            self._window.give_up_if_stuck()
        if self._turn is not None:
            self._turn.is_cancelled = True
            await self._connection.send_notification("session/cancel", {"sessionId": self._home.session})
            for question in self._questions:
                question.cancel()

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

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Any:
        if method == "session/request_permission":
            return await self._ask_permission(params)
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and params["sessionId"] == self._home.session:
            self._hear(params["update"])
        return None

    def _hear(self, update: dict[str, Any]) -> None:
        """What comes before the first prompt is the history that ``session/load`` replays."""
        if self._turn is not None:
            self._turn.hear(update)
            self._permissions.hear(update)
        if self._window is not None:
            self._window.reader.take(update)
            self._spawn(self._window.refresh())
        elif update.get("sessionUpdate") in ("user_message_chunk", "agent_message_chunk"):
            self._replayed.append(text_of(update))

    async def _ask_permission(self, request: dict[str, Any]) -> dict[str, Any]:
        turn, task = self._turn, asyncio.current_task()
        if turn is None or task is None or turn.is_cancelled:
            return CANCELLED
        self._questions.add(task)
        try:
            return await self._permissions.answer(turn, request)
        except asyncio.CancelledError:
            if not turn.is_cancelled or self._is_killed:
                raise
            return CANCELLED
        except OSError as error:  # the owner cannot be asked, and what follows is the agent's choice
            raise RequestError.internal_error({"details": str(error)}) from None
        finally:
            self._questions.discard(task)


def _words_of(error: RequestError) -> str:
    return f"{error}: {error.data}" if error.data else str(error)
