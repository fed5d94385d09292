"""The runner whose scenarios are played by a template's workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._kernel.verdicts import Inconclusive, Misuse
from ..._runtimes.child import pickled
from ..._runtimes.child.pipe import Ended, Message
from ..._runtimes.driver import Driver
from ..runner import Played, Runner, ScenarioSpec
from ..suite import Suite
from .template import Frozen, Template

_CONFTEST_INTERFERES = (
    "The verdict depends on whether conftest.py is imported again after the crash. So that file, or a module "
    "of yours that it imports, changes what the runtime has stored, as a reset of the test database does. "
    "Move that into pytest_configure or a fixture. If your application does it, each restart loses that data."
)


class Isolated(Runner):
    """Plays each scenario in a new worker. ``key`` finds the driver there: see ``Loaded.driver``."""

    def __init__(self, driver: type[Driver], template: Template, key: Sequence[str]) -> None:
        self.driver, self._template, self._key = driver, template, key

    def play(self, suite: Suite, spec: ScenarioSpec) -> Played:
        """See ``apart`` for why a successor that has imported a ``conftest.py`` is not believed at once."""
        played, late = self._play(suite, spec)
        if late is None or (late["user_code"] and played.verdict in ("passed", "unsupported")):
            return played
        again, _ = self._play(suite, replace(spec, apart=True), early_workers=late["workers"] + 1)
        if not late["user_code"]:
            return again
        if again.verdict in ("passed", "violated") and _outcome(again) != _outcome(played):
            return spec.unplayed(suite, Inconclusive(_CONFTEST_INTERFERES))
        return played

    def _play(
        self, suite: Suite, spec: ScenarioSpec, early_workers: int = 0
    ) -> tuple[Played, Message | None]:
        for attempt in _attempts(spec):
            job = {
                "type": "scenario",
                "driver": self._key,
                "suite": suite.name,
                "order": pickled.pack(attempt),
                "early_workers": early_workers,
            }
            try:
                answer = self._template.do(job)
            except (Ended, Frozen) as problem:  # apart, the world survives to say what the runtime did
                kind = Inconclusive if isinstance(problem, Frozen) else Misuse
                played = spec.unplayed(suite, kind(f"The scenario could not be finished. {problem}"))
                continue
            except Misuse as problem:
                return spec.unplayed(suite, problem), None
            if answer["type"] != "crash":
                self._template.preload(answer.get("lazy"))
                return pickled.unpack(answer["played"]), answer.get("late")
        return played, None


def _outcome(played: Played) -> object:
    return played.verdict, played.result["check"]


def _attempts(spec: ScenarioSpec) -> Iterator[ScenarioSpec]:
    if not spec.apart:
        yield spec
    yield replace(spec, apart=True)
