"""The venue whose scenarios are played by a template's workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._kernel.verdicts import Inconclusive, Misuse
from ..._runtimes.child import pickled
from ..._runtimes.child.pipe import Ended
from ..._runtimes.driver import Driver
from ..suite import Suite
from ..venue import Order, Played, Venue
from .template import Frozen, Template


class Isolated(Venue):
    """Plays each scenario in a new worker. ``key`` finds the driver there: see ``Loaded.driver``."""

    def __init__(self, driver: type[Driver], template: Template, key: Sequence[str]) -> None:
        self.driver, self._template, self._key = driver, template, key

    def play(self, suite: Suite, order: Order) -> Played:
        for attempt in _attempts(order):
            job = {
                "type": "scenario",
                "driver": self._key,
                "suite": suite.name,
                "order": pickled.pack(attempt),
            }
            try:
                answer = self._template.do(job)
            except (Ended, Frozen) as problem:  # apart, the world survives to say what the runtime did
                kind = Inconclusive if isinstance(problem, Frozen) else Misuse
                played = order.unplayed(suite, kind(f"The scenario could not be finished. {problem}"))
                continue
            except Misuse as problem:
                return order.unplayed(suite, problem)
            if answer["type"] != "crash":
                played = pickled.unpack(answer["played"])
                self._template.preload(answer.get("lazy"))
                break
        return played


def _attempts(order: Order) -> Iterator[Order]:
    if not order.apart:
        yield order
    yield replace(order, apart=True)
