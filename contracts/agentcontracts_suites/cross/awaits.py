"""A cancel at each of the runtime's own awaits, also those that lie between two points of the world."""

from pytest_agentcontracts import DriverCall, Fault, TurnDriver, World, delay, expect, meanwhile, unsupported

from ..common.history import ASKING
from .activities import Activity
from .crossing import play_each, steps_of
from .troubles import Kind
from .turns import Mishap

_AWAIT = "runtime.await"
_WORK = (*ASKING, "tool.call")
_PACE = 0.25
"""The seconds that a request or a tool takes. That tells what is under way at a cancel from what follows."""


class _Cancel(Mishap):
    def fault(self, world: World) -> Fault:
        return meanwhile(lambda: _cancel_the_last_call(world))


def _cancel_the_last_call(world: World) -> None:
    world.journal.events(DriverCall)[-1].call.cancel()


async def cancel_at_each_await(world: World, runtime: TurnDriver, doing: type[Activity]) -> None:
    activity = doing(world, runtime)
    if world.real_time:
        unsupported("On the real clock an event loop's rounds differ from turn to turn.")
    world.inject(_AWAIT, delay(0), where=lambda _: False, optional=True)  # which has them journalled
    world.inject(_WORK, delay(_PACE, after=True), times=None, optional=True)
    if not (steps := await steps_of(activity, [_AWAIT])):
        unsupported("The runtime does not run on the event loop of an async driver.")
    _cancel_the_last_call(world)  # which has ended: a driver that cannot be cancelled is unsupported here
    await play_each(activity, [_Cancel(Kind(()), "cancel", *step) for step in steps])
    for turn in world.history().turns:
        if turn.cancel and turn.is_alone:
            late = [one for one in turn.at(*_WORK) if one.time >= turn.cancel.time + _PACE]
            expect(late, "requests and tools started after the cancel had had time to arrive").none()
