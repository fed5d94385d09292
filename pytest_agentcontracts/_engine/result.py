"""One verdict as plain data, so that it can be sent between processes and stored in reports."""

from __future__ import annotations

import json
import textwrap
from dataclasses import replace
from typing import Literal, NotRequired, TypedDict

from .._kernel.checks import name_of
from .._kernel.core import Core
from .._kernel.event import Event
from .._kernel.secrets import redact
from .._kernel.text import printable, scrub
from .._kernel.verdicts import Finding, Level, Verdict, Violation
from .contract import Notes
from .invariant import Broken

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


class Breach(TypedDict):
    """One thing that a case has broken: an invariant, or a check of its contract's."""

    check: str  # its name in a baseline
    way: str
    invariant: str | None
    is_own: bool  # the contract has checked it, so it has the contract's level and notes
    level: Level
    message: str
    rule: str
    incident: str
    fix: str
    reference: str
    source: str
    step: str | None


class Result(TypedDict):
    """A violated one has the level, the message and the notes of the first of its ``breaches``."""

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
    invariants: NotRequired[list[str]]  # the names of those that were broken
    breaches: NotRequired[list[Breach]]  # the costliest first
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
) -> Result:
    found = breaches_of(finding, level, notes)
    finding = found[0][1] if found else finding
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
        step=None,
        scenarios=0,
        check=None,
        invariants=[],
    )
    return _with_breaches(result, [breach for breach, _ in found]) if found else result


def breaches_of(finding: Finding | None, level: Level, notes: Notes) -> list[tuple[Breach, Violation]]:
    """All that a scenario has broken, the costliest first. ``level`` and ``notes`` are its contract's."""

    def breach(violation: Violation) -> Breach:
        invariant = violation.invariant if isinstance(violation, Broken) else None
        unasked = invariant if isinstance(violation, Broken) and not violation.is_own else None
        told = unasked.notes if unasked else notes
        return Breach(
            check=name_of(violation),
            way=violation.way,
            invariant=invariant.name if invariant else None,
            is_own=unasked is None,
            level=unasked.level if unasked else level,
            message=clean(str(violation)),
            rule=told.rule,
            incident=told.incident,
            fix=told.fix,
            reference=told.reference,
            source=told.source,
            step=None,
        )

    violations = (finding, *finding.also) if isinstance(finding, Violation) else ()
    return sorted(((breach(one), one) for one in violations), key=lambda pair: _cost(pair[0]))


def _cost(breach: Breach) -> tuple[bool, bool]:
    """A contract's own check comes after the invariants of its level, as it often fails because of them."""
    return breach["level"] == "should", breach["invariant"] is None


def _with_breaches(result: Result, breaches: list[Breach]) -> Result:
    first, *others = breaches
    result = result | {"breaches": breaches, "level": first["level"], "check": first["check"]}
    for key in ("message", "rule", "incident", "fix", "reference", "source"):
        result[key] = first[key]
    result["invariants"] = list(dict.fromkeys(filter(None, (one["invariant"] for one in breaches))))
    if others:
        result["other_checks"] = {one["check"]: one["step"] for one in others}
    return result


def joined(earlier: Result, later: Result) -> Result:
    """Two violated steps of a sweep as one result. It has the timeline of the costliest breach."""
    by_check = {breach["check"]: breach for breach in earlier["breaches"]}
    for breach in later["breaches"]:
        if breach["is_own"] > by_check.setdefault(breach["check"], breach)["is_own"]:
            by_check[breach["check"]] = breach
    breaches = sorted(by_check.values(), key=_cost)
    shown = earlier if breaches[0]["step"] == earlier["step"] else later
    # Whoever played the step may have added to its message, such as how it was confirmed.
    kept: Result = shown | {"other_checks": {}}
    message = shown["message"] if shown["check"] == breaches[0]["check"] else breaches[0]["message"]
    return _with_breaches(kept, breaches) | {"message": message}


def narrowed(result: Result, checks: list[str]) -> Result:
    """A violation with only these of its breaches."""
    kept = [breach for breach in result["breaches"] if breach["check"] in checks]
    return result if kept == result["breaches"] else _with_breaches(result | {"other_checks": {}}, kept)


def fails_its_own_check(result: Result) -> bool:
    return result["verdict"] == "violated" and any(breach["is_own"] for breach in result["breaches"])


def unasked_invariant(result: Result) -> str | None:
    """The invariant that a violated case is reported for, if that is no check of its contract's."""
    first = next(iter(result.get("breaches", ())), None)
    return first["invariant"] if first and not first["is_own"] else None


def timeline(core: Core, finding: Finding | None) -> list[Line]:
    offence = finding.at if finding else None
    events = list(core.journal)[: core.verdict_at]
    shown = [event for event in events if not event.quiet or event.fault or event is offence]
    shown = _with_start_ups_folded(shown, events, offence)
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


def _with_start_ups_folded(shown: list[Event], events: list[Event], offence: Event | None) -> list[Event]:
    """A database's migrations and version checks become one line for each start, unless one went wrong."""
    ends = [one for one in events if one.point == "driver.return" and one.data["method"] == "setup"]
    for end in ends:
        early = [one for one in shown if one.incarnation == end.incarnation and one.seq < end.seq]
        chatter = [one for one in early if one.point.startswith("store.") and "real" in one.data]
        if len(chatter) > 1 and not any(one.fault or one.error or one is offence for one in chatter):
            words = f"{len(chatter)} exchanges with the database at the start"
            folded, hidden = (
                replace(chatter[0], point="store.start", words=words, ended=None),
                set(chatter[1:]),
            )
            shown = [folded if one is chatter[0] else one for one in shown if one not in hidden]
    return shown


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


def change_of(result: Result) -> str:
    """How the case fails otherwise than its entry in the baseline says, if it does."""
    return result["baseline"].get("changed", "") if "baseline" in result else ""


def gist(result: Result) -> str:
    """The message as one line. What was observed comes first, in case the line is cut short."""
    expected, found, observed = result["message"].removeprefix("Expected: ").partition("\nObserved: ")
    observed, _, remarks = observed.partition("\n")
    line = f"{observed} (expected {expected}) {remarks}" if found else result["message"]
    line = line.replace("\n", " ").rstrip()
    return f"{name}: {line}" if (name := unasked_invariant(result)) else line


def redacted(result: Result) -> Result:
    """A second pass, in pytest's process: it may know secrets that the scenario's process did not."""
    lines = [line | {"detail": redact(line["detail"])} for line in result["timeline"]]
    lines = [line | {"request": redact(line["request"])} if "request" in line else line for line in lines]
    check = result["check"] and redact(result["check"])
    if "breaches" in result:
        breaches = [
            one | {"message": redact(one["message"]), "check": redact(one["check"])}
            for one in result["breaches"]
        ]
        result = result | {"breaches": breaches}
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
    if name := unasked_invariant(result):
        heading += f", by the invariant {name}"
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
        *(_further(breach, result) for breach in result.get("breaches", [])[1:] if violated),
        *_explored(result.get("exploration", {})),
        f"Run just this:\n  {command}" if command else "",
    ]
    return "\n\n".join(filter(None, parts))


def _further(breach: Breach, result: Result) -> str:
    what = f"the invariant {breach['invariant']}" if breach["invariant"] else "the contract's own rule"
    step = f", at step {breach['step']}" if breach["step"] not in (None, result["step"]) else ""
    lines = [f"Also violated ({breach['level']}): {what}{step}", labelled("Rule", breach["rule"])]
    return "\n".join(
        [*lines, breach["message"], *([labelled("Fix", breach["fix"])] if breach["fix"] else [])]
    )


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
