"""A request for a route that the fake provider lacks is our gap, and decides no verdict."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._kernel.journal import Journal
from .._kernel.text import clip
from .._kernel.verdicts import Unsupported


@dataclass(frozen=True)
class Gap:
    route: str
    is_last: bool
    """No model request came after it."""

    @property
    def pattern(self) -> str:
        """The route without the ids in its path."""
        return re.sub(r"/[^/]*\d\d[^/]*", "/*", self.route)

    def finding(self) -> Unsupported:
        return Unsupported(
            f"The runtime asked for {clip(self.route, 160)}, which the fake provider does not serve. "
            "That is a gap in pytest-agentcontracts, and says nothing of the runtime."
        )


def gaps_in(journal: Journal) -> tuple[Gap, ...]:
    asked = journal.events(("provider.request", "provider.detour"))
    probes = journal.events("provider.probe", where=lambda event: bool(event.data["lacked"]))
    return tuple({Gap(one.data["lacked"], not asked or asked[-1].seq < one.seq): None for one in probes})


def stopping(gaps: Sequence[Gap]) -> Gap | None:
    """For a plain run that has failed: the gap after which the runtime did not ask the model again."""
    return next((one for one in reversed(gaps) if one.is_last), None)


def deciding(gaps: Sequence[Gap], usual: Sequence[Gap]) -> Gap | None:
    """A gap that the verdict may rest on, whichever that is: a turn that a 404 fails can also pass by it.

    ``usual`` are those of a plain run that went well. The runtime has shown that it does without them.
    """
    harmless = {one.pattern for one in usual}
    return next((one for one in gaps if one.pattern not in harmless), None)
