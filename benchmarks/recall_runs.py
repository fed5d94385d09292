"""Runs the catalogue on an adapter, for the recall study."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from virtualenvs import clean_environment

Results = dict[str, dict[str, Any]]


def contract_of(case: str) -> str:
    return case.partition("[")[0]


def judge(adapter: str, only: Iterable[str] = (), python: Path = Path(sys.executable)) -> Results:
    """The results of those contracts or cases, or else of the three suites, by `contract[case]`."""
    chosen = [f"--agent-contract={one}" for one in only] or ["--agent-suite=turn,stream,session"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        options = [f"--agent-runtime={adapter}", "--agent-level=should", f"--agent-report={report}", *chosen]
        run = subprocess.run(
            [python, "-m", "pytest", "-ppytest_agentcontracts", "-pno:cacheprovider", "--tb=line", *options],
            cwd=folder,
            env=clean_environment(Path(folder), {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}),
            capture_output=True,
            text=True,
        )
        if run.returncode not in (0, 1) or not report.exists():
            raise RuntimeError(f"pytest could not judge {adapter}:\n{run.stdout[-3000:]}{run.stderr[-3000:]}")
        results = json.loads(report.read_text(encoding="utf-8"))["results"]
    return {one["id"] + (f"[{one['case']}]" if one["case"] else ""): one for one in results}


def having(verdict: str, results: Results) -> list[str]:
    return [case for case, result in results.items() if result["verdict"] == verdict]
