"""``agent_world``: a world for an ordinary test, which is then both the contract and the runtime."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from typing import Any, NoReturn, cast

import pytest

from .._clock.managed import current
from .._engine.checking import judged
from .._engine.invariant import Broken, requests_are_valid
from .._engine.plain_test import PlainWatchdog, PlainWorld
from .._engine.result import clean, draw, timeline
from .._engine.rig import Rig
from .._engine.scenario import entered, unreached_fault
from .._engine.vacuous_checks import with_slips
from .._engine.world import World
from .._kernel import logs
from .._kernel.variables import VARIABLES
from .._kernel.verdicts import Finding, Misuse, Violation
from .._runtimes.child.children import GUARD
from .._runtimes.driver import TurnDriver
from .._runtimes.incarnation import OnThreads
from .run import usage_errors
from .settings import Settings


def world_for(request: pytest.FixtureRequest) -> Iterator[World]:
    with contextlib.ExitStack() as stack:
        if hasattr(request.function, "hypothesis"):
            hooks: object = _ForEachExample(request)
            world = cast("World", hooks)
        else:
            rig = stack.enter_context(_rig_for(request))
            hooks, world = _ForOneTest(rig), PlainWorld(rig)
        request.config.pluginmanager.register(hooks, f"agent_world-{id(hooks)}")
        stack.callback(request.config.pluginmanager.unregister, hooks)
        yield world


@contextlib.contextmanager
def _rig_for(request: pytest.FixtureRequest) -> Iterator[Rig]:
    with usage_errors():
        timeouts = dataclasses.replace(Settings(request.config).timeouts, real_clock=False)
    VARIABLES.read_files(request.config.invocation_params.dir)
    rig = Rig(OnThreads(_driver_for(request.node)), timeouts=timeouts)
    watchdog = PlainWatchdog(rig)
    try:
        with GUARD.shut(), watchdog.able_to_interrupt(), entered(rig):
            current().owner = rig.lives.living()
            with logs.capturing(rig.historian.records.append, lowers_the_level=False):
                yield rig
    finally:
        current().owner = None


def _driver_for(item: pytest.Item) -> type[TurnDriver]:
    """Nothing calls it. It says which wire the test speaks, and whether its tools are async."""

    async def run_async(self: object, prompt: str) -> None: ...
    def run_plain(self: object, prompt: str) -> None: ...

    function = inspect.unwrap(getattr(item, "function", run_plain))
    marker = item.get_closest_marker("agent_wire")
    named = [*marker.args, *marker.kwargs.values()] if marker else []
    members = {
        "run": run_async if inspect.iscoroutinefunction(function) else run_plain,
        "wire": named[0] if named else TurnDriver.wire,
    }
    driver: type[TurnDriver] = type("TheTest", (TurnDriver,), members)
    with usage_errors():
        driver.validate()
    return driver


class _ForOneTest:
    def __init__(self, rig: Rig) -> None:
        self._rig = rig

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """As the test itself begins. If it is async and no other plugin has taken it on, this runs it."""
        self._rig.historian.begin_again_to_read_output()  # pytest empties its capture after the fixtures
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = pyfuncitem._fixtureinfo.argnames  # noqa: SLF001  (pytest has no public way to these)
        _to_its_end(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        with _judging(self._rig, lambda text: item.add_report_section("call", "agent timeline", text)):
            return (yield)


class _ForEachExample:
    """Under ``@given`` each example gets a world of its own. Until then, this stands in for one."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request = request

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(
            f"Under @given each example has its own agent_world, so no other fixture can use its `{name}`. "
            "Build the runtime in the test."
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Generator[None, Any, Any]:
        from hypothesis import note

        handle = pyfuncitem.obj.hypothesis
        test = handle.inner_test

        def in_a_new_world(*args: Any, **kwargs: Any) -> None:
            with _rig_for(self._request) as rig, _judging(rig, note):
                _to_its_end(test(*args, **kwargs | {"agent_world": PlainWorld(rig)}))

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(handle, "inner_test", functools.wraps(test)(in_a_new_world))
            return (yield)


def _to_its_end(test: object) -> None:
    if inspect.iscoroutine(test):
        with asyncio.Runner(loop_factory=asyncio.SelectorEventLoop) as runner:
            runner.run(test)


@contextlib.contextmanager
def _judging(rig: Rig, show_timeline: Callable[[str], object]) -> Iterator[None]:
    """Fail the test with what the world has seen, if that is a better reason than its own."""
    try:
        yield
    except (pytest.skip.Exception, pytest.xfail.Exception, pytest.exit.Exception, KeyboardInterrupt):
        raise
    except BaseException as error:
        cause = rig.core.finding or rig.provider.ran_out or _strayed(rig)
        cause = cause or (error if isinstance(error, Finding) else None)
        cause = with_slips(rig, cause) if cause else None
        if cause is None:
            show_timeline(draw(timeline(rig.core, None)))
            raise
    else:
        cause = (
            rig.core.finding
            or rig.provider.ran_out
            or judged(rig, None, [requests_are_valid])
            or unreached_fault(rig)
        )
        if (cause := with_slips(rig, cause)) is None:
            return
    message = f"{clean(_in_words(cause))}\n\n{draw(timeline(rig.core, cause))}".strip()
    raise pytest.fail.Exception(message, pytrace=False) from None


def _in_words(cause: Finding) -> str:
    found = (cause, *cause.also) if isinstance(cause, Violation) else (cause,)
    return "\n\n".join(
        f"The invariant {one.invariant.name} is broken.\n{one}" if isinstance(one, Broken) else str(one)
        for one in found
    )


def _strayed(rig: Rig) -> Misuse | None:
    refused = rig.core.journal.events("network.refused")
    if not refused or rig.core.journal.requests():
        return None
    return Misuse(
        f"The test tried to reach {refused[0].detail}, which was refused, and not the fake provider. If its "
        "client is built at import, set the ini key agent_env = true. If not, give it "
        "agent_world.provider.base_url."
    )
