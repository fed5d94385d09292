"""Gives each incarnation a worker of its own, for a scenario that crashes its runtime.

Where the template could not import the user's code for all its forks, each worker imports it again, and with
it the ``conftest.py`` files. Those may well reset the test database, which no restart does. So workers can be
started *early*: they import those files before the scenario begins, and the adapter when their turn comes.
"""

from __future__ import annotations

from collections.abc import Callable

from ..._kernel.verdicts import Misuse
from ..._runtimes.child import pickled
from ..._runtimes.child.bridge import Bridge
from ..._runtimes.child.pipe import Message, Pipe
from ..._runtimes.driver import Driver
from ..._runtimes.incarnation import Incarnation, Launcher
from ..._runtimes.process import Process

USUAL_INCARNATIONS = 3
"""Few scenarios have more. One that does is played again, with as many early workers as it needs."""


class Apart(Launcher):
    is_remote = is_disposable = True

    def __init__(self, driver: type[Driver], new_worker: Callable[[], Pipe], job: Message) -> None:
        super().__init__(driver)
        self._new_worker, self._job = new_worker, {**job, "type": "incarnation"}
        self._early: list[Pipe] = []
        self.launched = 0

    def start_early(self, count: int, patience: float) -> None:
        """One after the other, since two resets at once may deadlock."""
        for _ in range(count):
            self._early.append(pipe := self._new_worker())
            pipe.send({**self._job, "early": True})
            if (answer := pipe.receive(patience) or {}).get("type") != "ready":
                raise Misuse(answer.get("message", "A conftest.py did not finish its import."))

    def launch(self, incarnation: Incarnation) -> Process:
        self.launched += 1
        pipe = self._early.pop(0) if self._early else self._new_worker()
        pipe.send(self._job)
        return Bridge(incarnation, pipe, Pipe.kill, codec=pickled)
