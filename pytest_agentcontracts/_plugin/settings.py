"""The options' values, checked before anything runs."""

from __future__ import annotations

from pathlib import Path
from typing import get_args

import pytest

from .._options import Timeouts
from .._reports import check_destination
from .._verdicts import Level, Misuse, unknown
from .options import folder_for, value


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self.runtimes: list[str] = list(dict.fromkeys(value(config, "agent_runtime")))
        self.suites = [
            name for names in value(config, "agent_suite") for name in names.replace(",", " ").split()
        ]
        self.level: Level = self._choice("level", get_args(Level))  # type: ignore[assignment]
        self.reports = [self._path("agent_report", name) for name in value(config, "agent_report")]
        self.contracts: list[str] = value(config, "agent_contract")
        self.step: str | None = value(config, "agent_step") or None
        self.timeouts = Timeouts(
            self._seconds("timeout", Timeouts.step), self._seconds("startup_timeout", Timeouts.startup)
        )
        for report in self.reports:
            check_destination(report)

    def _choice(self, name: str, options: tuple[str, ...]) -> str:
        chosen: str = str(value(self._config, f"agent_{name}") or options[0]).strip()
        if chosen not in options:
            raise unknown(name, chosen, options)
        return chosen

    def _path(self, key: str, name: str) -> Path:
        return folder_for(self._config, key) / Path(name).expanduser()

    def _seconds(self, name: str, default: float) -> float:
        given = value(self._config, f"agent_{name}")
        try:
            seconds = default if given in ("", None) else float(given)
        except ValueError:
            seconds = 0
        if not seconds > 0:
            raise Misuse(
                f"--agent-{name.replace('_', '-')} takes a number of seconds above zero, not {given!r}."
            )
        return seconds
