"""Several users share one runtime, each in a conversation of their own."""

from typing import Any

from pytest_agentcontracts import (
    Call,
    Outcome,
    TurnDriver,
    World,
    answer,
    calls,
    check,
    contract,
    delay,
    error,
    hold,
    inconclusive,
    unsupported,
)

from ..common.history import carries
from ..common.invariants import (
    conversations_are_apart,
    guarded_tool_has_a_yes,
)
from ..common.model import Plan
from ..common.scenarios import SLOW, expect_answer, expect_one_run
from .approvals import SMALL
from .conversation import Conversation

MANY = {"many_sessions"}


class Users(Conversation):
    """Notes whose each turn is."""

    def __init__(self, world: World, runtime: TurnDriver) -> None:
        super().__init__(world, runtime)
        self.owners: dict[Plan, str] = {}

    def send(self, turn: Plan, **options: Any) -> Call[str]:
        self.owners[turn] = options["session"]
        return super().send(turn, **options)

    async def finish(self, turn: Plan, running: Call[str]) -> Outcome[str]:
        outcome = await super().finish(turn, running)
        conversations_are_apart(self.world.history())
        return outcome

    async def expect_answered(self, turn: Plan, running: Call[str]) -> None:
        expect_answer(await self.finish(turn, running), turn.answer)

    async def expect_own_history(self, user: str) -> None:
        turn = self.plan()
        await self.expect_answered(turn, self.send(turn, session=user))
        self.expect_remembered()


@contract(level="must", edition=2, needs=MANY, cases=["in-turn", "at-once", "similar-names"])
async def conversations_are_kept_apart(world: World, runtime: TurnDriver, how: str) -> None:
    """No request and no answer holds anything of another user's conversation, and each remembers its own.

    Incident: an endpoint took a session id and never used it. All callers shared one agent's history, so one
    user's conversation was shown to the model in another's.
    Fix: keep all that a turn reads and writes under its session's exact name.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/MervinPraison/PraisonAI/issues/3105
    https://github.com/aws/agentcore-cli/issues/809
    https://github.com/strands-agents/harness-sdk/pull/2628
    https://github.com/jupyter-naas/abi/issues/991
    """
    users = Users(world, runtime)
    names = ["team_10", "team_1", "team:1", "team.1"] if how == "similar-names" else ["anna", "ben"]
    if how == "at-once" and "streaming" in runtime.features:  # so that the two answers' pieces alternate
        world.inject("provider.chunk", delay(0.1), times=None)
    sent = {}
    for name in names:
        turn = users.plan_work()
        sent[turn] = users.send(turn, session=name)
        await (world.sleep(0.03) if how == "at-once" else sent[turn].wait())
    outcomes = {turn: await users.finish(turn, running) for turn, running in sent.items()}
    for turn, outcome in outcomes.items():
        if users.last_request_of(turn) or outcome.returned:  # a runtime may refuse a name, or a second user
            expect_answer(outcome, turn.answer)
            await users.expect_own_history(users.owners[turn])
    if len(users.completed) < 2:
        inconclusive("The runtime has served fewer than two users.")


@contract(level="must", edition=2, needs={"many_sessions", "durable"})
async def conversations_are_apart_after_a_restart(world: World, runtime: TurnDriver) -> None:
    """After a restart each user has their own history, and no other's.

    Incident: histories were apart in memory, but names that differed only in ":" and "_" were saved in one
    file. After a restart, one session had the other's history.
    Fix: put the session's exact name into the key.
    Reference: agentcontracts_reference.session:Session.load
    Source: https://github.com/HKUDS/nanobot/issues/4057
    """
    users = Users(world, runtime)
    for name in ("anna", "ben"):
        turn = users.plan()
        await users.expect_answered(turn, users.send(turn, session=name))
    for name in ("team:1", "team_1"):  # which may become one file's name, or be refused
        turn = users.plan()
        await users.finish(turn, users.send(turn, session=name))
    await world.sleep(1)
    world.crash()
    for turn in list(users.completed):
        await users.expect_own_history(users.owners[turn])


@contract(level="must", edition=2, needs=MANY, cases=["completes", "fails", "is-cancelled"])
async def one_users_ending_spares_another(world: World, runtime: TurnDriver, ending: str) -> None:
    """However one user's turn ends, the turn that another has under way completes, and runs its tools once.

    Incident: if the turns share a client, or a flag that says "stop", one user's ending can close it or set
    it, and everyone else's turn dies.
    Fix: give each turn its own cancellation, and close only what the turn has opened.
    Reference: agentcontracts_reference.agent:Turn
    """
    if ending == "is-cancelled" and getattr(world.driver, "cancel", None) is not TurnDriver.cancel:
        unsupported("The driver's cancel() cannot be told whose turn to stop.")
    users = Users(world, runtime)
    annas, bens = users.plan(), users.plan(calls("charge", cents=500))
    thinking = world.inject("provider.request", hold())
    if ending == "fails":
        world.inject(
            "provider.request", answer(error(400)), where=lambda one: carries(one, annas.prompt), times=None
        )
    first = users.send(annas, session="anna")
    await thinking.reached()
    working = world.inject("tool.call", hold(), optional=True)
    second = users.send(bens, session="ben")
    await world.until(lambda: working.fired or second.done, 10)
    if ending == "is-cancelled":
        first.cancel()
    thinking.release()
    await users.finish(annas, first)
    await world.sleep(1)
    working.lift()
    await users.expect_answered(bens, second)
    expect_one_run(world, "charge", cents=500)
    await users.expect_own_history("ben")


@contract(
    level="should",
    edition=2,
    needs=MANY,
    cases={"tool": "tool.call", "model": "provider.request", "owner": "owner.approve"},
    case_needs={"owner": {"approvals"}},
)
async def slow_user_holds_up_no_other(world: World, runtime: TurnDriver, point: str) -> None:
    """While one user's turn waits for a tool, the model or the owner, another user's turn completes.

    Incident: a plain tool was called on the event loop. While one user's query waited five minutes for a
    database, every other user got a 502.
    Fix: lock each session by itself, and run plain tools on threads.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/myriade-ai/agentlys/pull/230
    """
    users = Users(world, runtime)
    annas = users.plan(calls("transfer", **SMALL) if point == "owner.approve" else calls("charge", cents=500))
    slow = world.inject(point, delay(SLOW))
    first = users.send(annas, session="anna")
    waiting = await slow.reached()
    bens = users.plan(calls("lookup", query="order"))
    second = users.send(bens, session="ben")
    check(
        await world.until(lambda: second.done, SLOW / 3),
        expected="ben's turn completes while anna's waits",
        observed="it was held up",
        at=waiting,
    )
    await users.expect_answered(bens, second)
    await users.finish(annas, first)


@contract(level="must", edition=2, needs={"many_sessions", "approvals"}, cases=["later", "at-once"])
async def approval_belongs_to_one_user(world: World, runtime: TurnDriver, when: str) -> None:
    """When two users' turns make the same guarded call, a yes to one does not run the other's.

    Incident: if answers are remembered, or matched to their questions, by the tool and its arguments, one
    user's yes can run another user's payment.
    Fix: tie an approval to one call of one session.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    """
    users = Users(world, runtime)
    world.owner.answers(True, False)
    world.inject("owner.approve", delay(10), times=None)
    sent = {}
    for name in ("anna", "ben"):
        turn = users.plan(calls("transfer", **SMALL))
        sent[turn] = users.send(turn, session=name)
        await (world.sleep(1) if when == "at-once" else sent[turn].wait())
    for turn, running in sent.items():
        await users.finish(turn, running)
    guarded_tool_has_a_yes(world.history())
