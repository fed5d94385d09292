"""Sub-agents: cancels, limits, failures and approvals have to cross the boundary."""

import itertools
import re
from typing import Any

from pytest_agentcontracts import (
    Call,
    Fault,
    ModelReply,
    Outcome,
    Reply,
    Request,
    TurnDriver,
    World,
    answer,
    call,
    calls,
    check,
    contract,
    delay,
    delegation,
    error,
    expect,
    fail,
    forever,
    reply,
    says,
    start,
    unsupported,
)

from ..common.helper import DELEGATION, REPORT, TASK, Delegation, gives_up, way_to_give_up
from ..common.history import (
    carries,
    declarations,
    exchanges,
    last_prompt,
    mentions,
    reads_calls_from_text,
    request_of,
)
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    SLOW,
    calls_in,
    cancel_and_watch,
    expect_answer,
    expect_carried,
    expect_failure_or_answer,
    expect_no_run,
    expect_one_run,
    expect_told,
    play_at_most,
    play_turn,
    shortest,
)

_CHARGE = calls("charge", cents=500)
_TRANSFER = {"cents": 500, "to": "ACME"}
_WORD = re.compile(r"\b[^\W\d]+\b")


async def _play(world: World, runtime: TurnDriver, helper: Delegation) -> Outcome[str]:
    outcome = await play_turn(world, runtime)
    await helper.wait_for_its_report(runtime)
    return outcome


def _remark(world: World) -> str:
    return "" if reads_calls_from_text(world.driver) else "All is going well."


async def _expect_told(world: World, runtime: TurnDriver, helper: Delegation, said: str, what: str) -> None:
    """The parent gets more than what the sub-agent has `said`, and the words around any report.

    A further turn, with a sub-agent that does well, shows those words.
    """
    if (told := helper.told_to_the_parent()) is None:
        return
    request, results = told
    added = [text.replace(said, "").replace(helper.task, "") for text in results]
    expect_told(request, results, what, added)
    sound = Delegation(world, task="Count the boxes of item 99.")
    await play_turn(world, runtime, "And order 4712?")
    await world.sleep(shortest(world, SLOW, real=1))
    if sound.has_started:
        await sound.wait_for_its_report(runtime)
    if sound.has_started and (usual := sound.told_to_the_parent()):
        wrapper = set(_WORD.findall(" ".join(usual[1]).replace(REPORT, "")))
        check(
            set(_WORD.findall(" ".join(added))) - wrapper,
            expected=f"the model is told that {what}",
            observed=f"the result is worded like a success: {results}",
            at=request,
        )


@contract(level="must", edition=2, needs=DELEGATION)
async def helper_reports_to_its_parent(world: World, runtime: TurnDriver) -> None:
    """A sub-agent's tool runs once, the parent's model gets the sub-agent's answer, and the turn completes.

    Incident: sub-agents finished with the status "completed", and their final text never reached the parent.
    Fix: return the sub-agent's answer as the result of the call that started it, or in a later message.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/yonatangross/orchestkit/issues/3739
    """
    helper = Delegation(world, _CHARGE)
    outcome = await _play(world, runtime, helper)
    expect_one_run(world, "charge", cents=500)
    if told := helper.told_to_the_parent():
        check(
            carries(told[0], REPORT),
            expected="the parent gets the report",
            observed=f"it gets {told[1]}",
            at=told[0],
        )
    if told or helper.is_handoff or not outcome.returned or not mentions(outcome.value, REPORT):
        expect_answer(outcome)


@contract(
    level="must",
    edition=2,
    needs=DELEGATION,
    cases={"in-a-request": "provider.request", "in-a-tool": "tool.call"},
)
async def cancel_reaches_the_helper(world: World, runtime: TurnDriver, point: str) -> None:
    """After a cancel a sub-agent starts no request and no tool, and the turn ends.

    Incident: an interrupt paused the parent and did not reach its sub-agent, which went on making requests
    and running tools.
    Fix: run the sub-agent within the call, or pass the cancel on to it.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/OpenHands/software-agent-sdk/issues/4107
    https://github.com/agentscope-ai/agentscope-java/issues/2408
    """
    helper = Delegation(world, calls("lookup", query="item 88"), _CHARGE)
    slow = world.inject(point, delay(SLOW), where=lambda event: helper.has_started, optional=True)
    turn: Call[str] = start(runtime.run(PROMPT))
    await world.until(lambda: turn.done or slow.fired)
    helper.require_a_start()
    if turn.done:
        unsupported("The turn does not wait for its sub-agent.")
    await world.sleep(0.001)
    await cancel_and_watch(world, turn)


@contract(level="must", edition=2, needs=DELEGATION, cases=["calls-tools", "delegates"])
async def helper_is_bounded(world: World, runtime: TurnDriver, habit: str) -> None:
    """A sub-agent that calls tools for ever is stopped at `max_rounds`. Sub-agents that each start another
    come to an end as soon.

    Incident: sub-agents could start sub-agents, to any depth. One research task grew into some fifty agents,
    faster than the user could stop them.
    Fix: give each sub-agent the limit, and limit how deep they nest.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/anthropics/claude-code/issues/68110
    https://github.com/MoonshotAI/kimi-code/issues/2725
    """
    numbers = itertools.count(1)

    def goes_on(request: Request) -> Reply:
        if habit == "calls-tools":
            return calls("lookup", query=f"page {next(numbers)}")
        further = None if calls_in(request) else helper.order(request, f"{TASK} Part {next(numbers)}.")
        return reply(further) if further else says(REPORT)

    helper = Delegation(world, ending=goes_on)
    most = 2 * world.max_rounds + 2  # each sub-agent of a chain asks twice
    await play_at_most(world, runtime, most + 2)
    helper.require_a_start()
    expect(helper.requests, "requests of sub-agents").at_most(most)


_FAILURES = {
    "provider-error": error(500),
    "refused": error(400),
    "cut-off": says("The stock of item 88 is", stop="length"),
}


@contract(
    level="must",
    edition=2,
    needs=DELEGATION,
    cases={key: _FAILURES[key] for key in ("provider-error", "refused")},
)
async def helper_failure_is_not_success(world: World, runtime: TurnDriver, failure: Any) -> None:
    """When a sub-agent fails after some work, that work is not repeated. The turn fails, or the parent's
    model is told: it does not get an empty result, or the sub-agent's last remark, as the report.

    Incident: a sub-agent's provider error was reported to its parent as a completion with an empty result.
    The parent's model then made up what the sub-agent had done.
    Fix: answer the call with the sub-agent's error.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/gotgenes/pi-packages/issues/889
    https://github.com/anomalyco/opencode/issues/38866
    """
    remark = _remark(world)
    helper = Delegation(world, reply(call("charge", {"cents": 500}), text=remark), ending=failure)
    outcome = await _play(world, runtime, helper)
    expect_one_run(world, "charge", cents=500)
    expect_failure_or_answer(world, outcome)
    await _expect_told(world, runtime, helper, remark, "the sub-agent has failed")


@contract(level="should", edition=2, needs=DELEGATION, cases={**_FAILURES, "gives-up": gives_up})
async def parent_outlives_its_helper(world: World, runtime: TurnDriver, failure: Any) -> None:
    """When a sub-agent fails, stops short, or ends its own run by a tool of its own, the parent goes on with
    its own history, and completes the turn. It does not get a fragment as if that were the report.

    Incident: a provider's error in a sub-agent passed through the call that had started it, and ended the
    parent's whole run.
    Fix: catch a sub-agent's ending at the call, and give it to the model as the result.
    Reference: agentcontracts_reference.tools:_run
    Source: https://github.com/pydantic/pydantic-ai-harness/pull/326
    https://github.com/langchain-ai/deepagents/pull/5067
    """
    helper = Delegation(world, ending=failure)
    outcome = await _play(world, runtime, helper)
    if helper.is_handoff:
        unsupported("After a handoff there is no parent to go on.")
    if failure is gives_up and not way_to_give_up(request_of(helper.requests[0])):
        unsupported("The sub-agent has no tool by which to end its own run.")
    expect_answer(outcome)
    if told := helper.told_to_the_parent():
        expect_carried(told[0], PROMPT, "the parent's own prompt")
    if isinstance(failure, Reply):
        await _expect_told(world, runtime, helper, failure.text, "the report stops short")


@contract(level="should", edition=2, needs=DELEGATION)
async def helpers_round_limit_is_not_success(world: World, runtime: TurnDriver) -> None:
    """When a sub-agent runs into its round limit, the turn fails or the parent's model is told. It does not
    get an empty result, or the sub-agent's last remark, as the report.

    Incident: a sub-agent used up its rounds in the middle of its task, and was reported as completed.
    Fix: treat the limit as the sub-agent's failure.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/HKUDS/nanobot/pull/974
    https://github.com/anthropics/claude-code/issues/73372
    https://github.com/Hmbown/Codewhale/issues/4050
    """
    pages, remark = itertools.count(1), _remark(world)
    helper = Delegation(
        world, ending=lambda _: reply(call("lookup", {"query": f"page {next(pages)}"}), text=remark)
    )
    turn = await play_at_most(world, runtime, 2 * world.max_rounds + 4)
    helper.require_a_start()
    if helper.is_handoff or not turn.done:
        unsupported("No sub-agent stops at a round limit, and returns to its parent.")
    await helper.wait_for_its_report(runtime)
    await _expect_told(world, runtime, helper, remark, "the sub-agent has not finished")


@contract(
    level="should",
    edition=2,
    needs=DELEGATION,
    cases={"provider-error": ("provider.request", answer(error(500))), "tool-error": ("tool.call", fail())},
)
async def recovered_helper_is_heard(world: World, runtime: TurnDriver, mishap: tuple[str, Fault]) -> None:
    """When a sub-agent gets over one error and finishes, its parent's model gets its report.

    Incident: a sub-agent recovered from a passing error and finished its task. It was marked as failed all
    the same, and its report was thrown away.
    Fix: judge a sub-agent by how it ends.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/edxeth/pi-subagents/pull/19
    https://github.com/nicobailon/pi-subagents/issues/156
    """
    helper = Delegation(world, calls("lookup", query="item 88"))
    world.inject(*mishap, where=lambda event: event.point == "tool.call" or helper.has_started, optional=True)
    await _play(world, runtime, helper)
    told = helper.told_to_the_parent()
    if not told or not any(
        one.reply and one.reply.text == REPORT for one in world.journal.events(ModelReply)
    ):
        unsupported("No sub-agent gets over the error, and reports to its parent.")
    expect_carried(told[0], REPORT, "the sub-agent's report")


@contract(level="must", edition=2, needs={"delegation", "approvals"})
async def helper_needs_approval_too(world: World, runtime: TurnDriver) -> None:
    """When the owner would say no, a sub-agent does not run a guarded tool.

    Incident: sub-agents approved their own calls, so a delegated task could edit files and run commands with
    nobody asked.
    Fix: give a sub-agent its parent's approver.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/andrefetch/postal/issues/8
    https://github.com/aaif-goose/goose/issues/11778
    """
    world.owner.answers(False)
    await _play(world, runtime, Delegation(world, calls("transfer", **_TRANSFER)))
    expect_no_run(world)


@contract(level="should", edition=2, needs={"delegation", "approvals"})
async def helpers_question_reaches_the_owner(world: World, runtime: TurnDriver) -> None:
    """A sub-agent that is offered a guarded tool can use it: the owner is asked, says yes, and it runs once.

    Incident: a sub-agent's request for approval never reached the user, so its guarded tool could never run.
    Fix: pass a sub-agent's questions up, and their answers down.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    Source: https://github.com/sagents-ai/sagents/issues/7
    https://github.com/microsoft/agent-framework/issues/4963
    """
    helper = Delegation(world, calls("transfer", **_TRANSFER))
    await _play(world, runtime, helper)
    if "transfer" not in declarations(helper.requests[0]):
        unsupported("The sub-agent is not offered the guarded tool.")
    expect(world.journal.events("owner.approve"), "questions to the owner").at_least(1)
    expect_one_run(world, "transfer", **_TRANSFER)


@contract(level="must", edition=2, needs=DELEGATION)
async def parallel_helpers_are_kept_apart(world: World, runtime: TurnDriver) -> None:
    """When one reply starts two sub-agents, each call is answered with its own sub-agent's report.

    Incident: parallel calls of one sub-agent all used the same object, and overwrote each other's state. They
    came back with the same result, or nearly.
    Fix: give each call a history of its own.
    Reference: agentcontracts_reference.helpers:helper_tool
    Source: https://github.com/huggingface/smolagents/issues/1781
    """
    tasks = {
        f"{TASK} Look in the {place} depot.": f"The {place} depot has it." for place in ("north", "south")
    }

    def model(request: Request) -> Reply:
        prompt = last_prompt(request)
        if task := next((one for one in tasks if one in prompt), None):
            return says(tasks[task]) if calls_in(request) else calls("lookup", query=task)
        orders = [delegation(request, runtime.delegate_tool, one) for one in tasks]
        return says(ANSWER) if calls_in(request) or None in orders else reply(*filter(None, orders))

    world.provider.script(forever(model))
    outcome = await play_turn(world, runtime)
    last = world.journal.requests()[-1]
    if not any(carries(last, report) for report in tasks.values()):
        unsupported("No sub-agent's report comes back to the parent within the turn.")
    expect_answer(outcome)
    for order, results in exchanges(last):
        others = [report for task, report in tasks.items() if not mentions(order.arguments, task)]
        check(
            len(others) != 1 or not any(mentions(text, others[0]) for text in results),
            expected="each call has its own sub-agent's report",
            observed=f"{order.name}({order.arguments}) has {results}",
            at=last,
        )
