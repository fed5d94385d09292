"""Carries coverage.py's measurement, as ``pytest --cov`` starts it, into the workers and back."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

_OPTIONS = ("source", "source_pkgs", "include", "omit", "branch", "relative_files", "concurrency", "core")
_NOT_HERE = ["no-data-collected", "module-not-imported", "module-not-measured"]
"""Warnings that a process has not run the measured code. Another has, and a project may make them errors."""


def _running() -> Any:
    coverage = sys.modules.get("coverage")
    return coverage.Coverage.current() if coverage else None


def settings() -> dict[str, Any] | None:
    """In pytest's process: the options of the measurement that is running, if one is."""
    if (measurement := _running()) is None:
        return None
    return {name: getattr(measurement.config, name) for name in _OPTIONS if hasattr(measurement.config, name)}


def start(options: dict[str, Any]) -> None:
    import coverage

    if (inherited := _running()) is not None:  # coverage's own support for subprocesses
        inherited.stop()
    measurement = coverage.Coverage(data_file=None, config_file=False)
    for name, value in options.items():
        measurement.set_option(f"run:{name}", value)
    measurement.set_option("run:disable_warnings", _NOT_HERE)
    measurement.start()


def save(folder: Path) -> None:
    """In a worker that is about to be killed."""
    if (measurement := _running()) is not None:
        measurement.stop()
        draft = folder / f"{os.getpid()}.draft"
        draft.write_bytes(measurement.get_data().dumps())
        draft.rename(draft.with_suffix(".measured"))


def collect(folder: Path) -> None:
    """In pytest's process: add what the workers have saved to the measurement that is running."""
    if (measurement := _running()) is None:
        return
    import coverage

    measurement.set_option("run:disable_warnings", sorted({*measurement.config.disable_warnings, *_NOT_HERE}))
    for file in folder.glob("*.measured"):
        theirs = coverage.CoverageData(no_disk=True)
        theirs.loads(file.read_bytes())
        ours, names = measurement.get_data(), theirs.measured_files()
        if theirs.has_arcs():
            ours.add_arcs({name: theirs.arcs(name) for name in names})
        elif names:
            ours.add_lines({name: theirs.lines(name) for name in names})
