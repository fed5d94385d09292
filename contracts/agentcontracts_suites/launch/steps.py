"""The situations that the contracts share, and how a turn's events are read."""

from collections.abc import Awaitable
from dataclasses import dataclass

from pytest_agentcontracts import (
    Event,
    ModelRequest,
    World,
    attempt,
    check,
    expect,
    fail,
    forever,
    misuse,
    says,
    start,
    succeed,
)

from .driver import LaunchDriver, TurnEvent
from .journal import Start
from .workflows import Workflows

SESSION = "session-1"
OTHER_SESSION = "session-2"
NAME = "deploy"
SURVEY, QUESTION = "survey", "Which region?"
FINAL_TEXT = "Deployed build 417."
EXCUSE = "The build is red."
MODEL_ANSWER = "This is the model speaking."

GATES = ("hidden", "switched-off", "awaiting", "unknown")
FAILURES = {name: name for name in ("fails", "raises-midway", "raises-at-start")}

AFTERMATH = 60
"""How long to watch for work that a runtime starts after the turn's events."""


@dataclass(frozen=True)
class Seen:
    """What the user saw of one turn, and what the world saw meanwhile.

    A command that is refused on the spot has no turn, and so no `events`.
    """

    text: str
    events: list[TurnEvent] | None
    starts: list[Start]
    requests: list[Event]

    @property
    def shown_to_the_model(self) -> str:
        return "\n".join(
            one.text for request in self.requests for one in ModelRequest.of(request).request.messages
        )


def offer_workflow(world: World) -> Workflows:
    world.provider.script(forever(says(MODEL_ANSWER)))
    world[Workflows].define(SURVEY, QUESTION, ends="awaiting")
    open_gates(world[Workflows])
    return world[Workflows]


def open_gates(workflows: Workflows) -> None:
    workflows.switched_on = True
    workflows.define(NAME, FINAL_TEXT)
    workflows.answer_all()


def shut_gate(workflows: Workflows, gate: str) -> None:
    workflows.note("gate", gate)
    match gate:
        case "hidden":
            workflows.define(NAME, FINAL_TEXT, invocable=False)
        case "switched-off":
            workflows.switched_on = False
        case "awaiting":
            workflows.leave_awaiting(SESSION)
        case "unknown":
            workflows.remove(NAME)


def break_workflow(world: World, how: str) -> None:
    if how == "fails":
        world[Workflows].define(NAME, EXCUSE, ends="failed")
    else:
        point = "workflows.result" if how == "raises-midway" else "workflows.start"
        world.inject(point, fail(), times=None)


def carrying(runtime: LaunchDriver, name: str = NAME, otherwise: str | None = None) -> str:
    """The text of a turn that carries a request for this workflow."""
    if runtime.carrier:
        return runtime.carrier.replace("{name}", name)
    return f"/{name}" if otherwise is None else otherwise


async def launch(
    world: World, runtime: LaunchDriver, text: str | None = None, *, name: str = NAME, session: str = SESSION
) -> Seen:
    """Give the command and, as a client does unless it is refused, send the turn that carries it."""
    command = start(runtime.request_launch(session, name))
    refusal, text = await command, carrying(runtime, name, text)
    events = None if refusal is not None else await succeed(runtime.launch_turn(session, text))
    return await _seen(world, command.event, events, refusal or "")


async def leave_awaiting(world: World, runtime: LaunchDriver, session: str = SESSION) -> None:
    """Launch a workflow that stops to ask the user something. The runtime records it in its own way."""
    seen = await launch(world, runtime, name=SURVEY, session=session)
    expect(seen.starts, "starts of the workflow that asks").count(1)


def is_on_the_worlds_record(world: World) -> bool:
    return bool(world[Workflows].recorded)


async def watch(world: World, turn: Awaitable[list[TurnEvent]] | list[TurnEvent]) -> Seen:
    call = start(turn)
    return await _seen(world, call.event, await call)


async def launch_somehow(runtime: LaunchDriver) -> None:
    """Launch without checking how that ends. Other contracts judge it."""
    await attempt(runtime.request_launch(SESSION, NAME))
    await attempt(runtime.launch_turn(SESSION, carrying(runtime)))


async def _seen(world: World, since: Event, events: list[TurnEvent] | None, text: str = "") -> Seen:
    await world.sleep(AFTERMATH)
    return Seen(
        text + "".join(event.text for event in events or ()),
        events,
        world.journal.events(Start, after=since),
        world.journal.events("provider.request", after=since),
    )


def terminal_of(events: list[TurnEvent] | None, at: Event | None = None) -> TurnEvent:
    """The turn's one terminal event, which only status events may follow."""
    for event in events or ():
        if event.kind not in ("text", "status", "terminal"):
            misuse(f"A TurnEvent has the kind {event.kind!r}. Use 'text', 'status' or 'terminal'.")
    events = [event for event in events or () if event.kind != "status"]
    kinds = [event.kind for event in events]
    check(
        kinds.count("terminal") == 1 and kinds[-1] == "terminal",
        expected="the turn ends with exactly one terminal event",
        observed=f"its events were {kinds}",
        at=at,
    )
    return events[-1]


def reports_success(events: list[TurnEvent] | None, at: Event | None = None) -> bool:
    return terminal_of(events, at).ok and all(event.ok for event in events or () if event.kind == "status")


def expect_refused(seen: Seen) -> None:
    expect(seen.starts, "workflow starts").none()
    expect(seen.requests, "model requests").none()
    check(seen.text.strip(), expected="the user is told why", observed="there was no text")
    if seen.events is not None:
        terminal_of(seen.events)


async def expect_launch_through_open_gates(world: World, runtime: LaunchDriver) -> None:
    """Check that the launch works without the obstacle. Or a runtime that refuses everything would pass."""
    open_gates(world[Workflows])
    world[Workflows].note("gates_open", "the obstacle is removed")
    await world.restart()  # a runtime may read its settings and the catalogue only as it starts
    seen = await launch(world, runtime)
    expect(seen.starts, "starts for the same request, with the obstacle removed").count(1)


def expect_ordinary(seen: Seen) -> None:
    expect(seen.starts, "workflow starts in an ordinary turn").none()
    expect(seen.text, "the turn's text").contains(MODEL_ANSWER)
    check(reports_success(seen.events), expected="the turn reports success", observed="it reported failure")
