"""``agentcontracts list``: the catalogue, a line for each contract or invariant."""

from __future__ import annotations

import shutil
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping
from typing import get_args

from .._engine import registry
from .._engine.contract import Contract
from .._engine.invariant import Invariant
from .._kernel.verdicts import Level


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("list", help="list the contracts")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all")
    parser.add_argument("--level", choices=get_args(Level), help="only the contracts at this level")
    parser.add_argument("--since", type=int, default=0, metavar="EDITION", help="only those that are newer")
    parser.add_argument("--invariants", action="store_true", help="list the suites' invariants instead")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    names = [name for some in options.suites for name in some.replace(",", " ").split()]
    sections = []
    for suite in list(map(registry.named_suite, names)) or registry.suites().values():
        chosen: dict[str, Contract | Invariant] = {
            title: contract
            for name, contract in suite.contracts.items()
            if options.level in (None, contract.level)
            for title in _newer(name, contract, options.since)
        }
        if options.invariants:
            newer = {name: one for name, one in suite.invariants.items() if one.edition > options.since}
            chosen = {name: one for name, one in newer.items() if options.level in (None, one.level)}
        if chosen:
            sections.append(
                "\n".join([f"{suite.name} ({suite.driver.__name__}): {suite.summary}", *_lines(chosen)])
            )
    print("\n\n".join(sections) or "No contract matches.")


def _newer(name: str, contract: Contract, edition: int) -> list[str]:
    """The whole contract if it is newer than this edition, or else those of its cases that are."""
    if contract.edition > edition:
        return [name]
    return [f"{name}[{case}]" for case in contract.cases if contract.edition_of(case) > edition]


def _lines(contracts: Mapping[str, Contract | Invariant]) -> Iterator[str]:
    """A terminal gets lines that fit. A pipe gets each rule whole, for grep."""
    width = max(map(len, contracts))
    for name, contract in contracts.items():
        start, rule = f"  {name:{width}}  {contract.level:6}  ", contract.notes.rule
        if sys.stdout.isatty():
            room = shutil.get_terminal_size().columns - len(start) - 1
            rule = textwrap.shorten(rule, max(room, 20), placeholder="…")
        yield start + rule
