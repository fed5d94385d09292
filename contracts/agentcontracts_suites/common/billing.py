"""Comparing a runtime's `usage()` with the provider's own count."""

from pytest_agentcontracts import TurnDriver, World, inconclusive

from .events import AnyReply, SideAnswer
from .invariants import every_reply_is_counted, usage_is_what_was_counted
from .invariants.billing import expect_counted
from .returns import Returns

USAGE = {"usage"}


async def expect_usage(world: World, runtime: TurnDriver, *, with_side_requests: bool = False) -> None:
    """A runtime may leave out side requests, such as a title's, unless the contract is about them."""
    await world.sleep(1)
    if not any(any(event.usage) for event in world.journal.events(AnyReply)):
        inconclusive("The provider has counted nothing.")
    await Returns(TurnDriver).value_of(runtime.usage())
    history = world.history()
    usage_is_what_was_counted(history)
    every_reply_is_counted(history)
    if with_side_requests:
        expect_counted(history, [*history.events(AnyReply), *history.events(SideAnswer)])
