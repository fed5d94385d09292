"""What the model has said in a scenario. It needs that to know its own words when they come back."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._wires.neutral import ToolCall


@dataclass(frozen=True, eq=False)
class IssuedCall:
    """A call of the script's that the model has made."""

    meant: ToolCall
    sent: ToolCall
    """The call under the name that the runtime knows, or that of the wrapper which carried it."""
    written: str | None
    """The whole text of the reply, if the call went out as text."""
    round: int
    """Which scripted reply it belongs to. A reply's calls may have gone out one at a time."""
    rest: tuple[ToolCall, ...]
    """The calls of that reply that are still to be made after this one."""
    turn: int
    prompts: frozenset[str]
    """The users' messages in the request that it answered. They cannot be a record of it."""


@dataclass(frozen=True)
class Answer:
    """An answer of the script's that the model has given."""

    text: str
    sent: str
    """The content or the arguments that held it."""
    copies: int
    """How many times the text is in what was sent."""
    tool: str | None
    turn: int
    quoted_before: int
    """How many times the request that it answered held the same text."""


@dataclass
class Memory:
    orders: list[IssuedCall] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    detours: list[ToolCall] = field(default_factory=list)
