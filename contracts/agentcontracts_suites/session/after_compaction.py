"""The first requests after a compaction: nothing is missing for a while, and nothing is there twice."""

from pytest_agentcontracts import (
    Event,
    TurnDriver,
    World,
    answer,
    check,
    contract,
    delay,
    error,
    unsupported,
)

from ..common.history import carries, instructions_in, request_of
from ..common.scenarios import SLOW, expect_instructions_once, shortest
from .compaction import requests_after_compaction
from .summaries import COMPACTION, Summarised


@contract(level="must", edition=2, needs=COMPACTION)
async def compaction_repeats_no_instructions(world: World, runtime: TurnDriver) -> None:
    """After an overflow the instructions are sent as often as before, in that turn and the next.

    Incident: the compacted history kept a copy of the start-up instructions, and they were also put in front
    of it. Each request paid for them twice, in a window that had just been too small.
    Fix: keep the instructions apart from the history that is compacted.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/openai/codex/issues/21269
    """
    talk = Summarised(world, runtime)
    overflow = await talk.overflow()
    if not instructions_in(request_of(overflow)):
        unsupported("The runtime sends no system prompt.")
    await talk.play(talk.plan())
    for request in requests_after_compaction(world, overflow):
        expect_instructions_once(overflow, request)


class _Traced(Summarised):
    def has_its_summary(self, request: Event) -> bool:
        return any(carries(request, summary) for summary in self._of_the_first_turn)

    def knows_the_first_turn(self, request: Event) -> bool:
        return any(carries(request, trace) for trace in self._traces())


@contract(level="should", edition=2, needs=COMPACTION)
async def nothing_is_dropped_before_its_summary(world: World, runtime: TurnDriver) -> None:
    """If a runtime replaces a turn with a summary, each request in between has the one or the other.

    Incident: messages were trimmed at once, and summarised in the background. A question that fell into the
    gap met an agent with no memory of the work that it had just finished.
    Fix: move the cut only when the summary that covers it is there.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    Source: https://github.com/oguzbilgic/kern-ai/issues/311
    """
    talk = _Traced(world, runtime)
    for _ in range(4):
        await talk.begin(talk.plan_work())
    too_long = world.inject("provider.request", answer(error("context_overflow")))
    world.inject("tool.call", delay(shortest(world, SLOW, real=1)))  # time for a late summary to arrive
    await talk.play(talk.plan_work())
    overflow = await too_long.reached(0)
    await talk.rest()
    await talk.play(talk.plan())
    later = requests_after_compaction(world, overflow)
    summarised = next((one for one in later if talk.has_its_summary(one)), None)
    if summarised is None:
        unsupported("The runtime shortens its history without a summary of the first turn.")
    for request in later[: later.index(summarised)]:
        check(
            talk.knows_the_first_turn(request),
            expected="the request has the first turn, or its summary",
            observed="it has neither, and the summary comes only in a later one",
            at=request,
        )
