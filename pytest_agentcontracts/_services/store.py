"""Key-value storage that outlives a crash. Without faults it behaves as a SQLite table does."""

from __future__ import annotations

import errno
import functools
import itertools
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from typing import Any

from .._clock.waiting import run_blocking
from .._kernel.context import Context
from .._kernel.fake import Blocking, Fake, Port, operation
from .._kernel.faults import Rule, fail

Writes = dict[str, bytes | None]


class StoreError(OSError):
    """What an operation of ``world.store`` raises when it fails.

    A write that raised may have taken effect all the same, as on a real database whose reply was lost. An
    adapter should pass it on, or translate it into the error that the runtime expects of its own storage.
    """


@dataclass
class _Open:
    name: tuple[int, int]  # the incarnation, and its own number for the transaction
    writes: Writes = field(default_factory=dict)


class Store(Fake):
    """One writer at a time, as with ``BEGIN IMMEDIATE``; readers see what is committed.

    An event's ``data["durable"]`` is true for a write that would last: a ``put`` or ``delete`` outside a
    transaction, or a ``commit`` with something to commit. ``data["writes"]`` is what it would land.
    """

    name = "store"
    errors = (StoreError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.values: dict[str, bytes] = {}
        self._open: _Open | None = None

    @classmethod
    def view(cls, port: Port) -> StoreView:
        return StoreView(port)

    @functools.cached_property
    def _own_view(self) -> StoreView:
        return StoreView(lambda operation, *args: getattr(self, operation)(*args))

    def transaction(self) -> AbstractAsyncContextManager[Table]:
        return self._own_view.transaction()

    @property
    def sync(self) -> Any:
        return self._own_view.sync

    def damage(self, key: str, value: bytes) -> None:
        """Replace a value behind the runtime's back."""
        self.values[key] = value
        self.note("damaged", f"{key!r} is now damaged", key=key, value=value)

    def fill(self, *, optional: bool = False) -> Rule:
        """From now until the rule is lifted, the disk is full: nothing can be put, though keys can go."""
        return self.world.inject(
            ("store.put", "store.commit"),
            fail(StoreError(errno.ENOSPC, "No space left on device")),
            times=None,
            where=lambda event: any(value is not None for value in event.data["writes"].values()),
            optional=optional,
        )

    def failure(self, point: str) -> Exception:
        return StoreError(errno.EIO, "Input/output error")

    def crashed(self, incarnation: int) -> None:
        if self._open is not None and self._open.name[0] == incarnation:
            self._open = None

    def annotate(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        writes: Writes = {}
        if operation == "commit" and self._open and self._open.name == (self.caller, arguments["tx"]):
            writes = dict(self._open.writes)
        elif operation in ("put", "delete") and arguments["tx"] is None:
            writes = {arguments["key"]: arguments.get("value")}
        return {"durable": bool(writes), "writes": writes}

    @operation
    async def get(self, key: str, tx: int | None = None) -> bytes | None:
        return self._pending(tx).get(key, self.values.get(key))

    @operation
    async def keys(self, prefix: str = "", tx: int | None = None) -> list[str]:
        visible = {**self.values, **self._pending(tx)}
        return sorted(key for key, value in visible.items() if value is not None and key.startswith(prefix))

    @operation
    async def put(self, key: str, value: bytes, tx: int | None = None) -> None:
        await self._write({key: value}, tx)

    @operation
    async def delete(self, key: str, tx: int | None = None) -> None:
        await self._write({key: None}, tx)

    @operation
    async def begin(self, tx: int) -> None:
        await self.world.until(lambda: self._open is None)
        self._open = _Open((self.caller, tx))

    @operation
    async def commit(self, tx: int) -> None:
        self._land(self._pending(tx))
        self._open = None

    @operation(point=False)
    async def rollback(self, tx: int) -> None:
        """Cannot fail: a database that fails to roll back drops the transaction anyway."""
        if self._open is not None and self._open.name == (self.caller, tx):
            self._open = None
            self.note("rollback", f"tx={tx}", tx=tx)

    def _pending(self, tx: int | None) -> Writes:
        if tx is None:
            return {}
        if self._open is None or self._open.name != (self.caller, tx):
            raise StoreError("the transaction has ended")
        return self._open.writes

    async def _write(self, writes: Writes, tx: int | None) -> None:
        if tx is not None:
            self._pending(tx).update(writes)
        else:
            await self.world.until(lambda: self._open is None)
            self._land(writes)

    def _land(self, writes: Writes) -> None:
        for key, value in writes.items():
            if value is None:
                self.values.pop(key, None)
            else:
                self.values[key] = value


class Table:
    """The four operations, inside a transaction or outside any."""

    def __init__(self, port: Port, tx: int | None = None) -> None:
        self._port, self._tx = port, tx

    async def get(self, key: str) -> bytes | None:
        value: bytes | None = await self._port("get", _key(key), self._tx)
        return value

    async def put(self, key: str, value: bytes) -> None:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise TypeError(f"The store holds bytes, not {type(value).__name__}: encode the value.")
        await self._port("put", _key(key), bytes(value), self._tx)

    async def delete(self, key: str) -> None:
        await self._port("delete", _key(key), self._tx)

    async def keys(self, prefix: str = "") -> list[str]:
        keys: list[str] = await self._port("keys", _key(prefix), self._tx)
        return keys


def _key(key: str) -> str:
    if not isinstance(key, str):
        raise TypeError(f"The store's keys are strings, not {type(key).__name__}.")
    return key


class StoreView(Table):
    """``world.store`` in an adapter. From plain code: ``world.store.sync.get(key)``."""

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        self._numbers = itertools.count(1)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Table]:
        """Commits when the block ends, and rolls back if it raises."""
        tx = next(self._numbers)
        try:
            await self._port("begin", tx)
            yield Table(self._port, tx)
            await self._port("commit", tx)
        except GeneratorExit:
            raise
        except BaseException:
            run_blocking(self._port("rollback", tx))  # without yielding: a second cancel must not skip it
            raise

    @property
    def sync(self) -> Any:
        return _BlockingStore(self)


class _BlockingStore(Blocking):
    def __init__(self, store: StoreView) -> None:
        super().__init__(store)
        self._store = store

    @contextmanager
    def transaction(self) -> Iterator[Blocking]:
        scope = self._store.transaction()
        table = run_blocking(scope.__aenter__())
        try:
            yield Blocking(table)
        except BaseException as error:
            run_blocking(scope.__aexit__(type(error), error, error.__traceback__))
            raise
        run_blocking(scope.__aexit__(None, None, None))
