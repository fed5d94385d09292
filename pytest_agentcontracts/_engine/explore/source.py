"""A schedule as the source of a contract, ready to paste into the adapter's file."""

from __future__ import annotations

import textwrap

from ..._kernel.event import Fault
from ..suite import Suite
from .performance import fault_of
from .schedule import Schedule, Strike


def as_contract(suite: Suite, schedule: Schedule, name: str, rule: str) -> str:
    faults = [_fault(suite, strike) for strike in schedule.strikes]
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
                _injection(suite, strike, fault)
                for strike, fault in zip(schedule.strikes, faults, strict=True)
            ),
            f'    await rehearse(world, runtime, "{suite.name}"{arguments})',
        ]
    )


def _injection(suite: Suite, strike: Strike, source: str) -> str:
    options = ("" if strike.nth == 1 else f", nth={strike.nth}") + (
        "" if strike.times == 1 else f", times={strike.times}"
    )
    comment = f"  # {fault_of(suite, strike)}" if source.startswith("explored_fault") else ""
    return f'    world.inject("{strike.point}", {source}{options}, optional=True){comment}'


def _fault(suite: Suite, strike: Strike) -> str:
    fault = fault_of(suite, strike)
    return _spelled_out(fault) or f'explored_fault("{suite.name}", "{strike.point}", {strike.fault})'


def _spelled_out(fault: Fault) -> str | None:
    if fault.kind == "fail":
        return None if fault.value else "lose_reply()" if fault.after else "fail()"
    if not isinstance(fault.value, int | float | str | None) or fault.kind == "meanwhile":
        return None
    arguments = [repr(fault.value)] if fault.kind in ("delay", "answer") else []
    arguments += [f"{flag}=True" for flag in ("after", "deaf") if getattr(fault, flag)]
    return f"{fault.kind}({', '.join(arguments)})"
