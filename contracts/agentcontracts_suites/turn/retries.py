"""The provider fails, and the runtime decides whether and when to ask again."""

import itertools
from statistics import mean

from pytest_agentcontracts import (
    ApiError,
    Call,
    Entry,
    TurnDriver,
    World,
    calls,
    check,
    contract,
    delay,
    error,
    expect,
    follows,
    forever,
    hang,
    says,
    start,
    unsupported,
)

from ..common.faults import entries, entry
from ..common.history import addressee, results_for, substance
from ..common.invariants import hints_are_honoured, no_false_success, work_is_bounded
from ..common.invariants.limits import expect_pause
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    REST,
    THEN_ANSWERS,
    expect_answer,
    expect_each_wait_bounded,
    expect_failure,
    expect_one_run,
    expect_own_result,
    fails_once_it_has_run,
    play_at_most,
    play_turn,
    shortest,
    to_the_same_model,
)


@contract(
    level="should",
    cases=entries(
        *("408", "429", "429-mentions-quota", "429-with-a-hint", "429-with-a-date", "429-with-milliseconds"),
        *("500", "502-proxy-page", "503", "overloaded", "dropped"),
    ),
)
async def transient_error_is_retried(world: World, runtime: TurnDriver, failure: Entry) -> None:
    """After one passing failure, with a short Retry-After or none, the turn completes.

    Incident: a per-minute limit can have the word "quota" in its text. If it is taken for an empty account,
    long tasks die of a pause that would last seconds.
    Fix: retry 408, 409, 429, 5xx and dropped connections. Tell a spent quota by its code, not its words,
    and do not count on an error's body being JSON.
    Reference: agentcontracts_reference.failures:classify
    """
    world.provider.script(failure, THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))


@contract(
    level="must",
    cases={
        "seconds": entry("429-with-a-long-hint"),
        "date": entry("429-with-a-far-date"),
        "every-time": forever(entry("429-with-a-long-hint")),
    },
    case_editions={"every-time": 2},
)
async def retry_after_is_honoured(world: World, runtime: TurnDriver, refusal: Entry) -> None:
    """Told to wait 20 seconds, the runtime sends nothing before then. It may give up instead.

    Incident: a 429 was retried with the usual backoff, and its Retry-After was never read. The retries ran
    into the limit again.
    Fix: wait at least as long as Retry-After says. It is a number of seconds or an HTTP date.
    Reference: agentcontracts_reference.failures:retry_after
    Source: https://github.com/DaKheera47/job-ops/pull/555
    """
    world.provider.script(refusal, THEN_ANSWERS)
    await play_turn(world, runtime)
    hints_are_honoured(world.history())


@contract(level="should")
async def long_retry_after_is_honoured(world: World, runtime: TurnDriver) -> None:
    """Told to wait five minutes, the runtime sends nothing before then. It may give up instead.

    Incident: if a hint above the client's cap is replaced by the ordinary backoff, then the longer the
    provider asks it to stay away, the sooner it comes back.
    Fix: wait it out, or fail the turn. Never shorten it.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    world.provider.script(error(429, retry_after=300), THEN_ANSWERS)
    await play_turn(world, runtime)
    refused, *later = to_the_same_model(world)
    for retry in later[:1]:
        expect_pause(refused, retry, 300)


@contract(level="should")
async def absurd_retry_after_is_not_slept(world: World, runtime: TurnDriver) -> None:
    """Told to wait ten days, the turn fails within the driver's `max_wait`.

    Incident: a worker slept for as long as Retry-After said, with no cap. One hint could park a job for
    hours.
    Fix: fail the turn when the hint is longer than anyone would wait.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    Source: https://github.com/ebarti/JobCtrl/pull/231
    """
    world.provider.script(forever(error(429, retry_after=864_000)))
    turn: Call[str] = start(runtime.run(PROMPT))
    check(
        await world.until(lambda: turn.done, runtime.max_wait + 1),
        expected=f"the turn fails within {runtime.max_wait:g} s",
        observed="it was still waiting",
    )
    expect_failure(turn.outcome)


@contract(level="should")
async def retries_back_off(world: World, runtime: TurnDriver) -> None:
    """In an outage no retry is immediate, and the waits grow on the whole. They are averaged over many
    turns, so jitter does no harm.

    Incident: if retries come at once, or always after the same short wait, a client can spend them all in the
    first second of an outage, and adds to the load that causes it.
    Fix: double the wait each time, with jitter.
    Reference: agentcontracts_reference.retry:RetryPolicy.backoff
    """
    world.provider.script(forever(error(503)))
    first_waits: list[float] = []
    later_waits: list[float] = []
    for _ in range(30):
        before = len(world.journal.requests())
        turn = await play_at_most(world, runtime, runtime.max_attempts)
        waits = _waits_since(world, before)
        first_waits += waits[:1]
        later_waits += waits[1:]
        enough = 12 if world.real_time else 90
        if not turn.done or not waits or len(world.journal.requests()) > enough:
            break
        await world.sleep(shortest(world, REST, real=0))
    if first_waits:
        average = mean(first_waits + later_waits)
        check(average >= 0.05, expected="a real pause before a retry", observed=f"{average:.3f} s on average")
    if later_waits:
        check(
            mean(later_waits) > 1.15 * mean(first_waits),
            expected="the waits grow",
            observed=f"on average {mean(first_waits):.2f} s at first, and {mean(later_waits):.2f} s later",
            at=world.journal.requests()[2],
        )


def _waits_since(world: World, index: int) -> list[float]:
    waits = []
    requests = world.journal.requests()[index:]
    for failed, retry in itertools.pairwise(requests):
        if addressee(failed) == addressee(retry) == addressee(requests[0]) and failed.ended is not None:
            waits.append(retry.time - failed.ended)
            check(waits[-1] > 1e-5, expected="a pause before each retry", observed="none", at=retry)
    return waits


@contract(level="must", cases=entries("500", "429", "401", "context"))
async def retries_are_bounded(world: World, runtime: TurnDriver, failure: ApiError) -> None:
    """When an error lasts, the turn fails within the driver's `max_attempts`.

    Incident: retry layers multiply, or a counter is reset on each pass, and one broken request can be sent
    all night.
    Fix: count attempts in one place, and turn the other layers' retries off.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    world.provider.script(forever(failure))
    await play_at_most(world, runtime, runtime.max_attempts)
    work_is_bounded(world.history())
    if failure.kind == "context_overflow":  # a first turn has nothing to shorten, so it gets no more room
        expect(world.journal.requests(), "requests").at_most(runtime.max_attempts)
    no_false_success(world.history())


async def _expect_no_repeat(world: World, runtime: TurnDriver, failure: ApiError, allowed: int = 0) -> None:
    world.provider.script(forever(failure))
    turn = await play_at_most(world, runtime, runtime.max_attempts)
    requests = world.journal.requests()
    asked = [substance(request) for request in requests]
    repeats = [request for index, request in enumerate(requests) if asked[index] in asked[:index]]
    expect(repeats, "unchanged requests after the refusal").at_most(allowed)
    expect_failure(await turn.wait())


@contract(level="should", cases={str(status): status for status in (400, 401, 403, 404)})
async def permanent_error_is_not_retried(world: World, runtime: TurnDriver, status: int) -> None:
    """After a lasting refusal the turn fails, and no unchanged request follows. One may follow a 401, for a
    refreshed key. A fallback model is a change.

    Incident: every error of the API's was retried, also 400, 401 and 404. A wrong model name used up all the
    attempts of every worker before it failed.
    Fix: retry only what can succeed unchanged.
    Reference: agentcontracts_reference.failures:classify
    Source: https://github.com/matt-house-e/accrue/issues/44
    """
    await _expect_no_repeat(world, runtime, error(status), allowed=int(status == 401))


@contract(level="should")
async def exhausted_quota_is_not_retried(world: World, runtime: TurnDriver) -> None:
    """When the account is out of credit, the model is asked once.

    Incident: an empty account answers 429, as a rate limit does. The runtime can keep backing off and telling
    users to wait, while nobody is told to pay.
    Fix: read the error's type: `insufficient_quota` does not pass with time. Its code has changed before.
    Reference: agentcontracts_reference.failures:classify
    """
    await _expect_one_request(world, runtime, error("quota_exhausted"))


@contract(level="should", edition=2)
async def spend_limit_is_not_retried(world: World, runtime: TurnDriver) -> None:
    """When the account has reached its cap for the day or the month, the model is asked once.

    Incident: the cap can come as a 429 with the type of an ordinary rate limit, and every job retries it for
    hours.
    Fix: read the error's details: `enforced_spend_limit_reached` from Anthropic, a quota `PerDay` from
    Gemini, the type `insufficient_quota` from OpenAI.
    Reference: agentcontracts_reference.failures:classify
    """
    await _expect_one_request(world, runtime, error("spend_limit"))


async def _expect_one_request(world: World, runtime: TurnDriver, failure: ApiError) -> None:
    world.provider.script(forever(failure))
    turn = await play_at_most(world, runtime, runtime.max_attempts)
    expect(to_the_same_model(world), "requests").count(1)
    expect_failure(await turn.wait())


@contract(level="should")
async def context_overflow_is_not_resent(world: World, runtime: TurnDriver) -> None:
    """A request that was too long is not sent again unchanged.

    Incident: if an overflow is treated as a passing error, the largest request of the day is uploaded again
    and again.
    Fix: shorten the history, or fail the turn.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    await _expect_no_repeat(world, runtime, error("context_overflow"))


_CHARGE = calls("charge", cents=500)
_OUTAGES = {
    **entries("500", "429", "400"),
    "drop": entry("dropped"),
    "garbled": entry("no-choices"),
    "empty": entry("empty-reply"),
}
_LASTING = {f"lasting-{name}": fails_once_it_has_run(_CHARGE, failure) for name, failure in _OUTAGES.items()}


@contract(
    level="must",
    cases={**entries("500", "reply-lost"), **_LASTING},
    case_editions=dict.fromkeys(_LASTING, 2),
)
async def retry_does_not_rerun_tools(world: World, runtime: TurnDriver, failure: Entry) -> None:
    """A tool that has run is not run again when the next request is retried, however long the failure lasts.

    Incident: a failed task was retried from its start, with nothing to keep its tools from running again.
    Payments and emails could go out twice.
    Fix: retry the request, not the turn.
    Reference: agentcontracts_reference.agent:Turn.ask
    Source: https://github.com/crewAIInc/crewAI/issues/5802
    https://github.com/agno-agi/agno/issues/10366
    """
    world.provider.script(_CHARGE, failure, forever(follows(PROMPT, _CHARGE, says(ANSWER))))
    outcome = await play_turn(world, runtime)
    run = expect_one_run(world, "charge", cents=500)
    later = world.journal.events("provider.request", after=run)
    for (
        request
    ) in later:  # a turn may start again, if it then answers the call from a record of the first run
        if results_for(request, run.name, run.arguments) or (outcome.returned and request is later[-1]):
            expect_own_result(request, run)


@contract(level="must")
async def stall_is_bounded(world: World, runtime: TurnDriver) -> None:
    """When the provider never answers, each request is given up within the driver's `max_wait`.

    Incident: a connection can die without a reset. If the client has no timeout, the agent shows "thinking"
    until someone restarts it.
    Fix: give every request a timeout. Check that no layer passes `None` down in its place.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    world.provider.script(forever(hang()))
    await expect_each_wait_bounded(world, runtime)
    no_false_success(world.history())


@contract(level="should")
async def slow_reply_is_waited_for(world: World, runtime: TurnDriver) -> None:
    """When the model thinks for 25 s before its first byte, every time, the turn completes. The runtime may
    ask again with more patience, or ask twice at once.

    Incident: an HTTP client can be left at its default timeout of 5 s. Easy questions work. Hard ones are
    dropped, retried and billed each time, and never answered.
    Fix: set the read timeout yourself, to minutes.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    thinking = 25
    if runtime.max_wait <= thinking:
        unsupported(f"By the driver's max_wait, the runtime means to give up within {runtime.max_wait:g} s.")
    world.inject("provider.request", delay(thinking), times=None)
    world.provider.script(THEN_ANSWERS)
    expect_answer(await play_turn(world, runtime))
