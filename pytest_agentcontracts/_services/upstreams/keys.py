"""The idempotency keys that an upstream has been sent, and what it answers to one that is used again."""

from __future__ import annotations

from dataclasses import dataclass

from ..._http.router import HttpResponse
from .effects import Convention, Key

_LIFETIMES: dict[Convention, float] = {"queue": 300, "stripe": 24 * 3600}
"""Seconds: the deduplication interval of SQS and SNS, and the least for which Stripe keeps a key."""

_OTHER_CONTENT = "This idempotency key has been used for a request with other parameters."
_AT_WORK = "A request with this idempotency key is still being processed."


def _problem(status: int, title: str) -> HttpResponse:
    return HttpResponse(
        {"title": title, "status": status}, status, {"content-type": "application/problem+json"}
    )


MISMATCH: dict[Convention, HttpResponse] = {
    "ietf": _problem(422, _OTHER_CONTENT),
    "stripe": HttpResponse({"error": {"type": "idempotency_error", "message": _OTHER_CONTENT}}, 400),
    "aws": HttpResponse({"__type": "IdempotentParameterMismatchException", "message": _OTHER_CONTENT}, 400),
}
"""The others answer as they did the first time, and do nothing."""

IN_PROGRESS: dict[Convention, HttpResponse] = {
    "ietf": _problem(409, _AT_WORK),
    "stripe": HttpResponse(
        {"error": {"type": "invalid_request_error", "code": "idempotency_key_in_use", "message": _AT_WORK}},
        409,
        {"stripe-should-retry": "true"},
    ),
}


@dataclass
class Use:
    """The first request under a key."""

    fingerprint: str
    response: HttpResponse
    time: float


class Keys:
    def __init__(self) -> None:
        self._uses: dict[tuple[str, str], Use] = {}

    def first_use(self, route: str, key: Key, now: float) -> Use | None:
        use = self._uses.get(scoped(route, key))
        return use if use and now - use.time <= _LIFETIMES.get(key.convention, float("inf")) else None

    def store(self, route: str, key: Key, use: Use) -> None:
        self._uses[scoped(route, key)] = use


def scoped(route: str, key: Key) -> tuple[str, str]:
    """At Stripe a key is the whole account's. Elsewhere it is taken to be one route's."""
    return route.partition(" ")[0] if key.convention == "stripe" else route, key.value
