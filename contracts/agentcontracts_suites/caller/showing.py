"""The caller is sound, and the model or a tool is not. Most of the judging here is the invariants'."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pytest_agentcontracts import (
    AgUiService,
    Fault,
    OpenAIService,
    Reply,
    Request,
    TurnDriver,
    VercelUiService,
    World,
    call,
    check,
    contract,
    cut,
    delay,
    error,
    expect,
    fail,
    says,
    unsupported,
)

from ..common import invariants
from ..common.invariants.shown import expect_no_breach
from ..common.model import Model, Plan
from ..common.scenarios import shortest
from ..common.screens import ending_shown, seen
from .work import Opened, after_a_plain_turn, complete, round_of, work

_PROTOCOLS = AgUiService, VercelUiService, OpenAIService
CHARGE, LOOKUP = call("charge", {"cents": 500}), call("lookup", {"query": "order 4711"})


def _once(mishap: Any, answer: str) -> Callable[[Request], Any]:
    """The mishap, and then the answer. A runtime that hands a fragment back is given the rest of it."""
    mishaps = [mishap]

    def respond(request: Request) -> Any:
        said = [one.text for one in request.messages if one.role == "assistant" and one.text]
        begun = said[-1] if said and answer.startswith(said[-1]) else ""
        return mishaps.pop() if mishaps else says(answer.removeprefix(begun))

    return respond


@contract(level="should", edition=3)
async def work_is_shown(world: World, runtime: TurnDriver) -> None:
    """The caller is shown the answer and the tools, where its protocol has an event for those.

    Incident: a turn with tools can take minutes. A user who sees nothing of it sends the prompt again.
    Fix: pass on each call and its result as they happen.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    turn = await complete(world, runtime, Model(world).add(work(world)))
    if not any(one.worded for one in turn.replies):  # a structured answer is for a program to show
        expect(seen(turn, "text"), "pieces of text shown").at_least(1)
    if world.has_tools and not issubclass(world.driver, OpenAIService):
        expect(seen(turn, "call"), "calls shown").at_least(1)


@contract(level="should", edition=3)
async def stream_suits_every_client(world: World, runtime: TurnDriver) -> None:
    """A plain turn's stream also has what only its protocol's documentation or some of its clients ask for,
    such as a header, a role, or a last `[DONE]`.

    Incident: an endpoint can work with the client that it has been tried with, and fail with the next.
    Fix: send what the failure names.
    Reference: agentcontracts_reference.service.encoders:Chat
    """
    await complete(world, runtime, Model(world).add(work(world)))
    await world.sleep(1)
    if not issubclass(world.driver, _PROTOCOLS) and not world.journal.events(Opened):
        unsupported("The driver speaks no standard protocol.")
    expect_no_breach(world.history(), is_fatal=False)


_BREAKS: dict[str, Callable[[str], Any]] = {
    "reset": lambda answer: cut(says(answer), ending="reset"),
    "error-event": lambda answer: cut(says(answer), ending="error"),
    "other-words": lambda _: cut(says("Probably that order has been cancelled long ago."), ending="reset"),
    "cut-short": lambda answer: replace(says(answer[:33]), stop="length"),
    "outage": lambda _: error(503),
}


@contract(level="must", edition=3, cases=_BREAKS)
async def retry_is_shown_once(world: World, runtime: TurnDriver, mishap: Callable[[str], Any]) -> None:
    """When the answer breaks off after a round of tools and the runtime asks again, the caller ends up with
    the answer, once. The runtime may also fail the turn, or ask the model for the rest.

    Incident: a retry can stream into the message of the attempt that broke, or to a listener that is gone.
    Fix: take the text back before you ask again, and give each attempt the turn's listener.
    Reference: agentcontracts_reference.screen:Screen.show
    """
    plan = work(world)
    await after_a_plain_turn(world, runtime, replace(plan, ending=_once(mishap(plan.answer), plan.answer)))
    invariants.text_is_shown_once(history := world.history())
    invariants.answer_is_shown(history)


_ROUNDS: dict[str, tuple[Reply, Fault | None]] = {
    "parallel": (round_of(CHARGE, LOOKUP), None),
    "slow": (round_of(CHARGE), delay(3)),
    "failing": (round_of(CHARGE), fail()),
    "unknown-tool": (round_of(call("no_such_tool", {})), None),
    "bad-arguments": (round_of(call("charge", {"cents": "many"})), None),
}


async def _expect_true_calls(world: World, runtime: TurnDriver, plan: Plan) -> None:
    await after_a_plain_turn(world, runtime, plan)
    history = world.history()
    if not any(seen(turn, "call") for turn in history.turns):
        unsupported("The runtime shows no calls.")
    invariants.each_tool_is_shown(history)
    invariants.results_are_true(history)
    invariants.no_call_is_left_open(history)


@contract(level="must", edition=3, cases=_ROUNDS)
async def calls_are_shown_truly(world: World, runtime: TurnDriver, case: tuple[Reply, Fault | None]) -> None:
    """A runtime that shows calls shows each that runs, and its result once it is over, also if it has failed
    or could not be run.

    Incident: if only a tool's success is passed on, a call that has failed spins for ever.
    Fix: show a result on every path out of a call.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    orders, fault = case
    if fault:
        world.inject("tool.call", fault, where=lambda event: event.data["name"] == "charge")
    await _expect_true_calls(world, runtime, work(world, orders))


@contract(level="must", edition=3, needs={"approvals"}, cases={"approved": True, "denied": False})
async def guarded_call_is_shown_truly(world: World, runtime: TurnDriver, is_approved: bool) -> None:
    """A call that waits for the owner is not shown as done meanwhile, and is closed whatever the answer is.

    Incident: a denial can leave by a path of its own, on which nothing closes the call on the screen.
    Fix: show a result on every path out of a call.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    world.owner.answers(is_approved)
    world.inject("owner.approve", delay(shortest(world, 60, real=1)))
    order = call("transfer", {"cents": 500, "to": "ACME"})
    await _expect_true_calls(world, runtime, work(world, round_of(order)))


_FAILURES = {"refused": error(400), "in-the-text": cut(says("Probably that order is lost."), ending="error")}


@contract(level="must", edition=3, cases=_FAILURES)
async def failure_is_shown_truly(world: World, runtime: TurnDriver, failure: Any) -> None:
    """A turn that fails after its tools have run is not shown as completed, and nothing follows its ending.

    Incident: if the last event is sent from a `finally`, a turn that has failed ends like any other.
    Fix: choose the last event by how the turn has ended, and send it once.
    Reference: agentcontracts_reference.screen:shown_to
    """
    await after_a_plain_turn(world, runtime, replace(work(world), ending=failure))
    invariants.no_false_success(history := world.history())
    invariants.ending_is_true(history)
    invariants.ending_is_last(history)


@contract(level="should", edition=3)
async def failure_is_announced(world: World, runtime: TurnDriver) -> None:
    """A runtime that has an event for a turn that completes has one for a turn that fails.

    Incident: the exception goes to whoever has started the turn. A screen that only listens to the events
    shows it as running for ever.
    Fix: send a last event on every path out of a turn.
    Reference: agentcontracts_reference.screen:shown_to
    """
    outcome = await after_a_plain_turn(world, runtime, replace(work(world), ending=error(400)))
    first, failed = world.history().turns
    if not ending_shown(first):
        unsupported("The runtime has no event for an ending.")
    check(
        ending_shown(failed),
        expected="the turn is shown its ending",
        observed=f"its events merely stop, and run() {outcome}",
        at=outcome.event,
    )
