"""The human on whose behalf the agent acts."""

from __future__ import annotations

from typing import Any, Protocol

from .._kernel.context import Context
from .._kernel.fake import Fake, operation


class OwnerView(Protocol):
    async def approve(self, name: str, arguments: dict[str, Any]) -> bool: ...

    async def notify(self, text: str) -> None: ...

    @property
    def sync(self) -> Any: ...


class Owner(Fake):
    """Says yes to everything, unless told otherwise. To make them slow, delay ``owner.approve``."""

    name = "owner"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._answers = [True]

    def answers(self, first: bool, *later: bool) -> None:
        """Script the answers in order. The last one stands for good."""
        self._answers = [first, *later]

    @operation
    async def approve(self, name: str, arguments: dict[str, Any]) -> bool:
        approved = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        self.note("answer", "yes" if approved else "no", approved=approved)
        return approved

    @operation
    async def notify(self, text: str) -> None:
        """Show the owner a progress note."""
