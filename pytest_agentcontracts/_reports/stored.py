"""The JSON report: the form that users store, and that every later release must still open."""

from __future__ import annotations

import json
from importlib.resources import files
from pathlib import Path
from typing import Any

from .._files import read_text
from .._kernel.text import clip
from .._kernel.verdicts import Misuse
from .report import Report

SCHEMA = 1

_RESULT_DEFAULTS = {"edition": 1, "step": None, "check": None} | dict.fromkeys(
    ["rule", "incident", "fix", "reference", "source"], ""
)


def schema_text() -> str:
    return files(__package__).joinpath("report.schema.json").read_text(encoding="utf-8")


def to_json(report: Report) -> str:
    document = {
        "schema": SCHEMA,
        "run": report.run,
        "problems": report.problems,
        "remarks": report.all_remarks,
        "drivers": report.drivers,
        "commands": report.commands,
        "results": report.results,
    }
    return json.dumps(document, indent=1, ensure_ascii=False) + "\n"


def read_report(path: Path) -> Report:
    document = _parsed(path)
    _check(document, path)
    report = Report(
        run=document.get("run", {}),
        drivers=document.get("drivers", []),
        results=[_RESULT_DEFAULTS | result for result in document["results"]],
        commands=document.get("commands", {}),
        problems=document.get("problems", []),
        remarks=document.get("remarks", []),
    )
    if report.run.get("passed") and "failed" not in report.run:
        # Earlier releases wrote `passed` whenever pytest's status was 0, even if nothing had been judged.
        report.run |= {"passed": report.judged and not report.run.get("interrupted"), "failed": False}
    return report


def _parsed(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except OSError as error:
        raise Misuse(f"The report {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise _no_report(path, f"it is not JSON ({error})") from None


def _check(document: Any, path: Path) -> None:
    import jsonschema  # slow to import, and writing a report does not need it

    schema = document.get("schema") if isinstance(document, dict) else None
    if type(schema) is not int:
        raise _no_report(path, 'it has no "schema" number')
    if schema > SCHEMA:
        raise Misuse(
            f"The report {path} has schema {schema}, and this release reads up to {SCHEMA}: "
            "upgrade pytest-agentcontracts."
        )
    validator = jsonschema.Draft202012Validator(json.loads(schema_text()))
    if flaw := next(validator.iter_errors(document), None):
        raise _no_report(path, f"at {flaw.json_path}, {clip(flaw.message, 160)}")


def _no_report(path: Path, cause: str) -> Misuse:
    return Misuse(f"{path} is not a report: {cause}. pytest --agent-report FILE.json writes one.")
