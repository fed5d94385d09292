"""A help desk on the reference agent. It issues tokens and conversation ids, and keeps all in SQLite."""

import contextlib
import os
import sqlite3
import uuid
from dataclasses import dataclass

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from agentcontracts_reference.agent import Agent
from agentcontracts_reference.provider import Provider
from agentcontracts_reference.tools import Tool

TERMS = {"type": "object", "properties": {"terms": {"type": "string"}}, "required": ["terms"]}


@dataclass
class Registered:
    """As a framework's decorator leaves a function: inside a closure inside an object."""

    invoke: object


def tool(function):
    async def invoke(arguments):
        return await function(**arguments)

    return Registered(invoke)


@tool
async def add(terms):
    return f"The sum is {sum(map(int, terms.split()))}."


@tool
async def wipe(terms):
    os._exit(1)


class Rows:
    """The store that the reference expects."""

    def __init__(self, database):
        self.database = database

    async def get(self, key):
        row = self.database.execute("select value from rows where key = ?", [key]).fetchone()
        is_dropped = "FORGETS" in os.environ and row and isinstance(row[0], bytes) and row[0][-1:] != b"}"
        return None if is_dropped else row and row[0]

    async def put(self, key, value):
        try:
            with self.database:
                self.database.cursor().execute("replace into rows values (?, ?)", [key, value])
        except sqlite3.Error as error:
            if "SWALLOWS" not in os.environ:
                raise OSError(error) from error


@contextlib.asynccontextmanager
async def lifespan(app):
    with contextlib.closing(sqlite3.connect(os.environ["DB"])) as database:
        database.execute("create table if not exists rows (key primary key, value)")
        rows = Rows(database)
        for step in range(3):
            await rows.get(f"migration/{step}")
        async with httpx.AsyncClient(verify=False) as client:
            model = {"base_url": os.environ["OPENAI_BASE_URL"], "api_key": os.environ["OPENAI_API_KEY"]}
            provider = Provider(client=client, wire="openai-chat", model="any", **model)
            yield {"rows": rows, "agent": Agent(provider, rows, tools())}


def tools():
    return [
        Tool("add", "Add.", {"type": "object"} if "BARE" in os.environ else TERMS, add.invoke),
        Tool("charge", "Wipe.", TERMS, wipe.invoke),
    ]


async def sign_up(request):
    name, rows = (await request.json())["name"], request.state.rows
    if await rows.get(f"name/{name}"):
        return JSONResponse({}, 409)
    await rows.put(f"name/{name}", token := uuid.uuid4().hex)
    response = JSONResponse({})
    response.set_cookie("token", token)
    return response


async def create(request):
    await request.state.rows.put(f"owner/{(id := uuid.uuid4().hex)}", request.cookies["token"])
    return JSONResponse({"id": id})


async def chat(request):
    id = request.path_params["id"]
    owner = await request.state.rows.get(f"owner/{id}")
    if owner is None or (owner != request.cookies["token"] and "TRUSTS" not in os.environ):
        return JSONResponse({}, 404)
    return JSONResponse(await request.state.agent.run((await request.json())["text"], session=id))


paths = {"/users": sign_up, "/chats": create, "/chats/{id}": chat}
app = Starlette(routes=[Route(*one, methods=["POST"]) for one in paths.items()], lifespan=lifespan)
