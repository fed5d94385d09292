"""Which files a run's path arguments cover, and which file an option's runtime is in."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

import pytest

from .._engine.loading import split_spec
from .options import folder_for, names_a_runtime, value


def covers(config: pytest.Config, path: Path) -> bool:
    """Whether pytest was asked to run this path, or a folder that holds it."""
    folder = config.invocation_params.dir
    return any(path.resolve().is_relative_to((folder / argument).resolve()) for argument in config.args)


def file_of(source: str, folder: Path) -> Path | None:
    """The adapter's file, if the source is a file, or a module in this folder."""
    stem = source.replace(".", "/")
    names = (os.path.expanduser(source), f"{stem}.py", f"{stem}/__init__.py")
    paths = (Path(os.path.normpath(folder / name)) for name in names)
    return next((path for path in paths if os.path.isfile(path)), None)


def script_of(command: str, folder: Path) -> Path | None:
    """The adapter's file, if a word of the command names one."""
    words = reversed(shlex.split(command)[1:])
    return next((path for word in words if (path := file_of(split_spec(word)[0], folder))), None)


def file_selected_by(config: pytest.Config, selector: list[str]) -> Path | None:
    """``selector`` is the options that pick one driver, beginning with the one that names the runtime."""
    option, text = selector[:2]
    if option == "--agent-runtime":
        folders = (config.invocation_params.dir, folder_for(config, "agent_runtime"))
        return next((path for folder in folders if (path := file_of(split_spec(text)[0], folder))), None)
    return script_of(text, folder_for(config, "agent_command")) if option == "--agent-command" else None


def is_left_out(config: pytest.Config, adapter: Path | None) -> bool:
    """Whether path arguments leave out a runtime that the ini file names.

    ``pytest tests/unit`` should stay quick, but ``pytest .`` has to run all that ``pytest`` runs. A runtime
    that has no file in the project is taken to be where the ini file is.
    """
    if names_a_runtime(config) or config.args_source != pytest.Config.ArgsSource.ARGS:
        return False
    return not any(covers(config, path) for path in (adapter, folder_for(config, "agent_runtime")) if path)


def runtimes_left_out(config: pytest.Config) -> Iterator[str]:
    for spec in value(config, "agent_runtime"):
        if is_left_out(config, file_of(split_spec(spec)[0], folder_for(config, "agent_runtime"))):
            yield spec
    command = value(config, "agent_command")
    if command and is_left_out(config, script_of(command, folder_for(config, "agent_command"))):
        yield command
    if is_left_out(config, None):
        yield from filter(None, (value(config, "agent_acp"), value(config, "agent_cli")))
