"""Writing an interaction, whole or as events."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ... import sse, writing
from ...issued import Thought
from ...neutral import Frame, FrameKind, Reply, Request, Response
from ...reading import load_object
from ...writing import Event, Json


def event(kind: FrameKind, name: str, payload: Json) -> Frame:
    return sse.named_event(kind, {**payload, "event_type": name}, "event_type")


@dataclass(frozen=True)
class Interaction:
    serial: int
    reply: Reply
    request: Request
    thought: Thought | None

    @property
    def id(self) -> str:
        return f"v1_{self.serial:08d}"

    def steps(self) -> list[Json]:
        steps: list[Json] = []
        if self.thought:
            summary = {"summary": [_text(self.thought.shown)]} if self.thought.shown else {}
            steps.append({"type": "thought", "signature": self.thought.signature, **summary})
        for text in writing.text_blocks(self.reply, self.request):
            steps.append({"type": "model_output", "content": [_text(text)]})
        for call in self.reply.calls:
            arguments = load_object(call.arguments)
            steps.append({"type": "function_call", "id": call.id, "name": call.name, "arguments": arguments})
        return steps

    def finished(self) -> Json:
        return {**self._ended(), "steps": self.steps()}

    def response(self) -> Response:
        if self.request.stream:
            return self._streamed(one for step in enumerate(self.steps()) for one in self._frames(*step))
        return writing.whole(self._begun() if self.request.body.get("background") else self.finished())

    def hollow(self) -> Response:
        return self._streamed([]) if self.request.stream else writing.whole(self._ended())

    def _begun(self) -> Json:
        return {"id": self.id, "object": "interaction", "model": self.request.model, "status": "in_progress"}

    def _ended(self) -> Json:
        read, written = writing.input_tokens(self.request.messages), writing.output_tokens(self.reply)
        thought = writing.reasoning_tokens(self.reply)
        usage = {
            "total_input_tokens": read,
            "total_output_tokens": written - thought,
            "total_thought_tokens": thought,
            "total_tokens": read + written,
        }
        whole = "requires_action" if self.reply.calls else "completed"
        return {
            **self._begun(),
            "status": "incomplete" if self.reply.stop == "length" else whole,
            "usage": usage,
        }

    def _streamed(self, steps: Iterable[Frame]) -> Response:
        """The last event has the status and the usage, but does not repeat the steps."""
        opening = event("open", "interaction.created", {"interaction": self._begun()})
        closing = event("stop", "interaction.completed", {"interaction": self._ended()})
        return sse.streamed([opening, *steps, closing, Frame("stop", b"event: done\ndata: [DONE]\n\n")])

    def _frames(self, index: int, step: Json) -> Iterator[Frame]:
        is_a_call = step["type"] == "function_call"
        begun = {**step, "arguments": {}} if is_a_call else {"type": step["type"]}
        yield event("call" if is_a_call else "bookkeeping", "step.start", {"index": index, "step": begun})
        for kind, delta in self._deltas(step):
            yield event(kind, "step.delta", {"index": index, "delta": delta})
        yield event("call_end" if is_a_call else "bookkeeping", "step.stop", {"index": index})

    def _deltas(self, step: Json) -> Iterator[Event]:
        if step["type"] == "thought":
            for part in step.get("summary", []):
                yield "reasoning", {"type": "thought_summary", "content": part}
            yield "reasoning", {"type": "thought_signature", "signature": step["signature"]}
        elif step["type"] == "model_output":
            for piece in writing.fragments(step["content"][0]["text"], self.reply.pieces):
                yield "text", _text(piece)
        else:
            for piece in writing.fragments(writing.encode(step["arguments"]).decode(), self.reply.pieces):
                yield "arguments", {"type": "arguments_delta", "arguments": piece}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}
