"""Prompts that are taken now and answered later, by whichever process gets their lease."""

import asyncio
import json
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Literal

from ..agent import Turn
from ..errors import TurnFailed
from ..messages import Message
from ..session import Session
from ..store import Records, Store
from .agent import ReplicatedAgent
from .leases import Interrupted, revoke

POLL = 10.0
_OPEN = "open/"


@dataclass(frozen=True)
class Job:
    text: str
    state: Literal["accepted", "succeeded", "failed", "cancelled"] = "accepted"
    answer: str = ""


async def _read(records: Records, id: str) -> Job | None:
    stored = await records.get(f"jobs/{id}")
    return None if stored is None else Job(**json.loads(stored))


async def _write(records: Records, id: str, job: Job) -> None:
    """Within a transaction, so that the index of open jobs agrees."""
    await records.put(f"jobs/{id}", json.dumps(asdict(job)).encode())
    await (records.put(_OPEN + id, b"") if job.state == "accepted" else records.delete(_OPEN + id))


class Jobs:
    """Each job has a session of its own, so its next holder goes on where the last one has stopped."""

    def __init__(self, agent: ReplicatedAgent, store: Store) -> None:
        self._agent, self._store = agent, store
        self._working: dict[str, asyncio.Task[None]] = {}
        self._looking = asyncio.create_task(self._look_for_work())

    async def submit(self, text: str) -> str:
        id = uuid.uuid4().hex
        async with self._store.transaction() as records:
            await _write(records, id, Job(text))
        self._begin(id)
        return id

    async def status(self, id: str) -> Job | None:
        return await _read(self._store, id)

    async def cancel(self, id: str) -> None:
        """Without its lease the runner starts no tool, and writes no other end."""
        async with self._store.transaction() as records:
            if (job := await _read(records, id)) and job.state == "accepted":
                await _write(records, id, replace(job, state="cancelled"))
                await revoke(records, id)

    async def shut_down(self) -> None:
        """A job that outlasts the drain stays open, and its lease is given back for the successor."""
        self._looking.cancel()
        await self._agent.shut_down()

    async def aclose(self) -> None:
        tasks = [self._looking, *self._working.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _look_for_work(self) -> None:
        """All the time, and not only at the start: a dead process may get no successor."""
        while True:
            with suppress(OSError):
                for key in await self._store.keys(_OPEN):
                    self._begin(key.removeprefix(_OPEN))
            await asyncio.sleep(POLL)

    def _begin(self, id: str) -> None:
        if id not in self._working and not self._agent.is_closing:
            self._working[id] = asyncio.create_task(self._work_on(id))
            self._working[id].add_done_callback(lambda _: self._working.pop(id))

    async def _work_on(self, id: str) -> None:
        with suppress(OSError, Interrupted):  # it stays open
            if (lease := await self._agent.leases.take(id)) is None:
                return
            async with self._agent.holding(lease):
                if (job := await _read(lease, id)) and job.state == "accepted":
                    ended = await self._play(job, await Session.load(lease, id))
                    async with lease.transaction() as records:
                        await _write(records, id, ended)

    async def _play(self, job: Job, session: Session) -> Job:
        turn = Turn(self._agent, session)
        try:
            if not session.messages:
                await turn.begin(Message("user", job.text))
            elif session.turn_open:
                await turn.resume()
        except (TurnFailed, ValueError):
            return replace(job, state="failed")
        if (last := session.messages[-1]).role != "assistant":  # an earlier holder's turn has failed
            return replace(job, state="failed")
        return replace(job, state="succeeded", answer=last.text)
