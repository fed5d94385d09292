"""A conversation, in no provider's words."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal

Json = dict[str, Any]


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class ToolCall:
    """A model's order to run a tool. `arguments` is the model's own text, which need not be JSON."""

    id: str
    name: str
    arguments: str

    def parse(self) -> Json:
        """The arguments, or `ValueError`. Never repaired: a guess would run what nobody ordered."""
        if not self.arguments.strip():
            return {}
        arguments = json.loads(self.arguments)
        if not isinstance(arguments, dict):
            raise ValueError("they are not a JSON object")
        return arguments

    def echo(self) -> Json:
        """The arguments as later requests repeat them. Providers refuse a history with malformed ones."""
        try:
            return self.parse()
        except ValueError:
            return {}


@dataclass(frozen=True)
class Message:
    """One message. Each tool result is a message of its own, with the `call_id` that it answers.

    `reasoning` holds the provider's signed or encrypted items, which must go back exactly as they came.
    """

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    reasoning: tuple[Json, ...] = ()


def with_unique_ids(reply: Message, history: Sequence[Message]) -> Message:
    """Rename calls whose id is blank or taken, as gateways make them. Results are matched by id alone."""
    taken = {call.id for message in history for call in message.calls}
    spare_ids = (f"call_renamed_{number}" for number in count(1))
    calls = []
    for call in reply.calls:
        while not call.id.strip() or call.id in taken:
            call = replace(call, id=next(spare_ids))
        taken.add(call.id)
        calls.append(call)
    return replace(reply, calls=tuple(calls))


def well_formed(text: str) -> str:
    """Replace lone surrogates. They cannot be encoded, so one would spoil every later request."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
