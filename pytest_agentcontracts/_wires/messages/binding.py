"""From Claude 5.1 on, a thinking block is bound to all that came before it.

Quoted in anomalyco/opencode#48637. Cache marks and deferred tools may change, and earlier thinking may go.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .. import claude
from ..reading import Node, Refused, dotted
from .errors import WORDING
from .rules import THINKING, blocks, signature_of


class Bindings:
    def __init__(self) -> None:
        self._prefixes: dict[str, object] = {}

    def record(self, signature: str, body: Mapping[str, Any]) -> None:
        root = Node(dict(body), WORDING)
        with suppress(Refused):  # a script may answer even a request that the service would refuse
            self._prefixes[signature] = _prefix(root, list(root["messages"]))

    def check(self, body: Node) -> None:
        usual = "error" if claude.generation(body["model"].text) >= (5, 1) else None
        binding = body.get("thinking", {}).get("block_binding", {})
        if binding.get("prefix_mismatch_behavior", usual).value != "error":
            return
        messages = list(body["messages"])
        if any(one["type"].text == "compaction" for each in messages for one in blocks(each["content"])):
            return  # what came before it may have been left out
        for index, message in enumerate(messages):
            for block in blocks(message["content"]):
                bound_to = self._prefixes.get(signature_of(block))
                if bound_to is not None and bound_to != _prefix(body, messages[:index]):
                    raise Refused(
                        f"{dotted(block.path)}: Invalid `signature` in `thinking` block. The block "
                        "is bound to "
                        "a different conversation. Remove the block, or set "
                        '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
                    )


def _prefix(body: Node, messages: Sequence[Node]) -> object:
    said = [
        (message["role"].text, _unmarked(block.value))
        for message in messages
        for block in blocks(message["content"])
        if block["type"].text not in THINKING
    ]
    system = [_unmarked(block.value) for block in blocks(body.get("system", ""))]
    tools = [_unmarked(tool.value) for tool in body.get("tools", []) if not tool.get("defer_loading").value]
    return system, tools, said


def _unmarked(value: object) -> object:
    if isinstance(value, dict):
        return {
            name: _unmarked(one) for name, one in value.items() if name != "cache_control" and one is not None
        }
    return [_unmarked(one) for one in value] if isinstance(value, list) else value
