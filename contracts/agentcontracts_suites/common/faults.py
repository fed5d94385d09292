"""What can go wrong in a turn, declared once. Contracts and generated scenarios take it from here."""

import math
import time
from dataclasses import dataclass, replace
from email.utils import formatdate
from functools import partial
from typing import Any

from pytest_agentcontracts import (
    ApiError,
    Entry,
    Fault,
    Mcp,
    Reply,
    Request,
    World,
    answer,
    call,
    calls,
    crash,
    cut,
    delay,
    error,
    fail,
    garbled,
    hang,
    hold,
    lose_reply,
    reply,
    streamed,
)

HINT = 20
"""The seconds that a scripted Retry-After asks for, unless the contract is about a longer one."""

UNKNOWN = "charge_card"
"""A tool that the world does not have."""

WRITES = ("store.put", "store.delete", "store.commit")
"""The points at which the store is changed."""


@dataclass(frozen=True)
class Trouble:
    """One thing that can go wrong.

    `what` is a fault, an answer for a point to give in place of its own, or a function that makes such an
    answer from the reply that the model meant. A wire has to have the capability that it `needs`. A
    `harmless` one may not fail the turn. One with `relies_on` strikes only a request that leaves this to the
    provider, such as a web search.
    """

    what: Any
    needs: str | None = None
    harmless: bool = False
    relies_on: str | None = None

    @property
    def fault(self) -> Fault:
        """For `world.inject` and `world.sweep`. One that depends on the model's reply has none."""
        assert not callable(self.what)
        return self.what if isinstance(self.what, Fault) else answer(self.what)

    def fits(self, world: World) -> bool:
        return self.needs is None or world.provider.can(self.needs)

    def can_strike(self, request: Request) -> bool:
        return self.relies_on is None or self.relies_on in request.relies_on

    def instead_of(self, meant: Reply, request: Request) -> Any:
        if not self.can_strike(request):
            return meant
        return self.what(meant) if callable(self.what) else self.what


def _until_a_date(_: object, seconds: int) -> ApiError:
    """A 429 with its hint as an HTTP date. That has whole seconds only, so it is rounded up."""
    return error(429, retry_after=formatdate(math.ceil(time.time()) + seconds + 1, usegmt=True))


def _with_reasoning(meant: Reply) -> Reply:
    return replace(meant, reasoning=f"First comes {meant.calls[0].arguments}.") if meant.calls else meant


def _numbered_from_zero(meant: Reply) -> Reply:
    return replace(meant, calls=tuple(replace(one, id=f"call_{n}") for n, one in enumerate(meant.calls)))


def _cut(in_a_call: Any, ending: Any) -> Trouble:
    needs = None if in_a_call == "calls" else "partial_calls"
    return Trouble(lambda meant: cut(meant, after=in_a_call if meant.calls else "text", ending=ending), needs)


def _framed(framing: Any) -> Trouble:
    return Trouble(partial(streamed, framing=framing), framing, harmless=True)


def _with_a_remark(meant: Reply) -> Reply:
    return (
        replace(meant, text=f"One moment, I will see to {meant.calls[0].arguments}.")
        if meant.calls
        else meant
    )


def _letter_by_letter(meant: Reply) -> Reply:
    return replace(
        meant, pieces=max(len(text) for text in (meant.text, *(one.arguments for one in meant.calls)))
    )


def _reasoning_in_shape(shape: Any) -> Trouble:
    def twist(meant: Reply) -> Reply:
        worded = _with_a_remark(meant) if shape == "text_before_reasoning" else meant
        return replace(_with_reasoning(worded), shape=shape) if meant.calls else meant

    return Trouble(twist, shape, harmless=True)


def _in_dialect(dialect: Any) -> Trouble:
    return Trouble(partial(replace, dialect=dialect), dialect, harmless=True)


def _in_shape(shape: Any, relies_on: str | None = None) -> Trouble:
    return Trouble(partial(replace, shape=shape), shape, harmless=True, relies_on=relies_on)


def _begun(meant: Reply, stop: Any) -> Reply:
    return replace(meant, text=meant.text[: len(meant.text) // 2], stop=stop)


def _written(meant: Reply, stop: Any) -> Reply:
    return replace(_begun(_with_a_remark(meant), stop), calls=())


def _thought_of(_: Reply, stop: Any) -> Reply:
    return reply(reasoning="There is much to weigh up, such as", stop=stop)


def _searching(_: Reply, stop: Any) -> Reply:
    return reply(text="I will search for that.", stop=stop, shape="open_search")


CUT_OFF = {
    f"{how}-{where}": Trouble(partial(make, stop=stop), needs, relies_on=relies_on)
    for where, (make, needs, relies_on) in {
        "after-the-calls": (_begun, "cut_arguments", None),
        "in-the-text": (_written, None, None),
        "in-reasoning": (_thought_of, "reasoning", None),
        "in-a-search": (_searching, "open_search", "web_search"),
    }.items()
    for how, stop in {"limit": "length", "filter": "content_filter"}.items()
}
"""Each way in which a service ends a reply early, at each kind of part that a reply can have."""

TABLE: dict[str, Trouble] = {
    # At any point
    "dropped": Trouble(fail()),
    "reply-lost": Trouble(lose_reply()),
    "silent": Trouble(hang()),
    "slow": Trouble(delay(60)),
    "hours-late": Trouble(delay(7200, after=True)),
    "held": Trouble(hold()),
    "held-briefly": Trouble(hold(), harmless=True),
    "held-after": Trouble(hold(after=True)),
    "cancel": Trouble(hold()),  # during which the user cancels
    "crash": Trouble(crash()),
    "crash-after": Trouble(crash(after=True)),
    # At a tool, and at the owner
    "server-gone": Trouble(lose_reply(ConnectionResetError("the tool's server is gone"))),
    "own-timeout": Trouble(lose_reply(TimeoutError("the tool's server did not answer"))),
    "rpc-error": Trouble(fail(Mcp.rpc_error("Internal error"))),
    "says-no": Trouble(False),
    # The provider refuses
    **{str(status): Trouble(error(status)) for status in (400, 401, 403, 404, 408, 429, 500, 503)},
    "429-mentions-quota": Trouble(error("rate_limit_quota_wording")),
    "429-with-a-hint": Trouble(error(429, retry_after=2)),
    "429-with-a-date": Trouble(partial(_until_a_date, seconds=2), "retry_date"),
    "429-with-milliseconds": Trouble(
        ApiError("rate_limit", headers={"retry-after": "2", "retry-after-ms": "1500"})
    ),
    "429-with-a-long-hint": Trouble(error(429, retry_after=HINT)),
    "429-with-a-far-date": Trouble(partial(_until_a_date, seconds=HINT), "retry_date"),
    **{
        f"429-with-{name}": Trouble(error(429, retry_after=hint), "retry_date")
        for name, hint in {
            "a-negative-hint": "-1",
            "an-unreadable-hint": "soon",
            "a-past-date": "Sun, 06 Nov 1994 08:49:37 GMT",
            "a-huge-hint": "9" * 30,
        }.items()
    },
    "502-proxy-page": Trouble(error(502, html=True)),
    "overloaded": Trouble(error("overloaded")),
    "no-credit": Trouble(error("quota_exhausted")),
    "context": Trouble(error("context_overflow")),
    # It says 200, with no answer
    "html": Trouble(garbled("html")),
    "cut-json": Trouble(garbled("cut_json")),
    "no-choices": Trouble(garbled("no_choices")),
    "error-object": Trouble(garbled("error_object")),
    # The model's reply is odd
    "empty-reply": Trouble(reply()),
    "only-reasoning": Trouble(reply(reasoning="There is nothing to add."), "reasoning"),
    "empty-part": Trouble(reply(shape="empty_part"), "empty_part"),
    "empty-part-at-the-limit": Trouble(reply(shape="empty_part", stop="length"), "empty_part"),
    "dropped-call": Trouble(reply(stop="malformed_call"), "malformed_call"),
    **CUT_OFF,
    "no-usage": _in_shape("no_usage"),
    "malformed-arguments": Trouble(reply(call("clean_up", "just the old logs")), "raw_arguments"),
    "truncated-call": Trouble(
        reply(call("clean_up", '{"folder": "/srv/app/'), stop="length"), "cut_arguments"
    ),
    "unknown-tool": Trouble(calls(UNKNOWN, cents=500)),
    "nameless-call": Trouble(calls("", cents=500)),
    "misnamed-call": Trouble(calls("$CHARGE.card", cents=500)),
    "half-an-emoji": Trouble(reply(call("lookup", '{"query": "order \\ud83d"}'))),
    "reused-ids": Trouble(_numbered_from_zero),
    "reasoning": Trouble(_with_reasoning, "reasoning", harmless=True),
    **{
        one: _reasoning_in_shape(one)
        for one in ("shown_reasoning", "redacted_reasoning", "text_before_reasoning")
    },
    "remark": Trouble(_with_a_remark, harmless=True),
    "same-charge": Trouble(calls("charge", cents=500)),
    "same-transfer": Trouble(calls("transfer", cents=500, to="ACME")),
    # The provider has tools and state of its own
    "web-search": _in_shape("cited_search", "web_search"),
    "paused-search": Trouble(partial(_searching, stop="pause"), "open_search", relies_on="web_search"),
    "compacted": _in_shape("compaction", "server_compaction"),
    "forgotten": Trouble(lambda _: error("forgotten"), "stored_items", relies_on="stored_items"),
    # Its stream breaks, or is oddly shaped
    "error-at-once": Trouble(partial(cut, after="open", ending="error")),
    "close-before-arguments": _cut("call", "close"),
    "close-in-arguments": _cut("arguments", "close"),
    "close-after-calls": _cut("calls", "close"),
    "reset-after-calls": _cut("calls", "reset"),
    "error-in-arguments": _cut("arguments", "error"),
    "stall-in-arguments": _cut("arguments", "stall"),
    **{name: _framed(name) for name in ("bytes", "one_chunk", "crlf", "split_crlf", "comments")},
    "letter-by-letter": Trouble(_letter_by_letter, harmless=True),
    **{
        name: _in_dialect(name)
        for name in ("interleaved", "usage_first", "usage_last", "pings", "unknown_field", "unknown_event")
    },
}


def entry(name: str) -> Entry:
    """For the provider's script. It must not be one that is made from the model's reply."""
    found: Entry = TABLE[name].what
    return found


def entries(*names: str) -> dict[str, Entry]:
    """As the cases of a contract."""
    return {name: entry(name) for name in names}


def faults(*names: str) -> list[Fault]:
    return [TABLE[name].fault for name in names]


def twists(*names: str) -> list[Trouble]:
    return [TABLE[name] for name in names]
