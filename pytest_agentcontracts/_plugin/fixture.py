"""``agent_world``: a world for an ordinary test, which is then both the contract and the runtime."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from .._clock.strands import current
from .._engine.result import clean, draw, timeline
from .._engine.scenario import entered, refused_history, unreached_fault
from .._engine.world import World
from .._kernel.secrets import redactor
from .._kernel.verdicts import Finding, Misuse
from .._runtimes.driver import TurnDriver
from .run import usage_errors


def world_for(request: pytest.FixtureRequest) -> Iterator[World]:
    world = World(_driver_for(request.node), driverless=True)
    hooks = _Hooks(world)
    request.config.pluginmanager.register(hooks)
    try:
        with entered(world):
            current().owner = world.living()
            yield world
    finally:
        current().owner = None
        request.config.pluginmanager.unregister(hooks)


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


class _Hooks:
    def __init__(self, world: World) -> None:
        self._world = world

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> bool | None:
        """Runs an async test that no other plugin has taken on."""
        if not inspect.iscoroutinefunction(pyfuncitem.obj):
            return None
        names = pyfuncitem._fixtureinfo.argnames
        loop = asyncio.Runner(loop_factory=asyncio.SelectorEventLoop)
        with loop:
            loop.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        world = self._world
        try:
            result = yield
        except (pytest.skip.Exception, pytest.xfail.Exception, pytest.exit.Exception, KeyboardInterrupt):
            raise
        except BaseException as error:
            cause = world.finding or world.provider.ran_out or _strayed(world)
            cause = cause or (error if isinstance(error, Finding) else None)
            if cause is None:
                item.add_report_section("call", "agent timeline", redactor()(draw(timeline(world, None))))
                raise
        else:
            cause = (
                world.finding or world.provider.ran_out or refused_history(world) or unreached_fault(world)
            )
            if cause is None:
                return result
        message = f"{clean(str(cause))}\n\n{draw(timeline(world, cause))}".strip()
        raise pytest.fail.Exception(redactor()(message), pytrace=False) from None


def _strayed(world: World) -> Misuse | None:
    refused = world.journal.events("network.refused")
    if not refused or world.journal.requests():
        return None
    return Misuse(
        f"The test tried to reach {refused[0].detail}, which was refused, and not the fake provider. If its "
        "client is built at import, set the ini key agent_env = true. If not, give it "
        "agent_world.provider.base_url."
    )
