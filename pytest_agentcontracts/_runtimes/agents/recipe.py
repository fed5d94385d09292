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
from .output import Selector, selector

BUILT_IN = Path(__file__).with_name("recipes")
EXTRA = ("agent-client-protocol>=1.2,<2", "mcp>=1,<3")
"""What the extra ``acp`` installs."""
ADDRESSES = {"origin", "base_url"}
MCP = {"mcp_command", "mcp_url"}
PROMPTS = {"prompt", "prompt_json"}
_OF_A_TURN = {*PROMPTS, "session"}
_PLACEHOLDERS = {
    *ADDRESSES,
    *MCP,
    "api_key",
    "model",
    "max_rounds",
    "timeout",
    "timeout_ms",
    "home",
    "python",
}
_PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")
_KEYS = ("command", "env", "files", "side_requests", "install", "real_limit")
_ATTRIBUTES = ("wire", "features", "max_attempts", "max_rounds", "max_wait", "grace")


@dataclass(frozen=True)
class Kind:
    """How an agent is spoken to, and what only a recipe of this kind may have."""

    name: str
    keys: tuple[str, ...]
    placeholders: frozenset[str]
    features: frozenset[str]
    example: str

    @property
    def option(self) -> str:
        return f"--agent-{self.name}"


_FEATURES = frozenset({"streaming", "sessions", "durable", "compaction", "mcp"})
ACP = Kind("acp", ("authenticate",), frozenset(), _FEATURES | {"approvals"}, '["my-agent", "acp"]')
CLI = Kind(
    "cli",
    ("resume", "stdin", "answer", "failure", "session"),
    frozenset(_OF_A_TURN),
    _FEATURES,
    '["my-agent", "-p", "${prompt}"]',
)
KINDS = (ACP, CLI)


@dataclass(frozen=True)
class Recipe:
    name: str
    command: list[str]
    kind: Kind = ACP
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    authenticate: str | None = None
    side_requests: list[str] = field(default_factory=list)
    real_limit: float | None = None
    """Its own default for ``--agent-real-limit``."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Those of the driver, such as ``wire`` and ``max_attempts``."""
    resume: list[str] = field(default_factory=list)
    stdin: str | None = None
    answer: Selector | None = None
    failures: tuple[Selector, ...] = ()
    session: Selector | None = None

    def placeholders(self) -> set[str]:
        return placeholders_in(
            *self.command, *self.resume, self.stdin or "", *self.env.values(), *self.files.values()
        )


def placeholders_in(*texts: str) -> set[str]:
    return {name for text in texts for escaped, name in _PLACEHOLDER.findall(text) if not escaped}


def fill(text: str, values: Mapping[str, str]) -> str:
    """``$${name}`` stands for the text ``${name}``. Any other dollar sign is left alone."""
    return _PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else values[found[2]], text)


def built_in_names(kind: Kind = ACP) -> list[str]:
    return sorted(file.stem for file in (BUILT_IN / kind.name).glob("*.toml"))


def load(spec: str, folder: Path, kind: Kind = ACP) -> Recipe:
    """A built-in recipe's name, a recipe's file, or a command. Paths are relative to the folder."""
    spec, names = spec.strip(), built_in_names(kind)
    if spec in names:
        return _read(BUILT_IN / kind.name / f"{spec}.toml", None, kind)
    path = folder / os.path.expanduser(spec)
    if spec.lower().endswith(".toml") and (os.path.isfile(path) or len(_split(spec)) == 1):
        if not path.is_file():
            raise Misuse(f"The recipe {spec} does not exist. `agentcontracts init {kind.name}` writes one.")
        return _read(path, path.parent, kind)
    if not (words := _split(spec)):
        raise Misuse(f"{kind.option} needs a recipe's file, a command, or one of: {', '.join(names)}.")
    for other in KINDS:
        if spec in built_in_names(other):
            raise Misuse(f"{spec} is a recipe for {other.option}. {kind.option} has: {', '.join(names)}.")
    hint = str(unknown("recipe", spec, names)).partition(". ")[2] if len(words) == 1 else ""
    return _checked(
        Recipe(Path(words[0]).name, _located(words, folder, hint and f"As a recipe: {hint}"), kind)
    )


def _split(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise Misuse(f"The command {line!r} cannot be read: {error}.") from None


def _read(path: Path, folder: Path | None, kind: Kind) -> Recipe:
    text = read_text(path)
    try:
        return _checked(_from_table(path.stem, tomllib.loads(text), folder, kind))
    except tomllib.TOMLDecodeError as error:
        raise Misuse(f"{path} is not valid TOML: {error}.") from None
    except Misuse as problem:
        raise Misuse(f"{path}: {problem}" if folder else str(problem)) from None


def _from_table(name: str, table: dict[str, Any], folder: Path | None, kind: Kind) -> Recipe:
    attributes = ["wire", "features", *constants(TurnDriver)]
    for key in sorted(table.keys() - {*_KEYS, *kind.keys, *attributes}):
        if other := next((one for one in KINDS if key in one.keys), None):
            raise Misuse(f"`{key}` is for a recipe of {other.option}, and this run has {kind.option}.")
        raise unknown("key", key, [*_KEYS, *kind.keys, *_ATTRIBUTES])
    if not table.get("command"):
        raise Misuse(f"It needs a command, such as: command = {kind.example}. That goes above any [table].")
    for key in ("authenticate", "install", "wire", "stdin"):
        if not isinstance(table.get(key, ""), str):
            raise Misuse(f"`{key}` must be a string, not {table[key]!r}.")
    for feature in set(_strings(table, "features")) - kind.features:
        allowed = ", ".join(sorted(kind.features))
        raise Misuse(f"With {kind.option} an agent can have the features {allowed}, not {feature!r}.")
    if type(limit := table.get("real_limit", 1)) not in (int, float) or not 0 < limit < math.inf:
        raise Misuse(f"`real_limit` must be a number of seconds above 0, not {limit!r}.")
    hint = f"To install it: {table['install']}" if "install" in table else ""

    def command(key: str) -> list[str]:
        words = _split(table[key]) if isinstance(table[key], str) else _strings(table, key)
        if words and words[0].startswith("-"):
            raise Misuse(f"`{key}` is a whole command, so it begins with the program, and not {words[0]!r}.")
        return _located(words or [""], folder, hint)

    failures = table.get("failure", [])
    return Recipe(
        name,
        command("command"),
        kind,
        resume=command("resume") if "resume" in table else [],
        stdin=table.get("stdin"),
        answer=selector("answer", table["answer"]) if "answer" in table else None,
        session=selector("session", table["session"]) if "session" in table else None,
        failures=tuple(
            selector("failure", one) for one in (failures if isinstance(failures, list) else [failures])
        ),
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
        if name in (*_KEYS, *_ATTRIBUTES, *ACP.keys, *CLI.keys) and (
            key == "files" or not isinstance(value, str)
        ):
            raise Misuse(f"`{name}` is below [{key}], and so a part of it. Move it above any [table].")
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
    known = _PLACEHOLDERS | recipe.kind.placeholders
    for name in sorted(recipe.placeholders() - known):
        raise Misuse(f"{unknown('placeholder', name, known)} For the text itself, write $${{{name}}}.")
    if recipe.kind is CLI:
        _check_turns(recipe)
    for name in recipe.files:
        path = PurePosixPath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or name.startswith(("~", "${")):
            raise Misuse(f"In [files], {name!r} must be a path relative to the fresh HOME, and inside it.")
        if folders := set(path.parents) & set(map(PurePosixPath, recipe.files)):
            raise Misuse(f"In [files], {str(folders.pop())!r} is both a file and a folder.")
    for name in recipe.env:
        if not name or "=" in name or "\0" in name:
            raise Misuse(f"In [env], {name!r} cannot be the name of a variable.")
    if any("\0" in text for text in (*recipe.command, *recipe.resume, *recipe.env.values())):
        raise Misuse("A command or a variable cannot hold a null character.")
    return recipe


def _check_turns(recipe: Recipe) -> None:
    for name in sorted(placeholders_in(*recipe.files.values()) & _OF_A_TURN):
        raise Misuse(f"[files] are written once, before any turn, so they cannot hold ${{{name}}}.")
    beside = recipe.stdin or "", *recipe.env.values()
    for key, words in {"command": recipe.command, "resume": recipe.resume}.items():
        if words and recipe.stdin is not None and not placeholders_in(*words, *beside) & PROMPTS:
            raise Misuse(f"Neither `{key}` nor `stdin` has ${{prompt}}, so the agent would not get it.")
    is_given = "session" in placeholders_in(*recipe.command, *beside)
    if "session" in recipe.placeholders() and not is_given and recipe.session is None:
        raise Misuse(
            "`resume` has ${session}, and nothing says what that is. Either put ${session} into `command` "
            'too, or say where the agent prints its own id, such as: session = "session_id".'
        )
    if recipe.session is not None and "session" not in recipe.placeholders():
        raise Misuse("It has `session`, but no `resume` with ${session} that would take that session up.")
