"""The rules that a sound runtime keeps in every generated scenario."""

from collections import Counter
from itertools import pairwise

from pytest_agentcontracts import Event, Journal, check, expect

from .journal import Asked, AtRest, Create, Finished, PostEnded, Release, Submit
from .sessions import answers_in
from .steps import turns_of

MEMBERS = ("ada", "bob")


def sessions_never_fork(journal: Journal) -> None:
    """A member has one session in a room, whatever fails.

    Incident: one hiccup in a resume can fork a member's history.
    Fix: create only after 4007 for both the stored id and the title.
    """
    for member in MEMBERS:
        creates = [e for e in journal.events(Create) if e.applied and e.member == member]
        expect(creates, f"sessions created for {member}").at_most(1)


def only_answers_are_posted_and_once(journal: Journal) -> None:
    """No pass is posted, and no answer twice unless the runtime died or its store failed.

    Incident: a late reply can be posted again in every round.
    Fix: close the turn in the write that posts its reply.
    """
    for rest in journal.events(AtRest):
        passes = sum(_times_posted(rest, words) for words in rest.passes)
        expect(passes, "the number of passes posted", at=rest).equals(0)
        if not _record_was_at_risk(journal):
            for finished, answer in _answers(journal, rest):
                times = _times_posted(rest, answer)
                check(
                    times <= 1,
                    expected=f"{answer!r} is posted once",
                    observed=f"it is posted {times} times",
                    at=finished,
                )


def answers_are_not_lost(journal: Journal) -> None:
    """An answer to a prompt from an undisturbed post is posted in the end, however late it is.

    Incident: a nudged "(pass)" can hide the answer, and a late reply can go unread.
    Fix: post the turn's last real answer, and harvest turns that were left open.
    """
    if _record_was_at_risk(journal):
        return
    for rest in journal.events(AtRest):
        for finished, answer in _answers(journal, rest):
            member = finished.member
            prompt = [e for e in _accepted(journal, member) if e.seq < finished.seq][-1]
            if _in_undisturbed_post(journal, prompt):
                posted = _times_posted(rest, answer)
                check(posted, expected=f"{answer!r} is posted", observed="it never was", at=finished)


def undisturbed_turns_succeed(journal: Journal) -> None:
    """Until a fault fires, no turn fails and no member's work is interrupted.

    Incident: if a lease is dropped in mid-turn, every remote member's submit can fail.
    Fix: lease the whole turn, retry a dead live id once, and skip a busy member.
    """
    calm_until = next((event.seq for event in journal if _disturbs(event)), len(journal))
    expect([e for e in journal.events("gateway.interrupted") if e.seq < calm_until], "interruptions").none()
    for ended in journal.events(PostEnded, where=lambda event: event.seq < calm_until):
        failed = [turn for member in MEMBERS for turn in turns_of(member, ended.outcome) if turn.failed]
        expect(failed, "failed turns", at=ended).none()


def each_turn_prompts_once(journal: Journal) -> None:
    """A member gets no more prompts in a post than it was offered turns.

    Incident: if a submit whose response is lost is sent again, the member does the job twice.
    Fix: retry only a dead live id.
    """
    for ended in journal.events(PostEnded, where=lambda event: event.outcome.returned):
        for member in MEMBERS:
            prompts = [event for event in _accepted(journal, member) if _is_within(ended, event)]
            turns = turns_of(member, ended.outcome)
            expect(prompts, f"prompts that {member} got in {len(turns)} turn(s)").at_most(len(turns))


def questions_reach_the_user_and_back(journal: Journal) -> None:
    """In an undisturbed post, a blocked member is shown once, and the user's answer unblocks it.

    Incident: a member can wait on an approval that nobody can see.
    Fix: mirror each snapshot, and route the answer by its kind.
    """
    for asked in journal.events(Asked, where=lambda event: _in_undisturbed_post(journal, event)):
        expect([entry.request_id for entry in asked.shown], "the mirror", at=asked).equals([asked.detail])
        check(not asked.waiting, expected="the answer arrives", observed="ada still waits", at=asked)


def nothing_is_left_behind(journal: Journal) -> None:
    """Once every member is done, no lease is held, listeners have not piled up, and the mirror is empty.
    No lease is released twice.

    Incident: failed turns can keep their leases until the gateway runs out of sockets.
    Fix: release in a `finally`.
    """
    for rest in journal.events(AtRest):
        expect(rest.leases, "leases still held", at=rest).none()
        expect(rest.mirror, "entries left in the mirror", at=rest).none()
    for earlier, rest in pairwise(journal.events(AtRest)):
        shared = max(earlier.listeners, len(rest.members))
        left = rest.listeners
        check(
            left <= shared,
            expected=f"{shared} listener(s) at most",
            observed=f"{left} are subscribed",
            at=rest,
        )
    releases = Counter(event.lease for event in journal.events(Release))
    expect([lease for lease, times in releases.items() if times > 1], "leases released twice").none()


def sessions_follow_the_profile(journal: Journal) -> None:
    """With the feature `profiles`, each session is created as room plumbing that follows its profile.

    Incident: room sessions can stay pinned to the model of their first day, and fail once it is retired.
    Fix: set both flags on every create.
    """
    if not journal.events("gateway.has_profiles"):
        return
    for create in journal.events(Create):
        expect(create.room_plumbing, "room_plumbing", at=create).equals(True)
        expect(create.follow_profile, "follow_profile", at=create).equals(True)


def members_hear_the_last_post(journal: Journal) -> None:
    """If no fault has fired, a post to a room at rest reaches every member.

    Incident: a member that has once been late may never be prompted again.
    Fix: close a turn whenever its member is done, and send each member all that it has not heard.
    """
    if any(_disturbs(event) for event in journal):
        return
    for rest in journal.events(AtRest):
        text = rest.last_post
        for member in rest.members:
            heard = any(text in prompt.text for prompt in _accepted(journal, member))
            check(heard, expected=f"{member} gets {text!r}", observed="no prompt has it", at=rest)


def last_answer_comes_last(journal: Journal) -> None:
    """What a member said earlier in a turn is not posted after its last answer.

    Incident: the room can act on a plan that the member withdraws a moment later.
    Fix: search the turn from its end.
    """
    for rest in journal.events(AtRest):
        posted = "\n".join(line.text for line in rest.log if line.member)
        for finished, answer in _answers(journal, rest):
            for draft in answers_in(finished.speech)[:-1]:
                expect(posted.partition(answer)[2], f"what is posted after {answer!r}", at=rest).lacks(draft)


def rounds_and_retries_are_bounded(journal: Journal) -> None:
    """A post prompts a member no more often than it has rounds, and a turn makes two submits at most.

    Incident: two polite members can thank each other all night, at the owner's expense.
    Fix: cap the rounds of a post, and retry a submit once, with no loop.
    """
    for ended in journal.events(PostEnded):
        outcome, rounds = ended.outcome, ended.max_rounds
        for member in MEMBERS:
            submits = _submits_in(journal, ended, member)
            turns = len(turns_of(member, outcome)) if outcome.returned else rounds
            prompts = [submit for submit in submits if submit.applied]
            expect(prompts, f"prompts that {member} got in one post").at_most(rounds)
            expect(submits, f"submits to {member} in {turns} turn(s)").at_most(2 * turns)


def undelivered_prompt_is_a_failure(journal: Journal) -> None:
    """If every submit to a member fails before it arrives, the post reports a failed turn.

    Incident: if a failed submit is shown as a pass, the user takes silence for consent.
    Fix: report the turn as failed.
    """
    for ended in journal.events(PostEnded):
        for member in MEMBERS:
            submits = _submits_in(journal, ended, member)
            if submits and all(submit.error and not submit.applied for submit in submits):
                failed = any(turn.failed for turn in turns_of(member, ended.outcome))
                check(failed, expected=f"{member}'s turn is reported failed", observed="it is not", at=ended)


def _answers(journal: Journal, rest: AtRest) -> list[tuple[Finished, str]]:
    """Each turn before `rest` in which the member did not just pass, with its last answer."""
    turns = journal.events(Finished, where=lambda event: event.seq < rest.seq)
    return [(turn, answer) for turn in turns for answer in answers_in(turn.speech)[-1:]]


def _submits_in(journal: Journal, ended: PostEnded, member: str) -> list[Submit]:
    return journal.events(Submit, where=lambda e: e.member == member and _is_within(ended, e))


def _accepted(journal: Journal, member: str) -> list[Submit]:
    return journal.events(Submit, where=lambda e: e.applied and e.member == member)


def _times_posted(rest: AtRest, text: str) -> int:
    return sum(text in line.text for line in rest.log if line.member)


def _disturbs(event: Event) -> bool:
    """Whether a fault hit the event. A live id that expires once is routine, so that does not count."""
    return event.fault is not None and event.fault.kind != "meanwhile"


def _record_was_at_risk(journal: Journal) -> bool:
    """Whether there was a crash or a store fault. Surviving those is only a `should`, judged elsewhere."""
    return any(e.fault and (e.fault.kind == "crash" or e.point.startswith("store.")) for e in journal)


def _is_within(ended: PostEnded, event: Event) -> bool:
    return bool(ended.call.seq < event.seq < ended.seq)


def _in_undisturbed_post(journal: Journal, event: Event) -> bool:
    posts = [ended for ended in journal.events(PostEnded) if _is_within(ended, event)]
    return bool(posts) and not any(_disturbs(one) and _is_within(posts[0], one) for one in journal)
