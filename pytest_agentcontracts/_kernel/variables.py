"""Every value that an environment variable has had in a run, or could be given by a ``.env`` file.

A runtime's keys and addresses come from these, and often from a file that only it loads, in a process of its
own. Redaction and the guard both need to know them.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from .._clock import internals

ENVIRONMENT = "the environment"

_FILE = re.compile(r"(\.env(\..+)?|.+\.env)(?<!\.example)(?<!\.sample)(?<!\.template)")


class Variable(NamedTuple):
    name: str
    value: str
    source: str


class Variables:
    """``seen`` only grows, so a reader can go on from where it was."""

    def __init__(self) -> None:
        self.seen: list[Variable] = []
        self.watchers: list[Callable[[list[Variable]], object]] = []
        """Each is told at once of the values that are new."""
        self._known: set[tuple[str, str]] = set()
        self._environment: object = None
        self._folders: set[Path] = set()

    def note(self, values: Mapping[str, str], source: str = ENVIRONMENT) -> None:
        if new := [Variable(*pair, source) for pair in values.items() if pair not in self._known]:
            self._known.update(values.items())
            self.seen += new
            for watcher in self.watchers:
                watcher(new)

    def read_environment(self) -> None:
        if (environment := internals.raw_environment()) != self._environment:
            self._environment = environment
            self.note(os.environ.copy())

    def read_files(self, folder: Path) -> None:
        """Those in this folder and one level down, and each ``.env`` above it, where loaders look too."""
        if folder in self._folders:
            return
        self._folders.add(folder)
        nearby = [one for entry in _entries(folder) for one in (entry, *_entries(entry))]
        for file in [*nearby, *(above / ".env" for above in folder.parents)]:
            if _FILE.fullmatch(file.name):
                with contextlib.suppress(OSError, ValueError):
                    self.note(dict(_settings_in(file)), os.path.relpath(file))


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _settings_in(file: Path) -> Iterator[tuple[str, str]]:
    if file.is_file():  # a password manager may offer a pipe, which would block
        from dotenv import dotenv_values

        values = dotenv_values(stream=io.StringIO(file.read_text("utf-8-sig", "replace")))
        yield from ((name, value) for name, value in values.items() if value)


VARIABLES = Variables()
