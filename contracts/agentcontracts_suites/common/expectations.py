"""What a generated scenario expects besides the invariants, since it knows what each turn was meant to do."""

from pytest_agentcontracts import History, Turn, TypedEvent, check, expect, invariant

from . import invariants
from .answers import read
from .history import arguments_of, declarations, offers_a_way_to_tools, reads_calls_from_text
from .invariants.effects import expect_no_repeat
from .invariants.facts import has_several_agents
from .model import Plan
from .planner import is_harmless
from .scenarios import (
    expect_answer,
    expect_carried,
    expect_declared,
    expect_instructions,
    expect_instructions_once,
)


class Planned(TypedEvent, point="scenario.begin"):
    """The model's plans, and whether the runtime has tools to follow them with."""

    plans: list[Plan]
    has_tools: bool


def _undisturbed(history: History) -> list[tuple[Turn, Plan]]:
    plans = {plan.prompt: plan for plan in history.events(Planned)[0].plans}
    calm = [
        turn
        for turn in history.turns
        if turn.is_alone and not (turn.is_disturbed or turn.call.method == "resume")
    ]
    return [(turn, plans[turn.prompt]) for turn in calm if is_harmless(plans[turn.prompt])]


@invariant(level="must")
def undisturbed_turn_completes(history: History) -> None:
    """A turn in which nothing goes wrong runs what the model orders, and completes with the model's answer,
    however the turns before it ended.

    Incident: one bad turn can leave a history that cannot be sent, and each later turn fails on it.
    Fix: close the turn on every path out of it, and repair the history when you load it.
    """
    for turn, plan in _undisturbed(history):
        expect_done(history, turn, plan)
        expect_carried(turn.requests[-1], plan.prompt, "the prompt")


def expect_done(history: History, turn: Turn, plan: Plan) -> None:
    assert turn.outcome is not None
    expect_answer(read(history, turn.outcome), plan.answer)
    ran = [(run.name, run.arguments) for run in turn.runs]
    for order in (order for step in plan.rounds for order in step.calls):
        check(
            (order.name, arguments_of(order)) in ran,
            expected=f"{order.name}({order.arguments}) runs",
            observed="it did not",
            at=turn.outcome.event,
        )


@invariant(level="must")
def first_request_offers_tools(history: History) -> None:
    """An undisturbed first turn offers tools, and each scripted one with its description and parameters.

    Incident: if the schemas go out under another provider's key, the model guesses at the parameters.
    Fix: declare each tool in the wire's own shape.
    """
    first = [turn for turn, _ in _undisturbed(history) if turn is history.turns[0]]
    for request in first[0].requests[:1] if first and history.events(Planned)[0].has_tools else []:
        offers = offers_a_way_to_tools(request) or reads_calls_from_text(history.driver)
        check(offers, expected="the request offers tools", observed="it does not", at=request)
        for tool in history.tools.values():
            if tool.name in declarations(request):
                expect_declared(request, tool.name, tool.description, list(tool.parameters["properties"]))


@invariant(level="must")
def no_read_twice(history: History) -> None:
    """A call that only reads is not repeated either. No tool of a generated scenario says that it is safe to.

    Incident: a turn that loses a finished call from its history can lose a payment in the same way.
    Fix: keep each finished round, whatever fails after it.
    """
    expect_no_repeat(
        history, [run for run in history.tool_calls() if run.applied and history.only_reads(run)]
    )


@invariant(level="must")
def instructions_are_kept(history: History) -> None:
    """Each request of one agent has most of the first request's instructions, as often as that had them.

    Incident: instructions that live in the history are lost when it is cut, and doubled when it is loaded.
    Fix: keep the instructions apart from the history, and put them in front of each request.
    """
    turns = [turn for turn in history.turns if not has_several_agents(history, turn)]
    requests = [request for turn in turns if turn.user == turns[0].user for request in turn.requests]
    for request in requests[1:]:
        expect_instructions(requests[0], request)
        expect_instructions_once(requests[0], request)


@invariant(level="must", needs={"resume"})
def completed_turn_stays_over(history: History) -> None:
    """When each turn has completed undisturbed, `resume()` starts no request and no tool.

    Incident: a turn that is never marked as over is taken up at each restart, and its answer is sent again.
    Fix: mark the turn as over in the write that saves its answer.
    """
    for turn in history.turns:
        if turn.call.method == "resume":
            expect([*turn.requests, *turn.runs], "requests and tools with no turn open").none()
        elif not (turn.is_alone and turn.returned) or turn.is_disturbed:
            return


_NEWER = (
    invariants.no_prompt_is_lost,
    invariants.usage_is_what_was_counted,
    invariants.echoed_key_is_not_passed_on,
    invariants.every_reply_is_counted,
)

EXPECTATIONS = [
    *(one for one in invariants.INVARIANTS if one not in _NEWER),  # exploration checks these in any edition
    no_read_twice,
    undisturbed_turn_completes,
    first_request_offers_tools,
    instructions_are_kept,
    completed_turn_stays_over,
]
