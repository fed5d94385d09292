"""Measure how many of forty public bug reports the catalogue catches, and write docs/recall.md.

    python benchmarks/recall.py run [NAME ...]       # the rebuilt mistakes: 12 minutes of a core for all
    python benchmarks/recall.py releases [NAME ...]  # real releases, before and after a fix
    python benchmarks/recall.py page

The method is in recall/method.md. A report's first result is kept for ever, and a later run renews only its
current one. A violation of a contract that recall/labels.toml does not give for the report is listed under
`others` in recall/results.json. If its rule is about the mistake, add the label and run that report again.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import figures
from recall_page import PAGE, RESULTS, caught_now, page
from recall_reports import Report, build, fixes, labels, reports, survives
from recall_runs import Results, contract_of, having, judge
from uv import find_uv_bin
from virtualenvs import ROOT

Outcome = dict[str, Any]


class Study:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sound: dict[str, Results] = defaultdict(dict)

    def loop(self, *mistaken: Report) -> Path:
        return build(Path(tempfile.mkdtemp(dir=self.folder)), *mistaken)

    def judge(self, driver: str, mistaken: list[Report], only: list[str]) -> Results:
        return judge(f"{self.loop(*mistaken)}/loop_drivers.py:{driver}", only)

    def baseline(self) -> list[str]:
        self.sound["Plain"] = self.judge("Plain", [], [])
        return having("violated", self.sound["Plain"])

    def passed_when_sound(self, driver: str, cases: list[str]) -> list[str]:
        if unknown := [case for case in cases if case not in self.sound[driver]]:
            self.sound[driver] |= self.judge(driver, [], unknown)
        return [case for case in cases if self.sound[driver][case]["verdict"] == "passed"]

    def alone(self, report: Report, only: list[str]) -> Outcome:
        """What those contracts or cases make of the loop with this one mistake."""
        results = self.judge(report.driver, [report], only) if only else {}
        new = self.passed_when_sound(report.driver, having("violated", results))
        about = [case for case in new if contract_of(case) in labels().get(report.name, [])]
        if about:
            return {"caught_by": about[0], "message": results[about[0]]["message"]}
        return {"caught_by": None, "others": new}

    def can_share(self, group: list[Report]) -> bool:
        """Whether one loop can have all these mistakes, so that each of them still shows."""
        if len({report.driver for report in group}) > 1:
            return False
        try:
            loop = self.loop(*group)
        except ValueError:
            return False
        return not any(survives(loop, report) for report in group)

    def groups(self, missed: list[Report]) -> list[list[Report]]:
        groups: list[list[Report]] = []
        for report in missed:
            if group := next((one for one in groups if self.can_share([*one, report])), None):
                group.append(report)
            else:
                groups.append([report])
        return groups

    def outcomes(self, chosen: list[Report]) -> Iterator[tuple[str, Outcome]]:
        missed = []
        for report in chosen:
            if not survives(self.loop(), report) or survives(self.loop(report), report):
                raise RuntimeError(
                    f"The trigger of {report.name} does not tell the mistake from the sound loop"
                )
            outcome = self.alone(report, labels().get(report.name, []))
            if outcome["caught_by"]:
                yield report.name, outcome
            else:
                missed.append(report)
        for group in self.groups(missed):
            driver = group[0].driver
            results = self.judge(driver, group, [])
            failed = [
                case for verdict in ("violated", "inconclusive", "error") for case in having(verdict, results)
            ]
            suspects = self.passed_when_sound(driver, failed)
            for report in group:
                yield report.name, self.alone(report, suspects)


def save(results: dict[str, Any]) -> None:
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def run(results: dict[str, Any], names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder))
        if not names:
            results["baseline"] = study.baseline()
        for name, outcome in study.outcomes([one for one in reports() if one.name in names or not names]):
            print(f"{name}: {outcome['caught_by'] or 'missed'}", flush=True)
            results["first"].setdefault(name, outcome["caught_by"])
            results["current"][name] = outcome
            save(results)


def try_releases(results: dict[str, Any], names: list[str]) -> None:
    """Installs each side of a fix in a virtualenv that is then thrown away, and runs the one case."""
    for fix in (one for one in fixes() if one.name in names or not names):
        with tempfile.TemporaryDirectory() as folder:
            uv, python, sides = find_uv_bin(), Path(folder, "bin/python"), {}
            subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder], check=True)
            for version in fix.versions:
                wanted = [f"{fix.package}=={version}", *fix.beside, "-e", str(ROOT)]
                subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *wanted], check=True)
                result = judge(f"{ROOT}/{fix.adapter}", [fix.case], python)[fix.case]
                sides[version] = {"verdict": result["verdict"], "message": result["message"]}
                print(f"{fix.package} {version}: {fix.case} {result['verdict']}", flush=True)
        results.setdefault("releases", {})[fix.name] = sides
        save(results)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", choices=["run", "releases", "page"])
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    if unknown := set(options.names) - {
        one.name for one in (fixes() if options.job == "releases" else reports())
    }:
        parser.error(f"No report is named {', '.join(sorted(unknown))}")
    results = json.loads(RESULTS.read_text(encoding="utf-8"))
    if options.job == "run":
        run(results, options.names)
    elif options.job == "releases":
        try_releases(results, options.names)
    PAGE.write_text(page(results), encoding="utf-8")
    figures.publish("recall", str(caught_now(results)))


if __name__ == "__main__":
    main()
