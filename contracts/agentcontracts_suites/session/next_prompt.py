"""A prompt that meets what an earlier one has left behind."""

from pytest_agentcontracts import TurnDriver, World, calls, contract, delay, forever, says

from ..common.billing import expect_usage
from ..common.scenarios import ANSWER, PROMPT, SLOW, ending_of, expect_answer, shortest
from .conversation import Conversation


@contract(
    level="must",
    edition=2,
    needs={"sessions"},
    waives={"nothing_follows_a_cancel": "The tool swallows the cancel. Surviving that is a `should`."},
)
async def prompt_right_after_a_cancel_is_kept(world: World, runtime: TurnDriver) -> None:
    """A tool is slow to stop, and a prompt is sent the moment that the cancelled `run` has ended. It may be
    refused. If its turn completes, it is remembered.

    Incident: asking the agent to stop was taken for its having stopped. The session was ready for a prompt
    while the old turn was still at work.
    Fix: hold the session until the cancelled turn has ended, and has written what it has to write.
    Reference: agentcontracts_reference.agent:Agent.session
    Source: https://github.com/kamp-us/phoenix/pull/8080
    """
    talk, slow = Conversation(world, runtime), shortest(world, SLOW, real=2)
    await talk.begin()
    in_the_tool = world.inject("tool.call", delay(slow, deaf=True))
    world.inject("tool.call", delay(slow, after=True))  # the time that it takes to stop
    stopped = talk.plan(calls("lookup", query="order 2"))
    running = talk.send(stopped)
    await in_the_tool.reached()
    running.cancel()
    await talk.finish(stopped, running)
    await talk.play(talk.plan())
    await world.sleep(2 * slow)
    await talk.expect_usable()


@contract(level="should", edition=2, needs={"usage", "many_sessions"})
async def repeated_prompt_counts_what_it_cost(world: World, runtime: TurnDriver) -> None:
    """When two users send the same prompt, `usage()` is what the provider has counted, whether or not the
    second is answered from a cache.

    Incident: a run that came from the cache reported the tokens of the run that had filled it.
    Fix: count where requests are made, and not where replies are used.
    Reference: agentcontracts_reference.provider:Provider.ask
    Source: https://github.com/browserbase/stagehand/pull/1168
    """
    world.provider.script(forever(says(ANSWER)))
    for user in ("ann", "bob"):
        expect_answer(await ending_of(world, runtime.run(PROMPT, session=user)))
    await expect_usage(world, runtime)
