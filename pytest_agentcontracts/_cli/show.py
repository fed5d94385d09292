"""``agentcontracts show``: one contract's or invariant's rule, the incident behind it, and the fix."""

from __future__ import annotations

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from .._engine import registry
from .._engine.invariant import Invariant
from .._engine.result import labelled
from .._engine.suite import Suite
from .._kernel.verdicts import Misuse, unknown
from .pages import since


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("show", help="explain one contract or invariant")
    parser.add_argument("id", metavar="ID", help="such as turn.answers or no_effect_twice")
    parser.add_argument("--source", action="store_true", help="also print the contract's code")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    name = options.id.strip().partition("[")[0].rpartition("::")[2]  # as pasted from a failure
    suites = {name: suite for suite in registry.suites().values() for name in suite.contracts}
    if found := {one: some for one, some in registry.invariants().items() if one.name == name}:
        for one, some in found.items():
            _show_invariant(one, some, with_source=options.source)
        return
    if name not in suites:
        problem = unknown(
            "contract", name, [*suites, *(one.name for one in registry.invariants())], listed=False
        )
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
        "Waives": " ".join(f"{name}: {why}" for name, why in contract.waives.items()),
    }
    print(f"{name} ({contract.level}, {suite.driver.__name__}, since edition {contract.edition})\n")
    _print_facts(facts)
    level = " --agent-level should" if contract.level == "should" else ""
    print(f"\nRun just this:\n  pytest --agent-runtime ADAPTER --agent-contract {name}{level}")
    if options.source:
        print(f"\n{inspect.getsource(contract.function)}", end="")


def _show_invariant(one: Invariant, suites: list[Suite], *, with_source: bool) -> None:
    where = ", ".join(suite.name for suite in suites) or "every suite"
    print(f"{one.name} (an invariant of {where}; {one.level}, since edition {one.edition})\n")
    notes, needs = one.notes, ", ".join(sorted(one.needs))
    _print_facts(
        {
            "Rule": notes.rule,
            "Incident": notes.incident,
            "Fix": notes.fix,
            "See": notes.reference,
            "Needs": needs,
        }
    )
    if with_source:
        print(f"\n{inspect.getsource(one.function)}", end="")


def _print_facts(facts: dict[str, str]) -> None:
    for label, text in facts.items():
        if text:
            print(labelled(label, text))
