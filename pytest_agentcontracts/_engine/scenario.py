"""Runs one scenario in a fresh world, and reaches its verdict."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pytest

from .._clock import internals
from .._clock.loops import new_loop
from .._clock.patches import virtual_time
from .._clock.patching import environment
from .._clock.threads import start_deferred
from .._http import leftovers
from .._http.httpx_front import intercepting
from .._kernel import logs
from .._kernel.checks import blamed_line, failed_assertion
from .._kernel.core import Core
from .._kernel.expect import take_unfinished
from .._kernel.limits import Collector
from .._kernel.text import describe_error
from .._kernel.variables import VARIABLES
from .._kernel.verdicts import Finding, Inconclusive, Misuse, Unsupported, Violation
from .._runtimes.child.seeding import seeded
from .._runtimes.driver import Driver
from .._runtimes.incarnation import Incarnation
from .._runtimes.lives import Runtime
from .._wires.registry import sdk_variables
from .boundary import guarded
from .checking import judged, take_readings
from .invariant import Invariant, requests_are_valid
from .questions import with_questions
from .reach import Unproven, within_reach
from .rig import Rig
from .vacuous_checks import with_slips
from .watchdog import Watchdog
from .world import World

Play = Callable[[World, Runtime], Awaitable[None]]

_collector = Collector()


@dataclass
class Scenario:
    """A finished scenario. With no finding, it passed."""

    rig: Rig
    finding: Finding | None
    watchdog_tripped: bool
    """The watchdog ended it, so it has a finding."""
    spent: float
    """The real seconds that count against the limit on its case."""


@contextlib.contextmanager
def entered(rig: Rig) -> Iterator[None]:
    """Everything that is patched for a scenario. It all ends with the block."""
    VARIABLES.read_environment()
    take_unfinished()  # those of earlier code are not this scenario's
    with (
        seeded(new_ids=rig.new_ids) as rig.has_drawn,
        _collector.around(rig.core.usage),
        environment(sdk_variables() | rig.variables),
        intercepting(rig.router),
        virtual_time(rig.core.clock),
        guarded(rig),
        rig.loopback.serving(),
    ):
        try:
            start_deferred()
            yield
        finally:
            rig.lives.shut()
            rig.lives.close()
            rig.databases.close()
            leftovers.confine(sdk_variables())


_never_left: list[contextlib.ExitStack] = []


def run_scenario(
    rig: Rig,
    play: Play,
    invariants: Sequence[Invariant] = (requests_are_valid,),
    heartbeat: Callable[[], object] = lambda: None,
) -> Scenario:
    watchdog, core = Watchdog(rig, heartbeat), rig.core
    with contextlib.ExitStack() as stack:
        # Another plugin may have left a loop running in this thread.
        stack.callback(internals.set_running_loop, internals.running_loop())
        internals.set_running_loop(None)
        loop = stack.enter_context(contextlib.closing(new_loop()))
        stack.enter_context(entered(rig))
        stack.enter_context(logs.capturing(rig.historian.records.append))
        finding = _until_aborted(loop, core, watchdog, _judge(rig, play, invariants))
        if isinstance(core.finding, Violation) and not watchdog.tripped and core.verdict_at is None:
            core.finding = watchdog.watching(lambda: judged(rig, core.finding, invariants)) or core.finding
        if core.finding is not None and not watchdog.tripped:
            _until_aborted(loop, core, watchdog, _tear_down_after_abort(rig))
        aborted = core.finding  # whatever the watchdog finds from here on comes after the verdict
        rig.lives.shut()
        if rig.launcher.is_remote or not rig.launcher.is_disposable:
            _until_aborted(loop, core, watchdog, _drain(rig))
        if rig.launcher.is_disposable:  # no thread may run unguarded until this process is killed
            rig.lives.close()
            rig.databases.close()
            _never_left.append(stack.pop_all())
    return Scenario(rig, aborted or finding, aborted is not None and watchdog.tripped, watchdog.spent)


def _until_aborted(
    loop: asyncio.AbstractEventLoop, core: Core, watchdog: Watchdog, work: Coroutine[Any, Any, Finding | None]
) -> Finding | None:
    task = loop.create_task(work)
    core.on_abort = lambda: loop.call_soon_threadsafe(task.cancel)
    try:
        return watchdog.watching(lambda: loop.run_until_complete(task))
    finally:
        core.on_abort = lambda: None


async def _judge(rig: Rig, play: Play, invariants: Sequence[Invariant]) -> Finding | None:
    if rig.core.finding is not None:  # a thread from the adapter's import has ended it already
        return None
    finding: Finding | None = None
    miswired: Misuse | None = None
    try:
        await play(World(rig), Runtime(rig.lives))
    except Finding as found:
        finding, miswired = found, found if isinstance(found, Misuse) else None
    except (AssertionError, pytest.fail.Exception) as error:  # the second also from pytest.raises
        finding = failed_assertion(error, "the contract's")
    except pytest.skip.Exception as error:
        finding = Unsupported(str(error))
    except Exception as error:
        finding = Misuse(f"The contract raised {describe_error(error)}, at {blamed_line(error)}")
    finding = rig.provider.ran_out or miswired or finding or unreached_fault(rig)
    finding = with_slips(rig, rig.aliases.fair(finding, rig.points.rules))
    finding = with_questions(rig, within_reach(rig, finding))
    if not isinstance(finding, Misuse | Unproven):
        finding = await take_readings(rig, invariants) or judged(rig, finding, invariants)
        finding = with_slips(rig, finding) if finding is None else within_reach(rig, finding)
    broken_teardown = await _tear_down(rig)
    return finding or broken_teardown


def unreached_fault(rig: Rig) -> Inconclusive | None:
    for rule in rig.points.rules:
        if not rule.fired and not rule.optional:
            return rule.never_reached()
    if rig.provider.has_unreached_incident and not (rig.points.swept and rig.points.swept.fired):
        return Inconclusive("The runtime never made the request that the provider's script was to fail.")
    return None


async def _tear_down(rig: Rig) -> Finding | None:
    """The timeline ends here: what a runtime does on its way out is no part of the incident."""
    rig.core.verdict_at = len(rig.core.journal)
    findings = [await _tear_down_one(rig, one) for one in reversed(rig.lives.alive())]
    return next(filter(None, findings), None)


async def _tear_down_one(rig: Rig, last: Incarnation) -> Finding | None:
    if last.dead or last.setup is None or last.is_shutting_down or last.driver.teardown is Driver.teardown:
        return None
    interrupted = last.has_calls_in_progress
    World(rig).replica(last.replica).resume()
    await World(rig).calm()
    call = last.call("teardown")
    await rig.core.until(lambda: call.done)
    if call.done and call.outcome.error is not None and not interrupted:
        return Misuse(f"The driver's teardown {call.outcome}")
    return None


async def _tear_down_after_abort(rig: Rig) -> None:
    """The abort has fenced the runtime, but that is no crash, and it may hold something outside."""
    core, last = rig.core, rig.lives.current
    if core.verdict_at is not None or last.is_killed or not (last.setup and last.setup.done):
        return
    if last.setup.outcome.returned and last.driver.teardown is not Driver.teardown:
        core.verdict_at = len(core.journal)
        last.interrupt_all()
        await _drain(rig)
        last.dead = False
        call = last.call("teardown")
        await core.until(lambda: call.done)


async def _drain(rig: Rig) -> None:
    """Let the fenced runtime unwind, so that it frees what it holds at module level."""
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        task.cancel()
    rig.loopback.hang_up()
    await rig.core.sleep(1e-5)
    patience = 1 if rig.core.clock.is_real else 60
    await rig.core.until(lambda: not rig.lives.is_busy(), patience)
