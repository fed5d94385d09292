"""Which message a post in a chat is the ending of.

A reply names only its chat. So an answer is traced through the model's reply to the messages that its request
had open, of which there are several if the runtime has joined them. A failure goes to the message on which
work has last stopped. Any other post may be a note on progress, and counts only if the runtime then rests.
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
        for post in [one for one in self._channel.posts if one.chat == chat and not one.ends]:
            waiting = [
                one
                for one in self._channel.inbound.values()
                if one.message.chat == chat and one.ending is None and one.written.seq < post.event.seq
            ]
            if post.failed and waiting:
                self._end([self._stopped_last(waiting, post.event)], [post], failed=True)
            elif waiting:
                self._settle_an_answer(waiting, post)

    def _settle_an_answer(self, waiting: list[Inbound], post: Post) -> None:
        """A long answer may come in several posts."""
        loose = [one for one in self._loose_posts(waiting[0]) if one.event.seq <= post.event.seq]
        for reply in self._journal.events("provider.reply", after=waiting[0].written):
            said = reply.data["reply"]
            if said is None or said.calls or not letters(said.text) or reply.seq > post.event.seq:
                continue
            answered = [one for one in self._asked_about(reply.data["request"]) if one in waiting]
            for parts in (loose[-count:] for count in range(1, len(loose) + 1) if answered):
                if letters(said.text) in letters("".join(one.text for one in parts)):
                    return self._end(answered, parts, failed=False)
        return None

    def take_the_last_word(self, inbound: Inbound) -> None:
        """The runtime has come to rest, so what it has last said in the chat is how the message has ended."""
        if posts := self.candidates(inbound)[-1:]:
            is_failure = not self._has_words_of_the_model(inbound, posts[0])
            self._end([inbound], posts, failed=is_failure if posts[0].failed is None else posts[0].failed)

    def candidates(self, inbound: Inbound) -> list[Post]:
        """Those since the message that have ended no other for which someone is waiting."""
        return [
            post
            for post in self._channel.posts
            if post.chat == inbound.message.chat and post.event.seq > inbound.written.seq
            if not post.ends or (post.failed and not any(one.is_awaited for one in post.ends))
        ]

    def _loose_posts(self, inbound: Inbound) -> list[Post]:
        return [post for post in self.candidates(inbound) if not post.ends and not post.failed]

    def _end(self, messages: Sequence[Inbound], posts: Sequence[Post], *, failed: bool) -> None:
        for inbound in messages:
            inbound.ending = Ending("".join(post.text for post in posts), failed)
        for post in posts:
            post.ends = list(messages)
        posts[-1].event.data["is_ending"] = True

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

    def _stopped_last(self, waiting: list[Inbound], post: Event) -> Inbound:
        def rank(inbound: Inbound) -> tuple[bool, bool, int]:
            work = self._work_on(inbound, post)
            is_busy = any(_is_going_on(one, post.time) for one in work)
            has_begun_here = any(one.incarnation == post.incarnation for one in work)
            is_likely = has_begun_here or not inbound.is_awaited or all(one.is_awaited for one in waiting)
            times = [inbound.written.time, *(one.ended or one.time for one in work)]
            return not is_busy, is_likely, round(1e6 * min(post.time, max(times)))

        return max(waiting, key=rank)

    def _work_on(self, inbound: Inbound, before: Event) -> list[Event]:
        """Its requests, and the tools that have followed each."""
        work, is_its_own = [], False
        for event in self._journal.events((*ASKING, "tool.call", "owner.approve"), after=inbound.written):
            if event.point in ASKING:
                is_its_own = inbound in self._asked_about(event)
            work += [event] if is_its_own and event.seq < before.seq else []
        return work


def _is_going_on(event: Event, now: float) -> bool:
    return event.ended is None or event.ended > now


def is_at_work(core: Core) -> bool:
    """Whether the runtime is waiting for the model, a tool or the platform."""
    steps = core.journal.events(STEPS, where=lambda one: not core.lives[one.incarnation - 1].dead)
    return any(_is_going_on(one, core.clock.now) for one in steps)
