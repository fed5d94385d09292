"""A third party's suite: an agent that is woken by webhooks, and opens a ticket for each."""

from abc import abstractmethod
from collections.abc import Awaitable
from dataclasses import dataclass

from pytest_agentcontracts import (
    Choose,
    Context,
    Driver,
    Exploration,
    Fake,
    Journal,
    Suite,
    World,
    attempt,
    contract,
    crash,
    expect,
    fail,
    hookimpl,
    lose_reply,
    operation,
    succeed,
)


@dataclass(frozen=True)
class Ticket:
    number: int
    title: str


class Tracker(Fake):
    """Opens one ticket for each idempotency key."""

    name = "tracker"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.tickets: dict[object, Ticket] = {}

    @operation
    async def open(self, title: str, key: str | None = None) -> Ticket:
        return self.tickets.setdefault(key or object(), Ticket(len(self.tickets) + 1, title))


class WebhookDriver(Driver):
    @abstractmethod
    def deliver(self, event_id: str, title: str) -> Awaitable[int] | int:
        """Handle one webhook, and give its ticket's number. Raising makes the sender deliver it again."""


@contract(level="must")
async def redelivery_opens_one_ticket(world: World, runtime: WebhookDriver) -> None:
    """Wherever a delivery fails, delivering it again leaves one ticket.

    Incident: the tracker's reply was lost, the webhook came again, and each outage got two tickets.
    Fix: pass the event's id on as the idempotency key.
    """
    with world.sweep(fail(), lose_reply(), crash(), crash(after=True)):
        await attempt(runtime.deliver("event-1", "The site is down"))
    await succeed(runtime.deliver("event-1", "The site is down"))
    expect(world[Tracker].tickets, "tickets").count(1)


async def deliveries(world: World, runtime: WebhookDriver, choose: Choose) -> None:
    for _ in range(choose([1, 2, 3, 4])):
        event = choose(["first", "second"])
        await attempt(runtime.deliver(event, f"The {event} outage"))


def one_ticket_for_each_event(journal: Journal) -> None:
    """No event gets two tickets."""
    tickets = {event.result for event in journal.events("tracker.open") if event.applied}
    expect(tickets, "tickets").count(len({ticket.title for ticket in tickets}))


@hookimpl
def pytest_agent_suites() -> list[Suite]:
    return [SUITE]


SUITE = Suite(
    "webhooks",
    summary="A webhook is delivered more than once",
    driver=WebhookDriver,
    fakes=[Tracker],
    contracts=[redelivery_opens_one_ticket],
    exploration=Exploration(
        workload=deliveries,
        faults={"tracker.open": [fail(), lose_reply(), crash(after=True)]},
        invariants=[one_ticket_for_each_event],
    ),
)
