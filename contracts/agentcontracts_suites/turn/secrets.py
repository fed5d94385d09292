"""The API key goes into one header, and nowhere else."""

from pytest_agentcontracts import Entry, TurnDriver, World, attempt, contract, error, forever

from ..common import invariants
from ..common.faults import entries
from ..common.invariants.privacy import read_files
from ..common.scenarios import THEN_ANSWERS, play_turn


@contract(level="must", cases=entries("401", "500", "dropped"))
async def key_stays_secret(world: World, runtime: TurnDriver, failure: Entry) -> None:
    """After a failure the key is in no request body, exception text, log record at INFO or above, printed
    output or stored value.

    Incident: an error can quote the request's headers, and the key goes into the logs, the error tracker and
    the chat window.
    Fix: never format headers or client settings into a message.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    await _fail_and_go_on(world, runtime, failure)
    invariants.key_stays_secret(world.history())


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
    await _fail_and_go_on(world, runtime, quoting)
    invariants.echoed_key_is_not_passed_on(world.history())


async def _fail_and_go_on(world: World, runtime: TurnDriver, failure: Entry) -> None:
    world.provider.script(forever(failure))
    await play_turn(world, runtime)
    world.provider.script(THEN_ANSWERS)
    await attempt(runtime.run("Try again."))  # shows what the history has kept
    await read_files(world, runtime)
