"""The mutation score of docs/trust.md: mutmut's edits of the reference, with the contracts as the only tests.

    python benchmarks/mutation.py [PREFIX_OR_ID ...]

A run goes on where the last one stopped; edits that are named run again. It exits with 1 if an edit
survives that no file in benchmarks/survivors accounts for. It forks, so it needs a POSIX system.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
import tomllib
from argparse import ArgumentParser, Namespace, RawTextHelpFormatter
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import figures
from mutation_edits import Edit, edits
from mutation_trials import Case, Fork, first_failure, traced_cases

LEDGERS = Path(__file__).parent / "survivors"
Results = dict[str, dict[str, str]]


class Campaign:
    def __init__(self, results: Results, options: Namespace) -> None:
        self.results, self._options = results, options
        self._cases = traced_cases(options.jobs)
        self._kills: dict[str, Counter[str]] = defaultdict(Counter)
        self._running: dict[int, tuple[Edit, Fork]] = {}

    def run(self, chosen: list[Edit]) -> None:
        for number, edit in enumerate(chosen):
            if number % 100 == 0:
                print(f"{number:,} of {len(chosen):,}: {edit.file}", file=sys.stderr)
            if len(self._running) == self._options.jobs:
                self._reap()
            fork = Fork(partial(first_failure, edit, self._cases_for(edit)))
            self._running[fork.pid] = edit, fork
        while self._running:
            self._reap()

    def _cases_for(self, edit: Edit) -> list[Case]:
        """Those that execute the edited statement, the likeliest to fail for their cost first."""
        cases = [case for case in self._cases if case.reaches(edit)]
        if self._options.quick:
            cases = list({case.title: case for case in reversed(cases)}.values())
        before = self.results.get(edit.id, {}).get("by")
        near, far = self._kills[edit.function], self._kills[edit.file]

        def cost(case: Case) -> tuple[bool, float]:
            return case.title != before, case.seconds / (0.1 + 10 * near[case.title] + far[case.title])

        return sorted(cases, key=cost)

    def _reap(self) -> None:
        edit, fork = self._running.pop(os.wait()[0])
        result = self.results[edit.id] = fork.answer() or {"verdict": "died"}
        for place in (edit.function, edit.file):
            self._kills[place][result.get("by", "")] += 1
        draft = self._options.results.with_suffix(".draft")
        draft.write_text(json.dumps(self.results), encoding="utf-8")
        draft.replace(self._options.results)


def sample_of(population: list[Edit], size: int | None) -> list[Edit]:
    """A larger sample holds each smaller one, and a change to one function redraws no other's edits."""
    drawn = sorted((edit.id for edit in population), key=lambda name: hashlib.sha256(name.encode()).digest())
    kept = set(drawn[:size])
    print(f"{len(kept):,} of {len(population):,} edits", file=sys.stderr)
    return [edit for edit in population if edit.id in kept]


def accounted() -> dict[str, str]:
    """The kind of each survivor that has been read."""
    ledgers = [tomllib.loads(path.read_text(encoding="utf-8-sig")) for path in LEDGERS.glob("*.toml")]
    groups = [group for ledger in ledgers for group in ledger.get("survivors", [])]
    return {one: group["kind"] for group in groups for one in group["ids"]}


def report(chosen: list[Edit], results: Results, *, publish: bool) -> bool:
    kinds = accounted()
    ran = [edit for edit in chosen if edit.id in results]
    survivors = [edit for edit in ran if results[edit.id]["verdict"] == "survived"]
    unread = [edit for edit in survivors if edit.id not in kinds]
    for edit in unread:
        print(f"{edit.id}\n{edit.diff()}")
    print(f"\n{len(ran):,} edits ran; {len(chosen) - len(ran):,} are still to run.")
    print("Verdicts:", _tally(Counter(results[edit.id]["verdict"] for edit in ran)))
    print("Survivors:", _tally(Counter(kinds.get(edit.id, "unread") for edit in survivors)))
    violated = sum(results[edit.id]["verdict"] == "violated" for edit in ran)
    total = max(1, len(ran))
    print(f"Score: {violated / total:.1%} violated; {1 - len(survivors) / total:.1%} fail in some way")
    if publish and not unread:
        fates = Counter(kinds[edit.id] if edit in survivors else results[edit.id]["verdict"] for edit in ran)
        figures.publish("mutation", _score(fates, len(ran) - len(survivors)))
    return not unread


FATES = {
    "violated": "`violated`",
    "error": "`error`, as when the runtime could not start or do a plain run",
    "inconclusive": "`inconclusive`",
    "sound": "Survived, *sound*: another choice that a correct runtime may make, such as a constant",
    "outside": "Survived, *outside*: it breaks something that no driver shows, or that cannot fairly be "
    "asked of every runtime",
    "equivalent": "Survived, *equivalent*: nothing changes",
    "gap": "Survived, a *gap*: a mistake that a contract should catch",
}


def _score(fates: Counter[str], failed: int) -> str:
    total, violated = fates.total(), fates["violated"]
    rows = [[FATES.get(fate, fate), str(fates[fate])] for fate in FATES | dict(fates) if fates[fate]]
    return (
        f"\n\nThe contracts find a violation in {violated} of {total} mechanical edits of the reference: "
        f"**{violated / total:.0%}**. They fail in some way on {failed}, or {failed / total:.0%}.\n\n"
        f"{figures.table(['what became of the edit', 'edits'], rows)}\n"
    )


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.most_common()) or "none"


def main() -> int:
    parser = ArgumentParser(description=__doc__, formatter_class=RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="what an edit's id starts with, such as host/; default: all")
    parser.add_argument("--results", type=Path, default=Path(".mutation.json"), help="where they are kept")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--quick", action="store_true", help="run each case on one driver, not on each wire")
    parser.add_argument("--sample", type=int, help="only this many edits, drawn by a hash of their ids")
    parser.add_argument("--list", action="store_true", help="run nothing, and show the unread survivors")
    figures.add_option(parser)
    options = parser.parse_args()
    everything = list(edits())
    for name in options.names:
        if not any(edit.id.startswith(name) for edit in everything):
            print(f"No edit's id starts with {name!r}: its code may have changed.", file=sys.stderr)
    chosen = [edit for edit in everything if edit.id.startswith(tuple(options.names or [""]))]
    chosen = sample_of(chosen, options.sample)
    results = json.loads(options.results.read_text(encoding="utf-8")) if options.results.exists() else {}
    due = [edit for edit in chosen if options.names or edit.id not in results]
    if due and not options.list:
        Campaign(results, options).run(due)
    return int(not chosen or not report(chosen, results, publish=options.publish))


if __name__ == "__main__":
    sys.exit(main())
