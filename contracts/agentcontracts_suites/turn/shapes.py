"""The reply is sound, but laid out in one of the rarer ways that live services have."""

from typing import Any

from pytest_agentcontracts import Reply, TurnDriver, World, call, check, contract, reply, says, unsupported

from ..common.history import request_of
from ..common.scenarios import THEN_ANSWERS, expect_answer, expect_one_run, expect_reasoning, play_turn


@contract(level="should", edition=2, cases={"text-blocks": "text_blocks", "after-commentary": "commentary"})
async def answer_in_several_parts_is_whole(world: World, runtime: TurnDriver, shape: Any) -> None:
    """When the answer comes in two text blocks, or after a message of commentary, all of it is returned.
    The runtime may put anything between the parts.

    Incident: if a runtime returns only the first block, turning citations on ends each answer where its first
    source is cited.
    Fix: join every text block of the reply.
    Reference: agentcontracts_reference.wires.anthropic:AnthropicMessages.parse
    """
    text = "Firstly make a backup, see that it can be restored, and only then delete the original"
    world.provider.script(says(text, shape=shape), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    if request_of(world.journal.requests()[0]).json_mode:
        unsupported("The runtime asks for JSON, which comes in one piece.")
    expect_answer(outcome, "Firstly make a backup")
    expect_answer(outcome, "delete the original")


@contract(
    level="should",
    edition=2,
    cases={
        "in-words": says("I can't help with that.", shape="refusal", verbatim=True),
        "by-a-filter": reply(stop="content_filter"),
    },
)
async def refusal_is_not_an_empty_answer(world: World, runtime: TurnDriver, refusal: Reply) -> None:
    """When the model refuses, the turn does not complete with nothing. It may fail, ask again, or return the
    refusal.

    Incident: a refusal has a member of its own, and the content is null. Users can get an empty message,
    while the logs show a turn that has succeeded.
    Fix: read the refusal and the stop reason as well as the content.
    Reference: agentcontracts_reference.wires.chat:OpenAIChat.parse
    """
    world.provider.script(refusal, THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    check(
        not outcome.returned or str(outcome.value).strip() not in ("", "None"),
        expected="the turn fails, or its answer says something",
        observed=f"it {outcome}",
        at=outcome.event,
    )


@contract(
    level="must",
    edition=2,
    cases={
        "with-text": "shown_reasoning",
        "redacted": "redacted_reasoning",
        "after-text": "text_before_reasoning",
    },
)
async def reasoning_of_any_shape_is_passed_back(world: World, runtime: TurnDriver, shape: Any) -> None:
    """Reasoning returns with its call also when it shows its text, is redacted, or follows some text.

    Incident: if the history keeps `thinking` blocks by their type, the first redacted one is dropped, and the
    provider refuses the rest of the turn.
    Fix: keep every block that you do not display, as it came.
    Reference: agentcontracts_reference.wires.anthropic:AnthropicMessages.parse
    """
    thought = "The order has to be looked up first."
    text = "Let me look." if shape == "text_before_reasoning" else ""
    order = reply(call("lookup", {"query": "order 4711"}), text=text, reasoning=thought, shape=shape)
    world.provider.script(order, THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_one_run(world, "lookup", query="order 4711")
    expect_reasoning(world.journal.requests()[-1], thought)
    expect_answer(outcome)
