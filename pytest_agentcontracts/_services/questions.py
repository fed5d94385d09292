"""How a turn ends at a question, under the feature ``pauses``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._kernel.text import show, show_arguments


@dataclass(frozen=True)
class Question:
    """A call of the tool ``name`` that waits for a yes. ``id`` is what ``answer`` will be given for it."""

    id: str
    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        """Without the id, which may be random: a timeline has to repeat."""
        words = show_arguments if isinstance(self.arguments, dict) else show
        return f"{self.name}({words(self.arguments)})"


class Paused(Exception):
    """What ``run``, ``resume`` and ``answer`` raise when the turn has stopped to ask the owner::

        async def answer(self, id, yes):
            result = await self.agent.decide(id, approved=yes)
            if result.pending:
                raise Paused([Question(one.id, one.tool, one.arguments) for one in result.pending])
            return result.text

    List every question of the turn that is still open. The harness puts one to ``world.owner``, and calls
    ``answer`` with what they say.
    """

    def __init__(self, questions: Iterable[Question | Mapping[str, Any]]) -> None:
        self.questions = [
            Question(one["id"], one["name"], one["arguments"]) if isinstance(one, Mapping) else one
            for one in questions
        ]
        super().__init__(self.questions)

    def __str__(self) -> str:
        return f"it asks about {', '.join(map(str, self.questions)) or 'nothing'}"
