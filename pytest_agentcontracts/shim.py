"""Serves an ordinary Python adapter as a child process, from any interpreter or virtualenv.

pytest --agent-command "other/bin/python -m pytest_agentcontracts.shim my_adapter.py"
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from ._clock import sockets, system
from ._engine import registry
from ._engine.loading import load_drivers
from ._engine.rig import BUILT_IN_FAKES, every_fake
from ._http import endpoint
from ._kernel.fake import Fake
from ._kernel.verdicts import Misuse
from ._runtimes.child import seeding, values
from ._runtimes.child.children import kill_descendants
from ._runtimes.child.confinement import confine_process, confined_import
from ._runtimes.child.importing import CAN_FORK, Import
from ._runtimes.child.pipe import Message
from ._runtimes.child.serving import Channel, live
from ._runtimes.driver import Driver, changed_constants, is_async, kind_of, methods_of
from ._runtimes.profile import Profile

_ENDED = 86
"""The exit status by which a fork says that its incarnation was ended in good order."""


def _serve(channel: Channel, drivers: Sequence[type[Driver]], imported: Import) -> None:
    """Each incarnation is a fork where that is as good as a fresh start. Otherwise there is just one."""
    forks = imported.obstacle() is None
    announced = [_announce(driver) for driver in drivers]
    channel.send(
        {"type": "hello", "protocol": 1, "virtual_time": True, "reusable": forks, "drivers": announced}
    )
    while forks and (fork := os.fork()):
        status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
        kill_descendants(os.getpid())
        if status != _ENDED:
            os._exit(status)
        channel.send({"type": "ended", "clean": True})
    imported.after_fork()
    if (start := channel.receive())["type"] != "start":
        os._exit(0)
    driver = next(driver for driver in drivers if driver.__name__ == start["driver"])
    live(channel, start, driver, _fakes(driver, start))
    os._exit(_ENDED)


def _fakes(driver: type[Driver], start: Message) -> list[type[Fake]]:
    if start["fakes"].keys() <= {fake.name for fake in BUILT_IN_FAKES}:  # which spares importing the suites
        return every_fake([])
    suites = [suite for suite in registry.suites().values() if issubclass(driver, suite.driver)]
    return every_fake(fake for suite in suites for fake in suite.fakes)


def _announce(driver: type[Driver]) -> Message:
    kind = kind_of(driver)
    return {
        "name": driver.__name__,
        "kind": kind.__name__,
        "wire": Profile(driver).wire,
        "features": sorted(driver.features),
        "constants": values.encode(changed_constants(driver)),
        "methods": [name for name in methods_of(kind) if getattr(driver, name) is not getattr(kind, name)],
        "interruptible": is_async(driver),
    }


def main(specs: Sequence[str]) -> None:
    if not specs or "OPENAI_BASE_URL" not in os.environ or sys.stdin.isatty():
        sys.exit(__doc__)
    channel = Channel.on_standard_streams()
    endpoint.use_port(urlsplit(os.environ["OPENAI_BASE_URL"]).port or 0)
    sockets.provider_ports.add(endpoint.port())
    system.adopt_orphans()
    confine_process("", channel.send)  # it reports what it refuses by messages
    seeding.install()
    imported = Import(will_fork=CAN_FORK)
    try:
        with imported.watching(), confined_import():
            drivers = [driver for spec in specs for driver in load_drivers(spec, _named(spec), Path.cwd())]
    except Misuse as problem:
        sys.exit(str(problem))
    _serve(channel, drivers, imported)


def _named(spec: str) -> Mapping[str, Sequence[type[Driver]]]:
    """Looking up the named runtimes imports the suites, which a child that starts so often can spare."""
    return {} if ".py" in spec else registry.runtimes()


if __name__ == "__main__":
    main(sys.argv[1:])
