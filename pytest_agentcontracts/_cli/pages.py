"""``agentcontracts pages``: the catalogue as Markdown, from the contracts' docstrings."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from .._engine import registry
from .._engine.contract import EDITION, Contract
from .._engine.invariant import Invariant
from .._engine.suite import Suite
from .._files import read_text, write_atomically
from .._kernel.verdicts import Misuse
from .._reports.markdown import code, table

_NOTICE = "<!-- Generated from the contracts' docstrings by `agentcontracts pages`. Edit those, not this. -->"


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("pages", help="write the catalogue as Markdown pages")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    written = pages(options.folder)
    for path in written:
        if path.exists() and not read_text(path).startswith(_NOTICE):
            raise Misuse(f"{path} was not written by this command: move it, or choose another folder.")
    for path, text in written.items():
        write_atomically(path, text)
    print(f"Wrote {len(written)} pages in {options.folder}.")


def pages(folder: Path) -> dict[Path, str]:
    suites = list(registry.suites().values())
    parts = {"README": _index(suites), "invariants": _invariants_page(folder)}
    parts |= {suite.name: _suite_page(suite, folder) for suite in suites}
    return {folder / f"{name}.md": "\n\n".join([_NOTICE, *part]) + "\n" for name, part in parts.items()}


def _index(suites: list[Suite]) -> Iterator[str]:
    yield "# The catalogue"
    yield (
        f"Edition {EDITION}. A contract is one incident, scripted, and the rule that must hold through it. "
        "A violation at the level `must` fails the run. One at `should` is shown, and fails it with "
        "`--agent-level should`."
    )
    yield "An incident that has sources is from those public reports. Any other is something that can happen."
    rows = []
    for suite in suites:
        levels = [contract.level for contract in suite.contracts.values()]
        cases = sum(len(contract.cases) or 1 for contract in suite.contracts.values())
        numbers = map(str, [levels.count("must"), levels.count("should"), cases])
        rows.append(
            [f"[{suite.name}]({suite.name}.md)", suite.summary, code(suite.driver.__name__), *numbers]
        )
    yield table(["suite", "about", "driver", "must", "should", "cases"], rows)
    yield "Every scenario is also judged on [the invariants](invariants.md)."
    yield "`agentcontracts list` and `agentcontracts show ID` give the same text in a terminal."


def _invariants_page(folder: Path) -> Iterator[str]:
    yield "# The invariants"
    yield (
        "An invariant is a rule that holds in every scenario. Each is checked after every contract, "
        "step of a sweep and generated scenario of the drivers that its suites judge. [All suites](README.md)"
    )
    by_suites: dict[str, list[Invariant]] = {}
    for one, suites in registry.invariants().items():
        by_suites.setdefault(", ".join(suite.name for suite in suites) or "every suite", []).append(one)
    for names, some in by_suites.items():
        yield f"## In {names}"
        yield table(["invariant", "level", "rule", "fix"], [_invariant_row(one, folder) for one in some])


def _invariant_row(one: Invariant, folder: Path) -> list[str]:
    needs = f", with {_names(one.needs)}" if one.needs else ""
    see = f" See {_link(one.notes.reference, folder)}." if one.notes.reference else ""
    level = f"{one.level}, since edition {one.edition}{needs}"
    return [code(one.name), level, _prose(one.notes.rule), _prose(one.notes.fix) + see]


def _suite_page(suite: Suite, folder: Path) -> Iterator[str]:
    yield f"# The {suite.name} suite"
    needs = f" that declares {_names(suite.needs)}" if suite.needs else ""
    yield f"{suite.summary}. It judges a {code(suite.driver.__name__)}{needs}. [All suites](README.md)"
    rows = [
        [f"[{one.name}](#{name.replace('.', '')})", one.level, _prose(one.notes.rule)]
        for name, one in suite.contracts.items()
    ]
    yield table(["contract", "level", "rule"], rows)
    for name, contract in suite.contracts.items():
        yield f"## {name}"
        yield _prose(contract.notes.rule)
        yield "\n".join(f"- **{label}:** {text}" for label, text in _facts(contract, folder).items() if text)


def _facts(contract: Contract, folder: Path) -> dict[str, str]:
    return {
        "Level": f"{contract.level}, since edition {contract.edition}",
        "Incident": _prose(contract.notes.incident),
        "Source": re.sub(r"https?://\S*[^\s.,;]", r"<\g<0>>", _prose(contract.notes.source)),
        "Fix": _prose(contract.notes.fix),
        "Cases": ", ".join(code(case) + since(contract, case) for case in contract.cases),
        "Needs": _names(contract.needs),
        "Not for a driver with": _names(contract.unless),
        "Waives": " ".join(f"{code(name)}: {_prose(why)}" for name, why in contract.waives.items()),
        "Reference": _link(contract.notes.reference, folder) if contract.notes.reference else "",
        "Code": _link(f"{contract.function.__module__}:{contract.name}", folder),
    }


def since(contract: Contract, case: str) -> str:
    """A remark for a case that is newer than its contract."""
    edition = contract.edition_of(case)
    return f" (since edition {edition})" if edition > contract.edition else ""


def _link(place: str, folder: Path) -> str:
    """To the file of ``module:name``, if the pages' project holds it. A line number would soon be wrong."""
    module, _, name = place.partition(":")
    project, stem = folder.resolve().parent, module.replace(".", "/")
    patterns = [f"{root}{stem}{ending}" for root in ("", "*/") for ending in (".py", "/__init__.py")]
    file = next((found for pattern in patterns for found in sorted(project.glob(pattern))), None)
    if file is None:
        return code(place)
    return (
        f"[{code(name or module)} in {file.name}]({Path(os.path.relpath(file, folder.resolve())).as_posix()})"
    )


def _names(features: frozenset[str]) -> str:
    return ", ".join(map(code, sorted(features)))


def _prose(text: str) -> str:
    """Docstrings mark code with backticks. Outside them, what looks like a tag or emphasis is not."""
    return re.sub(r"(`+).+?\1|[<*]", lambda found: found[0] if found[1] else f"\\{found[0]}", text)
