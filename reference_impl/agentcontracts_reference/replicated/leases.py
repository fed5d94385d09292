"""Sole use of a name among several processes, for as long as its holder shows signs of life."""

import asyncio
import json
import time
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass

from ..errors import TurnFailed
from ..store import Records, Store

LIFETIME, BEAT = 30.0, 2.0


class Interrupted(TurnFailed):
    """This process has had to let go of the work. It stays open, for whoever gets the lease next."""


class LeaseLost(OSError):
    """The write has not landed."""


@dataclass
class _Claim:
    token: str
    until: float
    stop: bool = False


def _key(name: str) -> str:
    return f"leases/{name}"


async def _read(records: Records, name: str) -> _Claim | None:
    stored = await records.get(_key(name))
    try:
        return None if stored is None else _Claim(**json.loads(stored))
    except (ValueError, TypeError):  # its holder cannot write either, so it is free
        return None


async def _write(records: Records, name: str, claim: _Claim) -> None:
    await records.put(_key(name), json.dumps(asdict(claim)).encode())


async def revoke(records: Records, name: str) -> None:
    """The holder's next write fails, and its next beat stops its work."""
    await records.delete(_key(name))


class Leases:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def take(self, name: str) -> "Lease | None":
        """`None` while another has it. The check and the claim are one transaction, so only one wins."""
        claim = _Claim(uuid.uuid4().hex, time.time() + LIFETIME)
        async with self._store.transaction() as records:
            if (held := await _read(records, name)) and held.until > time.time():
                return None
            await _write(records, name, claim)
        return Lease(self._store, name, claim)

    async def ask_to_stop(self, name: str) -> None:
        """The holder, in whichever process, cancels its work at its next beat."""
        async with self._store.transaction() as records:
            if held := await _read(records, name):
                held.stop = True
                await _write(records, name, held)


class Lease:
    """The store, for a holder. Each write checks the lease in its own transaction.

    No timer could do that job: a process may be paused between any check and the write that follows.
    """

    def __init__(self, store: Store, name: str, claim: _Claim) -> None:
        self._store, self._name, self._claim = store, name, claim
        self._worker: asyncio.Task[object] | None = None
        self.is_given_up = False

    async def get(self, key: str, /) -> bytes | None:
        return await self._store.get(key)

    async def keys(self, prefix: str, /) -> Sequence[str]:
        return await self._store.keys(prefix)

    async def put(self, key: str, value: bytes, /) -> None:
        async with self.transaction() as records:
            await records.put(key, value)

    async def delete(self, key: str, /) -> None:
        async with self.transaction() as records:
            await records.delete(key)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Records]:
        async with self._store.transaction() as records:
            if self.is_given_up or not await self._own_claim(records):
                raise LeaseLost(f"The lease on {self._name!r} is lost.")
            yield records

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Renew it during the block, and give it back afterwards. If it is lost, raise `Interrupted`."""
        worker = self._worker = asyncio.current_task()
        beating = asyncio.create_task(self._beat())
        try:
            yield
        except asyncio.CancelledError:
            if not (self.is_given_up and worker and worker.uncancel() == 0):
                raise
            raise Interrupted("This process has let go of the turn. Resume it.") from None
        finally:
            self._worker = None
            beating.cancel()
            with suppress(OSError):  # then it lapses
                await self._give_back()

    def give_up(self) -> None:
        """Stop the work, and let it write nothing more: to its successor this looks like a crash."""
        if self._worker is not None and not self.is_given_up:
            self.is_given_up = True
            self._worker.cancel()

    async def _beat(self) -> None:
        is_stopping = False
        while time.time() < self._claim.until - BEAT:
            await asyncio.sleep(BEAT)
            with suppress(OSError):
                if not (claim := await self._renew()):
                    break
                self._claim = claim
                if claim.stop and not is_stopping and self._worker is not None:
                    is_stopping = self._worker.cancel()
        self.give_up()

    async def _renew(self) -> _Claim | None:
        async with self._store.transaction() as records:
            if claim := await self._own_claim(records):
                claim.until = time.time() + LIFETIME
                await _write(records, self._name, claim)
        return claim

    async def _give_back(self) -> None:
        async with self._store.transaction() as records:
            if await self._own_claim(records):
                await revoke(records, self._name)

    async def _own_claim(self, records: Records) -> _Claim | None:
        claim = await _read(records, self._name)
        return claim if claim and claim.token == self._claim.token else None
