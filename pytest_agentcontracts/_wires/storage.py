"""Which of a service's stored replies and items it has forgotten."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .neutral import Request


class Forgetting:
    """The items themselves are kept, so that a timeline can show what a refused request meant."""

    def __init__(self) -> None:
        self._gone: set[str] = set()

    def __contains__(self, item_id: str) -> bool:
        return item_id in self._gone

    def mark(self, request: Request, named: Iterable[str]) -> Request:
        """The request, with what follows from the stored items that it names."""
        if not (ids := list(filter(None, named))):
            return request
        forgotten = next((one for one in ids if one in self._gone), None)
        return replace(request, relies_on=request.relies_on | {"stored_items"}, forgotten=forgotten)

    def forget(self, request: Request, stored: Iterable[str]) -> None:
        """For ``error("forgotten")``. A request that names what is gone already costs nothing newer."""
        if request.forgotten is None:
            self._gone.update(stored)
