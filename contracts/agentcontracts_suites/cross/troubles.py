"""What can go wrong meanwhile, in kinds. Each kind meets each activity, in a contract and in exploration."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pytest_agentcontracts import Call, DriverCall, Mcp, Rule, attempt, start

from ..common.faults import CUT_OFF, WRITES
from ..common.pictures import IMAGE_BLOCK
from ..common.scenarios import REST, shortest
from .activities import Activity

REQUEST = "provider.request"

_REQUESTS = (REQUEST, "provider.side_request")
_STEPS = (*_REQUESTS, "tool.call", "owner.approve", *WRITES)


@dataclass(frozen=True)
class Kind:
    """The `troubles` are names in the table of faults, and strike at the `points`.

    A contract tries the first `everywhere` of them at each step, and each of the others at one. It also
    tries at each step those that need the provider's own tools or state, which few runtimes use. A `lasting`
    one goes on to the end of its turn. Once it has struck, `then` is what the user does.
    """

    troubles: Sequence[str]
    points: Sequence[str] = _REQUESTS
    needs: str | None = None
    everywhere: int = 1
    lasting: bool = False
    then: Callable[[Activity, Call[str], Rule], Awaitable[None]] | None = None


async def _type_on(activity: Activity, turn: Call[str], held: Rule) -> None:
    copy = send_again(activity, turn)
    second = activity.runtime.run(activity.plan_plain().prompt)
    await activity.world.sleep(1)
    held.release()
    await attempt(second)
    if copy is not None:
        await copy.wait()


def send_again(activity: Activity, turn: Call[str]) -> Call[str] | None:
    """If messages have ids, each trouble also meets a copy of the turn's message."""
    arguments = dict(DriverCall.of(turn.event).arguments)
    if "message_id" not in arguments:
        return None
    return start(activity.runtime.run(arguments.pop(next(iter(arguments))), **arguments))


async def _stop(activity: Activity, turn: Call[str], held: Rule) -> None:
    turn.cancel()
    await activity.world.sleep(1)
    held.release()


async def _come_back(activity: Activity, turn: Call[str], _: Rule) -> None:
    await activity.world.sleep(shortest(activity.world, REST, real=1))
    if "resume" in activity.runtime.features:
        await attempt(activity.runtime.resume())


async def _expire_the_key(activity: Activity, turn: Call[str], held: Rule) -> None:
    activity.world.provider.expire_key()
    held.release()


async def _give(content: list[Any], activity: Activity, turn: Call[str], held: Rule) -> None:
    activity.world[Mcp].returns(held.fired[0].data["name"], {"content": content})
    held.release()


# A replay token names kinds, troubles and points by their positions, so new ones go at the ends.
KINDS = {
    "passing_error": Kind(
        (
            *("500", "429-with-a-hint", "dropped", "reply-lost", "503", "overloaded", "408"),
            *("502-proxy-page", "429", "429-with-a-date", "429-with-milliseconds"),
        )
    ),
    "refused_request": Kind(("403", "400", "401", "404", "no-credit"), lasting=True),
    "outage": Kind(("503",), lasting=True),
    "overflow": Kind(("context",)),
    "no_answer": Kind(
        (
            "empty-reply",
            "only-reasoning",
            "html",
            "cut-json",
            "no-choices",
            "error-object",
            "empty-part",
            "empty-part-at-the-limit",
            "dropped-call",
            "paused-search",
        )
    ),
    "bad_call": Kind(
        (
            "unknown-tool",
            "malformed-arguments",
            "truncated-call",
            "nameless-call",
            "half-an-emoji",
            "misnamed-call",
        ),
        [REQUEST],
    ),
    "reused_ids": Kind(("reused-ids",), [REQUEST], lasting=True),
    "broken_stream": Kind(
        (
            *("reset-after-calls", "close-in-arguments", "error-at-once", "close-before-arguments"),
            *("close-after-calls", "error-in-arguments"),
        ),
        [REQUEST],
        needs="streaming",
    ),
    "dialect": Kind(
        (
            *("reasoning", "interleaved", "usage_first", "usage_last", "pings", "unknown_field"),
            *("unknown_event", "bytes", "one_chunk", "crlf", "comments"),
        ),
        [REQUEST],
        needs="streaming",
        lasting=True,
    ),
    "slow_step": Kind(("slow",), _STEPS),
    "failed_tool": Kind(
        ("dropped", "reply-lost", "server-gone", "rpc-error", "own-timeout"),
        ("tool.call", "owner.approve"),
        everywhere=2,
    ),
    "failed_write": Kind(("dropped", "reply-lost"), WRITES, needs="store", everywhere=2),
    "second_prompt": Kind(("held",), _STEPS, needs="sessions", then=_type_on),
    "cancel": Kind(("held", "held-after"), _STEPS, everywhere=2, then=_stop),
    "crash": Kind(("crash", "crash-after"), _STEPS, needs="durable", everywhere=2, then=_come_back),
    "failing_caller": Kind(
        ("dropped",), ("caller.text", "caller.call", "caller.result"), "events", lasting=True
    ),
    "rare_reply": Kind(
        (
            *("no-usage", "web-search", "compacted", "forgotten", "429-with-a-negative-hint"),
            *("429-with-an-unreadable-hint", "429-with-a-past-date", "429-with-a-huge-hint"),
        ),
        [REQUEST],
        everywhere=0,
    ),
    # This one is only drawn. Each crash costs a process, and `session` plays one at each write to a file.
    "torn_file": Kind(("crash",), ("disk.write", "disk.rename"), needs="durable", then=_come_back),
    "cut_off": Kind(tuple(CUT_OFF), [REQUEST]),
    # These are only drawn. `turn` and `session` have a contract for each.
    "denial": Kind(("says-no",), ("owner.approve",), needs="approvals"),
    "failed_read": Kind(("dropped",), ("store.get", "disk.read"), needs="durable"),
    "full_disk": Kind(("dropped",), ("disk.write",), needs="durable", lasting=True),
    "expired_key": Kind(("held-briefly",), _STEPS, needs="renews_key", then=_expire_the_key),
    "empty_result": Kind(("held",), ("tool.call",), needs="mcp", then=partial(_give, [])),
    "image_result": Kind(("held",), ("tool.call",), needs="mcp", then=partial(_give, [IMAGE_BLOCK])),
}
