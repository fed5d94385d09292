"""What the harness knows of a driver, of whichever kind: what it declares, and what a probe has seen."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .._services.own.survey import Survey
from .._services.upstreams.declaration import Declared, declared
from .driver import Driver, ModelDriver, TurnDriver
from .service.driver import ServiceDriver


@dataclass(frozen=True)
class Observed:
    """What a runtime has shown in its first turns. It is plain data, since it comes from another process."""

    features: frozenset[str] = frozenset()
    survey: Survey = field(default_factory=Survey)
    wire: str | None = None
    ending_of_a_failure: str | None = None
    """What a whole agent says when it ends a failed turn as if that had succeeded, if it does."""


class Profile:
    """Each fact has a value for every kind of driver, so that no other code has to ask for the kind."""

    def __init__(self, driver: type[Driver], observed: Observed | None = None) -> None:
        self.observed = observed or Observed()
        self.has_turns, self.is_service = issubclass(driver, TurnDriver), issubclass(driver, ServiceDriver)
        model = driver if issubclass(driver, ModelDriver) else ModelDriver
        turns = driver if issubclass(driver, TurnDriver) else TurnDriver
        service = driver if issubclass(driver, ServiceDriver) else ServiceDriver
        self.features = frozenset(driver.features) | self.observed.features
        self.wire = model.wire if model is driver else None
        self.max_attempts = model.max_attempts if model is driver else 0
        self.max_rounds: int = getattr(driver, "max_rounds", model.max_rounds)  # a suite's kind may have one
        self.fallback_wire, self.own_tools = turns.fallback_wire, turns.own_tools
        self.tool_functions, self.migrate, self.env = turns.tool_functions, turns.migrate, service.env
        self.guarded_tools = turns.guarded_tools
        self.has_own_cancel = turns.cancel is not TurnDriver.cancel
        """It has a ``cancel`` that does more than cancel the task of a turn."""
        self.has_shutdown = driver.shutdown is not Driver.shutdown
        self.cancels_by_disconnect = self.is_service and service.cancel is ServiceDriver.cancel
        self._upstreams: Mapping[str, Any] = turns.upstreams

    @functools.cached_property
    def upstreams(self) -> Declared:
        return declared(self._upstreams)

    @property
    def has_a_real_upstream(self) -> bool:
        """What a scenario leaves there outlives it."""
        return any(isinstance(one, str) for one in self._upstreams.values())

    @property
    def needs_a_survey(self) -> bool:
        """It has tools or services of its own, and what they usually do has to be seen first."""
        return bool(self.own_tools or self._upstreams or self.is_service)
