"""The whole agents on the scoreboard: what is committed about them, and their part of the page.

Each file in tests/examples/agents/ is one agent. `whole_agents.py` installs and judges them.
"""

from __future__ import annotations

import csv
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from figures import table

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "tests/examples/agents"
VERDICTS = FOLDER / "verdicts.csv"

UNCONFIRMED = "violated on the virtual clock"
"""The verdict of a violation whose waits are too long to repeat it on the real clock."""

Verdicts = dict[str, str]  # by the title of a case


@dataclass(frozen=True)
class Fault:
    contracts: list[str]  # ids, or single cases as id[case]
    what: str
    where: str | None = None  # in the agent's source; needed unless the real clock has repeated it

    def covers(self, title: str) -> bool:
        return title in self.contracts or title.partition("[")[0] in self.contracts


@dataclass(frozen=True)
class Agent:
    name: str  # that of its built-in recipe
    package: str  # for npm, with its version. An SDK's is for pip
    program: str  # under node_modules. An SDK has an adapter here
    clock: str
    faults: Sequence[Fault]
    kind: str = "acp"  # or "cli", or "runtime" for an SDK that bundles an agent
    invariants: Mapping[str, str] = field(default_factory=dict)  # those that it breaks, and how


def load() -> list[Agent]:
    agents = []
    for path in sorted(FOLDER.glob("*.toml")):
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        faults = [Fault(**fault) for fault in fields.pop("faults", [])]
        agents.append(Agent(name=path.stem, faults=faults, **fields))
    return agents


def read_verdicts() -> dict[str, Verdicts]:
    with VERDICTS.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    return {name: {row["contract"]: row[name] for row in rows if row[name]} for name in list(rows[0])[1:]}


def write_verdicts(verdicts: dict[str, Verdicts]) -> None:
    with VERDICTS.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["contract", *verdicts])
        for title in sorted({title for cases in verdicts.values() for title in cases}):
            writer.writerow([title, *(cases.get(title, "") for cases in verdicts.values())])


def violated(verdicts: Verdicts) -> list[str]:
    return sorted(title for title, verdict in verdicts.items() if verdict.startswith("violated"))


def unexplained(agent: Agent, verdicts: Verdicts) -> Iterator[str]:
    """Where an agent's account and its verdicts disagree."""
    for title, verdict in verdicts.items():
        faults = [fault for fault in agent.faults if fault.covers(title)]
        if verdict in ("error", "inconclusive"):
            yield f"{agent.name}: {title} is {verdict}"
        elif verdict.startswith("violated") and len(faults) != 1:
            yield f"{agent.name}: {title} is violated, and has {len(faults)} faults instead of one"
        elif verdict == UNCONFIRMED and not faults[0].where:
            yield f"{agent.name}: {title} was not repeated on the real clock, so trace it to its source"
    for name in (name for fault in agent.faults for name in fault.contracts):
        if not any(name in (title, title.partition("[")[0]) for title in violated(verdicts)):
            yield f"{agent.name}: {name} has a fault, but is not violated"


_INTRODUCTION = """\
## Whole agents

Each was judged unmodified by [its built-in recipe](agents.md), or the SDK by
[an adapter](../examples/claude_agent_sdk/adapter.py), in a network namespace with only loopback, on every
`must` case of `turn`, `stream` and `session` in edition 2.
The invariants were checked on those suites' `must` cases in edition 3, for `qwen-code` only
on a sample, and over ACP on [the `caller` suite](../contracts/caller.md)'s cases that need no sweep.
`python benchmarks/whole_agents.py` installs the agents, judges them and writes this section and
[the list of verdicts](../tests/examples/agents/verdicts.csv). Each
violation was repeated on the real clock, unless that list says that its waits allow only the virtual one.
"""


def scores(agents: Sequence[Agent], verdicts: dict[str, Verdicts]) -> str:
    rows = []
    for agent in agents:
        found, broken = list(verdicts[agent.name].values()), violated(verdicts[agent.name])
        held = f"{found.count('passed')} of {found.count('passed') + len(broken)}"
        how = [f"`{agent.name}`", f"`{agent.package}`", agent.clock]
        rows.append([*how, held, str(found.count("unsupported")), str(len(agent.invariants))])
    heads = ["agent", "package", "clock", "`must`", "unsupported", "broken invariants"]
    return "\n".join([_INTRODUCTION, table(heads, rows)])


def faults(agents: Sequence[Agent], verdicts: dict[str, Verdicts]) -> str:
    rows = [
        [
            f"`{agent.name}`",
            "<br>".join(f"`{title}`" for title in violated(verdicts[agent.name]) if fault.covers(title)),
            fault.what + (f"<br>`{fault.where}`" if fault.where else ""),
        ]
        for agent in agents
        for fault in agent.faults
    ]
    rows += [[f"`{one.name}`", f"`{name}`", how] for one in agents for name, how in one.invariants.items()]
    rows.sort(key=lambda row: row[0])
    return "## Whole agents\n\n" + table(["agent", "violated", "what it does"], rows)
