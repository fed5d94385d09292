"""Comparing a runtime's `usage()` with the provider's own count."""

from pytest_agentcontracts import TurnDriver, World, check, inconclusive, misuse

from .events import AnyReply, SideAnswer
from .returns import Returns

USAGE = {"usage"}


async def expect_usage(world: World, runtime: TurnDriver, *, with_side_requests: bool = False) -> None:
    """A runtime may leave out side requests, such as a title's, unless the contract is about them."""
    await world.sleep(1)
    replies = [event.usage for event in world.journal.events(AnyReply)]
    asides = [event.usage for event in world.journal.events(SideAnswer)]
    least, most = _sum(replies + asides if with_side_requests else replies), _sum(replies + asides)
    if not any(least):
        inconclusive("The provider has counted nothing.")
    reported = tuple(await Returns(TurnDriver).value_of(runtime.usage()))
    if len(reported) != 2:
        misuse(f"usage() returned {reported}. It must return (input_tokens, output_tokens).")
    check(
        all(low <= count <= high for low, count, high in zip(least, reported, most, strict=True)),
        expected=f"usage() is {least}, the provider's count of input and output tokens",
        observed=f"it is {reported}",
        at=world.journal.last,
    )


def _sum(counts: list[tuple[int, int]]) -> tuple[int, int]:
    return sum(read for read, _ in counts), sum(written for _, written in counts)
