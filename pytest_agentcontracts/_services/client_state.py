"""What the clients of a service hold, such as a login. A crash of the service does not take it from them."""

from __future__ import annotations

from typing import Any

from .._kernel.context import Context
from .._kernel.fake import Fake, operation


class ClientState(Fake):
    name = "client_state"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._values: dict[str, Any] = {}

    @operation(point=False)
    async def recall(self, key: str) -> Any:
        return self._values.get(key)

    @operation(point=False)
    async def keep(self, key: str, value: Any) -> None:
        self._values[key] = value
