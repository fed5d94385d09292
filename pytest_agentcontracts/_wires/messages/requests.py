"""Reading a Messages request into the history that the model would see."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from ..issued import Issued
from ..neutral import Image, Message, ToolCall
from ..reading import Node, Refused, decode_image, dotted
from .binding import Bindings
from .rules import blocks, check, thought_in


def history(issued: Issued, bindings: Bindings, body: Node) -> Iterator[Message]:
    system = _content("system", blocks(body.get("system", "")))
    if system.text:
        yield system
    for message in body["messages"]:
        content = blocks(message["content"])
        match message["role"].text:
            case "assistant":
                yield from _assistant(content, issued)
            case "user":
                yield from _user(content)
            case "system":
                yield _content("system", content)
            case role:
                raise Refused(f'{dotted(message.path)}.role: Unexpected role "{role}".')
    check(body, issued)
    bindings.check(body)


def _assistant(content: list[Node], issued: Issued) -> Iterator[Message]:
    """A piece for each block. They are joined with the rest of their turn later."""
    yield Message("assistant")
    for block in content:
        match block["type"].text:
            case "text":
                yield Message("assistant", block["text"].text)
            case "thinking" | "redacted_thinking":
                yield Message("assistant", reasoning=thought_in(block, issued))
            case "compaction":
                summary = block.get("content", "").text
                yield issued.compactions.read(summary) or Message("assistant", summary)
            case "tool_use":
                arguments = json.dumps(block["input"].of(dict), ensure_ascii=False)
                yield Message("assistant", calls=(ToolCall(block["name"].text, arguments, block["id"].text),))


def _user(content: list[Node]) -> Iterator[Message]:
    results = [block for block in content if block["type"].text == "tool_result"]
    for block in results:
        result = _content("tool", blocks(block.get("content", "")))
        yield replace(result, call_id=block["tool_use_id"].text)
    if len(results) < len(content) or not content:
        yield _content("user", content)


def _content(role: Literal["system", "user", "tool"], content: list[Node]) -> Message:
    """Documents and remote images are accepted and left out."""
    text = "".join(block["text"].text for block in content if block["type"].text == "text")
    sources = [block["source"] for block in content if block["type"].text == "image"]
    images = tuple(_image(source) for source in sources if source["type"].text == "base64")
    return Message(role, text, images=images)


def _image(source: Node) -> Image:
    complaint = f"{dotted(source.path)}.base64: invalid base64 data"
    return decode_image(source["media_type"].text, source["data"].text, complaint)
