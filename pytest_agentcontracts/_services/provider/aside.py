"""Answers side requests: those for a title, a summary or a route, which are no round of a turn."""

from __future__ import annotations

from ..._kernel.event import Fault
from ..._wires.neutral import Reply, Request
from .script import Answer, Script, resolve

SIDE_ANSWER = Reply("Noted.")


class SideScript:
    """A contract cannot know how many side requests a runtime makes, so this script never runs out."""

    def __init__(self) -> None:
        self.script = Script()

    def next(self, request: Request) -> tuple[Answer, list[Fault]]:
        """The answer, and the faults that come before it. Raises ``Misuse`` for a faulty script."""
        faults: list[Fault] = []
        while (entry := self.script.take()) is not None:
            answer = resolve(entry, request)
            if not isinstance(answer, Fault):
                return answer, faults
            faults.append(answer)
            if answer.kind not in ("delay", "hold", "meanwhile") or len(faults) > 100:
                break
        return SIDE_ANSWER, faults
