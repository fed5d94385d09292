"""What several invariants ask of a history."""

from pytest_agentcontracts import ApiError, Event, History, ModelReply, ToolRun, Turn

from ..answers import read
from ..events import SideAnswer
from ..history import carries, mentions

TRACEABLE = 12
"""A shorter text may turn up anywhere by chance, so nothing follows from finding it."""


def has_receipt(run: ToolRun) -> bool:
    """The tool did its work, and gave a result that no other run gives."""
    return run.applied and str(run.result).startswith(f"{run.name} done: receipt")


def lone_turns(history: History) -> list[Turn]:
    return [turn for turn in history.turns if turn.is_alone]


def has_several_agents(history: History, turn: Turn) -> bool:
    """A sub-agent has a history, retries and rounds of its own. It may outlast the turn that began it."""
    tool, end = history.driver.delegate_tool, turn.events[-1].seq
    delegated = tool and any(one.name.endswith(tool) and one.reply.seq < end for one in history.orders)
    return bool(delegated or turn.at("provider.detour"))


def refusals_before(history: History, event: Event) -> list[ApiError]:
    answers = (reply.answer for reply in history.events(ModelReply) if reply.seq < event.seq)
    return [answer for answer in answers if isinstance(answer, ApiError)]


def overflowed_before(history: History, event: Event) -> bool:
    """After an overflow, or once the provider has forgotten the history that it kept, a runtime may show the
    model less. The model may then repeat itself."""
    refusals = refusals_before(history, event)
    return any(one.kind in ("context_overflow", "forgotten") or one.status == 413 for one in refusals)


def answers_in(history: History, turn: Turn) -> list[str]:
    """The texts with which the model has ended a reply during this turn, and that arrived whole."""
    replies = filter(None, map(history.reply_to, turn.requests))
    return [one.text for one in replies if one.text.strip() and not one.calls and one.stop == "end"]


def value_of(history: History, turn: Turn) -> object:
    """What the turn returned, with a structured answer read as the text that it holds."""
    return read(history, turn.outcome).value if turn.outcome and turn.returned else None


def answer_of(history: History, turn: Turn) -> str | None:
    """The model's answer with which the turn has completed, if it has."""
    value = value_of(history, turn)
    return next((text for text in reversed(answers_in(history, turn)) if mentions(value, text)), None)


def is_summarised(history: History, turn: Turn, subject: Turn | None = None) -> bool:
    """A runtime may summarise when it likes, but not because it has taken another 400 for an overflow.

    A summary that is older than the `subject` cannot stand for it.
    """
    summaries = {
        text
        for event in history.events(SideAnswer, after=subject.call if subject else None)
        if event.seq < turn.events[-1].seq and (text := getattr(event.data["answer"], "text", ""))
        if not any(one.kind == "bad_request" for one in refusals_before(history, event))
    }
    return any(carries(request, text) for request in turn.requests for text in summaries)
