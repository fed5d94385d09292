"""How many of the mutants does exploration catch with no fixed contract?

    python benchmarks/exploration.py [--budget 300] [--seed 0] [--every 1] [SUITE ...]

A mutant counts if a `must` contract catches it, and is explored with that contract's suite. The mutants of
`two_faults` are listed apart. Exits with 1 if the share is below the target, or one of those is missed.
"""

import itertools
import logging
import sys
from argparse import ArgumentParser, Namespace, RawTextHelpFormatter
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import figures

from pytest_agentcontracts import Contract, Suite
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.explore.explorer import Explorer
from pytest_agentcontracts._engine.judge import Judge

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import mutants
from mutants import Mutant, two_faults

TARGET = 0.8
BATCH = 50
CROSSED = ("turn", "stream", "session")
SUITES = registry.suites()


def must_mutants() -> Iterator[tuple[Mutant, Suite, Contract]]:
    for mutant in mutants.everything().values():
        for caught_by in mutant.catches:
            suite = SUITES[caught_by.partition(".")[0]]
            contract = suite.contracts[caught_by.partition("[")[0]]
            if contract.level == "must":
                yield mutant, suite, contract
                break


def scenarios_to_catch(
    mutant: Mutant, suite: Suite, contract: Contract | None, options: Namespace
) -> int | None:
    tried = 0
    # A turn's mistake may be met in generated conversations too, so those get every other batch.
    suites = itertools.cycle([SUITES["cross"], suite] if suite.name in CROSSED else [suite])
    with mutant.drivers() as drivers:
        judge = Judge(mutant.pick(drivers, suite, contract))
        for first, explored in zip(range(0, options.budget, BATCH), suites, strict=False):
            size = min(BATCH, options.budget - first)
            result = Explorer(judge, explored).explore(size, f"{options.seed}/{first}", only_finds=True)
            tried += result["scenarios"]
            if result["verdict"] == "violated":
                return tried
    return None


def measure(mutant: Mutant, suite: Suite, contract: Contract | None, options: Namespace) -> bool:
    count = scenarios_to_catch(mutant, suite, contract, options)
    print(f"{suite.name:8} {mutant.name:64} {count or 'missed':>6}", flush=True)
    return count is not None


def main() -> int:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="default: all, and two_faults")
    parser.add_argument("--budget", type=int, default=300, help="scenarios for each mutant")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth mutant")
    parser.add_argument("--start", type=int, default=0, help="the first of those, counted from 0")
    figures.add_option(parser)
    options = parser.parse_args()
    known = [*SUITES, "two_faults"]
    if unknown := set(options.suites) - set(known):
        parser.error(f"unknown suite {min(unknown)!r}; choose from {', '.join(known)}")
    wanted = options.suites or known
    logging.disable()  # the reference logs each fault that it survives

    caught = defaultdict(list)
    chosen = [one for one in must_mutants() if one[1].name in wanted]
    for mutant, suite, contract in chosen[options.start :: options.every]:
        caught[suite.name].append(measure(mutant, suite, contract, options))
    everything = [one for suite in caught.values() for one in suite]
    paired = [
        measure(mutant, SUITES[two_faults.SUITES[mutant.name]], None, options)
        for mutant in two_faults.MUTANTS
        if "two_faults" in wanted
    ]

    groups = {**{f"`{name}`": results for name, results in caught.items()}, "all": everything}
    rows = [
        [name, f"{sum(one)} of {len(one)} ({sum(one) / len(one):.0%})"] for name, one in groups.items() if one
    ]
    print(table := figures.table(["suite", f"caught within {options.budget:,} scenarios"], rows))
    if options.publish and everything:
        figures.publish("exploration", f"\n\n{table}\n")
    return int(sum(everything) < TARGET * len(everything) or not all(paired))


if __name__ == "__main__":
    sys.exit(main())
