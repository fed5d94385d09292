"""``agentcontracts schema``: the JSON Schema of a report."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from .._reports.stored import schema_text


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    add_parser("schema", help="print the JSON Schema of a report").set_defaults(run=run)


def run(options: Namespace) -> None:
    print(schema_text(), end="")
