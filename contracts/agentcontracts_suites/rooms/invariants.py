"""The rules that a sound runtime keeps in every scenario, and those that judge a generated one's notes."""

from collections import Counter
from itertools import pairwise

from pytest_agentcontracts import Event, History, check, expect, invariant

from ..common.calls import Ended, ended
from .journal import Asked, AtRest, Create, Finished, Release, Submit
from .sessions import answers_in
from .steps import turns_of

MEMBERS = ("ada", "bob")


@invariant(level="must", edition=3)
def sessions_never_fork(history: History) -> None:
    """A member has one session in a room, whatever fails.

    Incident: one hiccup in a resume can fork a member's history.
    Fix: create only after 4007 for both the stored id and the title.
    """
    made: dict[object, list[Create]] = {}
    for event in history.events(("gateway.create", "gateway.deleted", "gateway.id_lost")):
        if not Create.covers(event):  # a session that can no longer be found has to be replaced
            made.clear()
        elif event.applied:
            creates = made.setdefault((event.member, _room_of(history, event)), [])
            creates.append(event)
            expect(creates, f"sessions created for {event.member}").at_most(1)


def only_answers_are_posted_and_once(history: History) -> None:
    """No pass is posted, and no answer twice unless the runtime died or its store failed.

    Incident: a late reply can be posted again in every round.
    Fix: close the turn in the write that posts its reply.
    """
    for rest in history.events(AtRest):
        passes = sum(_times_posted(rest, words) for words in rest.passes)
        expect(passes, "the number of passes posted", at=rest).equals(0)
        if not _record_was_at_risk(history):
            for finished, answer in _answers(history, rest):
                times = _times_posted(rest, answer)
                check(
                    times <= 1,
                    expected=f"{answer!r} is posted once",
                    observed=f"it is posted {times} times",
                    at=finished,
                )


def answers_are_not_lost(history: History) -> None:
    """An answer to a prompt from an undisturbed post is posted in the end, however late it is.

    Incident: a nudged "(pass)" can hide the answer, and a late reply can go unread.
    Fix: post the turn's last real answer, and harvest turns that were left open.
    """
    if _record_was_at_risk(history):
        return
    for rest in history.events(AtRest):
        for finished, answer in _answers(history, rest):
            member = finished.member
            prompt = [e for e in _accepted(history, member) if e.seq < finished.seq][-1]
            if _in_undisturbed_post(history, prompt):
                posted = _times_posted(rest, answer)
                check(posted, expected=f"{answer!r} is posted", observed="it never was", at=finished)


def undisturbed_turns_succeed(history: History) -> None:
    """Until a fault fires, no turn fails and no member's work is interrupted.

    Incident: if a lease is dropped in mid-turn, every remote member's submit can fail.
    Fix: lease the whole turn, retry a dead live id once, and skip a busy member.
    """
    calm_until = next((event.seq for event in history if _disturbs(event)), len(history))
    expect([e for e in history.events("gateway.interrupted") if e.seq < calm_until], "interruptions").none()
    for post in (one for one in _posts(history) if one.outcome.event.seq < calm_until):
        failed = [turn for member in MEMBERS for turn in turns_of(member, post.outcome) if turn.failed]
        expect(failed, "failed turns", at=post.outcome.event).none()


@invariant(level="must", edition=3)
def each_turn_prompts_once(history: History) -> None:
    """A member gets no more prompts in a post than it was offered turns.

    Incident: if a submit whose response is lost is sent again, the member does the job twice.
    Fix: retry only a dead live id.
    """
    for post in (one for one in _posts(history) if one.outcome.returned):
        for member, submits in _submits_in(post).items():
            prompts, turns = [one for one in submits if one.applied], turns_of(member, post.outcome)
            expect(prompts, f"prompts that {member} got in {len(turns)} turn(s)").at_most(len(turns))


def questions_reach_the_user_and_back(history: History) -> None:
    """In an undisturbed post, a blocked member is shown once, and the user's answer unblocks it.

    Incident: a member can wait on an approval that nobody can see.
    Fix: mirror each snapshot, and route the answer by its kind.
    """
    for asked in history.events(Asked, where=lambda event: _in_undisturbed_post(history, event)):
        expect([entry.request_id for entry in asked.shown], "the mirror", at=asked).equals([asked.detail])
        check(not asked.waiting, expected="the answer arrives", observed="ada still waits", at=asked)


def nothing_is_left_behind(history: History) -> None:
    """Once every member is done, no lease is held, listeners have not piled up, and the mirror is empty.
    No lease is released twice.

    Incident: failed turns can keep their leases until the gateway runs out of sockets.
    Fix: release in a `finally`.
    """
    for rest in history.events(AtRest):
        expect(rest.leases, "leases still held", at=rest).none()
        expect(rest.mirror, "entries left in the mirror", at=rest).none()
    for earlier, rest in pairwise(history.events(AtRest)):
        shared = max(earlier.listeners, len(rest.members))
        left = rest.listeners
        check(
            left <= shared,
            expected=f"{shared} listener(s) at most",
            observed=f"{left} are subscribed",
            at=rest,
        )
    releases = Counter(event.lease for event in history.events(Release))
    expect([lease for lease, times in releases.items() if times > 1], "leases released twice").none()


def sessions_follow_the_profile(history: History) -> None:
    """With the feature `profiles`, each session is created as room plumbing that follows its profile.

    Incident: room sessions can stay pinned to the model of their first day, and fail once it is retired.
    Fix: set both flags on every create.
    """
    if not history.events("gateway.has_profiles"):
        return
    for create in history.events(Create):
        expect(create.room_plumbing, "room_plumbing", at=create).equals(True)
        expect(create.follow_profile, "follow_profile", at=create).equals(True)


def members_hear_the_last_post(history: History) -> None:
    """If no fault has fired, a post to a room at rest reaches every member.

    Incident: a member that has once been late may never be prompted again.
    Fix: close a turn whenever its member is done, and send each member all that it has not heard.
    """
    if any(_disturbs(event) for event in history):
        return
    for rest in history.events(AtRest):
        text = rest.last_post
        for member in rest.members:
            heard = any(text in prompt.text for prompt in _accepted(history, member))
            check(heard, expected=f"{member} gets {text!r}", observed="no prompt has it", at=rest)


def last_answer_comes_last(history: History) -> None:
    """What a member said earlier in a turn is not posted after its last answer.

    Incident: the room can act on a plan that the member withdraws a moment later.
    Fix: search the turn from its end.
    """
    for rest in history.events(AtRest):
        posted = "\n".join(line.text for line in rest.log if line.member)
        for finished, answer in _answers(history, rest):
            for draft in answers_in(finished.speech)[:-1]:
                expect(posted.partition(answer)[2], f"what is posted after {answer!r}", at=rest).lacks(draft)


@invariant(level="must", edition=3)
def rounds_and_retries_are_bounded(history: History) -> None:
    """A post prompts a member no more often than it has rounds, and a turn makes two submits at most.

    Incident: two polite members can thank each other all night, at the owner's expense.
    Fix: cap the rounds of a post, and retry a submit once, with no loop.
    """
    rounds = history.driver.max_rounds
    for post in _posts(history):
        for member, submits in _submits_in(post).items():
            turns = len(turns_of(member, post.outcome)) if post.outcome.returned else rounds
            prompts = [submit for submit in submits if submit.applied]
            expect(prompts, f"prompts that {member} got in one post").at_most(rounds)
            expect(submits, f"submits to {member} in {turns} turn(s)").at_most(2 * turns)


@invariant(level="must", edition=3)
def undelivered_prompt_is_a_failure(history: History) -> None:
    """If every submit to a member fails before it arrives, the post reports a failed turn.

    Incident: if a failed submit is shown as a pass, the user takes silence for consent.
    Fix: report the turn as failed.
    """
    for post in _posts(history):
        for member, submits in _submits_in(post).items():
            if all(submit.error and not submit.applied for submit in submits):
                failed = any(turn.failed for turn in turns_of(member, post.outcome))
                expected = f"{member}'s turn is reported failed"
                check(failed, expected=expected, observed="it is not", at=post.outcome.event)


def _answers(history: History, rest: AtRest) -> list[tuple[Finished, str]]:
    """Each turn before `rest` in which the member did not just pass, with its last answer."""
    turns = history.events(Finished, where=lambda event: event.seq < rest.seq)
    return [(turn, answer) for turn in turns for answer in answers_in(turn.speech)[-1:]]


def _posts(history: History) -> list[Ended]:
    """The posts that had the gateway to themselves, in a room that still exists."""
    is_disbanded = any(call.outcome.returned for call in ended(history, "disband_room"))
    return [post for post in ended(history, "post") if post.is_alone and not is_disbanded]


def _room_of(history: History, create: Create) -> object:
    """The room whose post has made the session. Where posts overlap, only its title tells."""
    posts = [post for post in ended(history, "post") if post.is_alone and create in post.events]
    return posts[0].arguments[0] if posts else create.title


def _submits_in(post: Ended) -> dict[str, list[Submit]]:
    submits = Submit.among(post.events)
    members = dict.fromkeys(one.member for one in submits if one.member)
    return {member: [one for one in submits if one.member == member] for member in members}


def _accepted(history: History, member: str) -> list[Submit]:
    return history.events(Submit, where=lambda e: e.applied and e.member == member)


def _times_posted(rest: AtRest, text: str) -> int:
    return sum(text in line.text for line in rest.log if line.member)


def _disturbs(event: Event) -> bool:
    """Whether a fault hit the event. A live id that expires once is routine, so that does not count."""
    return event.fault is not None and event.fault.kind != "meanwhile"


def _record_was_at_risk(history: History) -> bool:
    """Whether there was a crash or a store fault. Surviving those is only a `should`, judged elsewhere."""
    return any(e.fault and (e.fault.kind == "crash" or e.point.startswith("store.")) for e in history)


def _in_undisturbed_post(history: History, event: Event) -> bool:
    posts = [post for post in _posts(history) if event in post.events]
    return bool(posts) and not any(map(_disturbs, posts[0].events))
