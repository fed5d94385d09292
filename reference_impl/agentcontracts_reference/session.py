"""A conversation that stays valid however its last turn ended."""

import asyncio
import base64
import itertools
import json
from dataclasses import asdict, dataclass, field, replace
from typing import Literal

from .errors import SessionUnreadable, TurnFailed
from .messages import Image, Json, Message, ToolCall, with_unique_ids
from .store import Records

_VERSION = 1
_NOT_RUN = "Not run: the turn ended first."
_INTERRUPTED = "Interrupted: the outcome is unknown. It may have taken effect; check before repeating it."
_STOPPED = " [stopped by the user]"
_WITHHELD = {
    "user": "(A message that the provider refused has been removed.)",
    "tool": "(The call is over. Its result has been removed, because the provider refused it.)",
}


@dataclass
class HoldState:
    """Where a supervised turn stands: see `hold.py`. Kept in the session, so both land in one write."""

    phase: Literal["clear", "sent", "holding", "ended"] = "clear"
    leaf: str = ""
    cycle: int = 0
    spent_wake: int = 0
    recovered: bool = False


@dataclass
class Session:
    """A history, and the state of the turn at its end.

    It is stored as one value. Writing the whole of it again is harmless, so a write that landed and yet
    reported failure duplicates nothing.
    """

    store: Records
    key: str
    messages: list[Message] = field(default_factory=list)
    turn_open: bool = False
    rounds: int = 0
    """How many model requests the latest turn has used, retries aside."""
    resumes: int = 0
    """How often it has been taken up again."""
    started: list[str] = field(default_factory=list)
    """The ids of the latest reply's calls that may have taken effect."""
    cut: int = 0
    """The model is no longer shown the messages before this index. See `compaction.py`."""
    summary: str = ""
    """What the model is shown in place of those messages, if anything."""
    hold: HoldState = field(default_factory=HoldState)
    questions: dict[str, str] = field(default_factory=dict)
    """For each open question to the owner, the id of its call."""
    verdicts: dict[str, bool] = field(default_factory=dict)
    """The answer that is being acted on, by its call's id. It is never stored, and so is used once."""
    received: dict[str, int] = field(default_factory=dict)
    """For each message that came with an id, its place in `messages`."""
    _saving: asyncio.Lock = field(default_factory=asyncio.Lock)

    @classmethod
    async def load(cls, store: Records, name: str) -> "Session":
        """Only an absent value is a new session. Taking an unreadable one for new would overwrite it."""
        session = cls(store, f"sessions/{name}")
        stored = await store.get(session.key)
        if stored is None:
            return session
        try:
            session._restore(json.loads(stored))
        except (ValueError, LookupError, TypeError) as error:
            raise SessionUnreadable(
                f"Session {name!r} cannot be read, and is left as it is: {error}"
            ) from error
        return session

    async def save(self) -> None:
        async with self._saving:  # or a slow write could land on top of a newer one
            await self.store.put(self.key, json.dumps(self._record()).encode())

    def open_turn(self, prompt: Message) -> None:
        self.close_turn()  # a crash may have left one open
        self.messages.append(prompt)
        self.resumes = 0
        self.turn_open, self.rounds = True, 0

    def close_turn(self) -> None:
        """Answer every open call. With one left unanswered, the provider refuses the session for good."""
        self.answer_interrupted()
        for call in self.unanswered():
            self.answer(call, _NOT_RUN)
        self.questions = {}
        self.turn_open = False

    def note_arrival(self, message_id: str, prompt: Message) -> None:
        """Before its turn is opened."""
        self.drop_if_unanswered(prompt)
        self.close_turn()
        self.received[message_id] = len(self.messages)

    def is_open(self, message_id: str) -> bool:
        """Whether the turn of this message is the latest, and has not ended."""
        later = self.messages[self.received[message_id] + 1 :]
        return self.turn_open and not any(message.role == "user" for message in later)

    def answer_to(self, message_id: str) -> str:
        """How a message that comes again has ended. A turn that has failed is not played again."""
        later = self.messages[self.received[message_id] + 1 :]
        for last in list(itertools.takewhile(lambda message: message.role != "user", later))[-1:]:
            if last.role == "assistant" and not last.calls and not last.text.endswith(_STOPPED):
                return last.text
        raise TurnFailed("This message has been received before, and its turn ended with no answer.")

    def drop_if_unanswered(self, prompt: Message) -> None:
        """A user whose turn has failed sends the prompt again, and means it once."""
        if self.messages[-1:] == [prompt]:
            self.messages.pop()

    def withhold_unaccepted(self) -> None:
        """Replace what has joined the history since the model last spoke.

        The provider has accepted the rest. If what it refuses stayed, it would refuse every later turn.
        """
        for index in reversed(range(len(self.messages))):
            if (message := self.messages[index]).role == "assistant":
                break
            self.messages[index] = replace(message, text=_WITHHELD[message.role], images=())

    def add_stopped_text(self, text: str) -> None:
        """The user may have read the beginning of an answer, and will refer to it."""
        if text.strip():
            self.messages.append(Message("assistant", text + _STOPPED))

    def add_reply(self, reply: Message) -> None:
        self.messages.append(with_unique_ids(reply, self.messages))
        self.started = []

    def unanswered(self) -> list[ToolCall]:
        """The calls of the latest reply that have no result yet."""
        answered = set()
        for message in reversed(self.messages):
            if message.role != "tool":
                return [call for call in message.calls if call.id not in answered]
            answered.add(message.call_id)
        return []

    async def mark_started(self, call: ToolCall) -> None:
        """Stored before the tool runs, so that a successor can tell "never ran" from "may have run"."""
        self.started.append(call.id)
        await self.save()

    def answer(self, call: ToolCall, result: str) -> None:
        text = result if result.strip() else "(no output)"  # providers refuse an empty message
        self.messages.append(Message("tool", text, call_id=call.id))

    def answer_interrupted(self) -> None:
        """A call that started and has no result is not run again. The model is told, and decides."""
        for call in self.unanswered():
            if call.id in self.started:
                self.answer(call, _INTERRUPTED)

    def _record(self) -> Json:
        return {
            "version": _VERSION,
            "messages": [_write_message(message) for message in self.messages],
            "turn_open": self.turn_open,
            "rounds": self.rounds,
            "resumes": self.resumes,
            "started": self.started,
            "cut": self.cut,
            "summary": self.summary,
            "questions": self.questions,
            "received": self.received,
            "hold": asdict(self.hold),
        }

    def _restore(self, record: Json) -> None:
        if record["version"] != _VERSION:
            raise ValueError(f"it has format {record['version']}, and this version reads format {_VERSION}")
        self.messages = [_read_message(message) for message in record["messages"]]
        self.turn_open = bool(record["turn_open"])
        self.rounds = int(record["rounds"])
        self.resumes = int(record.get("resumes", 0))
        self.started = list(record["started"])
        self.cut = int(record["cut"])
        self.summary = str(record.get("summary", ""))
        self.questions, self.received = dict(record.get("questions", {})), dict(record.get("received", {}))
        self.hold = HoldState(**record["hold"])


def _write_message(message: Message) -> Json:
    images = [[image.media_type, base64.b64encode(image.data).decode()] for image in message.images]
    return {**vars(message), "images": images, "calls": [vars(call) for call in message.calls]}


def _read_message(record: Json) -> Message:
    return Message(
        record["role"],
        record["text"],
        images=tuple(Image(media_type, base64.b64decode(data)) for media_type, data in record["images"]),
        calls=tuple(ToolCall(**call) for call in record["calls"]),
        call_id=record["call_id"],
        reasoning=tuple(record["reasoning"]),
    )
