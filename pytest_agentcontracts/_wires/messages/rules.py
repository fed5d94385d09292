"""The histories that Anthropic refuses.

The rules rest on 400s that public bug reports quote. Consecutive messages of one role are accepted, and
judged as the one turn that the service makes of them. So is a tool result with no content.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from ..reading import Node, Refused
from .errors import WORDING, place
from .issued import Issued

_CALL_ID = "[a-zA-Z0-9_-]+"


@dataclass(frozen=True)
class _Turn:
    role: str
    blocks: Sequence[Node] = ()

    def having(self, kind: str) -> list[Node]:
        return [block for block in self.blocks if block["type"].text == kind]

    @property
    def call_ids(self) -> list[str]:
        return [block["id"].text for block in self.having("tool_use")]


def blocks(content: Node) -> list[Node]:
    """A string is short for one text block."""
    if isinstance(content.value, str):
        content = replace(content, value=[{"type": "text", "text": content.value}] if content.value else [])
    return list(content)


def check(body: Node, issued: Issued) -> None:
    _check_encoding(body)
    if body["max_tokens"].of(int) < 0:
        raise Refused("max_tokens: Input should not be negative")
    messages = list(body["messages"])
    if not messages:
        raise Refused("messages: at least one message is required")
    for message in messages[:-1] if messages[-1]["role"].text == "assistant" else messages:
        _check_content(message)
    turns = _turns(messages)
    _check_call_ids(turns, issued)
    for before, after in pairwise([_Turn("user"), *turns, _Turn("user")]):
        _check_results(before, after)
        _check_answered(before, after)
    if body.get("thinking", {}).get("type").value != "disabled":
        _check_thinking(turns, issued)


def _turns(messages: Sequence[Node]) -> list[_Turn]:
    return [
        _Turn(role, [block for message in run for block in blocks(message["content"])])
        for role, run in groupby(messages, lambda message: message["role"].text)
    ]


def _check_encoding(body: Node) -> None:
    try:
        json.dumps(body.value, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        absent = "low" if ord(error.object[error.start]) < 0xDC00 else "high"
        raise Refused(f"{WORDING.not_json}: no {absent} surrogate in string") from None


def _check_content(message: Node) -> None:
    content = blocks(message["content"])
    if not content:
        raise Refused(
            f"{place(message.path)}: all messages must have non-empty content "
            "except for the optional final assistant message"
        )
    for block in content:
        if block["type"].text != "text":
            continue
        if not block["text"].text:
            raise Refused("messages: text content blocks must be non-empty")
        if block["text"].text.isspace():
            raise Refused("messages: text content blocks must contain non-whitespace text")


def _check_call_ids(turns: Sequence[_Turn], issued: Issued) -> None:
    """Ids are unique in the whole request (anthropics/claude-code#28515).

    Only a gateway issues an id again in a later round, and it has to take its own ids back: a client
    that returns them is not at fault.
    """
    taken: set[str] = set()
    for turn in turns:
        taken = {call_id for call_id in taken if not issued.was_reused(call_id)}
        for block in turn.having("tool_use"):
            call_id = block["id"].text
            if not re.fullmatch(_CALL_ID, call_id):
                raise Refused(f"{place(block.path)}.tool_use.id: String should match pattern '^{_CALL_ID}$'")
            if call_id in taken:
                raise Refused(f"{place(block.path)}: `tool_use` ids must be unique")
            taken.add(call_id)


def _check_results(before: _Turn, turn: _Turn) -> None:
    called, answered = set(before.call_ids), set()
    for block in turn.having("tool_result"):
        call_id = block["tool_use_id"].text
        if call_id not in called or turn.role != "user":
            raise Refused(
                f"{place(block.path)}: unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            )
        if call_id in answered:
            raise Refused(
                f"{place(block.path)}: each tool_use must have a single result. "
                f"Found multiple `tool_result` blocks with id: {call_id}"
            )
        answered.add(call_id)


def _check_answered(turn: _Turn, after: _Turn) -> None:
    head = takewhile(lambda block: block["type"].text == "tool_result", after.blocks)
    answered = {block["tool_use_id"].text for block in head}
    if missing := [block for block in turn.having("tool_use") if block["id"].text not in answered]:
        ids = ", ".join(block["id"].text for block in missing)
        raise Refused(
            f"{place(missing[0].path[:2])}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {ids}. Each `tool_use` block must have a corresponding `tool_result` block "
            "in the next message."
        )


def _check_thinking(turns: Sequence[_Turn], issued: Issued) -> None:
    """Only the latest assistant turn needs its thinking; the service lets a client drop earlier ones."""
    latest = next((turn for turn in reversed(turns) if turn.role == "assistant"), _Turn("assistant"))
    if not any(issued.came_with_thinking(call_id) for call_id in latest.call_ids):
        return
    thinking = latest.having("thinking")
    # A turn may be joined from several replies, so the block need only lead to the calls.
    if not thinking or latest.blocks.index(thinking[0]) > latest.blocks.index(latest.having("tool_use")[0]):
        first = latest.blocks[0]
        raise Refused(
            f"{place(first.path)}.type: Expected `thinking` or `redacted_thinking`, but found "
            f"`{first['type'].text}`. When `thinking` is enabled, a final `assistant` message must start "
            "with a thinking block."
        )
    for block in thinking:
        if issued.thinking(block["signature"].text) != block["thinking"].text:
            raise Refused(f"{place(block.path)}: Invalid `signature` in `thinking` block")
