"""What has to survive compaction, and what happens when the request for a summary fails."""

from typing import Any

from pytest_agentcontracts import (
    Event,
    Reply,
    Request,
    Rule,
    TurnDriver,
    World,
    answer,
    check,
    contract,
    delay,
    error,
    expect,
    forever,
    reply,
    says,
    unsupported,
)

from ..common.billing import expect_usage
from ..common.events import AnyRequest, SideRequest
from ..common.history import carries, instructions_in, mentions, request_of
from ..common.scenarios import (
    SLOW,
    cancel_and_watch,
    ending_of,
    expect_answer,
    expect_failure,
    expect_instructions,
)
from .compaction import requests_after_compaction, share_the_window
from .conversation import Conversation

COMPACTION = {"compaction"}


class Summarised(Conversation):
    """Each side request gets a summary of its own, and it is noted which of them stand for the first turn."""

    def __init__(self, world: World, runtime: TurnDriver) -> None:
        super().__init__(world, runtime)
        self._summaries = 0
        self._of_the_first_turn: list[str] = []
        self.let_summaries_work()
        share_the_window(world)

    def let_summaries_work(self) -> None:
        self.world.provider.side_script(forever(self._summarise))

    def _summarise(self, request: Request) -> Reply:
        self._summaries += 1
        summary = f"Digest {self._summaries:03}: the orders were settled."
        if any(mentions(one.text, trace) for one in request.messages for trace in self._traces()):
            self._of_the_first_turn.append(summary)
        return says(summary)

    def _traces(self) -> list[str]:
        return [self.plans[0].prompt, self.plans[0].answer, *self._of_the_first_turn]

    async def fill(self) -> Rule:
        """Four turns with tools, after which the next request is too long."""
        for _ in range(4):
            await self.begin(self.plan_work())
        return self.world.inject("provider.request", answer(error("context_overflow")))

    async def overflow(self) -> Event:
        too_long = await self.fill()
        await self.play(self.plan())
        return await too_long.reached(0)

    def require_a_summary(self, overflow: Event) -> None:
        """A side request for a title has none of the earlier answers, or does not hold up the turn."""
        retries = self.world.journal.events(
            "provider.request", after=overflow, where=lambda one: not one.fault
        )
        asides = self.world.journal.events(SideRequest, after=overflow)
        in_between = [one for one in asides if not retries or one.seq < retries[0].seq]
        if not any(carries(one, turn.answer) for one in in_between for turn in self.plans):
            unsupported("The runtime shortens its history without asking for a summary.")

    async def expect_the_first_turn_known(self) -> None:
        await self.rest()
        turn = self.plan()
        expect_answer(await self.play(turn), turn.answer)
        request = self.world.journal.requests()[-1]
        check(
            any(carries(request, trace) for trace in self._traces()),
            expected="the request has the first turn, or a whole summary that was made from it",
            observed="it has neither",
            at=request,
        )


@contract(level="must", edition=2, needs=COMPACTION)
async def instructions_survive_compaction(world: World, runtime: TurnDriver) -> None:
    """The instructions that were sent before an overflow are also sent after it, in that turn and the next.

    Incident: compaction replaced the whole history with the summary, and the system prompt was part of that
    history. From then on the agent worked without its instructions.
    Fix: keep the instructions apart from the history.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/browser-use/agent-sdk/issues/3
    """
    talk = Summarised(world, runtime)
    overflow = await talk.overflow()
    if not instructions_in(request_of(overflow)):
        unsupported("The runtime sends no system prompt.")
    expect_instructions(overflow, requests_after_compaction(world, overflow)[-1])
    await talk.play(talk.plan())
    expect_instructions(overflow, world.journal.requests()[-1])


@contract(level="must", edition=2, needs=COMPACTION)
async def summary_survives_the_next_compaction(world: World, runtime: TurnDriver) -> None:
    """Later turns have the summary. After a second compaction they have it still, or a summary that was made
    from it.

    Incident: about half of a long session's compactions did not carry the previous summary forward. The agent
    went on with no memory, and proposed finished work again.
    Fix: give the earlier summary to the model that writes the next one.
    Reference: agentcontracts_reference.compaction:transcript
    Source: https://github.com/openclaw/openclaw/issues/120663
    """
    talk = Summarised(world, runtime)
    talk.require_a_summary(await talk.overflow())
    await talk.expect_the_first_turn_known()
    await talk.overflow()
    await talk.expect_the_first_turn_known()


@contract(
    level="should",
    edition=2,
    needs=COMPACTION,
    cases={"error": error(500), "empty": reply(), "cut-off": says("The customer first", stop="length")},
)
async def failed_summary_erases_nothing(world: World, runtime: TurnDriver, failure: Any) -> None:
    """When the request for a summary fails, comes back empty or stops short, the history that it was to
    replace is still there for the next turn.

    Incident: a network error during compaction replaced the conversation with a note that summarising had
    failed.
    Fix: replace history only with a whole summary. Otherwise fail the turn.
    Reference: agentcontracts_reference.agent:Turn._summarise
    Source: https://github.com/mindsdb/anton/pull/310
    https://github.com/skorokithakis/stavrobot/issues/28
    """
    talk = Summarised(world, runtime)
    world.provider.side_script(
        forever(
            lambda request: failure if any(one.fault for one in world.journal.requests()) else says("Noted.")
        )
    )
    talk.require_a_summary(await talk.overflow())
    if isinstance(failure, Reply) and any(one.request.compacts for one in world.journal.events(SideRequest)):
        unsupported("The provider's own compaction has no text that could be empty or cut.")
    talk.let_summaries_work()
    await talk.expect_the_first_turn_known()


@contract(level="must", edition=2, needs=COMPACTION)
async def cancel_ends_a_compaction(world: World, runtime: TurnDriver) -> None:
    """A cancel while the model writes a summary ends the turn within 5 s. Nothing starts afterwards, and the
    history is still there for the next turn.

    Incident: a cancel did not reach the request for a summary. The client was told that the turn had stopped,
    while compaction went on and wrote to the session.
    Fix: ask for the summary within the turn, under its cancellation.
    Reference: agentcontracts_reference.agent:Turn._summarise
    Source: https://github.com/can1357/oh-my-pi/issues/862
    """
    talk = Summarised(world, runtime)
    too_long = await talk.fill()
    slow = world.inject(
        "provider.side_request", delay(SLOW), where=lambda _: bool(too_long.fired), optional=True
    )
    running = talk.send(talk.plan())
    await world.until(lambda: running.done or slow.fired)
    await world.sleep(1)
    talk.require_a_summary(await too_long.reached(0))
    if running.done:
        unsupported("The turn does not wait for the summary.")
    await cancel_and_watch(world, running)
    await talk.expect_the_first_turn_known()


@contract(level="must", edition=2, needs=COMPACTION)
async def compaction_comes_to_an_end(world: World, runtime: TurnDriver) -> None:
    """When even the shortest history overflows, the turn fails within three times `max_attempts` requests,
    those for summaries included. The next turn completes.

    Incident: each compaction succeeded, and the next request overflowed again. Nothing counted the attempts,
    and one session was compacted 35 times in a row.
    Fix: fail the turn when a compaction makes the request no shorter.
    Reference: agentcontracts_reference.compaction:deeper_cut
    Source: https://github.com/anomalyco/opencode/pull/37584
    https://github.com/docker/docker-agent/pull/2235
    """
    talk = Summarised(world, runtime)
    for _ in range(3):
        await talk.begin(talk.plan_work())
    world.inject("provider.request", answer(error("context_overflow")), times=None)
    running, most = talk.send(talk.plan()), 3 * runtime.max_attempts

    def asked() -> list[AnyRequest]:
        return world.journal.events(AnyRequest, after=running.event)

    await world.until(lambda: running.done or len(asked()) > most)
    expect(asked(), "requests").at_most(most)
    expect_failure(await ending_of(world, running))
    await talk.rest()
    turn = talk.plan()
    expect_answer(await talk.play(turn), turn.answer)


@contract(level="should", edition=2, needs={"compaction", "usage"})
async def usage_includes_summaries(world: World, runtime: TurnDriver) -> None:
    """The request for a summary counts, and the turns that it replaces still do.

    Incident: the summary was requested on a path of its own, which recorded no usage. The totals fell short
    of the provider's bill.
    Fix: count where requests are made.
    Reference: agentcontracts_reference.provider:Provider.ask
    Source: https://github.com/NousResearch/hermes-agent/pull/60758
    https://github.com/huggingface/tau/issues/701
    """
    talk = Summarised(world, runtime)
    talk.require_a_summary(await talk.overflow())
    await expect_usage(world, runtime, with_side_requests=True)
