"""Reading a Responses request, and refusing what OpenAI refuses.

The rules rest on 400s that public bug reports quote. These are accepted, for want of such a report from
OpenAI itself: empty content, arguments that are not JSON, other items between a call and its output, and
a repeated ``call_id`` (some compatible services refuse that, but not those that issue such ids).
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..compactions import expanded
from ..neutral import Message, ToolCall
from ..openai_service import check_strict_schema, is_another_vendors, non_empty, read_content, read_role
from ..reading import Node, Refused
from .archive import Archive, Reasoning
from .conversations import ID_PREFIXES
from .offers import SEARCH


def history(archive: Archive, body: Node) -> Iterator[Message]:
    _check_sources(body)
    if instructions := body.get("instructions", "").text:
        yield Message("system", instructions)
    items, messages = [], []
    for item in archive.resolve(body):
        items.append(item)
        if message := _message(item, archive):
            messages.append(message)
            yield message
    if not is_another_vendors(body.get("model").value):
        _check_item_ids(items)
        _check_id_prefixes(body)
        if body.get("store").value is not False:
            _check_reasoning_is_followed(items)
        for tool in body.get("tools", []):
            check_strict_schema(tool)
    _check_reasoning(items, archive)
    _check_pairing(expanded(messages))


def _check_sources(body: Node) -> None:
    if body.get("input", []).value == [] and not any(
        body.get(source).value for source in ("previous_response_id", "prompt", "conversation")
    ):
        raise Refused(
            "One of \"input\" or \"previous_response_id\" or 'prompt' or 'conversation_id' must be provided."
        )


def _message(item: Node, archive: Archive) -> Message | None:
    """``None`` for the items of built-in tools, which the service itself pairs."""
    match item.get("type", "message").text:
        case "message":
            return read_content(read_role(item), item["content"])
        case "reasoning":
            item["summary"].of(list)
            reasoning = archive.reasoning_in(item)
            return Message("assistant", reasoning=reasoning.text) if reasoning else None
        case "compaction":
            return archive.compactions.read(item["encrypted_content"].text)
        case "function_call":
            return _call(item, item["arguments"])
        case "custom_tool_call":
            return _call(item, item["input"])
        case "tool_search_call" if item.get("execution").value == "client":
            arguments = json.dumps(item.get("arguments", {}).value, ensure_ascii=False)
            call = ToolCall(SEARCH, arguments, item.get("call_id", "").text, search=True)
            return Message("assistant", calls=(call,))
        case "tool_search_output" if item.get("execution").value != "server" and item.get("call_id").value:
            names = ", ".join(tool.get("name", "").text for tool in item["tools"])
            return Message("tool", names, call_id=item["call_id"].text)
        case "function_call_output" | "custom_tool_call_output":
            return read_content("tool", item["output"], non_empty(item["call_id"]))
    return None


def _call(item: Node, arguments: Node) -> Message:
    namespace = item.get("namespace", "").text or None
    # A blank call id: quoted in BigPizzaV3/CodexPlusPlus#315.
    call = ToolCall(non_empty(item["name"]), arguments.text, non_empty(item["call_id"]), namespace)
    return Message("assistant", calls=(call,))


def _check_item_ids(items: Sequence[Node]) -> None:
    """Quoted in MacPaw/OpenAI#432, where an item came both in the input and by the previous response."""
    seen = set()
    for item in items:
        item_id = item.get("id", "").text
        if item_id and item_id in seen:
            raise Refused(
                f"Duplicate item found with id {item_id}. "
                "Remove duplicate items from your input and try again."
            )
        seen.add(item_id)


def _check_id_prefixes(body: Node) -> None:
    """Quoted in openai/codex#33176 for a message, and in Wei-Shaw/sub2api#3981 for a call too."""
    given = body.get("input", [])
    for index, item in enumerate(given if isinstance(given.value, list) else ()):
        kind = item.get("type", "message" if "role" in item.value else "").text
        item_id, prefix = item.get("id", "").text, ID_PREFIXES.get(kind, "")
        if item_id and not item_id.startswith(prefix):
            raise Refused(
                f"Invalid 'input[{index}].id': '{item_id}'. Expected an ID that begins with '{prefix}'."
            )


def _check_reasoning(items: Sequence[Node], archive: Archive) -> None:
    """The service knows a call by its item id; sent without that, it needs no reasoning (laravel/ai#1052)."""
    returned: set[Reasoning | None] = set()
    for item in items:
        if item.get("type").value == "reasoning":
            returned.add(archive.reasoning_in(item))
        item_id = item.get("id", "").text
        required = archive.reasoning_required_by(item_id)
        if required and required not in returned:
            raise Refused(
                f"Item '{item_id}' of type 'function_call' was provided without its required "
                f"'reasoning' item: '{required.id}'."
            )


def _check_reasoning_is_followed(items: Sequence[Node]) -> None:
    """A stored reasoning item has to bring the message that it led to, which the service knows by its id."""
    for item, following in pairwise(items):
        is_stored_reasoning = item.get("type").value == "reasoning" and item.get("id").value
        if (
            is_stored_reasoning
            and following.get("role").value == "assistant"
            and not following.get("id").value
        ):
            raise Refused(
                f"Item '{item['id'].text}' of type 'reasoning' was provided without its "
                "required following item."
            )


def _check_pairing(messages: Sequence[Message]) -> None:
    is_answered: dict[str, bool] = {}
    for message in messages:
        is_answered.update({call.id: False for call in message.calls})
        if message.call_id is None:
            continue
        if message.call_id not in is_answered:
            raise Refused(f"No tool call found for function call output with call_id {message.call_id}.")
        is_answered[message.call_id] = True
    for call_id, answered in is_answered.items():
        if not answered:
            raise Refused(f"No tool output found for function call {call_id}.")
