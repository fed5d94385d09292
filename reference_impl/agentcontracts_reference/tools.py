"""Running what the model orders: checked first, approved if need be, and at most once."""

import asyncio
import json
import uuid
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from .errors import Waiting
from .messages import Json, ToolCall
from .screen import screen
from .session import Session

Approver = Callable[[str, Json], Awaitable[bool]]


@dataclass(frozen=True)
class Tool:
    """Something the model can call. `run` gets arguments that fit `parameters`, a JSON Schema.

    A result that is no string is given to the model as JSON. After `timeout` seconds the call is cancelled.
    """

    name: str
    description: str
    parameters: Json
    run: Callable[[Json], Awaitable[object]]
    needs_approval: bool = False
    timeout: float | None = 1800.0

    def declaration(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


class _Refused(Exception):
    """The call must not run. The message is for the model, which can often do better."""


class Toolbox:
    def __init__(self, tools: Iterable[Tool], approve: Approver | None) -> None:
        self.tools = tuple(tools)
        self._by_name = {tool.name: tool for tool in self.tools}
        self._approve = approve
        self.pauses = False
        """If true, `approve` is not asked. A turn ends with `Waiting`, and `Agent.answer` goes on with it."""

    async def answer_all(self, session: Session) -> None:
        """Give every open call of the session its result.

        Each call has a task of its own, so a tool that swallows a cancellation cannot hide it from the
        turn. This ends only when all of them have, whatever goes wrong: no tool outlives its turn.
        """
        answers = [self._answer(call, session) for call in session.unanswered()]
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        if waiting := session.unanswered():
            await self._pause_for(waiting, session)

    async def _pause_for(self, waiting: list[ToolCall], session: Session) -> None:
        """A question keeps its id for as long as it is open, and is stored before anyone sees it."""
        ids = {call: question for question, call in session.questions.items()}
        questions = {ids.get(call.id) or uuid.uuid4().hex: call for call in waiting}
        session.questions = {question: call.id for question, call in questions.items()}
        await session.save()
        raise Waiting(questions)

    async def _answer(self, call: ToolCall, session: Session) -> None:
        await screen().call(call.id, call.name)
        try:
            tool = self._find(call)
            arguments = _checked_arguments(call, tool)
            if self.pauses and tool.needs_approval:
                if call.id not in session.verdicts:
                    return
                tool = _as_answered(tool, session.verdicts.pop(call.id))
            await self._get_approval(tool, arguments)
        except _Refused as refusal:
            result = f"Not run: {refusal}"
        else:
            await session.mark_started(call)
            result = await _run_in_time(tool, arguments)
        session.answer(call, result)
        await session.save()
        await screen().result(call.id)

    def _find(self, call: ToolCall) -> Tool:
        if call.name not in self._by_name:
            raise _Refused(f"there is no tool {call.name!r}. The tools are: {', '.join(self._by_name)}.")
        return self._by_name[call.name]

    async def _get_approval(self, tool: Tool, arguments: Json) -> None:
        """Only a yes is a yes. It covers this one call, and is never stored."""
        if not tool.needs_approval:
            return
        try:
            approved = self._approve is not None and await self._approve(tool.name, arguments)
        except Exception as error:
            raise _Refused(f"the owner could not be asked for approval ({error}).") from error
        if not approved:
            raise _Refused("the owner did not approve it.")


def _as_answered(tool: Tool, yes: bool) -> Tool:
    if not yes:
        raise _Refused("the owner has said no.")
    return replace(tool, needs_approval=False)


def _checked_arguments(call: ToolCall, tool: Tool) -> Json:
    try:
        arguments = call.parse()
    except ValueError as error:
        raise _Refused(f"the arguments are malformed: {error}.") from error
    if mismatch := best_match(Draft202012Validator(tool.parameters).iter_errors(arguments)):
        raise _Refused(f"the arguments are invalid at {mismatch.json_path}: {mismatch.message}.")
    return arguments


async def _run_in_time(tool: Tool, arguments: Json) -> str:
    try:
        async with asyncio.timeout(tool.timeout):
            result = await _run(tool, arguments)
    except TimeoutError:
        return f"Stopped after {tool.timeout:g} s. It may have taken effect; check before repeating it."
    return result if isinstance(result, str) else json.dumps(result, default=str, ensure_ascii=False)


async def _run(tool: Tool, arguments: Json) -> object:
    """A tool that raises may have done its work, so whether to try again is for the model to say."""
    _stop_if_cancelled()
    try:
        return await tool.run(arguments)
    except Exception as error:
        return f"The tool failed: {type(error).__name__}: {error}"


def _stop_if_cancelled() -> None:
    """An approver or a store may have swallowed the cancellation."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError
