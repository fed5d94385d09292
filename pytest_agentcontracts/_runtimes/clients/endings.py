"""Which message a post in a chat is the ending of.

A reply names only its chat. So an answer is traced through the model's reply to the messages that its request
had open, of which there are several if the runtime has joined them. Notices of failure go to the messages
that are left, once there are enough for all of those. Any other post may be a note on progress. What is still
unclear is settled when the runtime has come to rest.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Sequence

from ..._kernel.core import Core
from ..._kernel.event import Event
from ..._services.channel import Channel, Ending, Inbound, Post
from .client import ASKING, cue_of, letters

STEPS = (*ASKING, "provider.chunk", "tool.call", "owner.approve", "channel.send")

_OPENING = 7
"""The letters by which a part of a reply is known."""


class Endings:
    def __init__(self, channel: Channel) -> None:
        self._channel, self._journal = channel, channel.world.journal

    def settle(self, chat: str) -> None:
        """Give each post that is clearly an ending to its messages."""
        for post in self._loose(chat, failed=False):
            if not post.ends:
                self._settle_an_answer(post)
        failures = self._loose(chat, failed=True)
        if failures and len(failures) >= len(waiting := self._waiting_at(failures[-1])):
            for inbound, post in zip(waiting, failures[len(failures) - len(waiting) :], strict=True):
                self._end([inbound], [post], failed=True)

    def _loose(self, chat: str, *, failed: bool) -> list[Post]:
        """The posts that have ended no message, and that follow one which has no ending."""
        posts = (one for one in self._channel.posts if one.chat == chat and bool(one.failed) == failed)
        return [one for one in posts if not one.ends and self._waiting_at(one)]

    def _waiting_at(self, post: Post) -> list[Inbound]:
        in_its_chat = (one for one in self._channel.inbound.values() if one.message.chat == post.chat)
        return [one for one in in_its_chat if one.ending is None and one.written.seq < post.event.seq]

    def _settle_an_answer(self, post: Post) -> None:
        """A long answer may come in several posts."""
        waiting = self._waiting_at(post)
        loose = [one for one in self._loose(post.chat, failed=False) if one.event.seq <= post.event.seq]
        for reply in self._journal.events("provider.reply", after=waiting[0].written) if waiting else ():
            said = reply.data["reply"]
            if said is None or said.calls or not letters(said.text) or reply.seq > post.event.seq:
                continue
            answered = [one for one in self._asked_about(reply.data["request"]) if one in waiting]
            # One that a crash has cut off may be in the request only as history, and get its notice later.
            answered = [one for one in answered if one.is_awaited or one is answered[-1]]
            for parts in (loose[-count:] for count in range(1, len(loose) + 1) if answered):
                if letters(said.text) in letters("".join(one.text for one in parts)):
                    # The request may also have the prompts of turns that have failed before it.
                    failed = len(self._loose(post.chat, failed=True)) - (len(waiting) - len(answered))
                    return self._end(answered[max(0, min(failed, len(answered) - 1)) :], parts, failed=False)
        return None

    def last_word_to(self, inbound: Inbound) -> Post | None:
        """What would be the message's ending if the runtime said no more."""
        later = [
            post
            for post in self._channel.posts
            if post.chat == inbound.message.chat and post.event.seq > inbound.written.seq
            if not post.ends or (post.failed and self._may_share(inbound, post.ends[0]))
        ]
        return next(reversed([one for one in later if one.failed] or later), None)

    def take_the_last_word(self, inbound: Inbound) -> None:
        if (post := self.last_word_to(inbound)) is not None:
            is_failure = (
                not self._has_words_of_the_model(inbound, post) if post.failed is None else post.failed
            )
            self._end([inbound], [post], failed=is_failure)

    def _may_share(self, one: Inbound, other: Inbound) -> bool:
        """One notice will do for messages that the runtime has joined."""
        asked = (self._asked_about(request) for request in self._journal.events(ASKING, after=other.written))
        return one in next((some for some in asked if other in some), ())

    def _end(self, messages: Sequence[Inbound], posts: Sequence[Post], *, failed: bool) -> None:
        for inbound in messages:
            inbound.ending = Ending("".join(post.text for post in posts), failed)
        for post in posts:
            post.ends += messages

    def _has_words_of_the_model(self, inbound: Inbound, post: Post) -> bool:
        replies = (one.data["reply"] for one in self._journal.events("provider.reply", after=inbound.written))
        openings = (letters(one.text)[:_OPENING] for one in replies if one is not None and not one.calls)
        return any(opening and opening in letters(post.text) for opening in openings)

    def _asked_about(self, request: Event) -> list[Inbound]:
        """The messages that follow the model's last answer in a request. If none does, any may be meant."""
        since_an_answer = itertools.takewhile(
            lambda one: one.role != "assistant" or one.calls, reversed(request.data["request"].messages)
        )
        prompts = letters("".join(one.text for one in since_an_answer if one.role == "user"))
        known = [one for one in self._channel.inbound.values() if one.written.seq < request.seq]
        named, taken = [], Counter[tuple[str, str]]()
        for inbound in known:  # of two that wait with the same words, the request may have only the first
            key = inbound.message.chat, inbound.message.text
            if prompts.count(cue_of(inbound.message.text)) > taken[key]:
                named.append(inbound)
                taken[key] += inbound.is_awaited and inbound.ending is None
        return named or known


def is_at_work(core: Core) -> bool:
    """Whether the runtime is waiting for the model, a tool, the store or the platform."""
    steps = core.journal.events(
        (*STEPS, "store.get", "store.put", "store.commit"), where=lambda one: one.ended is None
    )
    return any(not core.lives[one.incarnation - 1].dead for one in steps)
