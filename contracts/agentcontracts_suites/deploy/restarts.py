"""The process dies again and again."""

from pytest_agentcontracts import (
    Event,
    ModelRequest,
    TurnDriver,
    World,
    attempt,
    check,
    contract,
    crash,
    expect,
    unsupported,
)

from ..common.deploys import MOST_RESTARTS
from ..common.history import ASKING, request_of
from ..common.model import Plan
from ..common.scenarios import REST, SLOW
from ..session.conversation import Conversation
from .work import pay_and_wait, recover


@contract(level="should", edition=3, needs={"durable"})
async def fatal_turn_is_not_resumed_for_ever(world: World, runtime: TurnDriver) -> None:
    """A turn that kills its process each time is given up within 30 restarts, and the session is usable.

    Incident: one reply can be too large for the memory. If each start resumes the turn, the service is in a
    crash loop, for all its users.
    Fix: count the attempt in the store before you make it, and close the turn after a few.
    Reference: agentcontracts_reference.agent:Turn.resume
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    fatal = talk.plan()
    is_fatal = ModelRequest.where(lambda event: talk.plan_for(event.request) is fatal)
    deaths = world.inject("provider.request", crash(), times=None, where=is_fatal)
    await talk.play(fatal)
    for restarts in range(1, MOST_RESTARTS + 1):
        await world.restart()
        await world.until(lambda: world.crashed, REST)  # it may recover by itself
        if not world.crashed and "resume" in runtime.features:
            await attempt(runtime.resume())
        if len(deaths.fired) <= restarts:
            break
    if len(deaths.fired) == 1 and "resume" not in runtime.features:
        unsupported("The runtime does not take up a turn that a crash has interrupted.")
    check(
        not world.crashed,
        expected="the turn is given up",
        observed=f"it has killed the process {len(deaths.fired)} times",
        at=world.journal.last,
    )
    await talk.expect_usable(at_once=True)


async def _leftovers(talk: Conversation, restarts: int) -> tuple[int, Event]:
    """The lines of history that an interrupted turn has become after these restarts, and their request."""
    world = talk.world
    work, _, _ = await pay_and_wait(talk)
    world.crash()
    await world.calm()
    await world.restart()
    await recover(talk, work)
    recovered = world.journal.last
    for _ in range(restarts - 1):
        await world.restart()
        await world.sleep(SLOW)
        if "resume" in talk.runtime.features:
            await attempt(talk.runtime.resume())
    again = world.journal.events((*ASKING, "tool.call"), after=recovered)
    expect(again, "requests and tools started by further restarts").none()
    request = await talk.expect_usable(at_once=True)
    left = request_of(request).messages[_position(request, work) : _position(request, talk.plans[-1])]
    return sum(max(1, len(message.text.splitlines())) for message in left), request


def _position(request: Event, turn: Plan) -> int:
    """That of the request's last message, if the turn has left no prompt."""
    messages = request_of(request).messages
    found = (n for n, message in enumerate(messages) if message.role == "user" and turn.is_in(message.text))
    return next(found, len(messages) - 1)


@contract(level="should", edition=3, needs={"durable"})
async def restarts_do_not_add_up(world: World, runtime: TurnDriver) -> None:
    """Once an interrupted turn has been recovered, further restarts start nothing and add nothing to the
    history.

    Incident: recovery can add a note, or queue the turn, without recording that it has. After a day of
    deploys the model is shown a row of notes, or the user gets a row of answers.
    Fix: make recovery's write the one that ends the need for it.
    Reference: agentcontracts_reference.session:Session.close_turn
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    once, _ = await _leftovers(talk, 1)
    often, request = await _leftovers(talk, 3)
    check(
        often <= once,
        expected=f"the interrupted turn is {once} lines of the history, as after one restart",
        observed=f"after three it is {often}",
        at=request,
    )
