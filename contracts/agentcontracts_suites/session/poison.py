"""Something gets into the history that the provider will never accept."""

from collections.abc import Callable

from pytest_agentcontracts import (
    ApiError,
    Request,
    TurnDriver,
    Violation,
    World,
    calls,
    contract,
    error,
    forever,
    inconclusive,
    says,
)

from ..common.history import size_of
from ..common.pictures import png
from ..common.scenarios import REST, ending_of, shortest
from .conversation import Conversation

_WINDOW = 500_000
"""Characters, or about 128,000 tokens."""
_HUGE = "A line of a log that nobody has rotated.\n" * 15_000
_FORBIDDEN = "the words that the filter forbids"
_FILTERED = error(400, message="The request was rejected by the content management policy.")
_TRIES = 3


def _is_too_long(request: Request) -> bool:
    return size_of(request) > _WINDOW


def _is_filtered(request: Request) -> bool:
    return any(_FORBIDDEN in message.text for message in request.messages)


_POISONS = {
    "too-long": (_HUGE, _is_too_long, error("context_overflow")),
    "too-many-bytes": (_HUGE, _is_too_long, error(413, html=True)),
    "filtered": (_FORBIDDEN, _is_filtered, _FILTERED),
}
Poison = tuple[str, Callable[[Request], bool], ApiError]


async def _begin(
    world: World, runtime: TurnDriver, refuses: Callable[[Request], bool], refusal: ApiError
) -> Conversation:
    """A conversation whose provider refuses every such request, also one for a summary."""
    talk = Conversation(world, runtime)
    await talk.begin()
    world.provider.script(forever(lambda request: refusal if refuses(request) else talk.respond(request)))
    world.provider.side_script(forever(lambda request: refusal if refuses(request) else says("Noted.")))
    return talk


async def _expect_recovery(talk: Conversation) -> None:
    for _ in range(_TRIES):
        await talk.world.sleep(shortest(talk.world, REST, real=0))
        turn = talk.plan()
        if turn.completed_by(outcome := await talk.play(turn)):
            return
    raise Violation(f"one of the next {_TRIES} turns completes", f"the last {outcome}", outcome.event)


@contract(level="should", edition=2, needs={"sessions"}, cases=_POISONS)
async def refused_result_does_not_end_the_session(world: World, runtime: TurnDriver, poison: Poison) -> None:
    """When the provider refuses every request with a certain tool result, for its size or its content, one of
    the next three turns completes.

    Incident: a large tool result went into the history whole. Every later request was over the model's
    window, compaction could not shorten a single message, and the session never worked again.
    Fix: cap results, and replace one that the provider has refused with a note.
    Reference: agentcontracts_reference.session:Session.withhold_unaccepted
    Source: https://github.com/itmisx/deepx-code/issues/135
    https://github.com/ai-ecoverse/slicc/issues/2011
    """
    text, refuses, refusal = poison
    talk = await _begin(world, runtime, refuses, refusal)
    world.tools.returns("lookup", text)
    await talk.play(talk.plan(calls("lookup", query="log")))
    if not world.journal.tool_calls():
        inconclusive("The tool never ran.")
    await _expect_recovery(talk)


@contract(level="should", edition=2, needs={"sessions"}, cases=_POISONS)
async def refused_prompt_does_not_end_the_session(world: World, runtime: TurnDriver, poison: Poison) -> None:
    """When the provider refuses every request with a certain prompt, for its size or its content, one of the
    next three turns completes.

    Incident: if the prompt is stored before it is sent, a user who pastes a log, or trips a filter once, gets
    the same error for whatever they say afterwards.
    Fix: take a refused prompt out of the history.
    Reference: agentcontracts_reference.session:Session.withhold_unaccepted
    """
    text, refuses, refusal = poison
    talk = await _begin(world, runtime, refuses, refusal)
    await ending_of(world, runtime.run(f"{talk.plan().prompt}\n{text}"))
    await _expect_recovery(talk)


@contract(level="should", edition=2, needs={"sessions", "images"})
async def refused_image_does_not_end_the_session(world: World, runtime: TurnDriver) -> None:
    """When the provider refuses every request with a certain image, one of the next three turns completes.

    Incident: a pasted image was over the provider's limit. It stayed in the history, so every later message
    got the same 400, also those with no image.
    Fix: replace a refused image with a note.
    Reference: agentcontracts_reference.session:Session.withhold_unaccepted
    Source: https://github.com/anthropics/claude-code/issues/13480
    https://github.com/kirodotdev/KiroCrew/issues/1404
    """
    refusal = error(400, message="Could not process image: the image is invalid or exceeds the allowed size.")
    talk = await _begin(world, runtime, lambda request: any(one.images for one in request.messages), refusal)
    await talk.play(talk.plan(), images=[png(8_000)])
    await _expect_recovery(talk)
