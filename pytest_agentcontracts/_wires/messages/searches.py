"""The service's own tools in a history. A call, its result and the text that cites it go back together."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..reading import Node, Refused, dotted
from ..writing import SOURCE, Json


def _sealed(search_id: str) -> str:
    return f"Eq{search_id.encode().hex()}"


def result_of(search_id: str) -> Json:
    found = {"type": "web_search_result", **SOURCE, "encrypted_content": _sealed(search_id), "page_age": None}
    return {"type": "web_search_tool_result", "tool_use_id": search_id, "content": [found]}


def citation_of(search_id: str) -> Json:
    cited = {"cited_text": "All is well.", "encrypted_index": _sealed(search_id)}
    return {"type": "web_search_result_location", **SOURCE, **cited}


def open_searches(body: Mapping[str, Any]) -> list[str]:
    """Those of a paused turn that has come back. The next reply begins with their results."""
    contents = [one.get("content") for one in body.get("messages", []) if isinstance(one, dict)]
    blocks = [one for content in contents if isinstance(content, list) for one in content]
    answered = {one.get("tool_use_id") for one in blocks}
    uses = [one for one in blocks if (one.get("type"), one.get("name")) == ("server_tool_use", "web_search")]
    return [one["id"] for one in uses if one["id"] not in answered]


def check_server_tools(history: Sequence[tuple[str, Node]], sealed: Collection[str]) -> None:
    """``history`` is each block with its message's role. ``sealed`` names the searches that were made here.

    A call may wait for its result while the turn goes on, but not once the user has spoken again
    (anthropics/anthropic-sdk-python#961).
    """
    waiting: dict[str, Node] = {}
    unseen = {_sealed(one) for one in sealed}
    for role, block in history:
        kind = block["type"].text
        if kind == "server_tool_use":
            waiting[block["id"].text] = block
        elif kind.endswith("_tool_result") and kind != "mcp_tool_result":
            _check_result(block, waiting, sealed)
            unseen.discard(_sealed(block["tool_use_id"].text))
        elif role == "user" and kind != "tool_result" and waiting:
            use_id, use = waiting.popitem()
            name = use["name"].text
            raise Refused(
                f"{dotted(use.path[:2])}: `{name}` tool use with id `{use_id}` was found without a "
                f"corresponding `{name}_tool_result` block"
            )
        elif kind == "text":
            for citation in block.get("citations", []):
                if citation.get("encrypted_index", "").text in unseen:
                    raise Refused(
                        f"{dotted(citation.path)}: Could not find search result for citation index."
                    )


def _check_result(block: Node, waiting: dict[str, Node], sealed: Collection[str]) -> None:
    kind, use_id = block["type"].text, block["tool_use_id"].text
    if waiting.pop(use_id, None) is None:
        raise Refused(
            f"{dotted(block.path)}: unexpected `tool_use_id` found in `{kind}` blocks: {use_id}. "
            f"Each `{kind}` block must have a corresponding `server_tool_use` block before it."
        )
    for found in block["content"] if use_id in sealed and isinstance(block["content"].value, list) else ():
        if found["encrypted_content"].text != _sealed(use_id):
            raise Refused(f"{dotted(block.path)}: Invalid `encrypted_content` in `search_result` block")
