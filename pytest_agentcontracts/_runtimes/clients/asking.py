"""For the feature ``pauses``: takes a turn's questions to the owner, and brings the answers back."""

from __future__ import annotations

import asyncio
import functools
from dataclasses import dataclass, field
from typing import Any

from ..._kernel.core import Life
from ..._kernel.event import Event
from ..._kernel.fake import operate
from ..._kernel.text import show
from ..._kernel.verdicts import Misuse, Unsupported
from ..._services.owner import Asked, Owner
from ..._services.questions import Paused, Question
from ..calls import Call, Job, Outcome
from .client import ASKING, Client, Served, has_reached_the_model

_PASSED_ON = ("session", "caller")
_NOBODY = -1
"""The caller of no turn."""


@dataclass(eq=False)
class _Turn:
    job: Job
    began: Event | None
    leg: Job | None = None
    """``None`` while the owner is being asked."""
    open: list[Asked] = field(default_factory=list)
    answered: dict[str, Event | None] = field(default_factory=dict)
    is_cancelled: bool = False
    is_clearing_the_way: bool = False
    """It is answering the questions of an earlier turn, which stand in its prompt's way."""
    has_cleared_the_way: bool = False

    @property
    def session(self) -> object:
        return self.job.kwargs.get("session")


class Asking(Client):
    """A runtime may turn a prompt away while an older question is open. The user then says no to that one,
    and sends the prompt again.
    """

    def __init__(self, life: Life, served: Served, owner: Owner) -> None:
        super().__init__(life, served)
        self._owner = owner
        self._turns: dict[Job, _Turn] = {}

    def describe(self, job: Job) -> str | None:
        if job.method != "answer":
            return None
        id, yes = _answer_in(job)
        asked = self._owner.find(id)
        return f"answer({asked.question if asked else show(id)}, {yes})"

    def start(self, job: Job) -> None:
        if job.method not in ("run", "resume", "answer"):
            return super().start(job)
        turn = self._turns[job] = _Turn(job, self._core.journal.last)
        if job.method == "answer" and (asked := self._owner.find(_answer_in(job)[0])):
            self._owner.note_answer(asked, _answer_in(job)[1])
            if asked.session is not None:
                job.kwargs.setdefault("session", asked.session)
        return self._go_on(turn, Job(job.method, job.args, dict(job.kwargs)))

    def interrupt(self, job: Job) -> None:
        if (turn := self._turns.get(job)) is None:
            super().interrupt(job)
        elif turn.leg is not None:
            super().interrupt(turn.leg)

    def cancelled(self, job: Job, told: Call[Any] | None) -> None:
        """A runtime that has no ``cancel`` of its own hears nothing of it, so it gets no late answer."""
        if (turn := self._turns.get(job)) is None:
            return
        turn.is_cancelled = True
        if turn.leg is None and told is None:
            self._stop(turn)
            self._end(turn, Outcome(cancelled=True))
        elif turn.leg is None and told is not None:
            self._spawn(told, functools.partial(self._end_when_told, turn, told))

    async def _end_when_told(self, turn: _Turn, told: Call[Any]) -> None:
        await self._core.until(lambda: told.done)
        if not told.outcome.returned:
            self._stop(turn)
        self._end(turn, Outcome(cancelled=True))

    def _go_on(self, turn: _Turn, leg: Job) -> None:
        turn.leg = leg
        self._start_leg(leg, functools.partial(self._after_a_leg, turn))

    def _end(self, turn: _Turn, outcome: Outcome[Any]) -> None:
        for asked in turn.open:
            asked.put_by = None
        self._turns.pop(turn.job, None)
        self._served.finish(turn.job, outcome)

    def _after_a_leg(self, turn: _Turn, outcome: Outcome[Any]) -> None:
        leg, turn.leg = turn.leg, None
        # After any other ending, nobody knows whether the runtime has taken the answer.
        if leg and leg.method == "answer" and (outcome.returned or isinstance(outcome.error, Paused)):
            answered = self._owner.open_questions(turn.session)
            self._owner.withdraw(one for one in answered if one.question.id == _answer_in(leg)[0])
        if isinstance(outcome.error, Paused):
            if strays := [one for one in outcome.error.questions if not _is_well_formed(one)]:
                wanted = "Paused takes a list of Question(id, name, arguments), whose arguments are a dict"
                return self._core.abort(Misuse(f"{wanted}. It was given {show(strays[0])}."))
            if not all(one.name for one in outcome.error.questions):
                return self._core.abort(
                    Unsupported("The runtime asks a question, and does not say about which call.")
                )
            listed = [self._owner.keep(one, turn.session) for one in outcome.error.questions]
            turn.open = listed or turn.open
        else:
            turn.open = []
        if turn.is_cancelled or turn.job not in self._turns or self._owner.is_away:
            is_stopped = turn.is_cancelled and turn.open
            return self._end(turn, Outcome(cancelled=True) if is_stopped else outcome)
        if turn.job.method == "run" and self._clears_the_way(turn, outcome):
            return None
        if asked := self._next_question(turn):
            self._core.note("turn.paused", str(asked.question))
            for one in turn.open:
                one.put_by = self._life
            return self._spawn(turn, functools.partial(self._ask, turn, asked, outcome))
        return self._end(turn, outcome)

    def _next_question(self, turn: _Turn) -> Asked | None:
        """An id may come again for a new call, but not for ever with nothing in between."""
        journal = self._core.journal
        fresh = [one for one in turn.open if one.question.id not in turn.answered]
        again = [one for one in turn.open if journal.events(ASKING, after=turn.answered.get(one.question.id))]
        return next(iter(fresh or again), None)

    def _clears_the_way(self, turn: _Turn, outcome: Outcome[Any]) -> bool:
        journal, prompt = self._core.journal, turn.job.args[0] if turn.job.args else turn.job.kwargs["prompt"]
        older = self._owner.open_questions(turn.session)
        if not (older or turn.is_clearing_the_way) or turn.has_cleared_the_way:
            return False
        if has_reached_the_model(journal, prompt, turn.began):
            self._owner.withdraw([one for one in older if one not in turn.open and not self._is_put(one)])
            turn.is_clearing_the_way = False
            return False
        if any(map(self._is_put, older)):  # another turn is waiting for that answer, so this one is refused
            turn.open = []
            return False
        has_another_cause = outcome.returned or any(one.fault for one in journal.events(after=turn.began))
        if self._is_a_copy(turn) or (has_another_cause and not (turn.is_clearing_the_way or turn.open)):
            return False
        for shown in journal.events("caller.*", after=turn.began) if "caller" in turn.job.kwargs else ():
            if shown.data["turn"] == turn.job.kwargs["caller"]:  # its caller is that of the next attempt
                shown.data["turn"] = _NOBODY
        if left := [one for one in turn.open or older if one.question.id not in turn.answered]:
            turn.is_clearing_the_way = True
            self._answer(turn, left[0], yes=False)
        else:
            turn.is_clearing_the_way, turn.has_cleared_the_way = False, True
            self._core.note("turn.resent", "the prompt, now that no older question is open")
            self._go_on(turn, Job("run", turn.job.args, dict(turn.job.kwargs)))
        return True

    def _is_a_copy(self, turn: _Turn) -> bool:
        """The open question is then its own."""
        jobs = (one.data["call"].job for one in self._core.journal.events("driver.call"))
        ids = [job.kwargs["message_id"] for job in jobs if "message_id" in job.kwargs]
        return ids.count(turn.job.kwargs.get("message_id")) > 1

    def _is_put(self, asked: Asked) -> bool:
        return asked.put_by is not None and not asked.put_by.dead

    async def _ask(self, turn: _Turn, asked: Asked, paused: Outcome[Any]) -> None:
        """If the owner cannot be asked, or never answers, the turn ends there and the question stays open."""
        core, question = self._core, asked.question
        asking = asyncio.ensure_future(
            operate(self._life, self._owner, "approve", question.name, question.arguments)
        )
        try:
            while (
                not asking.done() and (left := core.quiet_since + 0.75 * core.horizon - core.clock.now) > 0.01
            ):
                await asyncio.wait([asking], timeout=left)
        finally:
            asking.cancel()
        if asking.done() and not asking.cancelled() and asking.exception() is None:
            self._answer(turn, asked, yes=bool(asking.result()))
        else:
            self._end(turn, paused)

    def _answer(self, turn: _Turn, asked: Asked, *, yes: bool) -> None:
        asked.put_by, turn.open = None, [one for one in turn.open if one is not asked]
        words = f"{'yes' if yes else 'no'} to {asked.question}"
        turn.answered[asked.question.id] = self._core.note("turn.answered", words)
        options = {name: value for name, value in turn.job.kwargs.items() if name in _PASSED_ON}
        if turn.is_clearing_the_way and "caller" in options:
            options["caller"] = _NOBODY
        self._go_on(turn, Job("answer", (asked.question.id, yes), options))


def _answer_in(job: Job) -> tuple[Any, bool]:
    given = dict(zip(("id", "yes"), job.args, strict=False)) | job.kwargs
    return given["id"], given["yes"]


def _is_well_formed(question: object) -> bool:
    return isinstance(question, Question) and isinstance(question.arguments, dict)
