"""Invariants on what the user sees while a turn goes on, and of a room that is gone."""

from pytest_agentcontracts import Event, Journal, check, expect

from .driver import Question
from .journal import Answered, Finished, Listed, Mirrored, ReplyDue
from .sessions import Approval, Inquiry, answers_in


def mirror_shows_what_is_pending(journal: Journal) -> None:
    """With no fault at work, the mirror follows the gateway, a question first, and an answer unblocks.

    Incident: a card can stay after its question has gone, or have no buttons.
    Fix: make the mirror anew from each snapshot, and answer every question of a request.
    """
    for look in journal.events(Mirrored):
        pending, shown = look.pending, look.shown
        ids = [request.request_id for request in pending]
        listed = [entry.request_id for entry in shown]
        check(
            listed in (ids[:1], ids),
            expected=f"the mirror shows {ids}",
            observed=f"it shows {listed}",
            at=look,
        )
        for request, entry in zip(pending, shown, strict=False):
            _check_choices(request, entry, look)
    for answered in journal.events(Answered):
        waiting = answered.waiting
        check(not waiting, expected="the answer arrives", observed="ada still waits", at=answered)


def _check_choices(request: Inquiry | Approval, entry: Question, look: Event) -> None:
    if isinstance(request, Approval):
        offered = request.choices or ("once", "deny")
        expect(sorted(entry.choices), "the list of its choices, sorted,", at=look).equals(sorted(offered))


def reply_lands_in_time(journal: Journal) -> None:
    """With no fault at work, an answer within the cap is posted at its push, or else by the next poll.

    Incident: a fixed deadline can end every long job's turn, and its reply waits until the user writes again.
    Fix: renew the deadline while the member is busy or blocked, wake on a push, and keep polling.
    """
    may_be_deaf = journal.events("gateway.subscribe", where=lambda event: event.fault)
    for due in journal.events(ReplyDue, where=lambda due: not (due.push and may_be_deaf)):
        for answer in answers_in(Finished.of(due.finished).speech)[-1:]:
            check(
                any(answer in line for line in due.said),
                expected=f"{answer!r} is posted within {due.limit:g} s",
                observed="it was not",
                at=due,
            )


def disbanded_room_stays_gone(journal: Journal) -> None:
    """A restart does not bring back a room that was disbanded.

    Incident: a turn that is still going can save its room again, and the room comes back.
    Fix: remove the record, and write nothing to a room that has been disbanded.
    """
    for disbanded in journal.events("gateway.disbanded"):
        for listed in journal.events(Listed, after=disbanded):
            back = disbanded.detail in listed.rooms
            check(not back, expected="the disbanded room is gone", observed="it is listed", at=listed)
