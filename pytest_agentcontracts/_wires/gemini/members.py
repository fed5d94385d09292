"""Reading a request as Google's services do, which define its JSON by protocol buffers."""

from __future__ import annotations

import functools
import re
from urllib.parse import parse_qs

from ..._http.router import HttpRequest
from ..reading import Node


def key_of(http: HttpRequest) -> str | None:
    return http.headers.get("x-goog-api-key") or parse_qs(http.query).get("key", [http.bearer])[0]


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def member(node: Node, name: str, default: object = None) -> Node:
    """A member by either of its names: ``functionCall`` or ``function_call``."""
    return node.get(name if node.get(name).value is not None else _snake_case(name), default)


def repeated(node: Node, name: str) -> list[Node]:
    """A list. A lone object stands for a list of one."""
    found = member(node, name, [])
    return [found] if isinstance(found.value, dict) else list(found)
