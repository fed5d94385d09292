"""``agentcontracts show``: one contract's rule, the incident behind it, and the fix."""

from __future__ import annotations

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from .._engine import registry
from .._engine.result import labelled
from .._kernel.verdicts import Misuse, unknown
from .pages import since


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("show", help="explain one contract")
    parser.add_argument("id", metavar="ID", help="such as turn.answers")
    parser.add_argument("--source", action="store_true", help="also print the contract's code")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    name = options.id.strip().partition("[")[0].rpartition("::")[2]  # as pasted from a failure
    suites = {name: suite for suite in registry.suites().values() for name in suite.contracts}
    if name not in suites:
        problem = unknown("contract", name, suites, listed=False)
        raise Misuse(f"{problem} `agentcontracts list` shows them all.")
    suite, contract = suites[name], suites[name].contracts[name]
    facts = {
        "Rule": contract.notes.rule,
        "Incident": contract.notes.incident,
        "Source": contract.notes.source,
        "Fix": contract.notes.fix,
        "See": contract.notes.reference,
        "Cases": ", ".join(case + since(contract, case) for case in contract.cases),
        "Needs": ", ".join(sorted(suite.needs | contract.needs)),
        "Unless": ", ".join(sorted(contract.unless)),
    }
    print(f"{name} ({contract.level}, {suite.driver.__name__}, since edition {contract.edition})\n")
    for label, text in facts.items():
        if text:
            print(labelled(label, text))
    level = " --agent-level should" if contract.level == "should" else ""
    print(f"\nRun just this:\n  pytest --agent-runtime ADAPTER --agent-contract {name}{level}")
    if options.source:
        print(f"\n{inspect.getsource(contract.function)}", end="")
