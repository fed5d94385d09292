"""The options' values, checked before anything runs."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import get_args

import pytest

from .._baseline.reading import Baseline, read_baseline
from .._baseline.review import Review
from .._engine import registry
from .._engine.explore.schedule import Schedule
from .._kernel.secrets import redact_command
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Level, Misuse, unknown
from .._reports import check_destination
from .options import as_given, folder_for, value

MAX_EXPLORE = 10_000_000
MAX_SECONDS = 1e9
"""As good as endless. Python's own waits overflow not far beyond."""


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.runtimes: list[str] = list(dict.fromkeys(value(config, "agent_runtime")))
        self.command: str = value(config, "agent_command")
        self.agents: dict[str, str] = {kind: value(config, f"agent_{kind}") for kind in ("acp", "cli")}
        self.suites = [
            name for names in value(config, "agent_suite") for name in names.replace(",", " ").split()
        ]
        self.level: Level = self._choice("level", get_args(Level))  # type: ignore[assignment]
        self.reports = [self._path("agent_report", name) for name in value(config, "agent_report")]
        self.baseline_update: bool = value(config, "agent_baseline_update")
        self.baseline = self._baseline()
        self.edition = self._whole_number("edition")
        self.is_quick: bool = value(config, "agent_quick")
        self.contracts: list[str] = value(config, "agent_contract")
        self.step: str | None = value(config, "agent_step") or None
        self.env: bool = value(config, "agent_env")
        self.explore = self._whole_number("explore") or 0
        self.seed, self.has_a_seed = self._seed(), self._whole_number("seed") is not None
        token = value(config, "agent_replay")
        self.replay = Schedule.from_token(token) if token else None
        timeouts = Timeouts(
            step=self._seconds("timeout", Timeouts.step),
            startup=self._seconds("startup_timeout", Timeouts.startup),
            real=self._seconds("real_limit", Timeouts.real),
            real_clock=self._choice("clock", ("virtual", "real")) == "real",
        )
        self.timeouts = replace(timeouts, case=self._seconds("case_limit", timeouts.stretched().case))
        self.timing_options = as_given(
            config, "clock", "real-limit", "case-limit", "timeout", "startup-timeout"
        )
        self.review = self._review()
        for report in self.reports:
            check_destination(report)

    def _review(self) -> Review | None:
        if self.baseline is None:
            return None
        return Review(
            self.baseline,
            self._update_command(),
            one_step=bool(self.step),
            real_clock=self.timeouts.real_clock,
            left_out=self.invariants_left_out(),
        )

    def invariants_left_out(self) -> set[str]:
        """The names of those that are newer than the pinned edition."""
        if (pinned := self.edition) is None:
            return set()
        suites = registry.suites(self.config.hook).values()
        return {name for suite in suites for name, one in suite.invariants.items() if one.edition > pinned}

    def _update_command(self) -> str:
        """Updates the baseline for what this run selects. The ini file supplies the rest, as it does now."""
        has_paths = self.config.args_source == pytest.Config.ArgsSource.ARGS
        options = as_given(
            self.config,
            "runtime",
            "command",
            "acp",
            "cli",
            "suite",
            "baseline",
            "edition",
            "quick",
            "contract",
            "env",
        )
        words = [*(self.config.args if has_paths else ()), *options, *self.timing_options]
        return redact_command(shlex.join(["pytest", *words, "--agent-baseline-update"]))

    def _baseline(self) -> Baseline | None:
        name = value(self.config, "agent_baseline").strip()
        if not name and self.baseline_update:
            raise Misuse("--agent-baseline-update needs a file to write: add --agent-baseline FILE.")
        if not name:
            return None
        path = self._path("agent_baseline", name)
        if path.resolve() in [report.resolve() for report in self.reports]:
            raise Misuse(f"{name} is both the baseline and a report: give the report another name.")
        return read_baseline(path, may_be_new=self.baseline_update)

    def _choice(self, name: str, options: tuple[str, ...]) -> str:
        chosen: str = str(value(self.config, f"agent_{name}") or options[0]).strip()
        if chosen not in options:
            raise unknown(name, chosen, options)
        return chosen

    def _whole_number(self, name: str) -> int | None:
        given = str(value(self.config, f"agent_{name}")).strip()
        if given and not re.fullmatch(r"[0-9][0-9_]{0,19}", given):
            raise Misuse(f"--agent-{name} takes a whole number, not {given!r}.")
        number = int(given.replace("_", "")) if given else None
        if name == "explore" and number and number > MAX_EXPLORE:
            raise Misuse(f"--agent-explore takes at most {MAX_EXPLORE:,}. Run it again with another seed.")
        return number

    def _seed(self) -> int:
        if (given := self._whole_number("seed")) is not None:
            return given
        shared = getattr(self.config, "workerinput", {}).get("testrunuid")  # the same in every xdist worker
        return int(shared[:7] if shared else os.urandom(3).hex(), 16)

    def _path(self, key: str, name: str) -> Path:
        return folder_for(self.config, key) / os.path.expanduser(name)

    def _seconds(self, name: str, default: float) -> float:
        given = value(self.config, f"agent_{name}")
        try:
            seconds = default if given in ("", None) else float(given)
        except ValueError:
            seconds = 0
        if not seconds > 0:
            raise Misuse(
                f"--agent-{name.replace('_', '-')} takes a number of seconds above zero, not {given!r}."
            )
        return min(seconds, MAX_SECONDS)
