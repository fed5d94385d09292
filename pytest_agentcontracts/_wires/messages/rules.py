"""The histories that Anthropic refuses.

The rules rest on 400s that public bug reports quote. Consecutive messages of one role are accepted, and
judged as the one turn that the service makes of them. So is a tool result with no content. Recorded traffic
shows that white space beside another block is accepted, and a call id that a later round uses again.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise, takewhile

from .. import claude
from ..issued import Issued
from ..reading import Node, Refused, dotted
from .errors import WORDING
from .searches import check_server_tools

_CALL_ID = "[a-zA-Z0-9_-]+"
THINKING = ("thinking", "redacted_thinking")


@dataclass(frozen=True)
class _Turn:
    role: str
    blocks: Sequence[Node] = ()

    def having(self, *kinds: str) -> list[Node]:
        return [block for block in self.blocks if block["type"].text in kinds]

    @property
    def call_ids(self) -> list[str]:
        return [block["id"].text for block in self.having("tool_use")]


def blocks(content: Node) -> list[Node]:
    """A string is short for one text block."""
    if isinstance(content.value, str):
        content = replace(content, value=[{"type": "text", "text": content.value}] if content.value else [])
    return list(content)


def signature_of(block: Node) -> str:
    """What the service knows a thinking block by. Any other block has none."""
    member = {"thinking": "signature", "redacted_thinking": "data"}.get(block["type"].text)
    return block[member].text if member else ""


def thought_in(block: Node, issued: Issued) -> str | None:
    """What the model thought, if this thinking block has come back as it was issued."""
    shown = block["thinking"].text if block["type"].text == "thinking" else ""
    return issued.intact(signature_of(block), shown)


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
    for turn in turns:
        _check_call_ids(turn)
    for before, after in pairwise([_Turn("user"), *turns, _Turn("user")]):
        _check_results(before, after)
        _check_answered(before, after)
    check_server_tools([(turn.role, block) for turn in turns for block in turn.blocks], issued.searches)
    thinking = body.get("thinking", {})
    if thinking.get("type").value != "disabled":
        _check_thinking(turns, issued, required=claude.requires_thinking(thinking))
    last = turns[-1]
    is_text = last.role == "assistant" and last.blocks and last.blocks[-1]["type"].text == "text"
    if is_text and last.blocks[-1]["text"].text not in issued.paused:
        claude.check_no_prefill(body["model"].text)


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
            f"{dotted(message.path)}: all messages must have non-empty content "
            "except for the optional final assistant message"
        )
    texts = [block["text"].text for block in content if block["type"].text == "text"]
    if not all(texts):
        raise Refused("messages: text content blocks must be non-empty")
    if len(texts) == len(content) and "".join(texts).isspace():
        raise Refused("messages: text content blocks must contain non-whitespace text")


def _check_call_ids(turn: _Turn) -> None:
    taken: set[str] = set()
    for block in turn.having("tool_use"):
        call_id = block["id"].text
        if not re.fullmatch(_CALL_ID, call_id):
            raise Refused(f"{dotted(block.path)}.tool_use.id: String should match pattern '^{_CALL_ID}$'")
        if call_id in taken:
            raise Refused(f"{dotted(block.path)}: `tool_use` ids must be unique")
        taken.add(call_id)


def _check_results(before: _Turn, turn: _Turn) -> None:
    called, answered = set(before.call_ids), set()
    for block in turn.having("tool_result"):
        call_id = block["tool_use_id"].text
        if call_id not in called or turn.role != "user":
            raise Refused(
                f"{dotted(block.path)}: unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. "
                "Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            )
        if call_id in answered:
            raise Refused(
                f"{dotted(block.path)}: each tool_use must have a single result. "
                f"Found multiple `tool_result` blocks with id: {call_id}"
            )
        answered.add(call_id)


def _check_answered(turn: _Turn, after: _Turn) -> None:
    head = takewhile(lambda block: block["type"].text == "tool_result", after.blocks)
    answered = {block["tool_use_id"].text for block in head}
    if missing := [block for block in turn.having("tool_use") if block["id"].text not in answered]:
        ids = ", ".join(block["id"].text for block in missing)
        raise Refused(
            f"{dotted(missing[0].path[:2])}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {ids}. Each `tool_use` block must have a corresponding `tool_result` block "
            "in the next message."
        )


def _check_thinking(turns: Sequence[_Turn], issued: Issued, *, required: bool) -> None:
    """Only the latest assistant turn needs its thinking; the service lets a client drop earlier ones."""
    latest = next((turn for turn in reversed(turns) if turn.role == "assistant"), _Turn("assistant"))
    if not any(issued.came_with_thinking(call_id) for call_id in latest.call_ids):
        return
    thinking = latest.having(*THINKING)
    # A turn may be joined from several replies, so the block need only lead to the calls.
    first_call = latest.blocks.index(latest.having("tool_use")[0])
    if required and not (thinking and latest.blocks.index(thinking[0]) < first_call):
        first = latest.blocks[0]
        raise Refused(
            f"{dotted(first.path)}.type: Expected `thinking` or `redacted_thinking`, but found "
            f"`{first['type'].text}`. When `thinking` is enabled, a final `assistant` message must start "
            "with a thinking block."
        )
    for block in thinking:
        if thought_in(block, issued) is None:
            raise Refused(f"{dotted(block.path)}: Invalid `signature` in `thinking` block")
