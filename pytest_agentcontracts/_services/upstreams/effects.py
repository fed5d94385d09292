"""Whether an HTTP request changes something, and what makes a second one a repeat that does not."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl

from ..._http.router import HttpRequest

_READING_PATH = re.compile(r"(?i)[/:_.-](search|query|lookup|token|embeddings?|embed|rerank|retrieve)/?$")
_KEY_NAME = re.compile(
    r".*idempoten.*|paypalrequestid|repeatabilityrequestid|client(request)?token|(message)?deduplicationid"
)


def changes_something(request: HttpRequest) -> bool:
    """By its method, but for a POST that only asks: a search, a token, or a GraphQL query."""
    if request.method != "POST":
        return request.method in ("PUT", "PATCH", "DELETE")
    if request.path.rstrip("/").endswith("graphql"):
        return b"mutation" in request.body
    return not _READING_PATH.search(request.path)


def key_of(request: HttpRequest) -> str | None:
    """Its idempotency key. PUT and DELETE need none, because HTTP defines them as safe to repeat.

    ``X-Request-Id`` is no key: services trace by it, and do not promise to drop a repeat.
    """
    for name, value in _fields(request):
        if value and _KEY_NAME.fullmatch(re.sub(r"[^a-z]", "", name.lower())):
            return str(value)
    return f"{request.method} {request.path}" if request.method in ("PUT", "DELETE") else None


def _fields(request: HttpRequest) -> Iterator[tuple[str, object]]:
    yield from request.headers.items()
    yield from parse_qsl(request.query)
    if "form-urlencoded" in request.headers.get("content-type", ""):
        yield from parse_qsl(request.body.decode(errors="replace"))
    else:
        with contextlib.suppress(ValueError, RecursionError):
            yield from _members(request.json())


def _members(value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _members(member) if isinstance(member, dict) else [(name, member)]
