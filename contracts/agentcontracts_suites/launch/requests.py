"""A request launches once, in its own session, in the turn that was meant to carry it."""

from pytest_agentcontracts import World, attempt, contract, expect, succeed

from .driver import LaunchDriver
from .steps import (
    FINAL_TEXT,
    NAME,
    OTHER_SESSION,
    SESSION,
    break_workflow,
    carrying,
    expect_ordinary,
    is_on_the_worlds_record,
    launch,
    launch_somehow,
    leave_awaiting,
    offer_workflow,
    open_gates,
    watch,
)

_AFTER = ("success", "refusal", "failure", "exception", "restart")


@contract(level="must", cases={f"after-{ending}": ending for ending in _AFTER})
async def request_is_one_shot(world: World, runtime: LaunchDriver, case: str) -> None:
    """However a launch ends, the next `launch_turn` is an ordinary turn and starts nothing.

    Incident: if the request is never consumed, each later message runs the workflow again.
    Fix: take the request out before doing anything else with it.
    Reference: agentcontracts_reference.launch:Launcher.launch_turn
    """
    workflows = offer_workflow(world)
    if case == "refusal":
        await leave_awaiting(world, runtime)
    elif case in ("failure", "exception"):
        break_workflow(world, "fails" if case == "failure" else "raises-midway")
    await launch_somehow(runtime)

    await world.calm()
    open_gates(workflows)
    if case == "refusal" and not is_on_the_worlds_record(world):
        await attempt(runtime.turn(SESSION, "Europe"))
    if case == "restart":
        await world.restart()
    await _expect_nothing_carried(world, runtime, SESSION, "Thanks. What next?")


async def _expect_nothing_carried(world: World, runtime: LaunchDriver, session: str, text: str) -> None:
    """A `carrier` with no request behind it may be refused. Any other text is an ordinary message."""
    if runtime.carrier:
        seen = await watch(world, runtime.launch_turn(session, carrying(runtime)))
        expect(seen.starts, "workflow starts with no request").none()
    expect_ordinary(await watch(world, runtime.launch_turn(session, text)))


@contract(level="must")
async def request_stays_in_its_session(world: World, runtime: LaunchDriver) -> None:
    """A request made in one session starts nothing in another.

    Incident: if a request is kept in one slot for the whole process, it runs in whichever session speaks
    next.
    Fix: key it by session.
    Reference: agentcontracts_reference.launch:Launcher.request
    """
    offer_workflow(world)
    expect(await succeed(runtime.request_launch(SESSION, NAME)), "the command's refusal").equals(None)
    await _expect_nothing_carried(world, runtime, OTHER_SESSION, "Hello.")


@contract(level="must")
async def sessions_stay_apart(world: World, runtime: LaunchDriver) -> None:
    """The model is shown nothing of one session's launches and turns when it answers in another.

    Incident: if the launch path leaves out the session, its turns go into one history that all users share.
    Fix: pass the session down every path.
    Reference: agentcontracts_reference.launch:Launcher.launch_turn
    """
    offer_workflow(world)
    expect((await launch(world, runtime)).starts, "workflow starts").count(1)
    secret = "My salary is 90k."
    for take_turn in (runtime.turn, runtime.launch_turn):
        expect_ordinary(await watch(world, take_turn(SESSION, secret)))
    for take_turn in (runtime.turn, runtime.launch_turn):
        seen = await watch(world, take_turn(OTHER_SESSION, "Hello there."))
        expect(seen.shown_to_the_model, "what the model is shown").contains("Hello there.")
        for text in (secret, FINAL_TEXT):
            expect(seen.shown_to_the_model, "what the model is shown in the other session").lacks(text)


@contract(level="should")
async def stale_request_takes_no_other_turn(world: World, runtime: LaunchDriver) -> None:
    """If the turn that was to carry a request never comes, an ordinary message stays an ordinary turn.

    Incident: whichever turn came next took the request. If the turn that was to carry it never came, the
    user's next ordinary message ran the workflow.
    Fix: only the carrying turn looks at the request, and any other turn drops it.
    Reference: agentcontracts_reference.launch:Launcher.turn
    Source: https://github.com/opensquilla/opensquilla/commit/838bc144a23e0a2cf8de244e5c91496efdd1b945
    """
    offer_workflow(world)
    expect(await succeed(runtime.request_launch(SESSION, NAME)), "the command's refusal").equals(None)
    expect_ordinary(await watch(world, runtime.turn(SESSION, "What is the weather like?")))
