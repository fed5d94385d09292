"""A supervisor on a real SQLite file, for a test to kill: `python supervising_process.py URL FOLDER`.

Its daemon's one leaf is always running, and wakes when the file `news` appears in the folder.
"""

import asyncio
import sys
from pathlib import Path
from types import SimpleNamespace

import httpx

from agentcontracts_reference import Agent, Provider, SqliteStore
from agentcontracts_reference.supervisor import Supervisor
from agentcontracts_reference.task import Owner, Task

URL, FOLDER = sys.argv[1], Path(sys.argv[2])


class Daemon:
    async def connect(self):
        return 1

    async def close(self, connection):
        pass

    async def probe(self, connection, leaf):
        return "running"

    async def wait(self, connection, leaf, *, after):
        print("waiting", flush=True)
        while after or not (FOLDER / "news").exists():
            await asyncio.sleep(0.01)
        return SimpleNamespace(id=1, kind="succeeded", news=(FOLDER / "news").read_text())

    async def release(self, connection, task):
        print("released", flush=True)


async def main():
    async def notify(text):
        print(text, file=sys.stderr)

    async with httpx.AsyncClient(trust_env=False) as client:
        agent = Agent(Provider(client=client, base_url=URL, model="m"), SqliteStore(FOLDER / "runtime.db"))
        supervisor = Supervisor(agent, Daemon(), Owner(notify))
        outcome = await supervisor.supervise(Task("task", "See the migration through.", ("leaf",)))
        print(outcome.status, outcome.text)


asyncio.run(main())
