"""Reading a Converse request into the history that the model would see."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from ..issued import Issued
from ..neutral import Image, Message, ToolCall
from ..reading import Node, Refused, decode_image, dotted
from .rules import check, client_blocks, members


def history(issued: Issued, model: str, body: Node) -> Iterator[Message]:
    system = _content("system", list(body.get("system", [])))
    if system.text:
        yield system
    for message in body.get("messages", []):
        blocks = list(message["content"])
        match message["role"].text:
            case "assistant":
                yield from _assistant(blocks, issued)
            case "user":
                yield from _user(blocks)
            case "system":
                yield _content("system", blocks)
            case role:
                raise Refused(
                    f"Value '{role}' at '{dotted(message.path)}.role' failed to satisfy constraint: "
                    "Member must satisfy enum value set: [user, assistant]"
                )
    check(body, model, issued)


def _assistant(blocks: Sequence[Node], issued: Issued) -> Iterator[Message]:
    """A piece for each block. They are joined with the rest of their turn later."""
    for block in blocks:
        yield _content("assistant", [block])
        for reasoning in members([block], "reasoningContent"):
            signed = reasoning.get("reasoningText", {})
            signature = signed.get("signature", _blob_text(reasoning.get("redactedContent", ""))).text
            yield Message("assistant", reasoning=issued.intact(signature, signed.get("text", "").text))
        for use in client_blocks([block], "toolUse"):
            arguments = json.dumps(use["input"].of(dict), ensure_ascii=False)
            yield Message("assistant", calls=(ToolCall(use["name"].text, arguments, use["toolUseId"].text),))


def _blob_text(blob: Node) -> str:
    try:
        return base64.b64decode(blob.text).decode(errors="replace")
    except ValueError:
        raise Refused(f"The value at {dotted(blob.path)} is not valid base64.") from None


def _user(blocks: Sequence[Node]) -> Iterator[Message]:
    results = members(blocks, "toolResult")
    for result in results:
        yield replace(_content("tool", list(result["content"])), call_id=result["toolUseId"].text)
    if len(results) + len(members(blocks, "cachePoint")) < len(blocks):
        yield _content("user", blocks)


def _content(role: Literal["system", "user", "assistant", "tool"], blocks: Sequence[Node]) -> Message:
    """Documents, videos and images on S3 are accepted and left out."""
    inline = [image for image in members(blocks, "image") if image["source"].get("bytes").value]
    return Message(role, "".join(map(_text, blocks)), images=tuple(map(_image, inline)))


def _text(block: Node) -> str:
    if (value := block.get("json").value) is not None:
        return json.dumps(value, ensure_ascii=False)
    return block.get("guardContent", {}).get("text", block.value).get("text", "").text


def _image(image: Node) -> Image:
    complaint = f"The value at {dotted(image.path)}.source.bytes is not valid base64."
    return decode_image(f"image/{image['format'].text}", image["source"]["bytes"].text, complaint)
