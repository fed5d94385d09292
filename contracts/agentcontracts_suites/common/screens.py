"""Reading what a turn's caller has on its screen.

Events may reach a caller late, through a queue or a network, and a runtime may add words and white space of
its own. So a screen is compared with the model's replies by its content, and without white space.
"""

from dataclasses import dataclass

from pytest_agentcontracts import CallerEvent, History, ModelReply, Reply, Turn

from .history import request_of

_SHORTEST, _LONGEST = 6, 14
"""The characters by which a reply is known. Fewer may be among the runtime's own words by chance."""


def squeezed(text: str) -> str:
    return "".join(text.split())


def seen(turn: Turn, *whats: str) -> list[CallerEvent]:
    """The events of these kinds, such as "text", that have reached the caller."""
    return [one for one in turn.shown if one.applied and one.point.removeprefix("caller.") in whats]


def ending_shown(turn: Turn) -> CallerEvent | None:
    """A pause is no ending, since the turn may go on."""
    return next((one for one in seen(turn, "end") if one.how != "paused"), None)


def has_a_sound_caller(history: History, turn: Turn) -> bool:
    """It has taken each event, if slowly. One that loses its connection and attaches again misses none."""
    reattaches = "reattach" in history.driver.features
    return all(
        one.fault is None
        or (one.applied and one.error is None)
        or (reattaches and isinstance(one.error, ConnectionResetError) and turn.returned)
        for one in turn.shown
    )


def is_left_alone(history: History, turn: Turn) -> bool:
    """It has ended by itself, and its caller was there to see that. A `resume` has no caller."""
    is_stopped = turn.cancel or turn.at("user.disconnect", "runtime.crash")
    has_ended = turn.outcome is not None and not turn.outcome.crashed
    is_watched = turn.call.method == "run" and not turn.resumes and _is_shown_what_follows_a_pause(turn)
    return is_watched and has_ended and not is_stopped and has_a_sound_caller(history, turn)


def _is_shown_what_follows_a_pause(turn: Turn) -> bool:
    """An adapter's `answer` need not take a caller. Nor is it shown the end of an older turn."""
    answers = turn.at("turn.answered")
    return not turn.at("turn.resent") and (
        not answers or any(one.seq > answers[-1].seq for one in turn.shown)
    )


def screens(turn: Turn) -> tuple[str, str]:
    """The text that is left, under both readings of a retraction that does not say how far it goes.

    In the first it takes back all since the last result, which is the most that it can mean. In the second
    it takes back what has come since the provider last began a reply, which is the least.
    """
    rounds = [one.seq for one in seen(turn, "result")]
    return _text_left(turn, rounds), _text_left(turn, [one.seq for one in turn.replies])


def screen_with_breaks(turn: Turn) -> str:
    """The first of those, with a mark where an editor has begun a new message."""
    return _text_left(turn, [one.seq for one in seen(turn, "result")], new_paragraph="¶")


def _text_left(turn: Turn, marks: list[int], new_paragraph: str = "") -> str:
    pieces: list[tuple[int, str]] = []
    for event in seen(turn, "text", "retract"):
        if event.piece:
            pieces.append((event.seq, event.piece))
        elif event.kept is not None:
            pieces = [(event.seq, "".join(text for _, text in pieces)[: event.kept])]
        else:
            mark = max((one for one in marks if one < event.seq), default=-1)
            pieces = [(seq, text) for seq, text in pieces if seq < mark]
    return squeezed("".join(text for _, text in pieces).replace("\u2029", new_paragraph))


@dataclass(frozen=True)
class Said:
    """The text of one reply, without white space."""

    event: ModelReply
    text: str
    is_dropped: bool
    """It broke off or was cut short, and the runtime has not asked the model to go on from it."""

    @property
    def opening(self) -> str:
        """What even a stream that breaks has sent. It is empty if that is too short to be known by."""
        reply = self.event.reply or Reply()
        first = squeezed(reply.text[: len(reply.text) // max(1, reply.pieces)])
        return first[:_LONGEST] if len(first) >= _SHORTEST else ""

    @property
    def ends(self) -> tuple[str, ...]:
        return (self.text[:_LONGEST], self.text[-_LONGEST:]) if len(self.text) >= _LONGEST else ()


def said_in(history: History, turn: Turn) -> list[Said]:
    found = []
    for event in turn.replies:
        if event.reply and (text := event.reply.text).strip():
            is_whole = history.reply_to(event.request) and event.reply.stop in ("end", "calls", "pause")
            found.append(Said(event, squeezed(text), not is_whole and not _is_continued(turn, event, text)))
    return found


def _is_continued(turn: Turn, reply: ModelReply, text: str) -> bool:
    """The next request hands the fragment back."""
    later = [one for one in turn.requests if one.seq > reply.seq][:1]
    before, *after = (
        sum(one.text.count(text[:3]) for one in request_of(request).messages if one.role != "system")
        for request in (reply.request, *later)
    )
    return any(count > before for count in after)
