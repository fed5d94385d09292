"""A schedule as the source of a contract, ready to paste into the adapter's file."""

from __future__ import annotations

import textwrap

from ..._kernel.event import Fault
from ..suite import Suite
from .schedule import Injection, Schedule
from .schedule_run import fault_of


def as_contract(suite: Suite, schedule: Schedule, name: str, rule: str) -> str:
    faults = [_fault(suite, injection) for injection in schedule.injections]
    names = {"contract", "rehearse", *(fault.partition("(")[0] for fault in faults)}
    options = {"choices": schedule.choices, "releases": schedule.releases}
    arguments = "".join(f", {key}={list(value)}" for key, value in options.items() if value)
    docstring = '"""' + rule.replace("\\", "/").replace('"', "'") + '"""'
    return "\n".join(
        [
            f"from pytest_agentcontracts import {', '.join(sorted(names))}",
            "",
            "@contract()",
            f"async def {name}(world, runtime):",
            textwrap.fill(docstring, 96, initial_indent="    ", subsequent_indent="    "),
            *(
                _inject_line(suite, injection, fault)
                for injection, fault in zip(schedule.injections, faults, strict=True)
            ),
            f'    await rehearse(world, runtime, "{suite.name}"{arguments})',
        ]
    )


def _inject_line(suite: Suite, injection: Injection, source: str) -> str:
    options = ("" if injection.nth == 1 else f", nth={injection.nth}") + (
        "" if injection.times == 1 else f", times={injection.times}"
    )
    comment = f"  # {fault_of(suite, injection)}" if source.startswith("explored_fault") else ""
    return f'    world.inject("{injection.point}", {source}{options}, optional=True){comment}'


def _fault(suite: Suite, injection: Injection) -> str:
    fault = fault_of(suite, injection)
    return _spelled_out(fault) or f'explored_fault("{suite.name}", "{injection.point}", {injection.fault})'


def _spelled_out(fault: Fault) -> str | None:
    if fault.kind == "fail":
        return None if fault.value else "lose_reply()" if fault.after else "fail()"
    if not isinstance(fault.value, int | float | str | None) or fault.kind == "meanwhile":
        return None
    arguments = [repr(fault.value)] if fault.kind in ("delay", "answer") else []
    arguments += [f"{flag}=True" for flag in ("after", "deaf") if getattr(fault, flag)]
    return f"{fault.kind}({', '.join(arguments)})"
