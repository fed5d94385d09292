"""One plain turn that tells a miswired adapter from a faulty runtime."""

from pytest_agentcontracts import (
    Outcome,
    TurnDriver,
    World,
    attempt,
    calls,
    follows,
    forever,
    misuse,
    says,
)

from .history import request_of
from .scenes import ANSWER, PROMPT


async def check_wiring(world: World, runtime: TurnDriver) -> None:
    world.provider.script(forever(follows(PROMPT, calls("lookup", query="order 4711"), says(ANSWER))))
    outcome: Outcome[str] = await attempt(runtime.run(PROMPT))
    await world.sleep(0.5 if world.real_time else 5)  # a side request may follow the answer
    expect_contact(world, f"run() {outcome}")
    requests = [request_of(event) for event in world.journal.requests()]
    if outcome.returned and not isinstance(outcome.value, str):
        awaitable = hasattr(outcome.value, "__await__")
        getattr(outcome.value, "close", lambda: None)()
        fix = "Make it `async def`, and await that." if awaitable else "Return the answer's text."
        misuse(f"run() returned {type(outcome.value).__name__}, not a string. {fix}")
    if not world.journal.tool_calls() and not any("lookup" in request.tools for request in requests):
        misuse("The runtime does not offer the scripted tools to the model. Give it self.world.tools.")
    if outcome.returned and len(requests) > 2:
        misuse(
            f"A turn of two rounds made {len(requests)} model requests. If the others are for a title, a "
            "summary or a router, define is_side_request(body) on the driver so that it picks them out."
        )
    if requests[0].stream is False and "streaming" in runtime.features:
        misuse("The driver declares 'streaming', but the runtime asked for a whole reply. Make it stream.")


def expect_contact(world: World, what_happened: str) -> None:
    """The runtime has asked the fake provider, with its key and on the declared wire."""
    requests = world.journal.requests()
    fix = "Give its client self.world.provider.base_url and .api_key."
    if not requests:
        if refused := world.journal.events("network.refused"):
            misuse(
                f"The runtime tried to reach {refused[0].detail}, which was refused, and not the fake. {fix}"
            )
        if strays := world.journal.events("provider.probe", where=lambda event: not event.data["known"]):
            misuse(f"The runtime asked for {strays[0].detail}. Pass self.world.provider.base_url unchanged.")
        if world.journal.events("provider.side_request"):
            misuse("is_side_request() is true for every request. Make it false for the rounds of the turn.")
        if "returned <coroutine" in what_happened:
            misuse("run() returned a coroutine, not a string. Make it `async def`, and await that.")
        misuse(f"The runtime never contacted the fake provider: {what_happened}. {fix}")
    if (wire := requests[0].data["wire"]) != world.provider.wire:
        misuse(f"The runtime speaks {wire}, and the driver says {world.provider.wire}. Set wire = {wire!r}.")
    if not requests[0].data["key_ok"]:
        misuse("The runtime sent another key than the fake's. Give its client self.world.provider.api_key.")
