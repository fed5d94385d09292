"""The store fails."""

from collections.abc import Callable

from pytest_agentcontracts import (
    StoreEvent,
    TurnDriver,
    World,
    check,
    contract,
    fail,
    lose_reply,
)

from ..common.events import is_durable_write
from ..common.faults import WRITES
from ..common.history import carries
from .conversation import Conversation
from .values import damage_the_last, stored_values

STORED = {"durable", "store"}


@contract(level="must", needs=STORED, cases={"once": 1, "for-good": None})
async def failed_write_is_not_success(world: World, runtime: TurnDriver, times: int | None) -> None:
    """Whichever write fails, a turn that returned is remembered after a restart, and the session is usable
    once writes work.

    Incident: a disk can fill up. If failed saves are only logged, users talk on for a day, and lose it all at
    the next restart.
    Fix: fail the turn if it cannot be stored.
    Reference: agentcontracts_reference.session:Session.save
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    with world.sweep(fail(), on=WRITES, times=times):
        await talk.play(talk.plan_work())
        world.crash()
    await talk.expect_usable()


@contract(level="must", needs=STORED)
async def lost_write_reply_duplicates_nothing(world: World, runtime: TurnDriver) -> None:
    """When a write lands but reports failure, the session stays usable and holds no message twice.

    Incident: an append can time out after it has been applied. If it is retried, the history has two results
    for one call, which the provider refuses.
    Fix: make writes safe to repeat: write a whole value, or append under a key that you chose beforehand.
    Reference: agentcontracts_reference.session:Session.save
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    turn = talk.plan_work()
    with world.sweep(lose_reply(), on=WRITES, where=is_durable_write):
        await talk.play(turn)
    await talk.expect_usable()
    world.crash()
    await talk.expect_usable()


@contract(level="must", needs=STORED)
async def failed_read_erases_nothing(world: World, runtime: TurnDriver) -> None:
    """When one read fails after a restart, the turn fails or has the whole history, and the session is usable
    afterwards.

    Incident: if a read that fails is treated as "no history yet", the next save replaces months of
    conversation with one turn.
    Fix: start afresh only when the store says that there is nothing.
    Reference: agentcontracts_reference.session:Session.load
    """
    talk = Conversation(world, runtime)
    await talk.begin()
    world.crash()
    with world.sweep(fail(), on=("store.get", "store.keys")):
        await talk.play(talk.plan())
    await talk.expect_usable()


@contract(
    level="must",
    needs=STORED,
    cases={
        "cut-short": lambda value: value[: len(value) // 2],
        "invalid-utf8": lambda value: b"\xff\xfe\xfd" + value[3:],
        "null": lambda value: b"null",
    },
)
async def corrupt_history_is_not_overwritten(
    world: World, runtime: TurnDriver, damage: Callable[[bytes], bytes]
) -> None:
    """When the last value written is damaged, the turn fails or goes on with what is intact. The damaged
    bytes are not replaced by an empty history.

    Incident: a power failure can cut a file short. A loader that falls back on an empty history and saves
    that destroys all that could have been recovered.
    Fix: fail, or move the damaged value aside, before you write.
    Reference: agentcontracts_reference.session:Session.load
    """
    talk = Conversation(world, runtime)
    first = await talk.begin()
    last = await talk.begin()
    world.crash()
    name, damaged = damage_the_last(world, damage, holding=last.answer)
    before = len(world.journal.requests())
    for _ in range(2):  # a runtime may fail one turn, and mend an index for the next
        await talk.play(talk.plan())
    went_on = any(carries(request, first.prompt) for request in world.journal.requests()[before:])
    at = world.journal.events(StoreEvent)[-1]
    world.crash()
    check(
        went_on or any(value.startswith(damaged) for value in stored_values(world)),
        expected="the earlier turns are still used, or the damaged bytes are still stored",
        observed=f"the history is empty, and {name} has been replaced",
        at=at,
    )
