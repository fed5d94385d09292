"""A sound runtime with the habits of a production one, none of which may earn it a violation.

It builds its client at import, adds a system prompt and a tool of its own, wraps prompts and results, and
asks for a title on the side. It stores under a timeout through aiosqlite, `anyio.to_thread` and a
module-level pool. Their work takes real time, so a clock that jumped early would fire that timeout.
"""

import asyncio
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import aiosqlite
import anyio
import jsonschema
import openai

from pytest_agentcontracts import TurnDriver

CLIENT = openai.AsyncOpenAI(timeout=120)
POOL = ThreadPoolExecutor(2, thread_name_prefix="audit")
STORAGE_TIMEOUT = 5
TITLE_PROMPT = "Give this conversation a title."


class TurnFailed(Exception):
    pass


def append_signed(path, line):
    signature = hashlib.pbkdf2_hmac("sha256", line.encode(), b"audit", 1000).hex()
    with path.open("a") as file:
        file.write(f"{signature} {line}\n")


class Storage:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database

    @classmethod
    async def open(cls, folder):
        async with asyncio.timeout(STORAGE_TIMEOUT):
            database = await aiosqlite.connect(folder / "messages.db")
            await database.execute("PRAGMA synchronous = OFF")
            await database.execute("CREATE TABLE IF NOT EXISTS messages (body TEXT)")
        return cls(folder, database)

    async def record(self, message):
        line = json.dumps(message)
        async with asyncio.timeout(STORAGE_TIMEOUT):
            await self.database.execute("INSERT INTO messages VALUES (?)", [line])
            await self.database.commit()
            await anyio.to_thread.run_sync(append_signed, self.folder / "transcript.log", line)
            await asyncio.wrap_future(POOL.submit(append_signed, self.folder / "audit.log", line))


class Scratchpad:
    name = "scratchpad"
    description = "Keep a note for later."
    parameters = {"type": "object", "properties": {"note": {"type": "string"}}, "required": ["note"]}

    async def call(self, arguments):
        return f"Noted: {arguments['note']}"


class Assistant:
    def __init__(self, model, tools, storage, max_rounds):
        self.model, self.storage, self.max_rounds = model, storage, max_rounds
        self.tools = {tool.name: tool for tool in [Scratchpad(), *tools]}

    async def turn(self, prompt):
        titling = asyncio.create_task(self.give_title(prompt))
        try:
            answer = await self.play_rounds(prompt)
            await titling
            return answer
        finally:
            titling.cancel()

    async def give_title(self, prompt):
        messages = [{"role": "system", "content": TITLE_PROMPT}, {"role": "user", "content": prompt}]
        reply = await CLIENT.chat.completions.create(model=self.model, messages=messages)
        await self.storage.record({"title": reply.choices[0].message.content})

    async def play_rounds(self, prompt):
        history = [{"role": "system", "content": f"You settle orders. It is {datetime.now(UTC):%c}."}]
        await self.add(history, {"role": "user", "content": f"<request>\n{prompt}\n</request>"})
        for _ in range(self.max_rounds):
            message = await self.ask(history)
            await self.add(history, message.to_dict())
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                content = json.dumps(await self.use_tool(call.function))
                await self.add(history, {"role": "tool", "tool_call_id": call.id, "content": content})
        raise TurnFailed("The turn took too many rounds.")

    async def add(self, history, message):
        await self.storage.record(message)
        history.append(message)

    async def ask(self, history):
        tools = [
            {
                "type": "function",
                "function": {"name": one.name, "description": one.description, "parameters": one.parameters},
            }
            for one in self.tools.values()
        ]
        reply = await CLIENT.chat.completions.create(model=self.model, messages=history, tools=tools)
        if not getattr(reply, "choices", None):
            raise TurnFailed("The provider's reply is no completion.")
        choice = reply.choices[0]
        if choice.finish_reason not in ("stop", "tool_calls"):
            raise TurnFailed(f"The reply stopped short: {choice.finish_reason}")
        if not choice.message.content and not choice.message.tool_calls:
            raise TurnFailed("The reply is empty.")
        return choice.message

    async def use_tool(self, function):
        try:
            tool, arguments = self.tools[function.name], json.loads(function.arguments or "{}")
            jsonschema.validate(arguments, tool.parameters)
            return {"ok": True, "output": await tool.call(arguments)}
        except Exception as error:
            return {"ok": False, "error": f"{function.name}: {type(error).__name__}"}


class ProductionShaped(TurnDriver):
    async def setup(self):
        world = self.world
        self.storage = await Storage.open(world.tmp_path)
        self.assistant = Assistant(world.provider.model, world.tools, self.storage, world.max_rounds)

    async def teardown(self):
        await self.storage.database.close()

    async def run(self, prompt):
        return await self.assistant.turn(prompt)

    def is_side_request(self, body):
        return body["messages"][0]["content"] == TITLE_PROMPT
