"""Conversations that the service holds, so that a client sends only what is new.

The SDK's tool runner uses one by default. The real service lets a reply be continued once, and the SDK
then sends the whole history again; the fake accepts a second continuation, which comes to the same.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..reading import Node, Refused
from ..writing import Json

_FIXED_AT_CREATION = ("system", "tools")


class Threads:
    def __init__(self) -> None:
        self._held: dict[str, Json] = {}

    def resolve(self, body: Node) -> Json:
        """The body that a client without a thread would have sent."""
        thread = body.get("thread", {})
        if thread.get("type").value != "continue":
            return body.of(dict)
        previous = thread["previous_message_id"].text
        if previous not in self._held:
            raise Refused(f"thread.previous_message_id: No thread was found for {previous}")
        held = self._held[previous]
        return {**body.value, **held, "messages": [*held["messages"], *body["messages"].of(list)]}

    def record(self, message_id: str, body: Mapping[str, Any], content: Sequence[Json]) -> None:
        """Hold a resolved request with its reply, if it asked for that."""
        if not body.get("thread"):
            return
        reply = [{"role": "assistant", "content": list(content)}] if content else []
        fixed = {name: body[name] for name in _FIXED_AT_CREATION if name in body}
        self._held[message_id] = {**fixed, "messages": [*body.get("messages", []), *reply]}
