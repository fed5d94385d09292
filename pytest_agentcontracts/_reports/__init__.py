"""A run's results, and the files that are made of them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from .._files import write_atomically
from .._kernel.verdicts import Misuse
from .html import report_page
from .markdown import report_markdown
from .report import Report, describe_driver
from .stored import to_json
from .tally import Tally

__all__ = ["Report", "Tally", "check_destination", "describe_driver", "write_report"]

_FORMATS: dict[str, Callable[[Report], str]] = {
    ".json": to_json,
    ".html": report_page,
    ".md": report_markdown,
}


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise Misuse(f"The report {path.name} needs one of these endings: {', '.join(_FORMATS)}.")
    if path.is_dir():
        raise Misuse(f"The report {path} is a folder: name a file.")


def write_report(report: Report, path: Path) -> None:
    write_atomically(path, _FORMATS[path.suffix.lower()](report))
