"""The loop: sessions, rounds, tools, approvals, compaction and sub-agents."""

from __future__ import annotations

import asyncio
import json
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import jsonschema
from loop_model import Call, Emit, Json, Model, ModelError, Reply
from loop_tools import Server, Tool, ToolError

SUMMARISE = "Summarise this conversation for the assistant that continues it."


class Store(Protocol):
    async def get(self, key: str) -> bytes | None: ...
    async def put(self, key: str, value: bytes) -> None: ...


@dataclass
class Role:
    instructions: str
    skills: str = ""
    tools: list[Tool] = field(default_factory=list)


@dataclass
class State:
    summary: str = ""
    history: list[Json] = field(default_factory=list)


@dataclass
class Turn:
    session: str
    role: Role
    state: State
    emit: Emit
    depth: int = 0
    tools: dict[str, Tool] = field(default_factory=dict)


def strings(required: str, *optional: str) -> Json:
    properties = {name: {"type": "string"} for name in (required, *optional)}
    return {"type": "object", "properties": properties, "required": [required]}


def parsed(call: Call) -> Json | None:
    with suppress(ValueError):
        if isinstance(arguments := json.loads(call.arguments or "{}"), dict):
            return arguments
    return None


def message_of(reply: Reply) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    for call in reply.calls:
        function = {"name": call.name or "unnamed", "arguments": json.dumps(parsed(call) or {})}
        message.setdefault("tool_calls", []).append({"id": call.id, "type": "function", "function": function})
    return message


def close_open_calls(history: list[Json]) -> None:
    answered = set()
    for message in history[::-1]:
        if message["role"] != "tool":
            for call in message.get("tool_calls", []):
                if call["id"] not in answered:
                    text = "Error: interrupted. The call may or may not have run."
                    history.append({"role": "tool", "tool_call_id": call["id"], "content": text})
            return
        answered.add(message["tool_call_id"])


@dataclass
class Agent:
    model: Model
    store: Store
    role: Role
    helper: Role
    approve: Callable[[str, Json], Awaitable[bool]]
    emit: Emit = lambda kind, text: None
    server: Server | None = None
    searches_tools: bool = False
    max_rounds: int = 12
    locks: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def run(self, prompt: str, session: str = "main") -> str:
        async with self.locks[session]:
            turn = Turn(session, self.role, await self.load(session), self.emit)
            return await self.play(turn, prompt)

    async def load(self, session: str) -> State:
        async with asyncio.timeout(60):
            stored = await self.store.get(f"session/{session}")
        return State() if stored is None else State(**json.loads(stored))

    async def save(self, turn: Turn) -> None:
        async with asyncio.timeout(60):
            await self.store.put(f"session/{turn.session}", json.dumps(asdict(turn.state)).encode())

    async def add(self, turn: Turn, message: Json) -> None:
        turn.state.history.append(message)
        try:
            await self.save(turn)
        except OSError:
            await self.save(turn)

    async def play(self, turn: Turn, prompt: str) -> str:
        close_open_calls(turn.state.history)
        await self.add(turn, {"role": "user", "content": prompt})
        try:
            await self.equip(turn)
            return await self.rounds(turn)
        except BaseException:
            close_open_calls(turn.state.history)
            with suppress(OSError):
                await self.save(turn)
            raise

    async def equip(self, turn: Turn) -> None:
        tools = turn.role.tools + (await self.server.tools() if self.server else [])
        if self.searches_tools:
            search = partial(self.search, turn, tools)
            tools = [Tool("search_tools", "Search for tools, and load them.", strings("query"), search)]
        if turn.depth == 0:
            about = "Delegate a task to a sub-agent. To continue an earlier one, give its id as `resume`."
            tools.append(Tool("delegate", about, strings("task", "resume"), partial(self.delegate, turn)))
        turn.tools = {tool.name: tool for tool in tools}

    async def search(self, turn: Turn, tools: list[Tool], arguments: Json) -> str:
        words = arguments["query"].lower().split()
        found = [
            one for one in tools if any(word in f"{one.name} {one.description}".lower() for word in words)
        ]
        turn.tools.update({one.name: one for one in found})
        return f"Loaded: {[one.name for one in found]}"

    async def delegate(self, turn: Turn, arguments: Json) -> str:
        name = arguments.get("resume") or uuid.uuid4().hex[:8]
        session = f"{turn.session}/{name}"
        state = await self.load(session)
        if arguments.get("resume") and not state.history:
            raise ToolError(f"No sub-agent has the id {name}")
        child = replace(turn, session=session, role=self.helper, state=state, depth=turn.depth + 1)
        answer = await self.play(child, arguments["task"])
        return f"{answer}\n(sub-agent id: {name})"

    async def rounds(self, turn: Turn) -> str:
        unusable = 0
        for _ in range(self.max_rounds):
            reply = await self.ask(turn)
            if reply.finish == "content_filter":
                raise RuntimeError("The provider withheld the reply")
            if reply.finish == "length" or not (reply.text.strip() or reply.calls):
                unusable += 1
                if unusable == 3:
                    raise RuntimeError("The model's replies are empty or cut short")
                continue
            await self.add(turn, message_of(reply))
            if not reply.calls:
                return reply.text
            answer = None
            for call in reply.calls:
                text, succeeded = await self.use(turn, call)
                await self.add(turn, {"role": "tool", "tool_call_id": call.id, "content": text[:50_000]})
                turn.emit("result", call.id)
                if succeeded and call.name in turn.tools and turn.tools[call.name].gives_answer:
                    answer = text
            if answer is not None:
                return answer
        raise RuntimeError("Too many rounds")

    async def use(self, turn: Turn, call: Call) -> tuple[str, bool]:
        tool, arguments = turn.tools.get(call.name), parsed(call)
        if tool is None:
            return f"Error: there is no tool {call.name!r}. There are {list(turn.tools)}.", False
        if arguments is None:
            return "Error: the arguments are not a JSON object.", False
        for problem in jsonschema.Draft202012Validator(tool.parameters).iter_errors(arguments):
            return f"Error: invalid arguments at {problem.json_path}: {problem.message}", False
        try:
            if tool.needs_approval and not await self.approve(tool.name, arguments):
                return "Error: the user denied this call.", False
            async with asyncio.timeout(3000):
                return await tool.call(arguments) or "(no output)", True
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}", False

    def preamble(self, turn: Turn) -> list[Json]:
        return [{"role": "system", "content": f"{turn.role.instructions}\n{turn.role.skills}"}]

    async def ask(self, turn: Turn) -> Reply:
        while True:
            state, messages = turn.state, self.preamble(turn)
            if state.summary:
                messages.append({"role": "user", "content": f"The conversation so far: {state.summary}"})
            offers = [tool.offer() for tool in turn.tools.values()]
            try:
                return await self.model.ask(messages + state.history, offers, turn.emit)
            except ModelError as error:
                if not error.overflow or not await self.compact(turn):
                    raise

    async def compact(self, turn: Turn) -> bool:
        """Summarises the earlier turns, or else this turn's earlier rounds. False if there are none."""
        state, history = turn.state, turn.state.history
        last: dict[Any, int] = {message["role"]: index for index, message in enumerate(history)}
        prompt, round_ = last.get("user", 0), last.get("assistant", 0)
        if any(message["role"] != "system" for message in history[:prompt]):
            older, kept = history[:prompt], history[prompt:]
        else:
            older, kept = history[prompt + 1 : round_], history[prompt : prompt + 1] + history[round_:]
        if not older:
            return False
        await self.summarise(state, older)
        state.history = kept
        return True

    async def summarise(self, state: State, older: list[Json]) -> None:
        text = state.summary + "\n".join(json.dumps(message)[:400] for message in older)[-6000:]
        messages = [{"role": "system", "content": SUMMARISE}, {"role": "user", "content": text}]
        state.summary = (await self.model.ask(messages, [], lambda kind, text: None)).text
