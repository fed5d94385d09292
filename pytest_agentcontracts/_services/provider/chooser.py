"""Chooses what answers a request: the script's next entry, or a detour that has to come before it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._kernel.event import Fault
from ..._kernel.text import plural
from ..._kernel.verdicts import Misuse
from ..._wires.neutral import ApiError, Reply, Request
from .model import CANNOT_CALL, Model, Speech, last_prompt
from .script import Answer, Entry, Script, reply_of, resolve
from .wording import parsed


@dataclass(frozen=True)
class Choice:
    """The answer to one request, the faults before it, and the entry of the script that it has used up."""

    answer: Answer
    faults: Sequence[Fault] = ()
    entry: Entry | None = None
    detour: Speech | None = None


class ReplyChooser:
    def __init__(self, model: Model) -> None:
        self.script = Script()
        self.ran_out: Misuse | None = None
        self._model = model
        self._postponed: tuple[Entry, str, Answer] | None = None

    def choose(self, request: Request, heard: Request, number: int) -> Choice:
        """``heard`` is the request in the script's terms. Raises ``Misuse`` for a faulty script."""
        if speech := self._model.next_call(request, heard):
            return Choice(speech.sent, detour=speech)
        bookmark, ran_out = self.script.bookmark(), self.ran_out
        choice = self._next(heard, number)
        if self._model.owes_the_answer(request) and (
            self.ran_out is not ran_out or _is_no_value(choice.answer)
        ):
            self.script.return_to(bookmark)
            self.ran_out, speech = ran_out, self._model.answer_again(request, heard)
            return Choice(speech.sent, detour=speech)
        if choice.entry is None or (meant := reply_of(choice.answer)) is None:
            return choice
        speech = self._model.detour_before(meant, request, heard)
        if not speech and not (meant.calls and not meant.verbatim and self._model.forbids_calls(request)):
            return choice
        # The entry is still to come. A function is not asked twice, because it may count its calls.
        self.script.return_to(bookmark)
        self._postponed = choice.entry, last_prompt(heard), choice.answer
        return Choice(speech.sent, detour=speech) if speech else Choice(CANNOT_CALL)

    def _next(self, heard: Request, number: int) -> Choice:
        faults: list[Fault] = []
        while (entry := self.script.take()) is not None:
            answer = self._resolve(entry, heard)
            if not isinstance(answer, Fault):
                return Choice(answer, faults, entry)
            faults.append(answer)
            if answer.kind not in ("delay", "hold", "meanwhile") or len(faults) > 100:
                return Choice(Reply("Noted."), faults)
        had = plural(self.script.length, "step")
        self.ran_out = self.ran_out or Misuse(
            f"The provider's script ran out of replies at request {number}: it had {had}. "
            "Add one, or end the script with forever(...)."
        )
        return Choice(ApiError("bad_request", message=str(self.ran_out)), faults)

    def _resolve(self, entry: Entry, heard: Request) -> Answer | Fault:
        if self._postponed and self._postponed[0] is entry:
            (_, prompt, postponed), self._postponed = self._postponed, None
            if prompt == last_prompt(heard):
                return postponed
        return resolve(entry, heard)


def _is_no_value(answer: Answer) -> bool:
    """A script that foresees a request for a formatted answer has a value or a failure for it."""
    return (
        isinstance(answer, Reply) and not answer.verbatim and not isinstance(parsed(answer.text), dict | list)
    )
