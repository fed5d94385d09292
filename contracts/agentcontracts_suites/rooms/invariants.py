"""What holds for any sound runtime in any generated scenario."""

from pytest_agentcontracts import Event, Journal, check, expect

from .scene import turns_of
from .sessions import PASS

MEMBERS = ("ada", "bob")


def sessions_never_fork(journal: Journal) -> None:
    """A member has one session in a room, whatever fails.

    Incident: one hiccup in a resume forked a member's history.
    Fix: create only after 4007 for both the stored id and the title.
    """
    for member in MEMBERS:
        creates = [e for e in journal.events("gateway.create") if e.applied and e.data["member"] == member]
        expect(creates, f"sessions created for {member}").at_most(1)


def only_answers_are_posted_and_once(journal: Journal) -> None:
    """No pass is posted, and no answer twice unless the runtime died or its store failed.

    Incident: a late reply was posted again in every round.
    Fix: close the turn in the write that posts its reply.
    """
    for rest in journal.events("gateway.at_rest"):
        expect(_times_posted(rest, PASS), "the number of passes posted", at=rest).equals(0)
        if not _record_was_at_risk(journal):
            for finished in _answers(journal):
                answer = finished.data["speech"][0]
                times = _times_posted(rest, answer)
                check(
                    times <= 1, expected=f"{answer!r} is posted once", observed=f"{times} times", at=finished
                )


def answers_are_not_lost(journal: Journal) -> None:
    """An answer to a prompt from an undisturbed post is posted in the end, however late it is.

    Incident: a nudged "(pass)" hid the answer, and a late reply was never read.
    Fix: post the turn's last real answer, and harvest turns that were left open.
    """
    if _record_was_at_risk(journal):
        return
    for rest in journal.events("gateway.at_rest"):
        for finished in _answers(journal):
            member, answer = finished.data["member"], finished.data["speech"][0]
            prompt = [e for e in _accepted(journal, member) if e.seq < finished.seq][-1]
            if _in_undisturbed_post(journal, prompt):
                posted = _times_posted(rest, answer)
                check(posted, expected=f"{answer!r} is posted", observed="it never was", at=finished)


def undisturbed_turns_succeed(journal: Journal) -> None:
    """Until a fault strikes, no turn fails and no member's work is interrupted.

    Incident: a lease dropped in mid-turn failed every remote member's submit.
    Fix: lease the whole turn, retry a dead live id once, and skip a busy member.
    """
    calm_until = next((event.seq for event in journal if _disturbs(event)), len(journal))
    expect([e for e in journal.events("gateway.interrupted") if e.seq < calm_until], "interruptions").none()
    for ended in journal.events("gateway.post_ended", where=lambda event: event.seq < calm_until):
        failed = [
            turn for member in MEMBERS for turn in turns_of(member, ended.data["outcome"]) if turn.failed
        ]
        expect(failed, "failed turns", at=ended).none()


def each_turn_prompts_once(journal: Journal) -> None:
    """A member gets no more prompts in a post than it was offered turns.

    Incident: a submit whose response was lost was sent again, and the member did the job twice.
    Fix: retry only a dead live id.
    """
    for ended in journal.events("gateway.post_ended", where=lambda event: event.data["outcome"].returned):
        for member in MEMBERS:
            prompts = [event for event in _accepted(journal, member) if _is_within(ended, event)]
            turns = turns_of(member, ended.data["outcome"])
            expect(prompts, f"prompts that {member} got in {len(turns)} turn(s)").at_most(len(turns))


def questions_reach_the_user_and_back(journal: Journal) -> None:
    """In an undisturbed post, a blocked member is shown once, and the user's answer unblocks it.

    Incident: a member waited on an approval that nobody could see.
    Fix: mirror each snapshot, and route the answer by its kind.
    """
    for asked in journal.events("gateway.asked", where=lambda event: _in_undisturbed_post(journal, event)):
        expect([entry.request_id for entry in asked.data["shown"]], "the mirror", at=asked).equals(
            [asked.detail]
        )
        check(not asked.data["waiting"], expected="the answer arrives", observed="ada still waits", at=asked)


def nothing_is_left_behind(journal: Journal) -> None:
    """Once every member is done, no lease is held and the mirror is empty.

    Incident: failed turns kept their leases until the gateway ran out of sockets.
    Fix: release in a `finally`.
    """
    for rest in journal.events("gateway.at_rest"):
        expect(rest.data["leases"], "leases still held", at=rest).none()
        expect(rest.data["mirror"], "entries left in the mirror", at=rest).none()


def _answers(journal: Journal) -> list[Event]:
    return journal.events("gateway.finished", where=lambda event: event.data["speech"][0] != PASS)


def _accepted(journal: Journal, member: str) -> list[Event]:
    return journal.events("gateway.submit", where=lambda e: e.applied and e.data["member"] == member)


def _times_posted(rest: Event, text: str) -> int:
    return sum(text in line.text for line in rest.data["log"] if line.member)


def _disturbs(event: Event) -> bool:
    """A live id that dies once is routine, and no excuse."""
    return event.fault is not None and event.fault.kind != "meanwhile"


def _record_was_at_risk(journal: Journal) -> bool:
    """Surviving these is a `should`, which has a contract of its own."""
    return any(e.fault and (e.fault.kind == "crash" or e.point.startswith("store.")) for e in journal)


def _is_within(ended: Event, event: Event) -> bool:
    return bool(ended.data["call"].seq < event.seq < ended.seq)


def _in_undisturbed_post(journal: Journal, event: Event) -> bool:
    posts = [ended for ended in journal.events("gateway.post_ended") if _is_within(ended, event)]
    return bool(posts) and not any(_disturbs(one) and _is_within(posts[0], one) for one in journal)
