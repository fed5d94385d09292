"""What depends on a Claude model's generation, whether Anthropic or Bedrock serves it."""

from __future__ import annotations

import re

from .reading import Node, Refused


def generation(model: str) -> tuple[int, int]:
    """(4, 6) for ``claude-opus-4-6``. Any other name counts as the oldest, which has the fewest rules."""
    found = re.search(r"claude-[a-z]+-(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)", model)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def check_no_prefill(model: str) -> None:
    """Call this for a history that ends in the assistant's text."""
    if generation(model) >= (4, 6):
        raise Refused(
            "This model does not support assistant message prefill. "
            "The conversation must end with a user message."
        )


def shows_thinking(model: str, thinking: object) -> bool:
    """Whether the request's ``thinking`` setting asks for the text. From 4.7 on, that takes ``display``."""
    if not isinstance(thinking, dict):
        return False
    if thinking.get("display"):
        return bool(thinking["display"] == "summarized")
    return thinking.get("type") in ("enabled", "adaptive") and generation(model) < (4, 7)


def requires_thinking(thinking: Node) -> bool:
    """Only with a fixed budget is a call refused for coming back without its thinking."""
    return bool(thinking.get("type").value == "enabled")
