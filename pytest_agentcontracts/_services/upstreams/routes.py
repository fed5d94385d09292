"""One line of a fake HTTP service, such as ``POST /jobs (writes, key: body.token)``."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from ..._http.router import HttpRequest, HttpResponse
from ..._kernel.verdicts import Misuse

NO_KEY, BY_CONTENT = "none", "content"

_LINE = re.compile(r"([A-Z]+) (/[^\s?]*)(?: ([\w./-]+))?(?: \((.*)\))?")
_KEY = re.compile(rf"key: ?({NO_KEY}|{BY_CONTENT}|(?:header|query|body)\.\S+)")


@dataclass(frozen=True)
class Route:
    """``writes`` and ``key`` are ``None`` where the line leaves them to the conventions in ``effects``."""

    line: str
    reply: HttpResponse
    operation: str = ""
    """For a path that serves many: an operation of AWS, GraphQL or JSON-RPC."""
    writes: bool | None = None
    key: str | None = None

    def matches(self, request: HttpRequest) -> bool:
        pattern = re.sub(r"\{\w*\}", "*", self.line).rstrip("/")
        return fnmatchcase(f"{request.method} {request.path}".rstrip("/"), pattern)


def route_for(routes: Iterable[Route], request: HttpRequest, operations: Collection[str]) -> Route | None:
    """The first that fits. One that names the request's operation comes before one that names none."""
    fitting = [one for one in routes if one.matches(request) and one.operation in ("", *operations)]
    return min(fitting, key=lambda one: not one.operation, default=None)


def parse_route(service: str, line: object, reply: Any) -> Route:
    if not (parts := _LINE.fullmatch(" ".join(str(line).split()))):
        raise Misuse(
            f"A route of {service} is a method and a path with no query, such as 'POST /refunds' or "
            f"'GET /orders/{{id}}', not {line!r}."
        )
    marks = [one.strip() for one in parts[4].split(",")] if parts[4] is not None else []
    keys = [found[1] for one in marks if (found := _KEY.fullmatch(one))]
    kinds = [one for one in marks if one in ("reads", "writes")]
    if len(keys) + len(kinds) < len(marks) or len(keys) > 1 or len(kinds) > 1 or (keys and "reads" in kinds):
        raise Misuse(
            f"In the route {line!r} of {service}, the brackets take `reads`, `writes`, or one key: "
            "`key: header.NAME`, `key: query.NAME`, `key: body.NAME`, `key: content` or `key: none`."
        )
    response = reply if isinstance(reply, HttpResponse) else HttpResponse(reply)
    try:
        json.dumps(None if isinstance(response.body, bytes) else response.body)
    except (TypeError, ValueError) as error:
        raise Misuse(f"The reply of {service} to {line} is not JSON: {error}.") from None
    writes = "reads" not in kinds if marks else None
    return Route(f"{parts[1]} {parts[2]}", response, parts[3] or "", writes, next(iter(keys), None))
