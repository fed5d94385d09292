"""What the gateway keeps for a member, and what a member can be scripted to do."""

from dataclasses import asdict, dataclass, field
from typing import Any

NUDGE = "You have not finished. Go on, or say that there is nothing to add."
PASS = "(pass)"
PASSES = (PASS, "[Pass]", "PASS")

Speech = tuple[str, ...]
"""What a member says in one turn. The gateway puts a nudge between each two of the messages."""

KEEPS_WORKING: Speech = ()
"""In a script: the member stays busy until the contract calls `Gateway.finish`."""


def answers_in(speech: Speech) -> list[str]:
    return [words for words in speech if words not in PASSES]


@dataclass(frozen=True)
class Ask:
    id: str
    text: str
    choices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Inquiry:
    """A request with one question or several. It is pending until each has its answer."""

    request_id: str
    questions: tuple[Ask, ...]


@dataclass(frozen=True)
class Approval:
    request_id: str
    command: str
    description: str
    choices: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Prompt:
    """A submit that the member got."""

    text: str
    files: dict[str, bytes]


@dataclass(eq=False)
class Session:
    stored_id: str
    member: str
    title: str
    room_plumbing: bool = False
    follow_profile: bool = False
    messages: list[dict[str, str]] = field(default_factory=list)
    prompts: list[Prompt] = field(default_factory=list)
    working: bool = False
    question: Inquiry | None = None
    approval: Approval | None = None
    answered: set[str] = field(default_factory=set)
    staged: dict[str, bytes] = field(default_factory=dict)
    """Files that wait for the next submit. They are in memory, so they die with the live ids."""
    stale_reads: int = 0
    """How many more snapshots will say "busy" although the member is done."""

    def say(self, speech: Speech) -> None:
        for index, text in enumerate(speech):
            if index:
                self.messages.append({"role": "user", "text": NUDGE})
            self.messages.append({"role": "assistant", "text": text})
        self.working = False
        self.unblock()

    def unblock(self) -> None:
        self.question = self.approval = None
        self.answered.clear()

    def snapshot(self, *, with_pending: bool) -> dict[str, Any]:
        """A member that waits for a human is not busy, unless the gateway is too old to know."""
        pending = {"question": _on_the_wire(self.question), "approval": _on_the_wire(self.approval)}
        blocked = with_pending and any(pending.values())
        busy = (self.working and not blocked) or self.stale_reads > 0
        self.stale_reads = max(0, self.stale_reads - 1)
        state = {"stored_id": self.stored_id, "messages": list(self.messages), "busy": busy}
        return state | pending if with_pending else state


def _on_the_wire(request: Inquiry | Approval | None) -> dict[str, Any] | None:
    if request is None:
        return None
    return {name: value for name, value in asdict(request).items() if value is not None}
