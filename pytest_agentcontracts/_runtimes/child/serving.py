"""The child's end of the process protocol, for the Python shim and for the harness's own workers."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from ..._clock import internals, preload, sockets
from ..._clock.outside import Pace
from ..._clock.paced import Follower
from ..._clock.patches import virtual_time
from ..._clock.patching import set_environment
from ..._clock.threads import start_deferred
from ..._http.origins import redirected
from ..._kernel import logs
from ..._kernel.fake import Fake
from ..driver import Driver
from ..profile import Profile
from . import seeding, values
from .confinement import confined
from .guest import Guest
from .pipe import Message

_for_good = contextlib.ExitStack()


class Channel:
    """JSON lines to and from the parent."""

    def __init__(self, source: IO[bytes], sink: IO[bytes]) -> None:
        self.source, self._sink, self._sending = source, sink, internals.raw_lock()

    @classmethod
    def on_standard_streams(cls) -> Channel:
        """Takes them over, so that whatever the runtime prints or reads, even from C, stays off them."""
        channel = cls(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        return channel

    def send(self, message: Message) -> None:
        with self._sending:
            self._sink.write(json.dumps(message).encode() + b"\n")
            self._sink.flush()

    def receive(self) -> Message:
        """A parent that has gone is taken to have said ``end``."""
        message: Message = json.loads(self.source.readline() or '{"type": "end"}')
        return message

    def close(self) -> None:
        self.source.close()
        self._sink.close()


def live(
    channel: Channel, start: Message, driver: type[Driver], fakes: Iterable[type[Fake]], codec: Any = values
) -> None:
    """Run one incarnation, from the message ``start`` to the message ``end``."""
    seeding.seed(start.get("incarnation", 1), new_ids=start.get("new_ids", False))
    clock = Follower(Pace(careful=start["careful"]), start["clock"].get(preload.PAGE))
    clock.move_to(start["now"])
    # These are never left: the process ends with the incarnation, and no thread may run unguarded till then.
    _for_good.enter_context(logs.capturing(lambda line: print(line, file=sys.stderr, flush=True)))
    if start["virtual_time"]:
        _for_good.enter_context(virtual_time(clock, date=start["date"]))
    clock.file_times.folders = lambda: [Path(start["tmp_path"])]
    set_environment(upstreams := Profile(driver).upstreams.variables())
    _for_good.enter_context(
        confined(upstreams, lambda host, port: channel.send({"type": "refused", "host": host, "port": port}))
    )
    _for_good.enter_context(redirected(start.get("origins", {})))
    start_deferred()

    def send(message: Message) -> None:
        channel.send(message)
        if message["type"] == "return" and start["virtual_time"]:
            clock.give_way()

    guest = Guest(driver, fakes, start, send, codec)
    while (message := channel.receive())["type"] != "end":
        if message["type"] == "time":
            clock.move_to(message["now"])
            clock.outside.progress = functools.partial(int, message.get("progress", 0))
        elif message["type"] == "settle":
            channel.send(_settle(clock))
        else:
            guest.handle(message)


def _settle(clock: Follower) -> Message:
    waits = clock.settle()
    return {
        "type": "idle",
        "next": clock.next_timer(),
        "connections": sockets.connections(),
        "waits": [asdict(wait) for wait in waits],
        "drew": seeding.has_drawn(),
        "unreached": clock.out_of_reach(),
        "watches": clock.outside.waited,
        "busy": clock.is_computing,
        "remarks": sorted(clock.remarks),
    }
