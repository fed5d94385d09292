"""The second host's storage: an append-only log with one key for each record."""

import asyncio
import itertools
import json

PREFIX = "log/"
FORMAT = 1
LONGEST_PAUSE = 1.5


async def keep_trying(action):
    """Repeat an action until it works, with pauses that double up to a ceiling."""
    pause = 0.05
    while True:
        try:
            return await action()
        except Exception:
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)


class Log:
    def __init__(self, store):
        self.store = store
        self.numbers = itertools.count()

    async def open(self):
        """Give the records of earlier lives, oldest first."""
        keys = sorted(await self.store.keys(PREFIX))
        if keys:
            self.numbers = itertools.count(int(keys[-1].removeprefix(PREFIX)) + 1)
        return [json.loads(await self.store.get(key)) for key in keys]

    async def append(self, **record):
        await self.store.put(*self._entry(record))

    async def insist(self, **record):
        """Append under one key however often it takes, so that a lost reply makes no second record."""
        key, value = self._entry(record)
        await keep_trying(lambda: self.store.put(key, value))

    def _entry(self, record):
        return f"{PREFIX}{next(self.numbers):012}", json.dumps({"format": FORMAT, **record}).encode()
