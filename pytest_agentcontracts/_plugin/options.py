"""The command line, and the ini key for each option."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pytest


@dataclass(frozen=True)
class Option:
    name: str
    metavar: str
    help: str
    kind: Literal["one", "many", "flag"] = "one"

    @property
    def key(self) -> str:
        return f"agent_{self.name.replace('-', '_')}"


OPTIONS = [
    Option(
        "runtime",
        "SPEC",
        "the runtime to judge: reference, a file or a module, then an optional :Class",
        "many",
    ),
    Option("command", "CMD", "the runtime to judge, as a command that starts its adapter in another process"),
    Option(
        "acp", "SPEC", "a whole agent to judge: a built-in recipe's name, a recipe's .toml file, or a command"
    ),
    Option(
        "cli",
        "SPEC",
        "a headless agent to judge: a built-in recipe's name, a recipe's .toml file, or a command",
    ),
    Option("suite", "NAMES", "the suites to run, separated by commas (default: all)", "many"),
    Option("level", "must|should", "the lowest level whose violation fails the run (default: must)"),
    Option("report", "FILE", "write a report: .json, .html or .md; repeatable", "many"),
    Option("baseline", "FILE", "the known violations (TOML), which do not fail the run"),
    Option("baseline-update", "", "bring the baseline up to date with this run's verdicts", "flag"),
    Option("edition", "N", "leave out the contracts that are newer than this edition of the catalogue"),
    Option("quick", "", "leave out the costliest cases, as for a pull request", "flag"),
    Option("contract", "ID", "run just this contract, or one case of it: turn.answers; repeatable", "many"),
    Option("step", "STEP", "run just this step of a sweep"),
    Option("explore", "N", "also run N generated scenarios for each driver and suite"),
    Option("seed", "S", "the seed of those scenarios (default: a new one)"),
    Option("replay", "TOKEN", "run just the generated scenario that this token stands for"),
    Option("env", "", "point the SDKs' variables at the fake while test files are imported", "flag"),
    Option("clock", "virtual|real", "whether waits take real time (default: virtual)"),
    Option("real-limit", "SECONDS", "on the real clock, a longer scenario is unsupported (default: 30)"),
    Option("case-limit", "SECONDS", "real time after which a case is stopped, starts aside (default: 120)"),
    Option("timeout", "SECONDS", "real time for which a runtime may spin or block (default: 10)"),
    Option("startup-timeout", "SECONDS", "the same, in an import or in setup (default: 120)"),
]
_KINDS = {option.key: option.kind for option in OPTIONS}


def add_options(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentcontracts", "contracts for agent runtimes")
    for option in OPTIONS:
        shape: dict[str, Any] = {
            "one": {"metavar": option.metavar},
            "many": {"metavar": option.metavar, "action": "append"},
            "flag": {"action": "store_true"},
        }[option.kind]
        group.addoption(f"--agent-{option.name}", dest=option.key, default=None, help=option.help, **shape)
        ini: Any = {"one": ("string", ""), "many": ("linelist", []), "flag": ("bool", False)}[option.kind]
        parser.addini(option.key, option.help, type=ini[0], default=ini[1])


def value(config: pytest.Config, key: str) -> Any:
    """From the command line, or else from the ini file."""
    given = config.getoption(key)
    if given is None and key in RUNTIME_KEYS and names_a_runtime(config):
        return ""
    return given if given is not None else from_ini(config, key)


def from_ini(config: pytest.Config, key: str) -> Any:
    """pytest hands on a list in ``pyproject.toml`` as it is, whatever the key's type."""
    try:
        written = config.getini(key)
    except (AttributeError, TypeError, ValueError, pytest.UsageError) as error:
        if (written := _from_native_toml(config, key)) is None:
            raise pytest.UsageError(f"{key}: {error}") from None
    if isinstance(written, list) and _KINDS[key] != "many":
        raise pytest.UsageError(f"{key} takes one value, not the list {written!r}.")
    if isinstance(written, list) and not all(isinstance(one, str) for one in written):
        raise pytest.UsageError(f"{key} takes a list of strings, not {written!r}.")
    return written


def _from_native_toml(config: pytest.Config, key: str) -> Any:
    """In ``[tool.pytest]`` and ``pytest.toml``, pytest allows a key only one type.

    But a number is as good as its digits, and one name as good as a list of one.
    """
    import tomllib

    if config.inipath is None or config.inipath.suffix != ".toml":
        return None
    tables = tomllib.loads(config.inipath.read_text(encoding="utf-8"))
    written = tables.get("tool", tables).get("pytest", {}).get(key)
    if _KINDS[key] == "one" and type(written) in (int, float):
        return str(written)
    return [written] if _KINDS[key] == "many" and isinstance(written, str) else None


def refuse_misspelt_keys(config: pytest.Config) -> None:
    """pytest only warns of a key that it does not know, and a run without its gate would be green."""
    for key in sorted(config._get_unknown_ini_keys()):  # noqa: SLF001 - there is no public way to list them
        import difflib

        spelling = re.sub(r"[-. ]", "_", key.lower()).strip("_").replace("contracts_", "_")
        if meant := difflib.get_close_matches(spelling, _KINDS, n=1, cutoff=0.85):
            raise pytest.UsageError(f"Unknown configuration key {key!r}. Did you mean {meant[0]!r}?")


def as_given(config: pytest.Config, *names: str) -> list[str]:
    """These options, where the command line has them."""
    words: list[str] = []
    for option in OPTIONS:
        if option.name in names and (given := config.getoption(option.key)) is not None:
            for text in given if option.kind == "many" else [given]:
                words += (
                    [f"--agent-{option.name}"] if option.kind == "flag" else [f"--agent-{option.name}", text]
                )
    return words


def folder_for(config: pytest.Config, key: str) -> Path:
    """A path is relative to where it was written."""
    if config.getoption(key) is None and config.inipath is not None:
        return config.inipath.parent
    return config.invocation_params.dir


RUNTIME_KEYS = ("agent_runtime", "agent_command", "agent_acp", "agent_cli")


def names_a_runtime(config: pytest.Config) -> bool:
    """On the command line, where it takes the place of any in the ini file."""
    return any(config.getoption(key) is not None for key in RUNTIME_KEYS)


def is_asked_for(config: pytest.Config) -> bool:
    return any(config.getoption(option.key) is not None for option in OPTIONS) or any(
        value(config, key) for key in (*RUNTIME_KEYS, "agent_report", "agent_baseline", "agent_env")
    )
