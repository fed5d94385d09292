"""One incarnation of an ACP agent: the editor's side of the conversation with it."""

from __future__ import annotations

import asyncio
from typing import Any, cast

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from ..._clock.managed import as_harness
from ..._kernel.text import describe_error, duration
from ..._kernel.verdicts import Finding, Misuse, Unsupported, Violation
from ..._services.caller import Ending
from ..._services.mcp.fake import SERVER_NAME
from ..agents.home import Home
from ..agents.program import Program
from ..agents.recipe import MCP, Recipe
from ..agents.turn import AgentError, Disguise, Turn
from ..calls import Job, Outcome
from ..incarnation import Incarnation
from ..process import log_tail
from ..streams.acp import text_of
from .editor import Editor, Window
from .permissions import CANCELLED, Permissions

_AUTH_REQUIRED = RequestError.auth_required().code

LISTING = 2.0
"""The seconds that a new session gets to fetch the tools. Some agents do that only at the first prompt."""


class Agent(Program):
    def __init__(
        self, incarnation: Incarnation, recipe: Recipe, home: Home, disguise: Disguise | None
    ) -> None:
        super().__init__(incarnation, recipe, home, disguise)
        self._permissions = Permissions(incarnation, self._tools, incarnation.around.fakes["owner"])
        self._questions: set[asyncio.Task[Any]] = set()
        self._editor = Editor()
        self._replayed: list[str] = []
        self._logins: list[str] = []
        self._has_replay = self.keeps_sessions = False

    async def _perform(self, job: Job) -> None:
        if self._is_killed:
            return
        try:
            self._incarnation.finish(job, await self._outcome_of(job))
        except ConnectionError:
            if not self._incarnation.is_shutting_down:  # then the job ends with the incarnation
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

    def _blame_for_ending(self, job: Job) -> Finding:
        with as_harness():
            ending = self._children[0].ending()
        if job.method == "setup" and self._incarnation.number == 1:
            return self._problem(
                f"{ending} before it had opened a session. Does the command start it in ACP mode?"
            )
        event = None if self._is_killed else self._core.note("runtime.exit")
        observed = f"it {ending}.{log_tail(self.logs())}"
        return Violation("the runtime's process stays alive", observed, event, way="exits")

    # Starting

    async def _set_up(self) -> None:
        command = await self._serve_tools()
        reader, writer = await self._open_streams(self._start_process(self._recipe.command))
        self._connection = Connection(self._handle, writer, reader)
        self._opened.push_async_callback(self._connection.close)
        try:
            async with asyncio.timeout(self._core.timeouts.startup):
                await self._greet_and_open([] if self._recipe.placeholders() & MCP else command)
        except TimeoutError:
            raise self._problem(
                f"opened no session within {duration(self._core.timeouts.startup)}. Does the command start "
                "it in ACP mode? If it is only slow, raise --agent-startup-timeout."
            ) from None
        if server := self._server:
            await self._core.until(lambda: self._incarnation.number in server.listed_by, LISTING)
        await self._core.sleep(1e-6)  # which ends once it rests, and so has taken the tools in

    async def _greet_and_open(self, server: list[str]) -> None:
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
            able = hello.get("agentCapabilities") or {}
            self._has_replay = bool(able.get("loadSession"))
            can_resume = (able.get("sessionCapabilities") or {}).get("resume") is not None
            self.keeps_sessions = self._has_replay or can_resume
            if self._recipe.authenticate:
                await ask("authenticate", {"methodId": self._recipe.authenticate})
            await self._open_session(server)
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

    async def _open_session(self, server: list[str]) -> None:
        ask, home = self._connection.send_request, self._home
        servers = (
            [{"name": SERVER_NAME, "command": server[0], "args": server[1:], "env": []}] if server else []
        )
        place = {"cwd": str(home.work), "mcpServers": servers}
        if home.session is not None and self.keeps_sessions:
            try:
                method = "session/load" if self._has_replay else "session/resume"
                await ask(method, {**place, "sessionId": home.session})
                if self._has_replay:
                    self._core.record("runtime.replay", "", {"text": "".join(self._replayed)}, quiet=True)
                return
            except RequestError:
                if home.has_completed_a_turn:  # otherwise nothing is lost
                    raise
        home.session = (await ask("session/new", place))["sessionId"]
        self._core.record("runtime.session", "", {"replays": self._has_replay}, quiet=True)

    # Turns

    async def _prompt(self, prompt: str, caller: int) -> Outcome[Any]:
        if self._turn is not None:
            raise Unsupported("An ACP session takes one prompt at a time.")
        turn = self._turn = Turn(self._core)
        window = self._editor.newest = Window(self._incarnation.view().caller(caller), self._leave)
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
        outcome = _outcome(turn, ending["stopReason"], self._disguise)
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
        if self._editor.newest is not None:
            self._editor.newest.give_up_if_stuck()
        if self._turn is not None:
            self._turn.is_cancelled = True
            await self._connection.send_notification("session/cancel", {"sessionId": self._home.session})
            for question in self._questions:
                question.cancel()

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
            if update.get("sessionUpdate") == "agent_message_chunk":
                self._turn.hear(text_of(update), update.get("messageId"))
            self._permissions.hear(update)
        if (window := self._editor.window_for(update)) is not None:
            window.reader.take(update)
            self._spawn(window.refresh())
        elif update.get("sessionUpdate") in ("user_message_chunk", "agent_message_chunk"):
            self._replayed.append(text_of(update))

    async def _ask_permission(self, request: dict[str, Any]) -> dict[str, Any]:
        turn, task = self._turn, asyncio.current_task()
        if turn is None or task is None or turn.is_cancelled:
            return CANCELLED
        self._editor.note_announced(request["toolCall"])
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


def _outcome(turn: Turn, stop_reason: object, disguise: Disguise | None) -> Outcome[str]:
    if stop_reason == "cancelled":
        return Outcome(cancelled=True)
    if stop_reason != "end_turn":
        return Outcome(error=AgentError(f"it stopped for {stop_reason}: {turn.answer()}".removesuffix(": ")))
    return turn.completed("end_turn", turn.answer(), disguise)


def _words_of(error: RequestError) -> str:
    return f"{error}: {error.data}" if error.data else str(error)
