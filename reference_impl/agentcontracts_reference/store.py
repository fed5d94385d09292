"""What the runtime needs of storage."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol


class Records(Protocol):
    """Bytes by key. Every failure is an `OSError`, and a write that raises may still have landed."""

    async def get(self, key: str, /) -> bytes | None: ...

    async def put(self, key: str, value: bytes, /) -> None: ...

    async def delete(self, key: str, /) -> None: ...

    async def keys(self, prefix: str, /) -> Sequence[str]: ...


class Store(Records, Protocol):
    def transaction(self) -> AbstractAsyncContextManager[Records]:
        """Writes that land together when the block ends, or not at all if it raises."""
