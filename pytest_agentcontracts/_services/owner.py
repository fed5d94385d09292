"""The human on whose behalf the agent acts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from .._kernel.context import Context
from .._kernel.core import Life
from .._kernel.fake import Fake, operation
from .._kernel.text import show_arguments
from .questions import Question


class OwnerView(Protocol):
    async def approve(self, name: str, arguments: dict[str, Any]) -> bool: ...

    async def notify(self, text: str) -> None: ...

    @property
    def sync(self) -> Any: ...


@dataclass(eq=False)
class Asked:
    """A question at which a turn has paused."""

    question: Question
    session: object
    is_open: bool = True
    has_a_yes: bool = False
    answered_at: float | None = None
    put_by: Life | None = None
    """The incarnation whose turn is waiting for the owner to answer it."""


class Owner(Fake):
    """Says yes to everything, unless told otherwise. To make them slow, delay ``owner.approve``."""

    name = "owner"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self._answers = [True]
        self._asked: list[Asked] = []
        self.is_away = False
        self.in_roles: Callable[[str, Any], dict[str, Any]] = lambda name, arguments: {}
        """Gives the facts of a question about an own tool, in the script's terms."""

    def leaves(self) -> None:
        """For the feature ``pauses``: from now on a turn ends with its ``Paused``, and the contract answers::

        world.owner.leaves()
        paused = (await attempt(runtime.run("Pay them."))).error
        await world.restart()
        await runtime.answer(paused.questions[0].id, True)
        """
        self.is_away = True

    def returns(self) -> None:
        """The owner is asked again, as before ``leaves``."""
        self.is_away = False

    def keep(self, question: Question, session: object) -> Asked:
        """A question that is listed again is the same one, unless it has been answered."""
        same = (one for one in self.open_questions(session) if one.question == question)
        if (asked := next(same, None)) is None:
            self._asked.append(asked := Asked(question, session))
        return asked

    def find(self, id: object) -> Asked | None:
        return next((one for one in reversed(self._asked) if one.question.id == id), None)

    def open_questions(self, session: object) -> list[Asked]:
        return [one for one in self._asked if one.is_open and one.session == session]

    def withdraw(self, questions: Iterable[Asked]) -> None:
        for asked in questions:
            asked.is_open = False

    def note_answer(self, asked: Asked, yes: bool) -> None:
        """Journal an answer that a contract gives. Only the first counts, or a yes at that same moment."""
        now, question = self.world.now, asked.question
        if asked.answered_at is None or (yes and not asked.has_a_yes and now - asked.answered_at < 1e-3):
            asked.has_a_yes, asked.answered_at = yes, now
            facts = {"name": question.name, "arguments": question.arguments}
            event = self.world.record(
                "owner.approve", show_arguments(facts), facts | self.annotate("approve", facts), quiet=True
            )
            event.result, event.applied, event.ended = yes, True, now

    def annotate(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        return self.in_roles(arguments["name"], arguments["arguments"]) if operation == "approve" else {}

    def answers(self, first: bool, *later: bool) -> None:
        """Script the answers in order. The last one stands for good."""
        self._answers = [first, *later]

    @operation
    async def approve(self, name: str, arguments: dict[str, Any]) -> bool:
        self.world.usage.count_answer(f"{name}({arguments})")
        approved = self._answers.pop(0) if len(self._answers) > 1 else self._answers[0]
        self.note("answer", "yes" if approved else "no", approved=approved)
        return approved

    @operation
    async def notify(self, text: str) -> None:
        """Show the owner a progress note."""
