"""An agent behind a chat platform: each message is stored, acknowledged, answered once, and replied to."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from .agent import Agent
from .errors import TurnFailed
from .store import Records, Store

Send = Callable[[str, str, bool], Awaitable[None]]
"""Posts a text in a chat, and is told whether it reports a failure. It fails with `OSError`."""

INBOX = "inbox/"
_SORRY = "Sorry, I could not answer that."
_SEND_TIMEOUT = 30
_PAUSES = (1, 2, 4, 8, 15, *[30] * 120)


@dataclass
class Letter:
    """A message, kept from before its acknowledgement until after its reply."""

    id: str
    chat: str
    text: str
    is_done: bool = False
    arrival: float = field(default_factory=time.time)


class Gateway:
    """Call `recover` at the start, and `receive` for each delivery.

    A reply is sent at least once: if the platform's confirmation is lost, it is sent again.
    """

    def __init__(self, agent: Agent, store: Store, send: Send) -> None:
        self._agent, self._store, self._post = agent, store, send
        self._working: dict[str, asyncio.Task[None]] = {}
        self._receiving = asyncio.Lock()

    async def receive(self, id: str, chat: str, text: str) -> None:
        """Once this has returned, the message may be acknowledged. It raises if the store has failed."""
        async with self._receiving:
            if id in self._working:
                return
            async with self._store.transaction() as records:
                if (letter := await self._load(records, INBOX + id)) is None:
                    await self._save(records, letter := Letter(id, chat, text))
            self._begin(letter)

    async def recover(self) -> None:
        """Take up what an earlier process has acknowledged and not finished."""
        async with self._receiving:
            stored = [await self._load(self._store, key) for key in await self._store.keys(INBOX)]
            for letter in sorted(filter(None, stored), key=lambda letter: letter.arrival):
                self._begin(letter)

    async def close(self) -> None:
        for task in (tasks := list(self._working.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _begin(self, letter: Letter) -> None:
        if not letter.is_done:
            self._working[letter.id] = asyncio.create_task(self._see_through(letter))

    async def _see_through(self, letter: Letter) -> None:
        """The agent knows the message's id, so after a crash it goes on where it was, or has the answer."""
        try:
            text, failed = (
                await self._agent.run(letter.text, session=letter.chat, message_id=letter.id),
                False,
            )
        except (TurnFailed, OSError, ValueError):
            text, failed = _SORRY, True
        await self._send(letter.chat, text, failed)
        with suppress(OSError):  # it then stays among those at work, so that a copy is still known
            await self._save(self._store, Letter(letter.id, letter.chat, "", is_done=True))
            del self._working[letter.id]

    async def _send(self, chat: str, text: str, failed: bool) -> None:
        """Tries for an hour."""
        for pause in _PAUSES:
            with suppress(OSError):
                async with asyncio.timeout(_SEND_TIMEOUT):
                    return await self._post(chat, text, failed)
            await asyncio.sleep(pause)
        return None

    async def _load(self, records: Records, key: str) -> Letter | None:
        """A damaged record counts as none. The agent still knows which messages it has run."""
        stored = await records.get(key)
        try:
            return None if stored is None else Letter(**json.loads(stored))
        except (ValueError, TypeError):
            return None

    async def _save(self, records: Records, letter: Letter) -> None:
        await records.put(INBOX + letter.id, json.dumps(asdict(letter)).encode())
