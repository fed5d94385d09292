"""Plays one plain turn with each of a runtime's own tools, to see what they do. See ``_services.own``."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from .._kernel.event import Event
from .._kernel.verdicts import Misuse
from .._runtimes.calls import attempt
from .._runtimes.lives import Runtime
from .._runtimes.service.driver import ServiceDriver
from .._services.own.suggestion import own_tools_for
from .._services.own.survey import Footprint, Survey
from .._services.own.tool_aliases import offered_as
from .._services.provider.script import call, follows, forever, reply, says
from .._services.upstreams.http import UpstreamRequest
from .._wires.neutral import OfferedTool
from .rig import Rig
from .world import World, rig_of

_ASKING = ("provider.request", "provider.detour")
_IDLE = 130
"""The seconds for which the runtime is left alone, to see what it asks of its upstreams by itself."""


def agreed(first: Survey, second: Survey) -> Survey:
    """What two surveys show. A tool that does less the second time has remembered the first."""
    for name, footprint in first.tools.items():
        if footprint.effects and not second.tools[name].effects:
            raise Misuse(
                f"The tool {name} asked for {footprint.effects[0]} in one scenario and not in the next, so "
                "the runtime remembers its arguments. Make them new each time: put ${unique} into one of "
                'their strings, as in {"order": "A-${unique}"}.'
            )
    tools = {
        name: one if one.result == first.tools[name].result else replace(one, result=None)
        for name, one in second.tools.items()
    }
    return replace(second, tools=tools)


async def play(world: World, runtime: Runtime) -> None:
    """Each tool gets its turn whatever is wrong with another, so that one run says all that is missing."""
    rig, problems = rig_of(world), []
    rig.upstreams.is_surveyed = True
    for name, arguments in (rig.aliases.own_tools or {"": {}}).items():
        try:
            await _play_with(world, runtime, name, arguments)
        except Misuse as problem:
            problems.append(str(problem))
    if problems := [*_missing_routes(world), *problems]:
        raise Misuse("\n".join(problems))
    world.note("survey.idle")
    await world.sleep(_IDLE if rig.profile.needs_a_survey and not world.real_time else 0)


async def _play_with(world: World, runtime: Runtime, name: str, arguments: dict[str, Any]) -> None:
    prompt = f"Please help, and use {name or 'no tool'}."
    steps = [reply(call(name, arguments))] if name else []
    world.provider.script(forever(follows(prompt, *steps, says("It is done."))))
    begun = world.note("survey.turn", tool=name)
    outcome = await attempt(runtime.run(prompt))
    await world.sleep(0.5 if world.real_time else 5)
    world.note("survey.rested")
    if not (name and world.journal.events(_ASKING)):  # the suite's preflight says what is wrong
        return
    _expect_offered(world, name, arguments)
    _expect_no_stray(world, name, begun)
    if world.journal.events(UpstreamRequest, where=lambda event: not event.known):
        return
    if not outcome.returned and world.journal.events("provider.reply", after=begun):
        raise Misuse(f"A plain turn that calls {name}({json.dumps(arguments)}) fails: run() {outcome}.")
    function = rig_of(world).profile.tool_functions.get(name)
    if function and name not in [one.detail for one in world.journal.events("tool.entered", after=begun)]:
        raise Misuse(f"The model called {name}, and {function} did not run. Correct `tool_functions`.")


def _offered(rig: Rig) -> list[OfferedTool]:
    events = rig.core.journal.events(_ASKING)
    return list({tool.name: tool for event in events for tool in event.data["sent"].offered}.values())


def _expect_offered(world: World, name: str, arguments: dict[str, Any]) -> None:
    import jsonschema

    offered = _offered(rig_of(world))
    if (tool := offered_as(name, offered)) is None:
        names = ", ".join(one.name for one in offered) or "no tool through the provider's API"
        raise Misuse(f"`own_tools` names {name}, which the runtime does not offer. It offers {names}.")
    schema = dict(tool.schema or {})
    try:
        problem = next(jsonschema.Draft202012Validator(schema).iter_errors(arguments), None)
    except Exception:  # a dialect of JSON Schema that only its provider reads
        return
    # A strict schema requires even the parameters that have defaults, and makes those nullable.
    if problem is not None and not (problem.validator == "required" and _may_be_left_out(schema, arguments)):
        raise Misuse(f"In `own_tools`, the arguments of {name} do not fit its schema: {problem.message}.")


def _may_be_left_out(schema: dict[str, Any], arguments: dict[str, Any]) -> bool:
    missing = [
        schema.get("properties", {}).get(one, {}) for one in {*schema.get("required", ())} - {*arguments}
    ]
    return all("default" in one or '"null"' in json.dumps(one) for one in missing)


def _expect_no_stray(world: World, name: str, begun: Event) -> None:
    """An exporter may report at any time. So this counts only where no upstream was asked, and only an
    address that is tried at no other time than while a tool runs.
    """
    replies = world.journal.events("provider.reply", after=begun)
    if not replies or world.journal.events(UpstreamRequest, after=replies[0]):
        return
    end = next(iter(world.journal.events(_ASKING, after=replies[0])), None)
    attempts = world.journal.events("network.refused")
    during = [one for one in attempts if replies[0].seq < one.seq and (end is None or one.seq < end.seq)]
    at_other_times = {one.detail for one in attempts if one not in during}
    if hosts := dict.fromkeys(one.detail for one in during if one.detail not in at_other_times):
        origins = ", ".join(f'"https://{host}": {{}}' for host in hosts)
        raise Misuse(
            f"The tool {name} tried to reach {' and '.join(hosts)}, which was refused. Add to `upstreams` "
            f"the variable that holds the address, or else the origin: {origins}."
        )


def _missing_routes(world: World) -> Iterator[str]:
    missing: dict[str, dict[str, None]] = {}
    for event in world.journal.events(UpstreamRequest, where=lambda event: not event.known):
        service, method, _, *operation = event.route.split(" ")
        missing.setdefault(service, {})[" ".join([method, event.request.path, *operation])] = None
    if missing:
        yield "The runtime asked for routes that have no reply in `upstreams`. Add these, with their replies:"
        for service, lines in missing.items():
            yield f'    "{service}": {{' + ", ".join(f'"{line}": {{...}}' for line in lines) + "},"
        yield "In a path, {id} or * stands for any text."


def survey_of(rig: Rig) -> Survey:
    journal, own, driver = rig.core.journal, rig.aliases.own_tools, rig.launcher.driver
    idle = journal.events("survey.idle")[0]
    periodic = {event.route for event in journal.events(UpstreamRequest, after=idle)}
    asked = [event for event in journal.events(UpstreamRequest) if event.route not in periodic]
    spans = dict(_spans(rig))
    during = {
        name: [one for one in asked if start < one.seq < end] for name, (start, end, _) in spans.items()
    }
    turns = journal.events("survey.turn")
    around = [one for one in asked if not any(one in some for some in during.values())]
    around = [one for one in around if one.seq > journal.events("driver.return")[0].seq]
    tools = {}
    for name in own:
        requests = [one for one in during.get(name, ()) if one.route not in {one.route for one in around}]
        start, end, result = spans.get(name, (0, 0, None))
        returns = [one.data["is_text"] for one in journal.events("tool.left") if start < one.seq < end]
        is_local = name in rig.profile.tool_functions and not requests
        tools[name] = Footprint(
            _routes(requests), _effects(requests), result, is_local, is_local and all(returns)
        )
    offered = [tool for tool in _offered(rig) if tool.name not in own]
    descriptions = [spec.description for spec in rig.tools.specs()]
    in_a_turn = Counter(_effects(around))
    return Survey(
        tools,
        offers_scripted_tools=any(
            one in (tool.description or "") for tool in offered for one in descriptions
        ),
        turn_effects=tuple(one for one, count in in_a_turn.items() for _ in range(-(-count // len(turns)))),
        uses_a_database=any("real" in event.data for event in journal.events(("store.put", "store.commit"))),
        uses_a_store=bool(journal.events("store.*")),
        has_tools=bool(own) or not issubclass(driver, ServiceDriver) or _may_have_tools(driver, offered),
        questions=tuple(dict.fromkeys(one.question for one in asked if one.question and not one.changes)),
    )


def _may_have_tools(driver: type[ServiceDriver], offered: Sequence[OfferedTool]) -> bool:
    """An empty ``own_tools`` that the adapter has written itself says that none of them may run."""
    return driver.own_tools is ServiceDriver.own_tools and bool(own_tools_for(offered))


def _spans(rig: Rig) -> Iterator[tuple[str, tuple[int, int, str]]]:
    """For each tool: where the model ordered it, where it was shown the result, and that result."""
    for order in rig.aliases.runs.orders:
        for event in rig.core.journal.events(_ASKING, after=order.after):
            if results := _last_results(event):
                yield order.tool, (order.after.seq, event.seq, results[0])
                break


def _last_results(request: Event) -> list[str]:
    messages = request.data["sent"].messages
    calling = [index for index, one in enumerate(messages) if one.calls]
    return [one.text for one in messages[calling[-1] :] if one.role == "tool"] if calling else []


def _routes(requests: Sequence[UpstreamRequest]) -> tuple[str, ...]:
    return tuple(one.route for one in requests)


def _effects(requests: Sequence[UpstreamRequest]) -> tuple[str, ...]:
    return _routes([one for one in requests if one.is_effect])
