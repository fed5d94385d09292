"""The ``agentcontracts`` command. Each subcommand is a module with an ``add_to`` function."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from .._kernel.text import printable
from .._kernel.verdicts import Misuse
from . import compare, init, listing, pages, schema, serve, show

SUBCOMMANDS = [init, listing, show, compare, serve, schema, pages]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int | None = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # `| head` has read enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (Misuse, OSError) as problem:
        print(printable(f"{parser.prog}: {problem}"), file=sys.stderr)
        return 2
    return status or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="agentcontracts",
        description="Contracts for LLM agent runtimes. To run them: pytest --agent-runtime ADAPTER",
    )
    parser.add_argument("--version", action="version", version=version("pytest-agentcontracts"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for subcommand in SUBCOMMANDS:
        subcommand.add_to(commands.add_parser)
    return parser
