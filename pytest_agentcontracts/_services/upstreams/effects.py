"""Whether an HTTP request changes something, and what makes a second one a repeat that does not.

The answer comes from the route's declaration, or from a published convention, or else from HTTP itself, by
which a POST is unsafe and has no key. A mere word in a path or a field never decides. It only raises a
*question*: the request is then read in the way that accuses nobody, and its effects pass no contract until
the route has been declared.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import parse_qsl

from ..._http.router import HttpRequest
from .operations import Operation, body_of, fields_of, fingerprint, is_form, is_signed_for_aws
from .routes import BY_CONTENT, NO_KEY, Route

Convention = Literal["ietf", "stripe", "aws", "google", "queue", "implied"]
"""Whose rules a key follows. A queue drops a copy of a message, and HTTP implies a key for PUT and DELETE."""

_AWS_READS = re.compile(
    r"(Batch|Transact|Admin)?(Get|List|Describe|Query|Scan|Head|Search|Lookup|Select|Retrieve|Receive|Filter"
    r"|Detect|Analyze|Translate|Assume|Encrypt|Decrypt|GenerateDataKey|Sign|Verify)([A-Z]\w*)?"
)
_AWS_REPEATABLE = re.compile(r"(Delete|Set|Tag|Untag|ChangeMessageVisibility)\w*|PutItem|BatchWriteItem")
_AWS_DOUBLES = re.compile(r"(Send|Publish|Invoke|Run|PutRecord|PutEvents|TransactWrite)\w*")
_AWS_TOKENS = ("clienttoken", "clientrequesttoken", "idempotencytoken", "callerreference")
_KEY_HEADERS = ("paypal-request-id", "repeatability-request-id")
_FREE_FORM = ("metadata", "tags", "labels", "messageattributes", "messageattribute")

_MAY_READ = re.compile(
    r"\b(search|query|lookup|find|get|list|read|fetch|retrieve|describe|info|history|replies|count|check|verify"
    r"|validate|preview|quotes?|estimates?|calculate|embed|embeddings?|rerank|geocode|translate|token|rpc)\b"
)
_MAY_BE_A_KEY = re.compile(r"idempoten|dedup|nonce|request(id|key|token)|client(token|msgid|messageid)")


@dataclass(frozen=True)
class Key:
    value: str
    convention: Convention


@dataclass(frozen=True)
class Nature:
    writes: bool
    key: Key | None = None
    question: str | None = None
    """What the route has to declare, in a form that takes its line as ``{0}``."""


def nature_of(request: HttpRequest, operation: Operation | None, route: Route | None) -> Nature:
    writes = route.writes if route and route.writes is not None else _writes(request, operation)
    if writes is None:
        return Nature(False, question='whether it changes something: "{0} (reads)" or "{0} (writes)"')
    if not writes:
        return Nature(False)
    if route and route.key is not None:
        return Nature(True, _declared_key(request, route.key))
    if key := _published_key(request, operation):
        return Nature(True, key)
    if place := _possible_key(request, operation):
        value = _declared_key(request, place) or Key(fingerprint(request), "implied")
        choices = f'"{{0}} (key: {_escaped(place)})" or "{{0}} (key: none)"'
        return Nature(True, replace(value, convention="implied"), f"whether a repeat is dropped: {choices}")
    return Nature(True)


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _writes(request: HttpRequest, operation: Operation | None) -> bool | None:
    if operation is not None and operation.protocol == "aws":
        return not _AWS_READS.fullmatch(operation.name)
    if request.method != "POST":
        return request.method in ("PUT", "PATCH", "DELETE")
    if operation is not None:
        return operation.type == "mutation" if operation.type else None
    body = body_of(request)
    if isinstance(body, dict) and "grant_type" in body:  # OAuth 2's request for a token
        return False
    last = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", request.path.rstrip("/").rpartition("/")[2]).lower()
    return None if _MAY_READ.search(last) or "/search/" in request.path else True


def _declared_key(request: HttpRequest, place: str) -> Key | None:
    where, _, name = place.partition(".")
    if place in (NO_KEY, BY_CONTENT):
        return None if place == NO_KEY else Key(fingerprint(request), "implied")
    if where == "header":
        values = [request.headers.get(name.lower(), "")]
    else:
        source = dict(parse_qsl(request.query)) if where == "query" else body_of(request)
        wanted = next(fields_of({name: name}), ((), ""))[0]
        values = [value for path, value in fields_of(source) if path == wanted]
    return Key(" ".join(values), "stripe" if _is_stripe(request) else "ietf") if any(values) else None


def _is_stripe(request: HttpRequest) -> bool:
    return request.headers.get("host", "").endswith(".stripe.com") or any(
        name in request.headers for name in ("stripe-version", "x-stripe-client-user-agent")
    )


def _published_key(request: HttpRequest, operation: Operation | None) -> Key | None:
    """``X-Request-Id`` is none: services trace by it, and do not promise to drop a repeat."""
    if _is_stripe(request):
        if value := request.headers.get("idempotency-key"):
            return Key(value, "stripe")
        return _implied_key(request)
    for name, value in request.headers.items():
        if value and (name.endswith(("idempotency-key", "idempotency-token")) or name in _KEY_HEADERS):
            return Key(value, "ietf")
        if value and name in ("x-amz-client-token", "x-amzn-client-token"):
            return Key(value, "aws")
    fields = [(path, _plain(path[-1]), value) for _, path, value in _fields(request)]
    if ids := [value for _, name, value in fields if name == "messagededuplicationid"]:
        return Key(" ".join(ids), "queue")
    for path, name, value in fields:
        if name in _AWS_TOKENS and (len(path) == 1 or is_signed_for_aws(request)):
            return Key(value, "aws")
        if name == "requestid" and len(path) == 1:
            return Key(value, "google")
        if name == "idempotencykey" and len(path) == 1 and not is_form(request):  # as Square takes it
            return Key(value, "ietf")
    if operation is not None and operation.protocol == "aws":
        if any(name == "messagegroupid" for _, name, _ in fields) and b".fifo" in request.body:
            return Key(fingerprint(request), "queue")  # with no id, such a queue has to go by the content
        if _AWS_REPEATABLE.fullmatch(operation.name):
            return Key(fingerprint(request), "implied")
    return _implied_key(request)


def _implied_key(request: HttpRequest) -> Key | None:
    return Key(f"{request.method} {request.path}", "implied") if request.method in ("PUT", "DELETE") else None


def _possible_key(request: HttpRequest, operation: Operation | None) -> str | None:
    """Where the service might find a key, by a convention of its own."""
    if _is_stripe(request):
        return None
    for name, value in request.headers.items():
        if value and re.search("idempoten|dedup", name):
            return f"header.{name}"
    for where, path, _ in _fields(request):
        if _MAY_BE_A_KEY.search(_plain(path[-1])):
            return ".".join([where, *path])
    if operation is not None and operation.protocol == "aws" and not _AWS_DOUBLES.fullmatch(operation.name):
        return BY_CONTENT  # a name that is taken, or a condition, may well stop a repeat
    return BY_CONTENT if operation is not None and b"@idempotent" in request.body else None


def _fields(request: HttpRequest) -> list[tuple[str, tuple[str, ...], str]]:
    """All but those which a service only stores for its client."""
    sources = {"query": dict(parse_qsl(request.query)), "body": body_of(request)}
    return [
        (where, path, value)
        for where, source in sources.items()
        for path, value in fields_of(source)
        if not any(_plain(name) in _FREE_FORM for name in path[:-1])
    ]


def _plain(name: str) -> str:
    return re.sub(r"[^a-z]", "", name.lower())
