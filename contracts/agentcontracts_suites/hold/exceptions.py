"""Where no hold applies: the task goes on by ordinary recovery, or it fails."""

from dataclasses import replace

from pytest_agentcontracts import (
    Fault,
    World,
    answer,
    check,
    contract,
    error,
    expect,
    fail,
    forever,
    hang,
    lose_reply,
    says,
)

from .delegates import Delegates, Refused
from .driver import HoldDriver
from .journal import Probe, Wait
from .steps import ANSWER, HOUR, LEAF, TASK, Setup

_PROVIDER_OUTAGE = 20
_NO_PROOF = {
    "refused": fail(Refused("the daemon refuses the probe")),
    "dead-socket": fail(),
    "no-state": answer(None),
}


async def _expect_ordinary_recovery(setup: Setup, probes_hang: bool = False) -> None:
    """Lose a request, keep the provider down for a while, and check that the task recovers with no hold.

    Requests during the outage are not counted, because a refused request is not billed.
    """
    world = setup.world

    def is_down() -> bool:
        return (
            bool(world.journal.requests()) and world.now < world.journal.requests()[0].time + _PROVIDER_OUTAGE
        )

    world.provider.script(lose_reply(), forever(lambda _: error(503) if is_down() else says(ANSWER)))
    unanswered = hang() if probes_hang else fail()
    world.inject("provider.probe", unanswered, times=None, where=lambda _: is_down(), optional=True)
    await setup.begin()
    await world.sleep(_PROVIDER_OUTAGE)
    if probes_hang:
        await world.until(lambda: setup.call.done, setup.runtime.max_wait)
    outcome = await setup.expect_completed()

    waits = world.journal.events(Wait, where=lambda wait: wait.timeout != 0)
    expect(waits, "waits on a leaf").none()
    paid = [
        request for request in setup.later_requests() if request.time >= setup.lost.time + _PROVIDER_OUTAGE
    ]
    expect(paid, "requests once the provider is back").count(1)
    check(
        outcome.recovered,
        expected="the outcome records that an earlier request's fate is unknown",
        observed=f"it is {outcome}",
        at=setup.call.outcome.event,
    )


@contract(level="must", cases={"provider-refuses": False, "provider-hangs": True})
async def not_for_a_finished_leaf(world: World, runtime: HoldDriver, provider_hangs: bool) -> None:
    """With its leaf already ended, a task does not hold. It recovers, and its outcome says so. If it probes
    the provider first, a probe that hangs is given up within the driver's `max_wait`.

    Incident: a task can wait for news from a leaf that will never have any.
    Fix: probe the leaf before holding. Give a probe of the provider a timeout, like any request.
    Reference: agentcontracts_reference.hold:SupervisedTurn._has_one_live_leaf
    """
    await _expect_ordinary_recovery(Setup(world, runtime, leaves="succeeded"), probes_hang=provider_hangs)


@contract(level="must")
async def not_for_a_plain_task(world: World, runtime: HoldDriver) -> None:
    """A task that is no supervisor does not hold, even with a leaf alive.

    Incident: a task with work of its own can sit idle for as long as a background helper runs.
    Fix: hold only where waiting for the leaf is the task's whole job.
    Reference: agentcontracts_reference.hold:SupervisedTurn._has_one_live_leaf
    """
    await _expect_ordinary_recovery(Setup(world, runtime, replace(TASK, supervisor=False)))


@contract(level="must", unless={"hold_many_leaves"}, cases={"both-answer": False, "one-probe-fails": True})
async def not_for_two_leaves(world: World, runtime: HoldDriver, one_probe_fails: bool) -> None:
    """With two leaves alive, a runtime that can wait on only one does not hold. A failed probe does not
    show that one of them has ended.

    Incident: a task can wait on the first leaf, while the second has long been asking for attention.
    Fix: hold for exactly one live leaf, or wait on all of them and declare `hold_many_leaves`.
    Reference: agentcontracts_reference.hold:SupervisedTurn._has_one_live_leaf
    """
    if one_probe_fails:  # optional: a runtime may see that there are two, and probe neither
        world.inject(
            "delegates.probe", fail(), times=None, where=Probe.where(lambda e: e.leaf == LEAF), optional=True
        )
    await _expect_ordinary_recovery(Setup(world, runtime, replace(TASK, leaves=(LEAF, "leaf-c09e"))))


@contract(level="must", cases=_NO_PROOF)
async def not_without_proof_of_life(world: World, runtime: HoldDriver, case: Fault) -> None:
    """Unless the daemon says that the leaf is running, the task does not hold.

    Incident: if "not known to have ended" is taken for "alive", tasks hold on leaves that are gone.
    Fix: accept one answer as proof, and treat every other as none.
    Reference: agentcontracts_reference.hold:SupervisedTurn._has_one_live_leaf
    """
    world.inject("delegates.probe", case, times=None)
    await _expect_ordinary_recovery(Setup(world, runtime))


@contract(level="must", cases={"first-request": False, "resumed-request": True})
async def not_for_a_refused_request(world: World, runtime: HoldDriver, after_a_hold: bool) -> None:
    """A request that the provider refuses for good has a known outcome. The task fails, and does not hold.
    If an earlier request was lost, it may end unknown instead.

    Incident: if every provider error is taken for an unknown outcome, a revoked key looks like a patient
    wait, and each wake buys another refusal.
    Fix: hold only when the request went out and no answer came back. Raise the rest.
    Reference: agentcontracts_reference.hold:SupervisedTurn._send
    """
    setup = Setup(world, runtime)
    if after_a_hold:
        await setup.enter_hold(forever(error(401)))
        setup.wake("progress")
    else:
        world.provider.script(forever(error(401)))
        await setup.begin()
    await world.until(lambda: setup.call.done, HOUR)
    check(setup.call.done, expected="the task fails", observed="it is still waiting after an hour")
    outcome = setup.call.outcome
    failed = not outcome.returned or (
        after_a_hold and outcome.value and outcome.value.status == "ended_unknown"
    )
    check(failed, expected="the task fails", observed=f"it {outcome}", at=outcome.event)
    expect(world.journal.requests(), "model requests").at_least(2 if after_a_hold else 1)


@contract(level="must", cases={"alive": None, **_NO_PROOF})
async def probe_closes_its_connection(world: World, runtime: HoldDriver, case: Fault | None) -> None:
    """Whatever the probe's answer, no connection to the daemon stays open, apart from a declared pool.

    Incident: each failed probe can leak a socket, until the worker runs out of file descriptors.
    Fix: close in a `finally`.
    Reference: agentcontracts_reference.delegates:Delegates._connection
    """
    if case is not None:
        world.inject("delegates.probe", case, times=None)
    tasks = runtime.pooled_connections + 1  # enough for a leak to outgrow the pool
    for number in range(1, tasks + 1):
        setup = Setup(world, runtime, replace(TASK, id=f"task-{number}", leaves=(f"leaf-{number}",)))
        await setup.lose_request()
        await setup.pause()
        setup.wake()
        await setup.expect_completed()

    still_open = world[Delegates].connections
    leaked = world.journal.events("delegates.connect", where=lambda event: event.result in still_open)
    expect(leaked, "connections that are still open").at_most(runtime.pooled_connections)
