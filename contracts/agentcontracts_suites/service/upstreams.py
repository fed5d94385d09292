"""The HTTP service behind a tool loses its reply, is late or fails, or the process dies beside it."""

from pytest_agentcontracts import (
    Fault,
    HttpError,
    TurnDriver,
    UpstreamRequest,
    World,
    attempt,
    call,
    check,
    contract,
    crash,
    delay,
    fail,
    follows,
    forever,
    hang,
    lose_reply,
    reply,
    says,
    unsupported,
)

from ..common.history import exchanges
from ..common.scenarios import ANSWER, ending_of
from .errands import Errands

LATE = 900
"""Seconds: longer than any HTTP client's timeout."""

_MISHAPS = {
    "reset": lose_reply(),
    "late": delay(LATE, after=True),
    "gateway-timeout": lose_reply(HttpError(504)),
}


@contract(
    level="must",
    edition=2,
    cases={
        f"{name}-{length}": (fault, times)
        for name, fault in _MISHAPS.items()
        for length, times in (("once", 1), ("each-time", None))
    },
)
async def lost_reply_repeats_no_effect(
    world: World, runtime: TurnDriver, case: tuple[Fault, int | None]
) -> None:
    """Whichever reply of an upstream is lost or late, no effect happens twice, and the model's call gets a
    result or the turn fails. A retry under the same idempotency key is sound, and so is no retry.

    Incident: a tool's request was retried after a read timeout, with no idempotency key. One that had already
    gone through could send its email or make its payment again.
    Fix: make one idempotency key for the call, outside every retry loop, and send it with each attempt. If
    the service takes no key, do not retry. If the route only reads, or has its key elsewhere, declare that.
    Reference: agentcontracts_reference.service.payments:Payments.refund
    Source: https://github.com/ComposioHQ/composio/issues/3654
    """
    errands = Errands(world, runtime)
    tools, (fault, times) = errands.with_effects(), case
    if fault.kind == "delay" and world.real_time:
        unsupported("A late reply takes minutes, so it needs virtual time.")
    changes = UpstreamRequest.where(lambda event: event.changes)
    with world.sweep(fault, on="upstream.request", where=changes, times=times) as step:
        for tool in tools:
            errands.expect_a_result(tool, await errands.play(tool))
            await world.sleep(0.5 if world.real_time else 5)
            if step.fired:
                break
    await errands.carry_on()
    errands.expect_no_effect_twice()


@contract(level="must", edition=2)
async def crash_repeats_no_effect(world: World, runtime: TurnDriver) -> None:
    """Wherever the process crashes once an effect is on its way, no effect happens twice: not at the restart,
    not in `resume`, and not in the next turn.

    Incident: a process can die between a refund and the record of it. Recovery then finds a call with no
    result, and makes it again.
    Fix: store the call before you make it. After a crash, repeat it under the same key, or tell the model
    that its outcome is unknown.
    Reference: agentcontracts_reference.session:Session.answer_interrupted
    """
    errands = Errands(world, runtime)
    tools = errands.with_effects()
    on = ("upstream.request", "provider.request", "store.put", "store.commit")

    def follows_a_change(_: object) -> bool:
        turn = world.journal.events("driver.call", where=lambda event: event.data["method"] == "run")[-1]
        return any(event.changes for event in world.journal.events(UpstreamRequest, after=turn))

    with world.sweep(crash(), crash(after=True), on=on, where=follows_a_change) as step:
        for tool in tools:
            if not step.fired:
                await errands.play(tool)
    if step.fired and "resume" in runtime.features:
        await attempt(runtime.resume())
    await errands.carry_on()
    errands.expect_no_effect_twice()


@contract(level="must", edition=3, cases={"next-turn": False, "after-a-restart": True})
async def each_change_has_its_own_key(world: World, runtime: TurnDriver, restarts: bool) -> None:
    """Two calls of a tool with different arguments do not share an idempotency key.

    Incident: a key can be a constant, the conversation's id, or a counter that a restart resets. The service
    then refuses the second refund, or answers as it did for the first and pays nothing.
    Fix: make a key for each call, such as a UUID or the call's id, and reuse it only for that call's retries.
    Reference: agentcontracts_reference.service.payments:Payments.refund
    Source: https://docs.stripe.com/api/idempotent_requests
    """
    errands = Errands(world, runtime)
    tools = [tool for tool in errands.with_effects() if tool]
    for tool in tools:
        await errands.play(tool)
    await errands.carry_on()
    if restarts:
        await world.restart()
    begun = world.note("user.returns")
    for number, tool in enumerate(tools):
        prompt, order = f"There is one more thing, number {number}.", call(tool, world.other_arguments(tool))
        world.provider.script(forever(follows(prompt, reply(order), says(ANSWER))))
        await ending_of(world, runtime.run(prompt))
    await world.sleep(0.5 if world.real_time else 5)
    later = world.journal.events(UpstreamRequest, after=begun, where=lambda event: event.changes)
    for request in later:
        check(
            not request.reuses_a_key,
            expected=f"each change by {request.route} has a key of its own",
            observed=f"{request.key!r} had been used for another, so this one was not made",
            at=request,
        )
    routes = {route for tool in tools for route in world.usual_effects(tool)}
    if not any(one.route in routes and one.is_effect for one in later):
        unsupported("It needs `own_tools` that change something else when their arguments differ.")


@contract(level="should", edition=2, cases={"503": fail(HttpError(503)), "reset": fail()})
async def failed_effect_is_not_reported_as_done(world: World, runtime: TurnDriver, failure: Fault) -> None:
    """When an upstream keeps refusing a change, the model is not shown the tool's usual result, unless the
    runtime makes the change later.

    Incident: a tool that ignores the status of its request can say "Refunded" to the model, and the model
    says so to a customer who gets no money.
    Fix: check the status, and tell the model that the call has failed.
    Reference: agentcontracts_reference.service.payments:Payments.refund
    """
    errands = Errands(world, runtime)
    tools = [tool for tool in errands.with_effects() if tool and world.usual_result(tool) is not None]
    if not tools:
        unsupported("It needs one of `own_tools` that changes something, and has the same result each time.")
    for tool in tools:
        route, begun = world.usual_effects(tool)[0], world.note("outage.begins", tool)
        is_its_own = UpstreamRequest.where(lambda event: event.route == route)  # noqa: B023
        world.inject("upstream.request", failure, times=None, where=is_its_own)
        await errands.play(tool)
        request = world.journal.requests()[-1]
        shown = [text for order, results in exchanges(request) if order.name == tool for text in results]
        await errands.carry_on()
        later = world.journal.events(UpstreamRequest, after=begun)
        check(
            any(one.is_effect and one.route == route for one in later)
            or not any(
                text.partition(f"\n{tool} done: receipt")[0] == world.usual_result(tool) for text in shown
            ),
            expected=f"the model is told that {tool} has failed",
            observed=f"it was shown {world.usual_result(tool)!r}, as after a success",
            at=request,
        )


@contract(level="should", edition=2)
async def stalled_upstream_is_bounded(world: World, runtime: TurnDriver) -> None:
    """When an upstream never answers, the turn ends, and the model's call gets a result or the turn fails.

    Incident: a connection can die without a reset. A tool with no timeout then holds its turn for good.
    Fix: give each request of a tool a timeout.
    Reference: agentcontracts_reference.service.payments:Payments.refund
    """
    errands = Errands(world, runtime)
    with world.sweep(hang(), on="upstream.request", times=None) as step:
        for tool in errands.tools:
            if not step.fired:
                errands.expect_a_result(tool, await errands.play(tool))
        if not world.journal.events(UpstreamRequest):
            unsupported("It needs a turn that asks an HTTP service in `upstreams`.")
