"""What the service has handed out, against which a returning history is checked."""

from __future__ import annotations

from collections import defaultdict

from ..neutral import Reply, ToolCall


class Issued:
    def __init__(self) -> None:
        self._thinking: dict[str, str] = {}
        self._came_with_thinking: dict[str, bool] = {}
        self._calls: defaultdict[str, set[ToolCall]] = defaultdict(set)

    def record(self, reply: Reply, signature: str) -> None:
        if reply.reasoning is not None:
            self._thinking[signature] = reply.reasoning
        for call in reply.calls:
            self._came_with_thinking[call.id] = reply.reasoning is not None
            self._calls[call.id].add(call)

    def thinking(self, signature: str) -> str | None:
        """The text that was signed with this."""
        return self._thinking.get(signature)

    def came_with_thinking(self, call_id: str) -> bool:
        return self._came_with_thinking.get(call_id, False)

    def was_reused(self, call_id: str) -> bool:
        """Whether different calls went out under this id, as from a gateway."""
        return len(self._calls.get(call_id, ())) > 1
