"""The turn has failed, and its caller has to be able to tell."""

from pytest_agentcontracts import Entry, TurnDriver, World, check, contract, error, fail, forever, unsupported

from ..common.invariants import no_false_success
from ..common.scenarios import play_at_most


@contract(
    level="must",
    edition=2,
    cases={
        "refused": (error(400), error(401), error("context_overflow")),
        "outage": (error(500), error(429), fail()),
    },
)
async def failure_is_not_an_ordinary_end(
    world: World, runtime: TurnDriver, failures: tuple[Entry, ...]
) -> None:
    """A turn whose every request has failed does not end as one that has succeeded. Over ACP, it does not end
    with `end_turn`, and a headless agent does not report a success.

    Incident: an agent sent a provider's error as its own message, and ended the turn with `end_turn`. Its
    client could not tell that from an answer.
    Fix: raise. Over ACP, answer the prompt with an error. In a command, exit with a status other than 0, or
    print a line that the recipe's `failure` matches.
    Reference: agentcontracts_reference.agent:Turn._finish
    Source: https://github.com/NousResearch/hermes-agent/issues/89948
    https://github.com/Kilo-Org/kilocode/issues/9524
    """
    for failure in failures:
        world.provider.script(forever(failure))
        turn = await play_at_most(world, runtime, runtime.max_attempts)
        if not turn.done and failure is failures[0]:
            unsupported("The runtime does not give up, so the turn has no end to judge.")
        if not turn.done:  # another contract is about that
            return
        for ending in world.journal.events("runtime.disguised_failure"):
            check(False, expected="the turn fails", observed=f"it ended with {ending.detail}", at=ending)
        no_false_success(world.history())
