"""``agentcontracts serve``: the scripted provider on a port, in real time, for trying a client by hand."""

from __future__ import annotations

import contextlib
import runpy
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._kernel.text import describe_error
from .._kernel.verdicts import Misuse

if TYPE_CHECKING:
    from .._engine.world import World

FOR_EVER = 10**8


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("serve", help="serve a script of replies and faults on 127.0.0.1")
    parser.add_argument("script", type=Path, help='a Python file that sets SCRIPT = [error(500), says("Hi")]')
    parser.add_argument("--port", type=int, default=0, help="default: a free one")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    from .._engine.rig import Rig
    from .._engine.scenario import run_scenario
    from .._http import endpoint
    from .._kernel.timeouts import Timeouts
    from .._runtimes.driver import Driver
    from .._runtimes.incarnation import OnThreads

    script = _read(options.script)
    try:
        endpoint.listen_on(options.port)
    except (OSError, OverflowError) as error:
        raise Misuse(f"Port {options.port} cannot be used: {error}.") from None
    anyone = type("AnyClient", (Driver,), {})
    rig = Rig(OnThreads(anyone), timeouts=Timeouts(real=FOR_EVER, real_clock=True))
    rig.core.usage.max_requests = FOR_EVER
    rig.provider.script(*script)
    with contextlib.suppress(KeyboardInterrupt):  # otherwise only a limit ends it
        raise Misuse(str(run_scenario(rig, _print_timeline).finding))


def _read(path: Path) -> list[Any]:
    if not path.is_file():
        raise Misuse(f"The script {path} is no file.")
    try:
        script = runpy.run_path(str(path)).get("SCRIPT")
    except Exception as error:
        raise Misuse(f"The script {path} failed: {describe_error(error)}") from None
    if not isinstance(script, list | tuple):
        raise Misuse(f'{path} has to set SCRIPT to a list, such as [error(500), forever(says("Hi"))].')
    return list(script)


async def _print_timeline(world: World, runtime: object) -> None:
    from .._engine.result import clean
    from .._wires.registry import sdk_variables

    for name, value in sdk_variables().items():
        if name.endswith(("BASE_URL", "API_KEY")):
            print(f"export {name}={value}", flush=True)
    last = None
    while True:
        await world.until(lambda: world.journal.last is not last)  # noqa: B023
        for last in world.journal.events(after=last):  # noqa: B020
            if not last.quiet or last.fault:
                print(f"{last.time:9.3f}  {last.point:16}  {clean(last.story())}", flush=True)
