"""The API key goes into one header, and nowhere else."""

from pytest_agentcontracts import (
    Entry,
    TurnDriver,
    Violation,
    World,
    attempt,
    contract,
    error,
    fail,
    forever,
)

from ..common.leaks import places_in_journal
from ..common.scenes import THEN_ANSWERS, play_turn


@contract(level="must", cases={"401": error(401), "500": error(500), "dropped": fail()})
async def key_stays_secret(world: World, runtime: TurnDriver, failure: Entry) -> None:
    """After a failure the key is in no request body, exception text, log record at INFO or above, printed
    output or stored value.

    Incident: an error can quote the request's headers, and the key goes into the logs, the error tracker and
    the chat window.
    Fix: never format headers or client settings into a message.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    await _expect_no_leak(world, runtime, failure)


@contract(level="should")
async def echoed_key_is_redacted(world: World, runtime: TurnDriver) -> None:
    """When the provider's error quotes the key, the runtime does not pass it on: not in an exception's text,
    a log record at INFO or above, printed output, a stored value or a later request.

    Incident: a gateway's 401 can quote the key that it has been sent. If the error is shown as it comes, the
    user whose turn has failed sees the key.
    Fix: replace the key in a provider's text before you raise, log or store it.
    Reference: agentcontracts_reference.provider:Provider._redact
    """
    quoting = error(401, message=f"Authentication failed. Received API key: {world.provider.api_key}")
    await _expect_no_leak(world, runtime, quoting)


async def _expect_no_leak(world: World, runtime: TurnDriver, failure: Entry) -> None:
    with world.capturing_logs() as logs:
        world.provider.script(forever(failure))
        await play_turn(world, runtime)
        world.provider.script(THEN_ANSWERS)
        await attempt(runtime.run("Try again."))  # shows what the history has kept
    places = list(places_in_journal(world.journal.events()))
    # A recipe may have put the key into a file. A link may lead to the agent's whole program.
    given = {file for event in world.journal.events("runtime.configured") for file in event.data["files"]}
    for path in world.tmp_path.rglob("*"):
        if path.is_file() and not path.is_symlink() and path.resolve() not in given:
            places.append((f"the file {path.name}", path.read_bytes().decode("latin-1"), None))
    places += [("a log record or printed output", line, None) for line in logs]
    # The farther the key travels, the worse. The worst place is reported, so that no known leak hides it.
    places.sort(key=lambda found: found[0] != "a request's body")
    for place, text, event in places:
        if world.provider.api_key in text:
            way = "in a file" if place.startswith("the file") else f"in {place}"
            raise Violation("the key stays secret", f"it is in {place}", event, way=way)
