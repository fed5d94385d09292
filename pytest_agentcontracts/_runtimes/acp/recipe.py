"""A recipe: how to start an agent, and where the provider's address goes."""

from __future__ import annotations

import math
import os
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from ..._files import read_text
from ..._kernel.verdicts import Misuse, unknown
from ..driver import TurnDriver, constants

BUILT_IN = Path(__file__).with_name("recipes")
EXTRA = ("agent-client-protocol>=1.2,<2", "mcp>=1,<3")
"""What the extra ``acp`` installs."""
ADDRESSES = {"origin", "base_url"}
PLACEHOLDERS = {*ADDRESSES, "api_key", "model", "max_rounds", "timeout", "timeout_ms", "home", "python"}
FEATURES = {"streaming", "sessions", "durable", "approvals", "compaction", "mcp"}
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")
_KEYS = ("command", "env", "files", "authenticate", "side_requests", "install", "real_limit")


@dataclass(frozen=True)
class Recipe:
    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    authenticate: str | None = None
    side_requests: list[str] = field(default_factory=list)
    real_limit: float | None = None
    """Its own default for ``--agent-real-limit``."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Those of the driver, such as ``wire`` and ``max_attempts``."""

    def placeholders(self) -> set[str]:
        texts = (*self.command, *self.env.values(), *self.files.values())
        return {name for text in texts for escaped, name in _PLACEHOLDER.findall(text) if not escaped}


def fill(text: str, values: Mapping[str, str]) -> str:
    """``$${name}`` stands for the text ``${name}``. Any other dollar sign is left alone."""
    return _PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else values[found[2]], text)


def built_in_names() -> list[str]:
    return sorted(file.stem for file in BUILT_IN.glob("*.toml"))


def load(spec: str, folder: Path) -> Recipe:
    """A built-in recipe's name, a recipe's file, or a command. Paths are relative to the folder."""
    spec = spec.strip()
    if spec in built_in_names():
        return _read(BUILT_IN / f"{spec}.toml", None)
    path = folder / os.path.expanduser(spec)
    if spec.lower().endswith(".toml") and (os.path.isfile(path) or len(_split(spec)) == 1):
        if not path.is_file():
            raise Misuse(f"The recipe {spec} does not exist. `agentcontracts init acp` writes one.")
        return _read(path, path.parent)
    if not (words := _split(spec)):
        raise Misuse(
            f"--agent-acp needs a recipe's file, a command, or one of: {', '.join(built_in_names())}."
        )
    hint = str(unknown("recipe", spec, built_in_names())).partition(". ")[2] if len(words) == 1 else ""
    return _checked(Recipe(Path(words[0]).name, _located(words, folder, hint and f"As a recipe: {hint}")))


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise Misuse(f"The command {line!r} cannot be read: {error}.") from None


def _read(path: Path, folder: Path | None) -> Recipe:
    text = read_text(path)
    try:
        return _checked(_from_table(path.stem, tomllib.loads(text), folder))
    except tomllib.TOMLDecodeError as error:
        raise Misuse(f"{path} is not valid TOML: {error}.") from None
    except Misuse as problem:
        raise Misuse(f"{path}: {problem}" if folder else str(problem)) from None


def _from_table(name: str, table: dict[str, Any], folder: Path | None) -> Recipe:
    attributes = ["wire", "features", *constants(TurnDriver)]
    for key in table.keys() - {*_KEYS, *attributes}:
        raise unknown("key", key, [*_KEYS, *attributes])
    if not table.get("command"):
        raise Misuse(
            'It needs a command, such as: command = ["my-agent", "acp"]. That goes above any [table].'
        )
    for key in ("authenticate", "install", "wire"):
        if not isinstance(table.get(key, ""), str):
            raise Misuse(f"`{key}` must be a string, not {table[key]!r}.")
    for feature in set(_strings(table, "features")) - FEATURES:
        raise Misuse(
            f"Over ACP an agent can have the features {', '.join(sorted(FEATURES))}, not {feature!r}."
        )
    if type(limit := table.get("real_limit", 1)) not in (int, float) or not 0 < limit < math.inf:
        raise Misuse(f"`real_limit` must be a number of seconds above 0, not {limit!r}.")
    command = _split(table["command"]) if isinstance(table["command"], str) else _strings(table, "command")
    hint = f"To install it: {table['install']}" if "install" in table else ""
    return Recipe(
        name,
        _located(command or [""], folder, hint),
        env=dict(_texts(table, "env")),
        files=dict(_texts(table, "files")),
        authenticate=table.get("authenticate"),
        side_requests=_strings(table, "side_requests"),
        real_limit=table.get("real_limit"),
        attributes={key: table[key] for key in attributes if key in table},
    )


def _strings(table: dict[str, Any], key: str) -> list[str]:
    given = table.get(key, [])
    if not isinstance(given, list) or not all(isinstance(one, str) for one in given):
        raise Misuse(f"`{key}` must be a list of strings, not {given!r}.")
    return given


def _texts(table: dict[str, Any], key: str) -> Iterator[tuple[str, str]]:
    if not isinstance(given := table.get(key, {}), dict):
        raise Misuse(f"`{key}` must be a table: write [{key}] on a line of its own.")
    for name, value in given.items():
        if isinstance(value, dict):
            raise Misuse(f"In [{key}], {name!r} is a table. A name with a dot in it needs quotes.")
        if not isinstance(value, str | int):
            raise Misuse(f"In [{key}], {name!r} must be a string, not {value!r}.")
        yield name, str(value).lower() if isinstance(value, bool) else str(value)


def _located(words: list[str], folder: Path | None, hint: str) -> list[str]:
    """The agent runs in an empty folder, so the program and any file among its arguments get whole paths."""
    program = sys.executable if words[0] == "${python}" else os.path.expanduser(words[0])
    if (found := shutil.which(folder / program if folder and os.sep in program else program)) is None:
        where = "does not exist, or is not executable" if os.sep in program else "is not on PATH"
        raise Misuse(f"The program {words[0]!r} {where}. {hint}".strip())

    def whole(word: str) -> str:
        is_a_file = folder and re.search(r"[./]", word) and os.path.isfile(folder / word)
        return os.path.abspath(folder / word) if folder and is_a_file else word

    return [os.path.abspath(found), *map(whole, words[1:])]


def _checked(recipe: Recipe) -> Recipe:
    for name in sorted(recipe.placeholders() - PLACEHOLDERS):
        raise Misuse(f"{unknown('placeholder', name, PLACEHOLDERS)} For the text itself, write $${{{name}}}.")
    for name in recipe.files:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or name.startswith(("~", "${")):
            raise Misuse(f"In [files], {name!r} must be a path relative to the fresh HOME, and inside it.")
        if folders := set(path.parents) & set(map(PurePosixPath, recipe.files)):
            raise Misuse(f"In [files], {str(folders.pop())!r} is both a file and a folder.")
    for name in recipe.env:
        if not name or "=" in name or "\0" in name:
            raise Misuse(f"In [env], {name!r} cannot be the name of a variable.")
    if any("\0" in text for text in (*recipe.command, *recipe.env.values())):
        raise Misuse("A command or a variable cannot hold a null character.")
    return recipe
