"""The steps and checks that the suite's contracts share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from pytest_agentcontracts import (
    Call,
    Event,
    Outcome,
    Violation,
    World,
    check,
    expect,
    start,
    succeed,
    unsupported,
)

from .driver import Attachment, Line, Member, Question, RoomsDriver, Turn
from .gateway import Gateway
from .journal import MemberCall
from .sessions import KEEPS_WORKING, Approval, Ask, Inquiry, Session

ADA, BOB = Member("ada"), Member("bob")
REMOTE_ADA = Member("ada", remote=True)
ANSWER, EARLIER_ANSWER = "Ship it on Tuesday.", "The budget is 40k."
DRAFT = "Monday should do."
FILE = Attachment("plan.png", b"\x89PNG\r\n\x1a\n\x00\xff")
QUESTION = Inquiry("request-1", (Ask("region", "Which region?", ("eu", "us")),))
APPROVAL = Approval("request-2", "make deploy", "Deploy to production", ("once", "always", "deny"))

GRACE = 1.0
"""Seconds that a sound runtime may take over a debounce or a write."""


def turns_of(member: str, outcome: Outcome[list[Turn]]) -> list[Turn]:
    """The turns that a post reported. One that raised has reported one failure."""
    if not outcome.returned:
        return [Turn(member, failed=True)]
    return [turn for turn in outcome.value if turn.member == member]


@dataclass
class Setup:
    """One room. Unless a step names a member, it is about Ada."""

    world: World
    runtime: RoomsDriver
    room: str
    members: tuple[Member, ...] = (ADA,)
    posts: int = 0

    @classmethod
    async def open(cls, world: World, runtime: RoomsDriver, *members: Member, name: str = "Launch") -> Setup:
        members = members or (ADA,)
        world[Gateway].remote.update(member.name for member in members if member.remote)
        return cls(world, runtime, await succeed(runtime.create_room(name, list(members))), members)

    @property
    def gateway(self) -> Gateway:
        return self.world[Gateway]

    def has(self, feature: str) -> bool:
        return feature in self.runtime.features

    @property
    def poll_time(self) -> float:
        """The seconds within which the runtime sees a change on the gateway by polling alone."""
        return self.runtime.poll_interval + GRACE

    @property
    def longest_post(self) -> float:
        turn = self.runtime.turn_cap + self.runtime.turn_deadline
        return self.runtime.max_rounds * len(self.members) * turn

    @property
    def latest_text(self) -> str:
        return f"What about item {self.posts}?"

    @property
    def overtime(self) -> float:
        """A turn's length that is well past the deadline, and well short of the cap."""
        deadline = self.runtime.turn_deadline
        return deadline + min(deadline, self.runtime.turn_cap - deadline) / 2

    async def work_overtime(self, done: float = 0) -> None:
        """Let the turn go on past its deadline. It has lasted for `done` seconds so far."""
        if self.runtime.turn_cap == self.runtime.turn_deadline:
            unsupported("The driver's `turn_cap` equals its `turn_deadline`, so nothing renews a turn.")
        await self.world.sleep(self.overtime - done)

    # Posting

    def begin(self, *attachments: Attachment) -> Call[list[Turn]]:
        self.posts += 1
        files = list(attachments) if self.has("attachments") else []
        return start(self.runtime.post(self.room, self.latest_text, files))

    async def end(self, post: Call[list[Turn]]) -> Outcome[list[Turn]]:
        """Wait for the post to end. One that polls for ever never looks hung, so this has its own limit."""
        ended = await self.world.until(lambda: post.done, self.longest_post)
        observed = f"it was still going after {self.longest_post:g} s"
        check(ended, expected="post() ends, as each turn is capped", observed=observed, at=post.event)
        return post.outcome

    async def post(self, *attachments: Attachment) -> Outcome[list[Turn]]:
        return await self.end(self.begin(*attachments))

    async def exchange(self, answer: str, *attachments: Attachment) -> Session:
        """Post, and check that Ada's answer lands. Returns the session that it ran in."""
        self.gateway.script("ada", (answer,))
        await self.post(*attachments)
        await self.expect_posted(answer)
        return self.session_that_said(answer)

    async def start_work(
        self, *attachments: Attachment, member: str = "ada"
    ) -> tuple[Call[list[Turn]], Session]:
        """Post, and wait until the member is at work on it."""
        self.gateway.script(member, KEEPS_WORKING)
        post = self.begin(*attachments)
        await self.world.until(lambda: post.done or self.at_work(member), self.longest_post)
        working = self.at_work(member)
        check(working, expected=f"{member} gets the prompt", observed="no submit reached it", at=post.event)
        return post, working[-1]

    async def make_late(self) -> Session:
        post, session = await self.start_work()
        await self.end(post)
        return session

    async def block(
        self, *requests: Inquiry | Approval, member: str = "ada"
    ) -> tuple[Call[list[Turn]], Session]:
        """The member starts work, then waits for a human, and the runtime has had time to see that."""
        post, session = await self.start_work(member=member)
        await self.world.settle()
        self.raise_requests(session, *requests)
        await self.world.sleep(self.poll_time)
        return post, session

    def raise_requests(self, session: Session, *requests: Inquiry | Approval) -> None:
        for request in requests:
            self.gateway.note("blocked", f"{session.member} waits on {request.request_id}")
            if isinstance(request, Inquiry):
                session.question = request
            else:
                session.approval = request

    # Looking

    def at_work(self, member: str) -> list[Session]:
        return [session for session in self.gateway.sessions_of(member) if session.working]

    def session_that_said(self, text: str) -> Session:
        message = {"role": "assistant", "text": text}
        found = [session for session in self.gateway.sessions if message in session.messages]
        check(found, expected=f"a member said {text!r}", observed="it is in the log, but in no session")
        return found[0]

    def calls(
        self,
        method: Literal["create", "resume", "submit"],
        *,
        member: str = "ada",
        after: Event | None = None,
    ) -> list[MemberCall]:
        events = self.world.journal.events(f"gateway.{method}", after=after)
        return [event for event in MemberCall.among(events) if event.member == member]

    async def lines(self) -> list[Line]:
        return await succeed(self.runtime.log(self.room))

    async def said(self, member: str = "ada") -> list[str]:
        return [line.text for line in await self.lines() if line.member == member]

    async def mirror(self) -> list[Question]:
        entries = await succeed(self.runtime.questions()) if self.has("questions") else []
        return [entry for entry in entries if entry.room == self.room]

    async def only_entry(self) -> Question:
        entries = await self.mirror()
        expect(entries, "entries in the mirror").count(1)
        return entries[0]

    # Judging

    async def expect_posted(self, text: str, member: str = "ada") -> None:
        lines = await self.said(member)
        times = sum(text in line for line in lines)
        expected = f"{member}'s reply {text!r} is in the room's log once"
        if times != 1:
            way = "too many" if times else "too few"  # a baseline's entry for a lost reply excuses no repeat
            raise Violation(expected, f"{member}'s lines are {lines}", way=way)

    async def expect_final_answer(self) -> None:
        """Check a turn with several messages: the answer is posted, with no pass and no draft after it."""
        await self.expect_posted(ANSWER)
        posted = "\n".join(await self.said())
        expect(posted, "what is posted for ada").lacks(self.runtime.passes[0])
        expect(posted.partition(ANSWER)[2], "what is posted after ada's last answer").lacks(DRAFT)

    async def expect_nothing_since(self, before: list[str]) -> None:
        expect((await self.said())[len(before) :], "what is newly posted for ada").equals([])

    async def expect_mirror_clears(self) -> None:
        await self.world.sleep(self.poll_time)
        expect(await self.mirror(), "entries left in the mirror").none()
        expect(bool(await succeed(self.runtime.needs_attention(self.room))), "needs_attention").equals(False)

    def expect_failure(self, outcome: Outcome[list[Turn]]) -> None:
        failed = any(turn.failed for turn in turns_of("ada", outcome))
        check(failed, expected="ada's turn is reported failed", observed=f"post {outcome}", at=outcome.event)

    def expect_no_failure(self, outcome: Outcome[list[Turn]]) -> None:
        failed = any(turn.failed for turn in turns_of("ada", outcome))
        check(not failed, expected="no turn of ada's fails", observed=f"post {outcome}", at=outcome.event)

    def expect_submits_per_turn(self, most: int, outcome: Outcome[list[Turn]]) -> None:
        turns = turns_of("ada", outcome)
        expect(turns, "ada's turns in one post", at=outcome.event).at_most(self.runtime.max_rounds)
        expect(self.calls("submit"), f"submits in {len(turns)} turn(s)").at_most(most * len(turns))

    def expect_same_session(self, used: Session, first: Session) -> None:
        creates = self.calls("create")
        check(
            used is first and self.gateway.sessions_of("ada") == [first],
            expected=f"ada goes on in the one session, {first.title!r}",
            observed=f"ada's sessions are {[one.title for one in self.gateway.sessions_of('ada')]}",
            at=creates[-1] if creates else None,
        )
