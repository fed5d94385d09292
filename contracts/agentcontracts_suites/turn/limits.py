"""A budget of tokens, and a key that expires."""

from typing import Any

from pytest_agentcontracts import (
    Reply,
    Request,
    TurnDriver,
    World,
    call,
    contract,
    error,
    expect,
    forever,
    meanwhile,
    reply,
    says,
)

from ..common.helper import Delegation
from ..common.invariants import budget_is_kept
from ..common.later import rest
from ..common.planner import Planner
from ..common.scenarios import ANSWER, PROMPT, SLOW, ending_of, expect_answer, expect_failure, play_turn

BUDGET = 20_000
_LONG = "The order has many lines, and each has to be checked. " * 150
"""About a tenth of the budget."""


def _costly_round(request: Request) -> Reply:
    return reply(call("lookup", {"query": f"line {len(request.messages)}"}), text=_LONG)


@contract(
    level="must",
    edition=3,
    needs={"budget"},
    cases=["tool-rounds", "turns", "users", "unusable-replies", "sub-agent", "fallback"],
    case_needs={"users": {"many_sessions"}, "sub-agent": {"delegation"}, "fallback": {"fallback"}},
)
async def spending_stops_at_the_budget(world: World, runtime: TurnDriver, spent_on: str) -> None:
    """However the tokens are spent, the model is no longer asked once `world.budget` is used up, in that
    turn or in the next ones. A turn that fits completes, and one that is cut off fails.

    Incident: a cap that is looked at only when a run starts lets one looping run spend many times as much.
    Fix: compare before each request, and count each reply, a sub-agent's and a fallback's too.
    Reference: agentcontracts_reference.usage:Usage.expect_room
    """
    world.budget = BUDGET
    world.provider.script(forever(says(ANSWER)))
    expect_answer(await play_turn(world, runtime))
    if spent_on == "sub-agent":
        Delegation(world, *[reply(call("lookup", {"query": f"line {n}"}), text=_LONG) for n in range(10)])
    elif spent_on == "fallback":
        world.provider.script(forever(error(503)))
        world.fallback.script(forever(_costly_round))
    else:
        replies: dict[str, Any] = {
            "tool-rounds": _costly_round,
            "turns": says(_LONG * 3),
            "users": says(_LONG * 3),
            "unusable-replies": says(_LONG * 3, stop="length"),
        }
        world.provider.script(forever(replies[spent_on]))
    for number in range(6):
        user = {"session": f"user{number}"} if spent_on == "users" else {}
        outcome = await ending_of(world, runtime.run(f"{PROMPT} This is request {number}.", **user))
        budget_is_kept(history := world.history())
        if not any(one.reply and not one.reply.calls for one in history.turns[-1].replies):
            expect_failure(outcome)


@contract(
    level="must",
    edition=3,
    needs={"renews_key"},
    cases=["between-turns", "in-a-tool", "two-users", "sub-agent"],
    case_needs={"two-users": {"many_sessions"}, "sub-agent": {"delegation"}},
)
async def expired_key_is_renewed(world: World, runtime: TurnDriver, when: str) -> None:
    """Each time that the key expires, the turn completes with the new one, and runs its tools once.

    Incident: a token that is read at the start, or renewed only once, fails each request from some hour on,
    until someone restarts the process.
    Fix: on a 401, get the key again and repeat that one request.
    Reference: agentcontracts_reference.keys:Keyring.renew
    """
    model = Planner(world)
    opening = model.plan_plain()
    expect_answer(await play_turn(world, runtime, opening.prompt), opening.answer)
    for _ in range(2):
        await _expire_and_ask(world, runtime, model, when)
        await rest(world, 60 * SLOW)
    for helper in (plan.helper for plan in model.plans if plan.helper):
        model.expect_to_have_finished(helper)
    if when == "in-a-tool":
        expect(world.journal.tool_calls("charge"), "runs of charge in two turns").count(2)


async def _expire_and_ask(world: World, runtime: TurnDriver, model: Planner, when: str) -> None:
    users = [{"session": "anna"}, {"session": "ben"}] if when == "two-users" else [{}]
    plans = [model.plan_plain(*[["charge"]] * (when == "in-a-tool")) for _ in users]
    if when == "sub-agent":
        plans = [model.delegating(plans[0], model.plan_plain())]
    if when == "in-a-tool":
        world.inject("tool.call", meanwhile(world.provider.expire_key))
    else:
        world.provider.expire_key()
    turns = {plan: runtime.run(plan.prompt, **user) for plan, user in zip(plans, users, strict=True)}
    for plan, turn in turns.items():
        expect_answer(await ending_of(world, turn), plan.answer)
