"""Run every example at its pinned versions, and rebuild docs/scoreboard.md and the README's table.

Each file in tests/examples/entries/ is one entry: what to run, and the cause of each violation. Those whose
remedies a failure quotes are in pytest_agentcontracts/_engine/entries/, since they are installed. The
verdicts go to tests/examples/verdicts.csv, which the tests hold the examples to. The pages are not written
while a violation has no cause, or a cause has no violation. Mend the entry, and run this with a bare --only.
"""

from __future__ import annotations

import argparse
import csv
import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import agent_entries
import virtualenvs
from figures import table
from packaging.requirements import Requirement

from pytest_agentcontracts._engine import registry

ROOT = Path(__file__).resolve().parent.parent
ENTRIES = ROOT / "tests/examples/entries", ROOT / "pytest_agentcontracts/_engine/entries"
VERDICTS = ROOT / "tests/examples/verdicts.csv"
PAGE = ROOT / "docs/scoreboard.md"
APPENDIX = ROOT / "docs/appendix/causes.md"
README = ROOT / "README.md"
SUITES = "turn", "stream", "session", "caller"


class Case(NamedTuple):
    title: str  # turn.answers, or turn.retries_are_bounded[500]
    level: str


Verdicts = dict[str, dict[Case, str]]  # by driver


@dataclass(frozen=True)
class Cause:
    contracts: list[str]  # ids, or single cases as id[case]
    where: str  # file:function, in the framework or in this repository
    why: str
    remedy: str | None = None  # what the hardened driver does about it
    by_hardening: bool = False  # a setting that removes another violation brings this one
    needs: Sequence[str] = ()  # these three say when a failure names the remedy
    wires: Sequence[str] = ()
    shown: str = ""

    def covers(self, case: Case) -> bool:
        return case.title in self.contracts or case.title.partition("[")[0] in self.contracts


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    runtimes: list[str]  # pytest's arguments: --agent-runtime=... or --agent-command=...
    drivers: dict[str, str]  # how each is set up, by its name in the report
    defaults: str
    causes: Sequence[Cause] = ()
    packages: Sequence[str] = ()  # Python's, pinned in pyproject.toml or in the virtualenv's folder
    hardened: str | None = None  # one of the drivers
    readme: Mapping[str, str] = field(default_factory=dict)  # the README's rows; the first has `hardened`
    node: str | None = None  # a folder with a package.json, which pins its packages and has a build script
    virtualenv: str | None = None  # a folder with a requirements.txt, which pins its packages
    environment: Mapping[str, str] = field(default_factory=dict)  # for a run in such a virtualenv

    def versions(self) -> dict[str, str]:
        if self.node is None:
            pinned = virtualenvs.pins_in(self.virtualenv) if self.virtualenv else pins()
            return {package: pinned[package] for package in self.packages}
        manifest = json.loads((ROOT / self.node / "package.json").read_text(encoding="utf-8"))
        return {name: pin for name, pin in manifest["dependencies"].items() if not pin.startswith("file:")}

    def results(self, *options: str) -> list[dict[str, Any]]:
        if self.node is not None:
            # npm would keep its copy of the shim, whose version does not change with its source.
            shutil.rmtree(ROOT / self.node / "node_modules/agentcontracts-shim", ignore_errors=True)
            for command in (["npm", "install", "--silent"], ["npm", "run", "--silent", "build"]):
                subprocess.run(command, cwd=ROOT / self.node, check=True)
        if self.virtualenv is None:
            return run_contracts([*self.runtimes, *options])
        python = virtualenvs.install(self.virtualenv)
        with tempfile.TemporaryDirectory() as home:
            environment = virtualenvs.clean_environment(Path(home), self.environment)
            return run_contracts([*self.runtimes, *options], python, environment)

    def sources(self) -> Path:
        """Where the framework's files are, once the entry has run."""
        if self.node is not None:
            return ROOT / self.node / "node_modules"
        return (
            virtualenvs.site_packages(self.virtualenv)
            if self.virtualenv
            else Path(sysconfig.get_path("purelib"))
        )

    def has_tried_hardening(self, cause: Cause, violations: Mapping[Case, list[str]]) -> bool:
        """Each configuration of a driver, such as `Equipped[mcp]`, has parts that the hardened one lacks."""
        drivers = [one for case in filter(cause.covers, violations) for one in violations[case]]
        return self.hardened is not None and any("[" not in driver for driver in drivers)

    def violations(self, verdicts: Verdicts) -> dict[Case, list[str]]:
        """The drivers that violate each case."""
        found: dict[Case, list[str]] = {}
        for driver in self.drivers:
            for case, verdict in verdicts[driver].items():
                if verdict == "violated":
                    found.setdefault(case, []).append(driver)
        return dict(sorted(found.items()))


def load_entries() -> list[Entry]:
    entries = []
    for path in sorted(
        (one for folder in ENTRIES for one in folder.glob("*.toml")), key=lambda one: one.name
    ):
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        causes = [Cause(**cause) for cause in fields.pop("causes", [])]
        entries.append(Entry(name=path.stem, causes=causes, **fields))
    return entries


def pins() -> dict[str, str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    requirements = map(Requirement, project["optional-dependencies"]["examples"])
    return {one.name: str(one.specifier).removeprefix("==") for one in requirements}


def off_pin(entry: Entry) -> Iterator[str]:
    for package in () if entry.virtualenv else entry.packages:
        installed = next((one.version for one in metadata.distributions(name=package)), "missing")
        if installed != pins()[package]:
            yield f"{package} is {installed}, not {pins()[package]}: pip install -e '.[examples]'"


# Running


def run_contracts(
    arguments: Iterable[str], python: Path | None = None, environment: Mapping[str, str] | None = None
) -> list[dict[str, Any]]:
    """The results of a pytest run in a process of its own, as a user would start it."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            python or sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=no",
            "-p",
            "no:cacheprovider",
            *("-pno:langsmith_plugin", "-pno:hypothesispytest"),  # they are slow to load
            *arguments,
        ]
        command.append(f"--agent-report={report}")
        run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        if run.returncode not in (0, 1) or not report.exists():  # 1: there are violations
            raise RuntimeError(f"pytest exited with {run.returncode}:\n{run.stdout}{run.stderr}")
        results: list[dict[str, Any]] = json.loads(report.read_text(encoding="utf-8"))["results"]
    return results


def title_of(result: Mapping[str, Any]) -> str:
    return result["id"] if result["case"] is None else f"{result['id']}[{result['case']}]"


def verdicts_of(results: Iterable[dict[str, Any]]) -> Verdicts:
    verdicts: Verdicts = {}
    for result in results:
        # A violated result has the level of what it broke, but a case has one row for all drivers.
        level = registry.named_suite(result["id"].partition(".")[0]).contracts[result["id"]].level
        verdicts.setdefault(result["driver"], {})[Case(title_of(result), level)] = result["verdict"]
    return verdicts


def unexplained(entry: Entry, verdicts: Verdicts) -> Iterator[str]:
    """Where an entry's account and its verdicts disagree."""
    if missing := [driver for driver in entry.drivers if driver not in verdicts]:
        yield f"{entry.name}: there are no verdicts for {', '.join(missing)}"
        return
    for driver in entry.drivers:
        for case, verdict in verdicts[driver].items():
            if verdict in ("error", "inconclusive"):
                yield f"{driver}: {case.title} is {verdict}"
    violations = entry.violations(verdicts)
    for case in violations:
        if (count := sum(cause.covers(case) for cause in entry.causes)) != 1:
            yield f"{entry.name}: {case.title} is violated, and has {count} causes instead of one"
        is_hidden = entry.hardened and verdicts[entry.hardened].get(case, "unsupported") == "unsupported"
        if is_hidden and next(iter(entry.readme), None) in violations[case]:
            yield f"{entry.name}: {case.title} is violated at the defaults, and not judged when hardened"
    for cause in entry.causes:
        cases = list(filter(cause.covers, violations))
        for name in cause.contracts:
            if not any(name in (case.title, case.title.partition("[")[0]) for case in cases):
                yield f"{entry.name}: {name} has a cause, but no driver violates it"
        # A driver that shows no events has no verdicts in the `caller` suite.
        of_hardened = verdicts[entry.hardened] if entry.hardened else {}
        hardened = {of_hardened.get(case, "unsupported") for case in cases}
        # Another contract's case may pass only because the driver lacks the feature of a broken invariant.
        first = [case for case in cases if case.title.startswith(cause.contracts[0].partition("[")[0])]
        is_tried = any(of_hardened.get(case, "unsupported") != "unsupported" for case in first)
        is_removed = is_tried and hardened - {"unsupported"} == {"passed"}
        if entry.has_tried_hardening(cause, violations) and is_removed != bool(cause.remedy):
            yield f"{entry.name}: {cause.contracts[0]} has a remedy only if the hardened driver passes it"


# The committed verdicts


def read_verdicts() -> Verdicts:
    verdicts: Verdicts = {}
    with VERDICTS.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            case = Case(row.pop("contract"), row.pop("level"))
            for driver in filter(row.get, row):
                verdicts.setdefault(driver, {})[case] = row[driver]
    return verdicts


def write_verdicts(verdicts: Verdicts) -> None:
    with VERDICTS.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["contract", "level", *verdicts])
        for case in sorted({case for cases in verdicts.values() for case in cases}):
            writer.writerow([*case, *(cases.get(case, "") for cases in verdicts.values())])


# The page

INTRODUCTION = """\
# Scoreboard

How agent frameworks fare on the `turn`, `stream`, `session` and `caller` suites, at their defaults and
hardened. Each figure counts cases: those that held, out of those that were judged.
`python benchmarks/scoreboard.py` runs them all and writes this page.

It is no ranking. A driver with more features is judged on more cases, and one cause can break several.
[The appendix](appendix/causes.md) has each driver's settings and each violation's cause.
"""

CAUSES = """\
# The scoreboard's causes

Each violation on [the scoreboard](../scoreboard.md), with its place in the code.
`python benchmarks/scoreboard.py` writes this page.
"""

METHOD = """\
## Method

- **Defaults.** An adapter in [`examples/`](../examples) gives the framework the fake provider, the scripted
  tools and a limit of 12 rounds, and returns the final text.
- **Hardened.** The same driver, with the same features, plus the framework's own settings and short
  callbacks at its public hooks. It patches nothing. More code of your own could remove more violations.
- **Equipped.** The defaults, with every feature that the framework has, in two configurations.
- **Virtualenvs.** A framework whose example has a `requirements.txt` runs in a virtualenv of its own, which
  the command makes with uv. It gets an empty environment and a fresh home folder, and its telemetry is off.
- **Causes.** They are model-labelled, from the framework's source at the pinned version. Some are the
  framework's deliberate choice, and the contract says what that choice costs: `agentcontracts show ID`.
- **False accusations** that turned up here were mended, so the page has none by construction. Expect a few
  on a runtime of a new design.
- **Invariants** are checked in every case. Breaking one is a violation, at the contract's level.
- **Unsupported** cases need a feature that the driver does not declare, or something that its wire lacks.
  They never count as held. No case is inconclusive or an error.
- **The provider is [scripted](provider.md),** and time is virtual. No live service was called. The figures
  say what happens when an incident strikes, and not how often it does.

Every verdict is in [`tests/examples/verdicts.csv`](../tests/examples/verdicts.csv). To add a framework,
write its adapter and a file in [`tests/examples/entries/`](../tests/examples/entries), and run the command:
it lists the violations that still need a cause.
"""


def render(entries: Sequence[Entry], verdicts: Verdicts) -> dict[Path, str]:
    agents = agent_entries.load(), agent_entries.read_verdicts()
    page = [INTRODUCTION, summary(entries, verdicts), METHOD, agent_entries.scores(*agents)]
    causes = [CAUSES, *(section(entry, verdicts) for entry in entries), agent_entries.faults(*agents)]
    return {PAGE: "\n".join(page), APPENDIX: "\n".join(causes)}


def summary(entries: Sequence[Entry], verdicts: Verdicts) -> str:
    rows = [
        [entry.title, f"`{driver}`", setup, *scores(verdicts[driver])]
        for entry in entries
        for driver, setup in entry.drivers.items()
    ]
    return table(["framework", "driver", "set-up", "`must`", "`should`", "unsupported"], rows)


def scores(cases: dict[Case, str]) -> Iterator[str]:
    for level in ("must", "should"):
        found = [verdict for case, verdict in cases.items() if case.level == level]
        yield f"{found.count('passed')} of {found.count('passed') + found.count('violated')}"
    yield str(list(cases.values()).count("unsupported"))


def with_figures(readme: str, entries: Sequence[Entry], verdicts: Verdicts) -> str:
    def musts(driver: str | None) -> str:
        return next(scores(verdicts[driver])) if driver else "not tried"

    rows = [
        [title, musts(driver), musts(None if number else entry.hardened)]
        for entry in entries
        for number, (driver, title) in enumerate(entry.readme.items())
    ]
    new = table(["framework", "defaults", "hardened"], sorted(rows, key=lambda row: row[0].lower()))
    return re.sub(r"\|.*\| defaults \| hardened \|\n(\|.*\n)+", lambda _: new, readme)


def section(entry: Entry, verdicts: Verdicts) -> str:
    versions = ", ".join(f"{package} {pin}" for package, pin in entry.versions().items())
    violations = entry.violations(verdicts)
    rows = [cause_row(entry, cause, violations) for cause in entry.causes]
    parts = [
        f"## {entry.title}\n",
        versions and f"Versions: {versions}.\n",
        entry.defaults,
        table(["violated", "cause", "removed by"], rows) if rows else "",
    ]
    return "\n".join(filter(None, parts))


def cause_row(entry: Entry, cause: Cause, violations: dict[Case, list[str]]) -> list[str]:
    by_drivers: dict[str, list[str]] = {}
    for case in filter(cause.covers, violations):
        at_defaults = [driver for driver in violations[case] if driver != entry.hardened]
        drivers = ", ".join(at_defaults or violations[case])
        by_drivers.setdefault(drivers, []).append(f"`{case.title}` ({case.level})")
    none = "None found" if entry.has_tried_hardening(cause, violations) else "Not tried"
    groups = ["<br>".join([*cases, f"*on {drivers}*"]) for drivers, cases in by_drivers.items()]
    return ["<br>".join(groups), f"{cause.why}<br>`{cause.where}`", cause.remedy or none]


# The command


def missing(entry: Entry, verdicts: Verdicts) -> list[str]:
    """The cases that some driver has no verdict on. A suite in which it has none does not apply to it."""
    found = set()
    for driver in entry.drivers:
        known = {case.title for case in verdicts[driver]}
        for suite in {title.partition(".")[0] for title in known}:
            for name, contract in registry.named_suite(suite).contracts.items():
                found |= {f"{name}[{case}]" if case else name for case in contract.cases or [""]} - known
    return sorted(found)


def stop_on(problems: Iterable[str]) -> None:
    if text := "\n".join(problems):
        sys.exit(f"{text}\nThe pages were not written.")


def write_pages(entries: Sequence[Entry], verdicts: Verdicts) -> None:
    for page, text in render(entries, verdicts).items():
        page.write_text(text, encoding="utf-8")
    README.write_text(with_figures(README.read_text(encoding="utf-8"), entries, verdicts), encoding="utf-8")


def main() -> None:
    entries = load_entries()
    names = [entry.name for entry in entries]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="*", choices=names, help="run these entries, and keep the others' committed verdicts"
    )
    parser.add_argument(
        "--contracts", nargs="*", default=[], help="run these contracts, and keep the others' verdicts"
    )
    parser.add_argument("--missing", action="store_true", help="run the cases that have no verdict yet")
    parser.add_argument("--workers", default="0", help="for pytest's -n")
    options = parser.parse_args()
    only = options.only
    chosen = [entry for entry in entries if only is None or entry.name in only]
    stop_on(problem for entry in chosen for problem in off_pin(entry))
    verdicts = read_verdicts()
    for entry in chosen:
        print(f"Running {entry.name}", flush=True)
        chosen_cases = missing(entry, verdicts) if options.missing else options.contracts
        if options.missing and not chosen_cases:
            continue
        selection = [f"--agent-contract={one}" for one in chosen_cases] or [
            f"--agent-suite={','.join(SUITES)}"
        ]
        for driver, cases in verdicts_of(entry.results(*selection, f"-n{options.workers}")).items():
            verdicts[driver] = verdicts[driver] | cases if chosen_cases else cases
        write_verdicts({one: verdicts[one] for each in entries for one in each.drivers if one in verdicts})
    stop_on(problem for entry in entries for problem in unexplained(entry, verdicts))
    write_pages(entries, verdicts)
    print(f"Wrote {PAGE.relative_to(ROOT)}, the README's table and {VERDICTS.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
