"""Tells the rounds of a turn from an agent's other requests: titles, summaries, routers and suggestions."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from ..._services.provider.offer import WAY_TO_TOOLS, words
from ..._services.tools import Tools

_NAME = re.compile(r'"(?:name|type)": "([\w.-]+)"')


class Asides:
    """``marks`` are the recipe's ``side_requests``: texts that only a side request has.

    A round offers the ``tools``. For an agent that has none, only the marks can tell.
    """

    def __init__(self, tools: Tools | None, marks: Sequence[str]) -> None:
        self._tools, self._marks = tools, [_as_in_json(mark) for mark in marks]
        self._instructions: set[str] = set()
        self.follows: str | None = None
        """The answer of the turn that has completed, until the next one begins."""

    def includes(self, body: dict[str, Any]) -> bool:
        text = _as_json(body)
        if any(mark in text for mark in self._marks) or (self.follows and _as_in_json(self.follows) in text):
            return True
        if self._tools is None:
            return False
        offered = _as_json([body.get("tools"), body.get("toolConfig")])
        has_a_way = any(WAY_TO_TOOLS.search(words(name)) for name in _NAME.findall(offered))
        if has_a_way or any(spec.description in text for spec in self._tools.specs()):
            self._instructions.add(_instructions_of(body))
            return False
        # The last round that a limit allows may offer no tools, but it has the instructions of the others.
        return _instructions_of(body) not in self._instructions


def _instructions_of(body: dict[str, Any]) -> str:
    places = ("system", "instructions", "systemInstruction", "messages", "input", "contents")
    found = next((body[place] for place in places if body.get(place)), "")
    return _as_json(found[0] if isinstance(found, list) else found)[:300]


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _as_in_json(text: str) -> str:
    return _as_json(text)[1:-1]
