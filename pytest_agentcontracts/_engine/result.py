"""One verdict as plain data, so that it can be sent between processes and stored in reports."""

from __future__ import annotations

import json
import textwrap
from typing import Literal, NotRequired, TypedDict

from .._kernel.checks import name_of
from .._kernel.core import Core
from .._kernel.event import Event
from .._kernel.secrets import redact
from .._kernel.text import printable, scrub
from .._kernel.verdicts import Finding, Level, Verdict, Violation
from .contract import Notes

MAX_TIMELINE = 200
"""A longer timeline is cut to its beginning, and the lines around the marked one or else its end."""

QUOTED_REQUESTS, REQUEST_END = 3, 2000
"""How many requests before an offence keep their body, and the characters kept at each end of a long one."""


class Line(TypedDict):
    time: float
    point: str
    detail: str
    incarnation: int
    offending: NotRequired[bool]
    request: NotRequired[str]


class Explored(TypedDict, total=False):
    seed: int
    schedules: list[str]  # fingerprints, which a report replaces by their number
    distinct: int
    set_aside: int
    token: str
    faults: int
    nondeterministic: bool
    contract: str
    also: dict[str, str]


class Standing(TypedDict):
    """A result compared with the baseline. An entry is stale if its case is no longer violated."""

    state: Literal["new", "known", "stale"]
    reason: str
    changed: NotRequired[str]  # for a listed case that is new because another check fails: what changed


class Result(TypedDict):
    id: str
    case: str | None
    driver: str
    level: Level
    verdict: Verdict
    message: str
    timeline: list[Line]
    edition: int
    rule: str
    incident: str
    fix: str
    reference: str
    source: str
    step: str | None
    scenarios: int
    check: str | None
    other_checks: NotRequired[dict[str, str | None]]  # what else fails, each with its step of the sweep
    declaration: NotRequired[str]  # the line that would get an unsupported case judged
    exploration: NotRequired[Explored]
    baseline: NotRequired[Standing]


def clean(text: str) -> str:
    return printable(scrub(text))


def make_result(
    *,
    id: str,
    case: str | None,
    driver: str,
    level: Level,
    edition: int,
    notes: Notes,
    finding: Finding | None,
    core: Core | None = None,
    step: str | None = None,
    scenarios: int = 0,
) -> Result:
    result = Result(
        id=id,
        case=case,
        driver=driver,
        level=level,
        verdict="passed" if finding is None else finding.verdict,
        message="" if finding is None else clean(str(finding)),
        timeline=[] if core is None else timeline(core, finding),
        edition=edition,
        rule=notes.rule,
        incident=notes.incident,
        fix=notes.fix,
        reference=notes.reference,
        source=notes.source,
        step=step,
        scenarios=scenarios,
        check=name_of(finding) if isinstance(finding, Violation) else None,
    )
    if isinstance(finding, Violation) and finding.hides is not None:
        result["other_checks"] = {name_of(finding.hides): step}
    return result


def timeline(core: Core, finding: Finding | None) -> list[Line]:
    offence = finding.at if finding else None
    events = list(core.journal)[: core.verdict_at]
    shown = [event for event in events if not event.quiet or event.fault or event is offence]
    if isinstance(finding, Violation) and offence not in shown and shown:
        offence = shown[-1]
    before = [one for one in shown if one.seq <= offence.seq] if offence else []
    asked = [one for one in before if one.point.endswith(".request") and "request" in one.data]
    quoted = asked[-QUOTED_REQUESTS:]

    def line(event: Event) -> Line:
        return _line_of(event, event is offence, event in quoted)

    if len(shown) <= MAX_TIMELINE:
        return [line(event) for event in shown]
    half = MAX_TIMELINE // 2
    end = max(MAX_TIMELINE, min(len(shown), shown.index(offence) + 10) if offence in shown else len(shown))
    gaps = [(half, end - half), (end, len(shown))]
    lines = [line(event) for event in shown[:half] + shown[end - half : end]]
    for position, (start, stop) in zip((MAX_TIMELINE, half), reversed(gaps), strict=True):
        if stop > start:
            gap = _line_of(shown[start], False, False)
            lines.insert(position, {**gap, "point": "…", "detail": f"{stop - start} more lines"})
    return lines


def _line_of(event: Event, is_offending: bool, with_request: bool) -> Line:
    detail = clean(event.story()).replace("\n", "\\n")
    line = Line(time=round(event.time, 3), point=event.point, detail=detail, incarnation=event.incarnation)
    if is_offending:
        line["offending"] = True
    if with_request and (body := getattr(event.data["request"], "body", None)):
        text, margin = json.dumps(body, indent=1, ensure_ascii=False, default=repr), 2 * REQUEST_END
        if len(text) > 2 * margin:  # cleaned before it is cut, so that no secret is cut
            text = f"{clean(text[:margin])[:REQUEST_END]}\n…\n{clean(text[-margin:])[-REQUEST_END:]}"
        line["request"] = clean(text)
    return line


def title(result: Result) -> str:
    return result["id"] if result["case"] is None else f"{result['id']}[{result['case']}]"


def suite_of(result: Result) -> str:
    return result["id"].partition(".")[0]


def is_exploration(result: Result) -> bool:
    return result["id"].endswith(".explore")


def baseline_state(result: Result) -> str | None:
    return result["baseline"]["state"] if "baseline" in result else None


def checks_of(result: Result) -> dict[str, str | None]:
    """Each check that a violated case fails, with the step of the sweep at which it does."""
    return {result["check"]: result["step"], **result.get("other_checks", {})} if result["check"] else {}


def change_of(result: Result) -> str:
    """How the case fails otherwise than its entry in the baseline says, if it does."""
    return result["baseline"].get("changed", "") if "baseline" in result else ""


def gist(result: Result) -> str:
    """The message as one line. What was observed comes first, in case the line is cut short."""
    expected, found, observed = result["message"].removeprefix("Expected: ").partition("\nObserved: ")
    return f"{observed} (expected {expected})" if found else result["message"]


def redacted(result: Result) -> Result:
    """A second pass, in pytest's process: it may know secrets that the scenario's process did not."""
    lines = [line | {"detail": redact(line["detail"])} for line in result["timeline"]]
    lines = [line | {"request": redact(line["request"])} if "request" in line else line for line in lines]
    check = result["check"] and redact(result["check"])
    return result | {"message": redact(result["message"]), "timeline": lines, "check": check}


def sort_key(result: Result) -> tuple[str, str, str]:
    return result["id"], result["case"] or "", result["driver"]


def draw(lines: list[Line], *, limit: int = 40) -> str:
    """A timeline for a terminal, with the offending line marked."""
    marked = next((index for index, line in enumerate(lines) if line.get("offending")), len(lines) - 1)
    head = limit // 4
    stop = min(len(lines), max(limit, marked + head))
    start = max(head, stop - (limit - head))
    width = max((len(line["point"]) for line in lines), default=0)

    def rows(some: list[Line]) -> list[str]:
        return [
            f"{'>' if line.get('offending') else ' '} {line['time']:9.3f}  "
            f"{line['point']:{width}}  {line['detail']}"
            for line in some
        ]

    def gap(count: int) -> list[str]:
        return [f"  {'…':>9}  {count} more lines"] if count > 0 else []

    drawn = rows(lines[:head]) + gap(start - head) + rows(lines[start:stop]) + gap(len(lines) - stop)
    return "\n".join(row.rstrip() for row in drawn)


def incident_note(result: Result, command: str | None = None) -> str:
    """What a user reads when a contract does not pass."""
    heading = f"{result['verdict'].upper()} ({result['level']}): {title(result)} on {result['driver']}"
    if baseline_state(result) == "new":
        heading += (
            ", in another way than the baseline says" if change_of(result) else ", and not in the baseline"
        )
    violated = result["verdict"] == "violated"
    at_step = f"At step:  {result['step']}\n" if result["step"] else ""
    notes = [
        ("Incident", result["incident"]),
        ("Source", result["source"]),
        ("Fix", result["fix"]),
        ("See", result["reference"]),
    ]
    parts = [
        f"{heading}\n{labelled('Rule', result['rule'])}" if violated else heading,
        at_step + result["message"],
        draw(result["timeline"]),
        change_of(result),
        "\n".join(labelled(label, text) for label, text in notes if text and violated),
        *_explored(result.get("exploration", {})),
        f"Run just this:\n  {command}" if command else "",
    ]
    return "\n\n".join(filter(None, parts))


def _explored(explored: Explored) -> list[str]:
    if "contract" not in explored:
        return []
    others = [f"  {name}: --agent-replay {token}" for name, token in explored["also"].items()]
    return [
        f"To keep it as a test, paste this into a test file or the adapter's file:\n\n{explored['contract']}",
        "\n".join(["Other schedules broke other rules:", *others]) if others else "",
    ]


def labelled(label: str, text: str) -> str:
    """A paragraph with its label in the margin. A URL is never broken across lines."""
    return textwrap.fill(
        text,
        100,
        initial_indent=f"{label}:".ljust(10),
        subsequent_indent=" " * 10,
        break_long_words=False,
        break_on_hyphens=False,
    )
