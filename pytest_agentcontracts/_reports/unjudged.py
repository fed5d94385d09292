"""Ends a summary with what was not judged, and with what would get it judged."""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from .._engine.result import Result, is_exploration
from .._kernel.text import clip, plural
from .._runtimes.driver import BUILDS_ON, Driver
from .._runtimes.profile import Profile

MOST_REASONS = 3
"""How many reasons other than a missing feature get a line. The many rare ones are limits of a wire."""

_STEPS = {
    "store": "keep the history in world.store, or in SQLite under world.tmp_path",
    "summarises": "have it summarise by the hundredth message",
    "streaming": "have it ask the model for a stream, which it does not now",
}
_STEPS_FOR_A_SERVICE = _STEPS | {
    "fallback": "hand it ${fallback_url} in `env`",
    "budget": "hand it ${budget} in `env`",
}
"""Without these, the declaration would only make its cases inconclusive, or an error."""


def declaration(declared: Collection[str], missing: Collection[str]) -> str:
    """The line for a driver's class that adds the missing features, and those that they build on."""
    features = {*declared}
    for feature in missing:
        features.add(feature)
        while feature in BUILDS_ON:
            features.add(feature := BUILDS_ON[feature])
    return f"features = {{{', '.join(map(json.dumps, sorted(features)))}}}"


def hint(driver: type[Driver], missing: Collection[str]) -> str | None:
    """What to declare, if that can lead to a verdict."""
    missing, is_a_service = {*missing}, Profile(driver).is_service
    if is_a_service and "store" in missing:  # whether a durable one has a store is seen
        missing = (missing | {"durable"}) - {"store", *driver.features}
    has_own_tools = is_a_service or Profile(driver).own_tools
    if not missing or missing - driver.known_features or (has_own_tools and "mcp" in missing):
        return None
    if is_a_service and "renews_key" in missing:  # its variables cannot change
        return None
    steps = _STEPS_FOR_A_SERVICE if is_a_service else _STEPS
    if has_own_tools and "approvals" in missing:
        if is_a_service and "pauses" not in driver.known_features:
            return None
        missing |= {"pauses"} if is_a_service else set()
        steps = steps | {"approvals": "name the tools that wait for a yes in `guarded_tools`"}
    also = "; ".join(steps[one] for one in sorted(missing) if one in steps)
    return declaration(driver.features, missing) + (f"  # and {also}" if also else "")


def _reasons(results: Collection[Result]) -> dict[tuple[bool, str], Counter[str]]:
    """The cases of each driver, by whether a declaration would get them judged, and by that or their reason.

    A driver that has errors and no verdict is left out: its one message is what matters.
    """
    broken = {one["driver"] for one in results if one["verdict"] == "error"}
    broken -= {one["driver"] for one in results if one["verdict"] in ("passed", "violated")}
    reasons: dict[tuple[bool, str], Counter[str]] = defaultdict(Counter)
    for result in results:
        if result["verdict"] != "unsupported" or is_exploration(result) or result["driver"] in broken:
            continue
        if "declaration" in result:
            reasons[True, f"declare {result['declaration']}"][result["driver"]] += 1
        elif result["scenarios"] or not result["message"].startswith("The driver "):  # not about a feature
            reasons[False, clip(result["message"], 160)][result["driver"]] += 1
    return reasons


def not_judged_in_short(results: Collection[Result], features: Mapping[str, list[str]]) -> Iterator[str]:
    """A line for what was not judged, and one for the declaration that would judge the most.

    One that takes a change to the runtime as well is named only when no other is left.
    """
    reasons = _reasons(results)
    lasting = {why: drivers.total() for (can, why), drivers in reasons.items() if not can}
    if reasons:
        count = plural(sum(one["verdict"] == "unsupported" for one in results), "case")
        why = max(sorted(lasting), key=lasting.__getitem__, default=None)
        yield f"Not judged: {count} (-v says why)." + (f" For {lasting[why]} of them: {why}" if why else "")
    steps = [(n, name, line) for (can, line), some in reasons.items() if can for name, n in some.items()]
    if steps:
        gain, name, line = max(steps, key=lambda step: ("#" not in step[2], step))
        declared, _, also = line.partition("  # ")
        added = ", ".join(
            sorted(_features_in(declared) - {json.dumps(one) for one in features.get(name, ())})
        )
        step = f"add {added} to {name}'s features {also}".rstrip()
        yield f"To judge {gain} more, if the runtime has that: {step}."


def _features_in(declaration: str) -> frozenset[str]:
    return frozenset(re.findall(r'"\w+"', declaration))


def not_judged(results: Collection[Result]) -> Iterator[str]:
    """One line for each reason. Those that a declaration would remove come last."""
    reasons = _reasons(results)
    if reasons:
        caution = " Declare a feature only if the runtime has it." * any(can for can, _ in reasons)
        yield f"Not judged.{caution}"
    commonest = sorted(reasons, key=lambda key: (-reasons[key].total(), key))
    lasting = [key for key in commonest if not key[0]]
    yield from (_line(reasons[key], key[1]) for key in lasting[:MOST_REASONS])
    if rare := lasting[MOST_REASONS:]:
        others = sum((reasons[key] for key in rare), Counter[str]())
        yield _line(others, f"{plural(len(rare), 'other reason')}, which `pytest -rs` lists")
    declarable = {key: _features_in(key[1]) for key in commonest if key[0]}
    combined = [key for key, features in declarable.items() if _is_a_union(features, declarable.values())]
    yield from (_line(reasons[key], key[1]) for key in declarable if key not in combined)
    if combined:
        yield _line(sum((reasons[key] for key in combined), Counter[str]()), "declare several of those")


def _is_a_union(features: frozenset[str], others: Iterable[frozenset[str]]) -> bool:
    return features == frozenset[str]().union(*(one for one in others if one < features))


def _line(drivers: Counter[str], reason: str) -> str:
    return f"  {plural(drivers.total(), 'case')} on {', '.join(sorted(drivers))}: {reason}"
