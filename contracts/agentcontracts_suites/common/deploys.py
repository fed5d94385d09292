"""The steps of a deploy, and the ways in which a replica falls behind. They fit any kind of driver."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass

from pytest_agentcontracts import Contract, Driver, Event, Replica, World, inconclusive, unsupported

STEPS = ("provider.request", "tool.call", "store.put", "store.commit")
WAITS = ("provider.request", "tool.call")
"""The steps that can take longer than a grace."""

MOST_RESTARTS = 30
"""A queue may try a job 25 times by default. One that goes on after this many is taken to have no limit."""

LONGEST_LEASE = 900
"""The seconds for which a replica is kept away, at most, while the other is given the chance to take over."""

LONGEST_CALL = 330
"""As that, for one that is only slow. A sound runtime sits all of it out, so it is kept shorter."""


def is_a_step(event: Event) -> bool:
    """A write within a transaction changes nothing until its commit."""
    return bool(event.data.get("durable", True))


def begins_a_write(event: Event) -> bool:
    """A process that is paused here holds no lock of the store's yet."""
    return event.point == "store.begin" or (event.point == "store.put" and is_a_step(event))


def has_shutdown(driver: type[Driver]) -> bool:
    return driver.shutdown is not Driver.shutdown


def require_shutdown(world: World) -> None:
    if not has_shutdown(world.driver):
        unsupported("It needs `shutdown()` on the driver, which does what SIGTERM does.")


def require_a_store(world: World) -> None:
    if not world.journal.events("store.*"):
        unsupported("It needs a store that the harness can see: `world.store`, Postgres or Redis.")


def within_the_grace(world: World) -> float:
    """The seconds that are left of work which a drain has ample time for."""
    return min(2.0, world.driver.grace / 4)


async def start_replica(replica: Replica) -> None:
    if not (outcome := await replica.start()).returned:
        inconclusive(f"Replica {replica.number} did not start: setup() {outcome}.")


@dataclass(frozen=True)
class Deploy:
    """SIGTERM comes while a step is held, and the step goes on within the grace or not at all."""

    outlasts_the_grace: bool = False
    successor_first: bool = False

    @property
    def steps(self) -> tuple[str, ...]:
        return WAITS if self.outlasts_the_grace else STEPS

    async def play(self, world: World, release: Callable[[], object]) -> None:
        """Afterwards the old process is gone, every fault is lifted, and `runtime` is the successor."""
        old, new = world.replica(1), world.replica(2 if self.successor_first else 1)
        if self.successor_first:
            # Its start may have to wait for a lock that the held step has.
            starting = asyncio.ensure_future(new.start())
            await world.until(starting.done, within_the_grace(world))
        gone = old.terminate()
        if not self.outlasts_the_grace:
            # A successor that is up gets the time to take over what the old one has let go of too early.
            late = world.driver.grace * 2 / 3 if self.successor_first else within_the_grace(world)
            await world.until(lambda: not old.is_up, late)
            release()
        await gone
        await world.calm()
        new.take_over()
        await new.start()


DEPLOYS = {
    "within-the-grace": Deploy(),
    "past-the-grace": Deploy(outlasts_the_grace=True),
    "successor-first": Deploy(successor_first=True),
    "successor-first-past-the-grace": Deploy(outlasts_the_grace=True, successor_first=True),
}
DEPLOYS_NEED = {name: {"replicas"} for name, deploy in DEPLOYS.items() if deploy.successor_first}

ABSENCES = ("paused", "cut-off", "slow")
"""Why a replica that is at work may look dead. A slow one only waits for the model."""


def send_away(world: World, replica: Replica, absence: str) -> Callable[[], Awaitable[None]]:
    """Gives the function that brings it back.

    One that was paused gets a moment to catch up with its timers: no runtime can stop what it does between
    a check of its lease and the next instruction. One that was cut off has had all the time to notice.
    """
    if absence == "cut-off":
        require_a_store(world)
    outage = replica.cut_off() if absence == "cut-off" else None
    if absence == "paused":
        replica.pause()

    async def bring_back() -> None:
        if outage is not None:
            outage.lift()
            world.note("operator.mend", f"replica {replica.number} reaches the store again")
        elif absence == "paused":
            replica.resume()
            await world.sleep(0.5)

    return bring_back


def growing_gaps(world: World, absence: str = "") -> Iterator[float]:
    """Waits that add up to the longest lease, so that a short lease costs a short scenario."""
    longest = LONGEST_CALL if absence == "slow" else LONGEST_LEASE
    deadline, gap = world.now + min(longest, world.driver.max_wait), 3.7
    while world.now < deadline:
        yield min(gap, max(1, deadline - world.now))
        gap *= 1.5


@dataclass(frozen=True)
class Borrowed:
    """A case of a contract that was written for one process."""

    contract: Contract
    case: str | None = None

    @property
    def title(self) -> str:
        return "-".join(filter(None, (self.contract.name, self.case)))

    async def play(self, world: World, runtime: Driver, *alternating: str) -> None:
        await world.alternate(*alternating)
        arguments = () if self.case is None else (self.contract.cases[self.case],)
        await self.contract.function(world, runtime, *arguments)


def as_cases(*borrowed: Borrowed) -> dict[str, Borrowed]:
    return {one.title: one for one in borrowed}


def needs_of(cases: Mapping[str, Borrowed]) -> dict[str, frozenset[str]]:
    return {name: one.contract.needs_of(one.case) for name, one in cases.items()}
