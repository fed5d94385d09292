"""Replaces the last run's reports as soon as a run begins.

A run that is killed, or that cannot import ``conftest.py``, never gets to write its reports. Whoever reads
them next must not find an earlier run's "passed" there.
"""

from __future__ import annotations

import contextlib
import os
from argparse import Namespace
from pathlib import Path

import pytest

from .options import RUNTIME_KEYS, from_ini

_IDLE = (
    "collectonly",
    "setuponly",
    "setupplan",
    "help",
    "version",
    "showfixtures",
    "show_fixtures_per_test",
    "markers",
    "cacheshow",
)
"""With one of these options pytest runs no test."""


def is_idle(options: Namespace) -> bool:
    return any(getattr(options, name, None) for name in _IDLE)


def replace_old_reports(config: pytest.Config, options: Namespace) -> None:
    """This may run before the options are checked, so it passes over whatever is wrong with them."""
    if is_idle(options) or hasattr(config, "workerinput"):
        return
    with contextlib.suppress(OSError, TypeError, ValueError, AttributeError, pytest.UsageError):
        baseline = _paths(config, options, "agent_baseline")
        reports = [path for path in _paths(config, options, "agent_report") if path not in baseline]
        for path in reports:
            _replace(path)
        is_ours = any(getattr(options, key, None) or from_ini(config, key) for key in RUNTIME_KEYS)
        if (reports or is_ours) and (junit := getattr(options, "xmlpath", None)):
            path = config.invocation_params.dir / os.path.expanduser(os.path.expandvars(junit))
            if path.is_file():
                path.resolve().unlink()


def _paths(config: pytest.Config, options: Namespace, key: str) -> list[Path]:
    given = getattr(options, key, None)
    folder = config.inipath.parent if given is None and config.inipath else config.invocation_params.dir
    names = given or from_ini(config, key) or []
    return [
        (folder / os.path.expanduser(one)).resolve() for one in ([names] if isinstance(names, str) else names)
    ]


def _replace(path: Path) -> None:
    from .._kernel.verdicts import Misuse
    from .._reports import check_destination, write_report
    from .._reports.report import unfinished_report

    with contextlib.suppress(OSError, Misuse):
        check_destination(path)
        if path.is_file():
            write_report(unfinished_report(), path)
