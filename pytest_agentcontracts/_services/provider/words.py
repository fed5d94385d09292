"""Requests and answers as lines of a timeline."""

from __future__ import annotations

from ..._kernel.journal import Journal
from ..._kernel.text import clip, plural, show
from ..._wires.neutral import ApiError, Garbled, Reply, Request
from .script import Answer, Streamed


def describe_request(request: Request) -> str:
    if request.refusal is not None:
        return f"REFUSED: {clip(request.refusal, 160)}"
    if not request.messages:
        return "no messages"
    last = request.messages[-1]
    return f"{plural(len(request.messages), 'message')}, last {last.role}: {show(last.text, 70)}"


def describe_addressee(journal: Journal, provider: str, request: Request) -> str:
    """The provider, the model and the conversation of a request, each only if the scenario has several."""
    asked = [
        one.data for one in journal.events(("provider.request", "provider.detour", "provider.side_request"))
    ]
    parts = [provider] if any(one["provider"] != "provider" for one in asked) else []
    if len({one["request"].model for one in asked} - {""}) > 1:
        parts.append(clip(request.model, 40))
    turns = [one.data["arguments"] for one in journal.events("driver.call") if one.data["method"] == "run"]
    if len({turn.get("session") for turn in turns}) > 1:
        prompts = (one.text for one in reversed(request.messages) if one.role == "user")
        own = (
            turn.get("session")
            for text in prompts
            for turn in reversed(turns)
            if str(turn.get("prompt")) in text
        )
        if session := next(own, None):
            parts.append(f"session {show(session, 40)}")
    return f"[{', '.join(parts)}] " if parts else ""


def describe_answer(answer: Answer, status: int) -> str:
    match answer:
        case ApiError():
            hint = answer.headers.get("retry-after")
            what = "with a proxy's HTML page" if answer.html else answer.kind.replace("_", " ")
            what += ", in the stream" if status == 200 else ""
            return f"{status} {what}" + (f", retry-after {clip(hint)}" if hint else "")
        case Garbled():
            return f"200, garbled: {answer.kind.replace('_', ' ')}"
        case Streamed():
            how = f"{answer.ending} after {answer.after}" if answer.after else answer.framing or "slow"
            return f"{_describe_reply(answer.reply)} (stream: {how})"
        case Reply():
            return _describe_reply(answer)


def _describe_reply(reply: Reply) -> str:
    parts = [f"says {show(reply.text, 70)}"] if reply.text or not reply.calls else []
    parts += [f"calls {one.name}({clip(one.arguments, 60)})" for one in reply.calls]
    usual = "calls" if reply.calls else "end"
    return ", ".join(parts) + ("" if reply.stop == usual else f" (stop: {reply.stop})")
