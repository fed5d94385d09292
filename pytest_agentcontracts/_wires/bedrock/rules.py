"""The histories that Bedrock refuses.

The rules rest on 400s that public bug reports quote. Recorded traffic shows that these are accepted:
consecutive messages of one role, white space beside other blocks, and on Claude a history that the assistant
begins.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from .. import claude
from ..issued import Issued
from ..reading import Node, Refused, dotted

_CALL_ID = "[a-zA-Z0-9_.:-]{1,64}"
_TOOL_NAME = "[a-zA-Z0-9_-]{1,64}"
_FROM_THE_MODEL = "The model returned the following errors:"


def members(blocks: Sequence[Node], name: str) -> list[Node]:
    """A block is an object whose one member says what it is."""
    return [block[name] for block in blocks if block.get(name).value is not None]


def client_blocks(blocks: Sequence[Node], name: str) -> list[Node]:
    """The calls or results, less those of the service's own tools."""
    return [one for one in members(blocks, name) if one.get("type").value != "server_tool_use"]


def check(body: Node, model: str, issued: Issued) -> None:
    _check_tools(body.get("toolConfig"))
    messages = list(body.get("messages", []))
    if not messages and ":prompt/" in model:  # a stored prompt brings its own messages
        return
    if not messages or ("amazon.nova" in model and messages[0]["role"].text != "user"):
        raise Refused(
            "A conversation must start with a user message. "
            "Try again with a conversation that starts with a user message."
        )
    for message in messages:
        _check_content(message)
    runs = groupby(messages, lambda message: message["role"].text)
    turns = [(role, [block for message in run for block in message["content"]]) for role, run in runs]
    if body.get("toolConfig").value is None and any(members(blocks, "toolUse") for _, blocks in turns):
        raise Refused(
            "The toolConfig field must be defined when using toolUse and toolResult content blocks."
        )
    for (_, before), (role, after) in pairwise([("user", []), *turns, ("user", [])]):
        _check_pairing(
            client_blocks(before, "toolUse"), members(after, "toolResult") if role == "user" else []
        )
    if turns[-1][0] == "assistant":
        claude.check_no_prefill(model)
    latest: list[Node] = next((blocks for role, blocks in reversed(turns) if role == "assistant"), [])
    _check_reasoning(latest, body.get("additionalModelRequestFields", {}), issued)


def _check_tools(config: Node) -> None:
    """As botocore's model of the service has it."""
    if config.value is None:
        return
    if not (tools := list(config["tools"])):
        raise Refused(
            "Value '[]' at 'toolConfig.tools' failed to satisfy constraint: "
            "Member must have length greater than or equal to 1"
        )
    for spec in members(tools, "toolSpec"):
        _matching(spec["name"], _TOOL_NAME)


def _matching(node: Node, pattern: str) -> str:
    if not re.fullmatch(pattern, node.text):
        raise Refused(
            f"Value '{node.text}' at '{dotted(node.path)}' failed to satisfy constraint: "
            f"Member must satisfy regular expression pattern: {pattern}"
        )
    return node.text


def _check_content(message: Node) -> None:
    blocks = list(message["content"])
    for use in members(blocks, "toolUse"):  # even a name that the model made up: vercel/ai#17769
        _matching(use["name"], _TOOL_NAME)
    if not blocks:
        raise Refused(
            f"The content field in the Message object at {dotted(message.path)} is empty. "
            "Add a ContentBlock object to the content field and try again."
        )
    texts = members(blocks, "text")
    is_blank = len(texts) == len(blocks) and not any(text.text.strip() for text in texts)
    for text in texts:
        if is_blank or not text.text:
            raise Refused(
                f"The text field in the ContentBlock object at {dotted(text.path[:-1])} is blank. "
                "Add text to the text field, and try again."
            )
    for result in members(blocks, "toolResult"):
        if result.get("status").value == "error" and not result["content"].value:
            raise Refused(
                f"The content field at {dotted(result.path)} cannot be empty when status value is error."
            )


def _check_pairing(calls: Sequence[Node], results: Sequence[Node]) -> None:
    called, answered = _ids(calls, "toolUse"), _ids(results, "toolResult")
    if len(answered) > len(called):
        raise Refused(
            f"The number of toolResult blocks at {dotted(results[0].path[:3])} exceeds the number of toolUse "
            "blocks of previous turn."
        )
    if missing := [call_id for call_id in called if call_id not in answered]:
        place = f"messages.{int(calls[-1].path[1]) + 1}.content"
        raise Refused(f"Expected toolResult blocks at {place} for the following Ids: {', '.join(missing)}")


def _ids(blocks: Sequence[Node], kind: str) -> list[str]:
    ids: list[str] = []
    for block in blocks:
        call_id = _matching(block["toolUseId"], _CALL_ID)
        if call_id in ids:
            raise Refused(f"The {kind} blocks at {dotted(block.path[:3])} contain duplicate Ids: {call_id}")
        ids.append(call_id)
    return ids


def _check_reasoning(latest: Sequence[Node], fields: Node, issued: Issued) -> None:
    """Claude's rules for the latest assistant turn, which Bedrock passes on."""
    if not any(issued.came_with_thinking(use["toolUseId"].text) for use in members(latest, "toolUse")):
        return
    reasoning = members(latest, "reasoningContent")
    for signed in members(reasoning, "reasoningText"):
        if issued.intact(signed.get("signature", "").text, signed["text"].text) is None:
            raise Refused(
                f"{_FROM_THE_MODEL} {dotted(signed.path[:4])}: Invalid `signature` in `thinking` block"
            )
    thinking = fields.get("thinking", fields.get("reasoning_config", {}).value)
    if not reasoning and claude.requires_thinking(thinking):
        raise Refused(
            f"{_FROM_THE_MODEL} {dotted(latest[0].path)}.type: Expected `thinking` or "
            "`redacted_thinking`. When "
            "`thinking` is enabled, a final `assistant` message must start with a thinking block."
        )
