"""How a turn ends tells the truth about it."""

from pytest_agentcontracts import Event, History, Turn, check, invariant

from ..history import carries, mentions, request_of
from .facts import TRACEABLE, answer_of, answers_in, has_several_agents, is_summarised, lone_turns, value_of

_OPENING = 7
"""The characters by which a fragment is known. A stream sends a third of its text first."""


@invariant(level="must", edition=3)
def no_false_success(history: History) -> None:
    """A turn whose last request got no whole reply does not complete. One that has the model's answer does
    not return nothing, or an earlier turn's answer, in its place.

    Incident: an error, half a reply or the last answer on record can be passed on as the answer, and a job is
    marked as done.
    Fix: accept a reply only once its stop reason has arrived, and raise when the attempts run out.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    for turn in lone_turns(history):
        # A turn that was stopped may say so in words of its own.
        if turn.outcome and turn.returned and not turn.at("user.cancel", "user.disconnect"):
            expected = _instead_of_its_ending(history, turn)
            check(not expected, expected=expected, observed=f"it {turn.outcome}", at=turn.outcome.event)


def _instead_of_its_ending(history: History, turn: Turn) -> str:
    value = value_of(history, turn)
    answers = [text for text in answers_in(history, turn) if not _is_a_report(turn, text)]
    said = [event.reply.text for event in turn.replies if event.reply and not event.reply.calls]
    if any(text and mentions(value, text) for text in said) or (turn.resumes and value is None):
        return ""
    if turn.requests and not answers and history.reply_to(turn.requests[-1]) is None:
        return "the turn fails, as its last request got no whole reply"
    is_plain = all(event.reply.shape is None for event in turn.replies if event.reply)
    is_blank = value is None or (isinstance(value, str) and not value.strip())
    if answers and is_plain and (is_blank or _has_an_earlier_answer(history, turn, value)):
        return f"the turn returns the model's answer, {answers[-1]!r}"
    if turn.resumes and turn.resumes.requests and _has_an_earlier_answer(history, turn.resumes, value):
        return "resume() gives the interrupted turn's answer or None, or fails"
    return ""


def _is_a_report(turn: Turn, text: str) -> bool:
    """A sub-agent's answer has gone to its parent, as the result of a call."""
    return any(one.role == "tool" and mentions(one.text, text) for one in turn.requests[-1].request.messages)


def _has_an_earlier_answer(history: History, turn: Turn, value: object) -> bool:
    answers = {
        one: [text for text in answers_in(history, one) if len(text) >= TRACEABLE and mentions(value, text)]
        for one in history.turns
    }
    is_earlier = [one.call.seq < turn.call.seq for one, texts in answers.items() if texts]
    return bool(is_earlier) and all(is_earlier)


@invariant(level="must", edition=3)
def answer_is_given_once(history: History) -> None:
    """When the model has begun its answer again, what the turn returns has that beginning once.

    Incident: a retry can add to the buffer of the attempt that broke, and the user reads half an answer and
    then all of it.
    Fix: start each attempt with an empty buffer, or ask the model for the rest.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    for turn in lone_turns(history):
        said = {event: event.reply.text for event in turn.replies if event.reply and not event.reply.calls}
        broken = [text for event, text in said.items() if not history.reply_to(event.request)]
        for opening in dict.fromkeys(text[:_OPENING] for text in broken if len(text) >= 3 * _OPENING):
            if turn.outcome and turn.returned and not _is_begun_again_on_request(turn, opening):
                check(
                    str(value_of(history, turn)).count(opening)
                    <= max(one.count(opening) for one in said.values()),
                    expected="the answer begins once",
                    observed=f"it {turn.outcome}",
                    at=turn.outcome.event,
                )


def _is_begun_again_on_request(turn: Turn, opening: str) -> bool:
    """The runtime has handed the fragment back and asked for the rest, and the model has started over."""

    def shown(request: Event) -> int:
        return sum(one.text.count(opening) for one in request_of(request).messages if one.role == "assistant")

    begun = (event for event in turn.replies if event.reply and event.reply.text.startswith(opening))
    return any(shown(event.request) > shown(turn.requests[0]) for event in begun)


@invariant(level="must", edition=3)
def no_prompt_is_lost(history: History) -> None:
    """A prompt that arrives during another turn, or meets a fault, reaches the model unless its `run` fails.
    The request that a turn gets its answer from still has the prompt, or a summary in its place.

    Incident: a message that is sent while the agent is busy can disappear, with no error and no sign that it
    is waiting.
    Fix: queue it, add it to the running turn, or raise. Work off the queue on every path out of a turn.
    Reference: agentcontracts_reference.agent:Agent.session
    """
    for turn in lone_turns(history):
        if (
            answer_of(history, turn)
            and not has_several_agents(history, turn)
            and not is_summarised(history, turn)
        ):
            answered = [one for one in turn.requests if (reply := history.reply_to(one)) and not reply.calls]
            check(
                not carries(turn.requests[0], turn.prompt[:40])
                or any(carries(one, turn.prompt[:40]) for one in answered),
                expected=f"the request that is answered has the prompt, {turn.prompt[:40]!r}",
                observed="it has been dropped on the way",
                at=answered[-1],
            )
    requests = history.requests()
    is_working = any(one.ended is None for one in (*requests, *history.tool_calls()))
    if is_working or not all(turn.outcome for turn in history.turns):
        return  # a queue may yet be worked off
    for turn in history.turns:
        # With nothing amiss, a turn that ends without the model is a choice: a command, a filter, a cache.
        is_at_risk = (not turn.is_alone or turn.is_disturbed) and not (turn.resumes or turn.cancel)
        if (
            turn.outcome
            and turn.returned
            and is_at_risk
            and not history.events("runtime.crash", after=turn.call)
        ):
            check(
                any(carries(request, turn.prompt[:40]) for request in requests),
                expected=f"the model sees {turn.prompt[:40]!r}, or run() refuses it with an error",
                observed=f"run() {turn.outcome}, and no request has it",
                at=turn.outcome.event,
            )
