"""What a request says of itself: its fields, and its operation where one path serves many."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import parse_qsl

from ..._http.router import HttpRequest

_GRAPHQL_NOISE = re.compile(r'"""(?:\\"""|.)*?"""|"(?:\\.|[^"\\])*"|#[^\n\r]*', re.DOTALL)
_GRAPHQL_DEFINITION = re.compile(r"[\s,\ufeff]*(?:(query|mutation|subscription|fragment)\b\s*(\w*)[^{]*)?\{")


@dataclass(frozen=True)
class Operation:
    protocol: Literal["aws", "graphql", "json-rpc"]
    name: str
    """Empty for an anonymous one of GraphQL's."""
    type: str = ""
    """GraphQL's: ``query`` or ``mutation``. Empty for a persisted query, whose text is not sent."""


def is_form(request: HttpRequest) -> bool:
    return "form-urlencoded" in request.headers.get("content-type", "")


def body_of(request: HttpRequest) -> Any:
    """A form's fields as a dict, or JSON's value, or else ``None``."""
    with contextlib.suppress(ValueError, RecursionError):
        return request.json()
    return dict(parse_qsl(request.body.decode(errors="replace"))) if is_form(request) else None


def fields_of(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each plain value in a body, with the names that lead to it. A place in a list has no name."""
    if isinstance(value, dict):
        for name, member in value.items():  # a form nests as in `metadata[order]` and `Entry.1.Id`
            parts = [one for one in re.split(r"[.\[\]]", name) if one and not one.isdecimal()]
            yield from fields_of(member, (*path, *parts))
    elif isinstance(value, list):
        for member in value:
            yield from fields_of(member, path)
    elif path and value not in (None, ""):
        yield path, str(value)


def fingerprint(request: HttpRequest) -> str:
    """The same for two requests that ask for the same, however each was encoded."""
    boundary = request.headers.get("content-type", "").partition("boundary=")[2].strip('"').encode()
    body = None if is_form(request) else body_of(request)
    content: object = (
        request.body.replace(boundary, b"") if body is None else json.dumps(body, sort_keys=True)
    )
    if is_form(request):
        content = sorted(request.body.split(b"&"))
    whole = request.method, request.path, sorted(parse_qsl(request.query)), content
    return hashlib.sha256(repr(whole).encode()).hexdigest()[:16]


def is_signed_for_aws(request: HttpRequest) -> bool:
    return request.headers.get("authorization", "").startswith("AWS4-") or "x-amz-target" in request.headers


def operation_of(request: HttpRequest) -> Operation | None:
    body = body_of(request)
    members = {**dict(parse_qsl(request.query)), **(body if isinstance(body, dict) else {})}
    if target := request.headers.get("x-amz-target"):
        return Operation("aws", target.rpartition(".")[2])
    if "smithy-protocol" in request.headers:  # the path ends in /operation/NAME
        return Operation("aws", request.path.rpartition("/")[2])
    if "Action" in members and ("Version" in members or is_signed_for_aws(request)):
        return Operation("aws", str(members["Action"]))
    if "jsonrpc" in members and isinstance(members.get("method"), str):
        return Operation("json-rpc", members["method"])
    if request.headers.get("content-type", "").startswith("application/graphql") and body is None:
        members["query"] = request.body.decode(errors="replace")
    batch = [_graphql(one) for one in (body if isinstance(body, list) else [members])]
    found = [one for one in batch if one is not None]
    return max(found, key=lambda one: (one.type == "mutation", not one.type), default=None)


def _graphql(members: Any) -> Operation | None:
    if not isinstance(members, dict):
        return None
    wanted, document = str(members.get("operationName") or ""), members.get("query")
    if not isinstance(document, str):
        is_persisted = wanted or "documentId" in members or "persistedQuery" in str(members.get("extensions"))
        return Operation("graphql", wanted) if is_persisted else None
    defined = _definitions(document)
    chosen = [one for one in defined if one.name == wanted] or defined
    return max(chosen, key=lambda one: one.type == "mutation", default=None)


def _definitions(document: str) -> list[Operation]:
    """The operations of a GraphQL document. Any other text has none."""
    text, count = _GRAPHQL_NOISE.sub(" ", document), 1
    while count:  # an argument or a variable's default may hold braces
        text, count = re.subn(r"\([^()]*\)", " ", text)
    found, at = [], 0
    while text[at:].strip():
        if not (head := _GRAPHQL_DEFINITION.match(text, at)):
            return []
        at, depth = head.end(), 1
        while depth and at < len(text):
            depth, at = depth + (text[at] == "{") - (text[at] == "}"), at + 1
        if head[1] != "fragment":
            found.append(
                Operation("graphql", head[2] or "", "mutation" if head[1] == "mutation" else "query")
            )
    return found
