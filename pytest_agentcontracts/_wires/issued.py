"""The signed reasoning that a service has handed out, against which a returning history is checked."""

from __future__ import annotations

import base64
from dataclasses import dataclass

from .compactions import Compactions
from .neutral import Reply


@dataclass(frozen=True)
class Thought:
    """``text`` is what the model thought, and ``shown`` what the client got to see of it: often nothing."""

    signature: str
    text: str
    shown: str


def signature(serial: int) -> str:
    """Valid base64 with both ``+`` and ``/``, as the services' are: some clients decode and encode it."""
    return base64.b64encode(b"\x12\xa4\x01\xfb\xef\xffthought %08d" % serial).decode()


class Issued:
    def __init__(self) -> None:
        self.paused: set[str] = set()
        """The texts of paused turns, which a client sends back as the last message for the model to go on."""
        self.compactions = Compactions()
        self.searches: set[str] = set()
        """The ids of the web searches whose results it has sealed."""
        self._thoughts: dict[str, Thought] = {}
        self._came_with_thinking: dict[str, bool] = {}

    def record(self, serial: int, reply: Reply, *, asked_for_text: bool) -> Thought | None:
        """Sign the reply's reasoning, if it has any. Its text is shown only to a client that asks for it."""
        self._came_with_thinking.update({call.id: reply.reasoning is not None for call in reply.calls})
        if reply.stop == "pause":
            self.paused.add(reply.text)
        if reply.reasoning is None:
            return None
        is_shown = (
            asked_for_text or reply.shape == "shown_reasoning"
        ) and reply.shape != "redacted_reasoning"
        thought = Thought(signature(serial), reply.reasoning, reply.reasoning if is_shown else "")
        self._thoughts[thought.signature] = thought
        return thought

    def thought(self, signed: str) -> Thought | None:
        return self._thoughts.get(signed)

    def intact(self, signed: str, text: str = "") -> str | None:
        """What the model thought, if this is its signature and any text that was shown is unchanged."""
        thought = self.thought(signed)
        return thought.text if thought and thought.shown in ("", text) else None

    def came_with_thinking(self, call_id: str) -> bool:
        return self._came_with_thinking.get(call_id, False)
