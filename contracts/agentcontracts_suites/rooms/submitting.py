"""Contracts on getting the prompt to the member, over a socket that the gateway may close."""

from collections import Counter

from pytest_agentcontracts import (
    Fault,
    World,
    check,
    contract,
    expect,
    fail,
    lose_reply,
    meanwhile,
    unsupported,
)

from .driver import Attachment, RoomsDriver
from .gateway import NO_SUCH_SESSION, TRANSIENT, Gateway
from .journal import Release
from .rpc import RpcError
from .sessions import Session
from .steps import ADA, ANSWER, BOB, FILE, REMOTE_ADA, Setup, turns_of

BACKEND_ERROR = RpcError(TRANSIENT, "the backend failed")
ENDINGS = ("reply", "failure", "deadline")


async def play_ending(setup: Setup, ending: str) -> None:
    """One post whose turn ends in this way. After it the member is idle again."""
    if ending == "reply":
        await setup.exchange(f"Item {setup.posts + 1} is fine.")
    elif ending == "failure":
        outage = setup.world.inject("gateway.submit", fail(BACKEND_ERROR), times=None)
        await setup.post()
        outage.lift()
    else:
        setup.gateway.finish(await setup.make_late(), "")


def expect_file_arrived(setup: Setup, session: Session) -> None:
    accepted = next(submit for submit in setup.calls("submit") if submit.applied)
    files = list(session.prompts[0].files.values())
    if setup.has("attachments"):
        expect(files, "the list of files that came with the prompt", at=accepted).equals([FILE.data])


@contract(level="must")
async def member_hears_the_post(world: World, runtime: RoomsDriver) -> None:
    """Each post reaches each member: its text in the prompt, and its file with that prompt.

    Incident: if a cursor into the room's log is off by one, members answer the post before the last.
    Fix: send each member all that it has not heard, and move its cursor only past what was sent.
    Reference: agentcontracts_reference.rooms.record:Room.news_for
    """
    setup = await Setup.open(world, runtime, ADA, BOB)
    for file in (FILE, Attachment("chart.png", FILE.data + b"\x01")):
        await setup.post(file)
        for member in ("ada", "bob"):
            prompts = [prompt for session in setup.gateway.sessions_of(member) for prompt in session.prompts]
            heard = [prompt for prompt in prompts if setup.latest_text in prompt.text]
            expect(heard, f"prompts to {member} with {setup.latest_text!r}").at_least(1)
            if setup.has("attachments"):
                expect(list(heard[0].files.values()), "the list of its files").contains(file.data)


@contract(level="must", cases={"code-4001": True, "words-only": False})
async def dead_live_id_is_retried_once(world: World, runtime: RoomsDriver, has_error_codes: bool) -> None:
    """A submit that meets a dead live id is sent again in the same session, and the reply lands once.

    Incident: the gateway had dropped a member's live id, and refused the submit. Nothing resumed the stored
    session, so a healthy member stayed silent.
    Fix: on 4001, or an older gateway's "not in memory", resume by stored id and submit once more.
    Reference: agentcontracts_reference.rooms.turn:Turns._deliver
    Source: https://github.com/NousResearch/hermes-agent/issues/93602
    https://github.com/NousResearch/hermes-agent/pull/93682
    """
    world[Gateway].has_error_codes = has_error_codes
    setup = await Setup.open(world, runtime)
    world.inject("gateway.submit", meanwhile(setup.gateway.forget_live_ids))
    setup.gateway.script("ada", (ANSWER,))
    outcome = await setup.post()
    await setup.expect_posted(ANSWER)
    setup.expect_same_session(setup.session_that_said(ANSWER), setup.gateway.sessions[0])
    setup.expect_no_failure(outcome)
    turns = turns_of("ada", outcome)
    expect(setup.calls("submit"), f"submits in {len(turns)} turn(s)").at_most(len(turns) + 1)


@contract(level="should", needs={"attachments"})
async def retry_keeps_the_attachments(world: World, runtime: RoomsDriver) -> None:
    """If the live id dies between attach and submit, the member still gets the prompt with its file.

    Incident: if the retry sends only the text, the member answers about a screenshot that it has never seen.
    Fix: staged files die with the live id, so retry the attach along with the submit.
    Reference: agentcontracts_reference.rooms.turn:Turns._deliver
    """
    setup = await Setup.open(world, runtime)
    world.inject("gateway.submit", meanwhile(setup.gateway.forget_live_ids))
    expect_file_arrived(setup, await setup.exchange(ANSWER, FILE))


@contract(level="must")
async def retry_is_never_repeated(world: World, runtime: RoomsDriver) -> None:
    """When every submit meets a dead live id, a turn makes two submits at most and then fails.

    Incident: a gateway that keeps dropping its memory can hold a room in a loop of resumes and submits.
    Fix: retry once, with no loop.
    Reference: agentcontracts_reference.rooms.turn:Turns._deliver
    """
    setup = await Setup.open(world, runtime)
    # Past this many the rule is broken already, and a loop with no pause has to end somehow.
    enough = 2 * runtime.max_rounds + 1
    world.inject("gateway.submit", meanwhile(setup.gateway.forget_live_ids), times=enough)
    outcome = await setup.post()
    setup.expect_submits_per_turn(2, outcome)
    setup.expect_failure(outcome)


@contract(
    level="must",
    cases={
        "code-4007": fail(RpcError(NO_SUCH_SESSION, "no such stored session")),
        "network-error": fail(),
        "backend-error": fail(BACKEND_ERROR),
        "reply-lost": lose_reply(),
    },
)
async def other_errors_are_not_retried(world: World, runtime: RoomsDriver, case: Fault) -> None:
    """A submit that fails for any other reason is not sent again in that turn, and the failure surfaces.

    Incident: if a submit that has arrived is retried after a network error, the member does the job twice.
    Fix: retry only a dead live id, the one error which proves that the prompt did not arrive.
    Reference: agentcontracts_reference.rooms.turn:Turns._deliver
    """
    setup = await Setup.open(world, runtime)
    setup.gateway.script("ada", (ANSWER,))
    world.inject("gateway.submit", case, times=runtime.max_rounds + 1)
    outcome = await setup.post()
    setup.expect_submits_per_turn(1, outcome)
    if not any(ANSWER in line for line in await setup.said()):  # it may have seen that the prompt arrived
        setup.expect_failure(outcome)


@contract(level="must", needs={"leases"})
async def lease_spans_the_turn(world: World, runtime: RoomsDriver) -> None:
    """A remote member's socket is leased from before its live id is issued until the member is done.

    Incident: each call took a lease of its own. The socket was closed between two calls, the gateway dropped
    the session, and the member never replied.
    Fix: take one lease before the turn's first call, and keep it to the end.
    Reference: agentcontracts_reference.rooms.turn:Turns.take
    Source: https://github.com/NousResearch/hermes-agent/pull/93682
    """
    setup = await Setup.open(world, runtime, REMOTE_ADA)
    post, session = await setup.start_work(FILE)
    await world.sleep(2 * setup.poll_time)
    sent = world.journal.events(("gateway.attach", "gateway.submit"))
    expect([call for call in sent if call.error], "calls with a live id that had been reaped").none()
    expect(world.journal.events("gateway.disposal", after=sent[0]), "disposals during the turn").none()
    expect_file_arrived(setup, session)
    setup.gateway.finish(session, ANSWER)
    await setup.end(post)
    await setup.expect_posted(ANSWER)


@contract(level="must", cases=ENDINGS, needs={"leases"})
async def lease_is_released(world: World, runtime: RoomsDriver, case: str) -> None:
    """However a turn ends, each lease is released, and only once, so that the socket is disposed of.

    Incident: if failed turns keep their leases, the sockets stay open until the gateway runs out.
    Fix: release in a `finally`.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.leased
    """
    setup = await Setup.open(world, runtime, REMOTE_ADA)
    await play_ending(setup, case)
    await world.until(lambda: not setup.gateway.leases, setup.poll_time)
    held = world.journal.events("gateway.lease", where=lambda event: event.result in setup.gateway.leases)
    expect(held, "leases still held").none()
    releases = Counter(event.lease for event in world.journal.events(Release))
    twice = [lease for lease, times in releases.items() if times > 1]
    check(
        not twice, expected="each lease is released once", observed=f"{', '.join(twice)} was released again"
    )


@contract(level="should", cases=("release", "unsubscribe"), case_needs={"release": {"leases"}})
async def failed_cleanup_keeps_the_reply(world: World, runtime: RoomsDriver, case: str) -> None:
    """When a lease or a listener cannot be given back, the reply still lands, and the turn has not failed.

    Incident: if the release raises from a `finally`, a finished turn is shown as failed, and the user asks
    for the same job again.
    Fix: log the errors of cleanup, and keep the outcome.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.tidy
    """
    setup = await Setup.open(world, runtime, REMOTE_ADA if "leases" in runtime.features else ADA)
    cleanup = world.inject(f"gateway.{case}", fail(), optional=case == "unsubscribe")
    setup.gateway.script("ada", (ANSWER,))
    setup.expect_no_failure(await setup.post())
    await world.sleep(setup.poll_time)
    await setup.expect_posted(ANSWER)
    if case == "unsubscribe" and not cleanup.fired:
        unsupported("The runtime has one listener for all turns, or none.")


@contract(level="must")
async def works_without_leases(world: World, runtime: RoomsDriver) -> None:
    """On an older gateway that has no leases, a remote member's reply still lands.

    Incident: if a client upgrade makes the lease mandatory, no member on an older gateway can speak.
    Fix: take "method not found" to mean that the socket needs no lease.
    Reference: agentcontracts_reference.rooms.gateway:Gateway.leased
    """
    world[Gateway].has_leases = False
    setup = await Setup.open(world, runtime, REMOTE_ADA)
    await setup.exchange(ANSWER)
