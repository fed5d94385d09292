"""Which of a member's messages, if any, the room should see."""

import re
from collections.abc import Sequence

from .snapshot import Message

_PASS = re.compile(r"([(\[]?\s*pass\s*[)\]]?\.?)?", re.IGNORECASE)


def is_pass(text: str) -> bool:
    return _PASS.fullmatch(text.strip()) is not None


def choose_reply(turn: Sequence[Message]) -> str | None:
    """The last real answer among one turn's messages.

    The very last message will not do: the gateway may nudge a member that has answered, and get a pass.
    """
    said = [message.text for message in turn if message.role == "assistant"]
    return next((text for text in reversed(said) if not is_pass(text)), None)
