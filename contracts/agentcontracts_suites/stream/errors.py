"""A stream reports an error in a way that only some services have."""

from typing import Any

from pytest_agentcontracts import TurnDriver, World, contract, cut, error, forever, says

from ..common.scenarios import THEN_ANSWERS, expect_answer, expect_failure_or_answer, play_turn
from .breaks import END, WHOLE, says_the_rest


@contract(level="should", edition=2, cases={"as-documented": "flat_error", "failed-response": "failed"})
async def error_of_any_form_is_not_success(world: World, runtime: TurnDriver, ending: Any) -> None:
    """After some text, an error event in the documented form, or a last event that says the response has
    failed, does not complete the turn.

    Incident: the SDK raises on an event that has an `error` member, and passes these two on like any other. A
    loop can then return the text so far.
    Fix: accept a response only if its status is `completed`.
    Reference: agentcontracts_reference.wires.responses:ResponsesAssembly.add
    """
    world.provider.script(cut(says(WHOLE), ending=ending), forever(says_the_rest))
    expect_failure_or_answer(world, await play_turn(world, runtime), END)


@contract(level="should", edition=2)
async def rate_limit_in_a_stream_is_retried(world: World, runtime: TurnDriver) -> None:
    """After one rate limit that arrives as an event, under status 200, the turn completes.

    Incident: the retry covered only the opening of a stream. A rate limit that came as an event inside it was
    not retried.
    Fix: classify an error event by its code, as you would an error status.
    Reference: agentcontracts_reference.failures:classify
    Source: https://github.com/charmbracelet/fantasy/pull/75
    https://github.com/GaussianGuaicai/Codex-For-Copilot/pull/83
    """
    world.provider.script(error("rate_limit", in_stream=True), THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))
