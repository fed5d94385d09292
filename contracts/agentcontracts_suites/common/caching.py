"""Whether requests repeat their beginnings, as a provider's prompt cache needs."""

import itertools
import operator

from pytest_agentcontracts import Event, World, check, unsupported

from .history import request_of


def expect_extended(world: World, prompts: list[str]) -> None:
    """Each request begins with the one before, up to the last prompt or result in that one.

    What comes after, such as a reminder or the time, is behind all that is worth caching.
    """
    if world.journal.events("provider.detour"):
        unsupported(
            "The runtime changes its tools or its agent on the way, so its requests differ by design."
        )
    marks = [*prompts, *(str(run.result) for run in world.journal.tool_calls())]
    for earlier, later in itertools.pairwise(world.journal.requests()):
        check(
            request_of(earlier).offered == request_of(later).offered,
            expected="the same tools as in the request before, in the same order",
            observed=f"they are {request_of(later).tools}, after {request_of(earlier).tools}",
            at=later,
        )
        before, after = _flat(earlier), _flat(later)
        settled = max((before.rfind(mark) + len(mark) for mark in marks if mark in before), default=0)
        shared = sum(1 for _ in itertools.takewhile(bool, map(operator.eq, before, after)))
        context = slice(max(0, shared - 20), shared + 30)
        check(
            shared >= settled,
            expected=f"the request begins like the one before, with {before[context]!r}",
            observed=f"it has {after[context]!r} there",
            at=later,
        )


def _flat(event: Event) -> str:
    return "\n".join(
        f"{one.role}: {one.text}" + "".join(f" {call.name}#{call.id}({call.arguments})" for call in one.calls)
        for one in request_of(event).messages
        if not one.quoted
    )
