"""Serves an ordinary Python adapter as a child process, from any interpreter or virtualenv.

pytest --agent-command "other/bin/python -m pytest_agentcontracts.shim my_adapter.py"
"""

from __future__ import annotations

import contextlib
import json
import os
import random
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from ._clock import sockets
from ._clock.paced import Follower
from ._clock.patches import virtual_time
from ._clock.strands import current
from ._engine import registry
from ._engine.loading import load_drivers
from ._http import endpoint
from ._http.guard import loopback_only
from ._kernel import logs
from ._kernel.fake import Fake
from ._kernel.verdicts import Misuse
from ._runtimes.child import values
from ._runtimes.child.guest import Guest, Message
from ._runtimes.driver import Driver, changed_constants, is_async, kind_of, methods_of
from ._services.owner import Owner
from ._services.store import Store
from ._services.tools import Tools


class _Shim:
    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self._messages: Iterator[Message] = map(json.loads, source)
        self._sink, self._sending = sink, threading.Lock()

    def send(self, message: Message) -> None:
        with self._sending:
            self._sink.write(json.dumps(message).encode() + b"\n")
            self._sink.flush()

    def serve(self, drivers: Sequence[type[Driver]]) -> None:
        announced = [_announce(driver) for driver in drivers]
        self.send(
            {"type": "hello", "protocol": 1, "virtual_time": True, "reusable": True, "drivers": announced}
        )
        for start in self._messages:
            driver = next(driver for driver in drivers if driver.__name__ == start["driver"])
            self.send({"type": "ended", "clean": self._live(driver, start)})

    def _live(self, driver: type[Driver], start: Message) -> bool:
        """One incarnation. True if it leaves nothing running."""
        random.seed(0)
        clock = Follower(current())
        clock.move_to(start["now"])
        with (
            virtual_time(clock, date=start["date"]) if start["virtual_time"] else contextlib.nullcontext(),
            loopback_only(lambda host: self.send({"type": "refused", "host": host})),
        ):
            guest = Guest(driver, _fakes(driver, start), start, self.send)
            for message in self._messages:
                if message["type"] == "end":
                    break
                if message["type"] == "time":
                    clock.move_to(message["now"])
                elif message["type"] == "settle":
                    _settle(clock)
                    self.send(
                        {"type": "idle", "next": clock.next_timer(), "connections": sockets.connections()}
                    )
                else:
                    guest.handle(message)
            guest.die()
            if not start["virtual_time"]:
                return False
            _settle(clock)
            clean = not guest.process.is_busy() and not clock.has_stray_timer()
            guest.process.close()
        return clean


def _fakes(driver: type[Driver], start: Message) -> list[type[Fake]]:
    built_in: list[type[Fake]] = [Tools, Store, Owner]
    if start["fakes"].keys() <= {fake.name for fake in built_in}:
        return built_in
    suites = [suite for suite in registry.suites().values() if issubclass(driver, suite.driver)]
    return [*Fake.__subclasses__(), *built_in, *(fake for suite in suites for fake in suite.fakes)]


def _settle(clock: Follower) -> None:
    clock.is_idle = False
    while not clock.is_idle:
        current().park(None)


def _announce(driver: type[Driver]) -> Message:
    kind = kind_of(driver)
    return {
        "name": driver.__name__,
        "kind": kind.__name__,
        "wire": getattr(driver, "wire", None),
        "features": sorted(driver.features),
        "constants": values.encode(changed_constants(driver)),
        "methods": [name for name in methods_of(kind) if getattr(driver, name) is not getattr(kind, name)],
        "interruptible": is_async(driver),
    }


def main(specs: Sequence[str]) -> None:
    if not specs or "OPENAI_BASE_URL" not in os.environ or sys.stdin.isatty():
        sys.exit(__doc__)
    # Whatever the runtime prints or reads, even from C, stays off the protocol.
    shim = _Shim(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    endpoint.use_port(urlsplit(os.environ["OPENAI_BASE_URL"]).port or 0)
    sockets.provider_ports.add(endpoint.port())
    try:
        drivers = [driver for spec in specs for driver in load_drivers(spec, _named(spec), Path.cwd())]
    except Misuse as problem:
        sys.exit(str(problem))
    with logs.capturing(lambda line: print(line, file=sys.stderr, flush=True)):
        shim.serve(drivers)


def _named(spec: str) -> dict[str, Sequence[type[Driver]]]:
    """Looking up the named runtimes imports them all, which a child that starts so often can spare."""
    return {} if ".py" in spec else registry.runtimes()


if __name__ == "__main__":
    main(sys.argv[1:])
