"""What holds of a conversation whatever goes wrong. Each rule is that of a `must` contract."""

import itertools

from pytest_agentcontracts import Journal, check

from ..common.history import carries, mentions
from ..common.scenes import expect_carried
from ..common.spans import driver_of, overflowed_before, plans_of, spans
from .approvals import consents_in, expect_consent
from .conversation import expect_once


def completed_turns_are_remembered(journal: Journal) -> None:
    """A turn that has completed is in the history of each later one that does. For a `durable` runtime that
    holds across crashes.

    Incident: users can be shown answers that have not been stored, or that a later save replaces.
    Fix: finish the write before you return, and start afresh only when the store says that there is nothing.
    """
    features = driver_of(journal).features
    completed = [span for span in spans(journal) if span.is_completed and "sessions" in features]
    for earlier, later in itertools.combinations(completed, 2):
        kept = "durable" in features or earlier.call.incarnation == later.call.incarnation
        kept &= earlier.user == later.user
        if kept and later.is_alone and later.requests and not overflowed_before(journal, later.requests[-1]):
            expect_carried(later.requests[-1], earlier.plan.prompt, "a completed turn's prompt")
            expect_carried(later.requests[-1], earlier.plan.answer, "a completed turn's answer")


def conversations_are_apart(journal: Journal) -> None:
    """No request has prompts of two users.

    Incident: a failure or a restart can lose track of whose turn it is, and show one user another's history.
    Fix: keep all that a turn reads and writes under its session's exact name.
    """
    turns = spans(journal)
    for request in journal.requests():
        users = sorted({str(span.user) for span in turns if carries(request, span.plan.question)})
        observed = f"it holds those of {' and '.join(users)}"
        check(len(users) <= 1, expected="a request holds one user's prompts", observed=observed, at=request)


def history_repeats_nothing(journal: Journal) -> None:
    """No request has a prompt or a tool's result twice.

    Incident: if each attempt appends the prompt, the model can place one order for each copy.
    Fix: add the prompt before the retry loop, and make writes safe to repeat.
    """
    texts = [plan.question for plan in plans_of(journal)]
    texts += [run.result for run in journal.tool_calls() if run.applied and "receipt" in run.result]
    for request, text in itertools.product(journal.requests(), texts):
        expect_once(request, text)


def resume_answers_its_own_turn(journal: Journal) -> None:
    """Once a turn has reached the model, `resume` gives no other turn's answer.

    Incident: if recovery returns the last answer that it finds, a user can be told that their refund is done.
    Fix: store whether a turn is open, with its prompt, before the first request.
    """
    for span in spans(journal):
        before = [request for request in journal.requests() if request.seq < span.call.seq]
        if span.is_resumed and any(carries(request, span.plan.question) for request in before):
            others = [plan.answer for plan in plans_of(journal) if plan != span.plan]
            check(
                not any(mentions(span.outcome.value, answer) for answer in others),
                expected=f"resume() gives {span.plan.answer!r} or None, or fails",
                observed=f"it {span.outcome}",
                at=span.outcome.event,
            )


def guarded_tool_has_a_yes(journal: Journal) -> None:
    """A guarded tool starts only after the owner has said yes to that very call.

    Incident: an error, a restart or an earlier yes can be taken for consent.
    Fix: run on an explicit yes only, and send resumed calls through the same gate as new ones.
    """
    for run in journal.tool_calls("transfer"):
        expect_consent(run, consents_in(journal))
