"""Choose the cases that `--agent-quick` leaves out, and write them to the suites' costly.txt.

    python benchmarks/quick.py [--times FILE]

Each case is timed on the reference. Then whatever saves the most time for each mutant that it loses
is dropped, until a fifth of the time is left. A mutant counts as caught only by the cases that the tests hold
it to, so the share is a lower bound. `--times` names a JUnit file of such a run, to use or to write.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import figures

from pytest_agentcontracts._engine import registry

sys.path.insert(0, str(figures.ROOT / "tests"))
import mutants

COSTLY = figures.ROOT / "contracts/agentcontracts_suites/costly.txt"
SHARE = 0.2

Cases = frozenset[str]
CONTRACTS = {name: one for suite in registry.suites().values() for name, one in suite.contracts.items()}


def cases_of(title: str) -> Cases:
    cases = CONTRACTS[title].cases if title in CONTRACTS else ()
    return frozenset(f"{title}[{case}]" for case in cases) or frozenset([title])


def must_mutants() -> list[list[Cases]]:
    """For each, the sets of cases that catch it. Of a contract named whole, any case may be the one."""
    found = [
        [cases_of(title) for title in one.catches if CONTRACTS[title.partition("[")[0]].level == "must"]
        for one in mutants.everything().values()
    ]
    return list(filter(None, found))


def times(junit: Path) -> Counter[str]:
    if not junit.exists():
        subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "--agent-runtime=reference", f"--junitxml={junit}"],
            check=True,
        )
    seconds = Counter[str]()
    for case in ElementTree.parse(junit).iter("testcase"):
        seconds[case.attrib["name"]] += float(case.attrib["time"])
    return seconds


def caught(all_mutants: list[list[Cases]], dropped: Cases) -> list[list[Cases]]:
    kept = ([cases for cases in mutant if cases.isdisjoint(dropped)] for mutant in all_mutants)
    return list(filter(None, kept))


def choose(seconds: Counter[str], all_mutants: list[list[Cases]]) -> Cases:
    dropped, left = Cases(), all_mutants
    options = {*map(cases_of, CONTRACTS), *(frozenset([title]) for title in seconds)}

    def worth(option: Cases) -> tuple[float, list[str]]:
        lost = sum(all(not cases.isdisjoint(option) for cases in mutant) for mutant in left)
        return sum(seconds[title] for title in option - dropped) / (lost + 0.2), sorted(option)

    while sum(seconds[title] for title in seconds.keys() - dropped) > SHARE * seconds.total():
        dropped |= max(options, key=worth)
        left = caught(left, dropped)
    return dropped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--times", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        seconds = times(parser.parse_args().times or Path(folder, "junit.xml"))
    all_mutants = must_mutants()
    dropped = choose(seconds, all_mutants)
    whole = [name for name in CONTRACTS if cases_of(name) <= dropped]
    lines = sorted([*whole, *dropped.difference(*map(cases_of, whole))])
    COSTLY.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    count, total = len(caught(all_mutants, dropped)), len(all_mutants)
    share = 1 - sum(seconds[title] for title in dropped) / seconds.total()
    figure = f"{count} of the {total} `must` mutants ({count / total:.0%}) in {share:.0%} of the time"
    print(figure)
    figures.publish("quick", figure)


if __name__ == "__main__":
    main()
