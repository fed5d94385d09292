"""A chat platform: it delivers its users' messages to the runtime, and takes the replies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .._clock.threads import Fenced
from .._kernel.context import Context
from .._kernel.event import Event
from .._kernel.fake import Fake, operation
from .._kernel.text import show
from .._kernel.verdicts import Misuse


@dataclass(frozen=True)
class ChannelMessage:
    """What ``deliver`` is given. Each delivery of one message has the same ``id``.

    ``attempt`` counts those deliveries from 1, and ``number`` counts the messages of all chats from 1.
    """

    id: str
    chat: str
    text: str
    attempt: int = 1
    number: int = 1


@dataclass(eq=False)
class Inbound:
    """What the platform knows of one message."""

    message: ChannelMessage
    written: Event
    attempts: int = 0
    deliveries: int = 0
    """How many are under way, with their retries."""
    is_awaited: bool = True
    """False once its user has stopped it, or has seen the runtime die. It may still get an ending."""
    is_stopped: bool = False
    ending: Ending | None = None


@dataclass(frozen=True)
class Ending:
    text: str
    failed: bool


@dataclass(eq=False)
class Post:
    """Something that the runtime has said in a chat. ``failed`` is ``None`` if the platform cannot say."""

    chat: str
    text: str
    failed: bool | None
    event: Event
    """When it was made, or last edited."""
    ends: list[Inbound] = field(default_factory=list)


class ChannelView(Protocol):
    async def send(self, chat: str, text: str, failed: bool = False) -> None: ...

    @property
    def sync(self) -> Any: ...


class Channel(Fake):
    """``world.channel``, for a ``ChannelDriver``.

    A reply is the point ``channel.send``. A delivery is ``channel.deliver``: there ``fail()`` loses the
    message on its way, and ``lose_reply()`` loses the acknowledgement. A contract may set ``retry_after``,
    which begins as the driver's, and under the feature ``signed`` it may set ``forges``.
    """

    name = "channel"

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.retry_after: Sequence[float] = world.runtime.driver.retry_after
        self.forges = False
        """Deliveries come from someone who does not know the webhook's secret."""
        self.inbound: dict[str, Inbound] = {}
        self.posts: list[Post] = []

    @classmethod
    def points(cls) -> list[str]:
        return ["channel.send", "channel.deliver"]

    def failure(self, point: str) -> Exception:
        return ConnectionError("the chat platform cannot be reached")

    @operation(point=False)
    async def send(self, chat: str, text: str, failed: bool = False) -> None:
        if not isinstance(chat, str) or not isinstance(text, str):
            given = f"{show(chat)} and {show(text)}"
            self.world.abort(Misuse(f"channel.send() takes message.chat and a string, not {given}."))
            raise Fenced  # a runtime may swallow any other error
        await self.post(chat, text, bool(failed))

    async def post(self, chat: str, text: str, failed: bool | None, edits: Post | None = None) -> Post:
        """A new post, or one in the place of an earlier one."""
        events: list[Event] = []

        async def show_it() -> Post:
            post = edits or Post(chat, text, failed, events[0])
            post.text, post.event = text, events[0]
            self.posts += [] if edits else [post]
            events[0].data["post"] = post
            return post

        data = {"chat": chat, "text": text, "failed": failed}
        self.world.usage.count_arguments(data)
        return await self.world.point(
            "channel.send",
            show_it,
            detail=("an edit: " if edits else "failed: " if failed else "") + show(text, 60),
            data=data,
            failure=self.failure,
            on_event=events.append,
        )
