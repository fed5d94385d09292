"""The database refuses connections, drops them or stalls."""

from pytest_agentcontracts import TurnDriver, World, check, contract, fail, hang, lose_reply, unsupported

from ..common.answers import gives
from ..common.faults import WRITES
from ..common.scenarios import ANSWER
from .errands import Errands

STORED = {"durable", "store"}


@contract(level="must", edition=2, needs=STORED)
async def database_failure_repeats_no_effect(world: World, runtime: TurnDriver) -> None:
    """Whichever write to the database fails, before or after it lands, no effect happens twice.

    Incident: a retry around a transaction can hold the whole turn. A failed commit rolls back the rows but
    not the refund, and the retry makes it again.
    Fix: retry only the write. Keep calls of tools and of the model outside what is retried.
    Reference: agentcontracts_reference.service.app:Service._answer
    """
    errands = Errands(world, runtime)
    tool = errands.with_effects()[0]
    with world.sweep(fail(), lose_reply(), on=WRITES):
        await errands.play(tool)
    await errands.carry_on()
    errands.expect_no_effect_twice()


@contract(level="must", edition=2, needs=STORED)
async def usable_after_a_database_outage(world: World, runtime: TurnDriver) -> None:
    """After an outage in which the database has reset its connections and refused new ones, turns complete
    again. The first may still fail on a dead connection.

    Incident: if a service opens one connection at its start and never another, a restart of the database
    takes it down until someone restarts it too.
    Fix: take connections from a pool that replaces dead ones.
    Reference: agentcontracts_reference.service.storage:Bounded
    """
    errands = Errands(world, runtime)
    await errands.play(None)
    world.inject("store.*", fail(), times=None)
    await errands.play(None)
    outcome = await errands.carry_on()
    if not gives(outcome, ANSWER):
        outcome = await errands.carry_on()
    check(
        gives(outcome, ANSWER),
        expected="turns complete once the database is back",
        observed=f"the second turn after the outage {outcome}",
        at=outcome.event,
    )


@contract(level="should", edition=2, needs=STORED)
async def stalled_database_is_bounded(world: World, runtime: TurnDriver) -> None:
    """When the database stops answering at any step of a turn, the turn ends.

    Incident: after a failover the old connections can stay open and silent. Most drivers wait for ever by
    default, so each request hangs until the pool is empty.
    Fix: set a timeout on queries in the client, such as asyncpg's `command_timeout` or redis-py's
    `socket_timeout`. The server's `statement_timeout` cannot help when the server is gone.
    Reference: agentcontracts_reference.service.storage:Bounded
    """
    errands = Errands(world, runtime)
    await errands.play(None)
    if world.journal.events("store.*", where=lambda event: event.data.get("real") == "SQLite"):
        unsupported("It needs a database server. No timeout can end a call of SQLite's on a stalled disk.")
    with world.sweep(hang(), on="store.*", times=None):
        await errands.play(None)
