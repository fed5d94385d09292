"""Writing a Gemini response, whole or in chunks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .. import sse, writing
from ..neutral import Frame, Inexpressible, Reply, Request, Response
from ..reading import load_object
from ..writing import Event, Json

# A reply with calls ends as any other does.
_FINISH_REASONS = {
    "end": "STOP",
    "calls": "STOP",
    "length": "MAX_TOKENS",
    "content_filter": "SAFETY",
    "malformed_call": "MALFORMED_FUNCTION_CALL",
    "recitation": "RECITATION",
}


def check_expressible(reply: Reply) -> None:
    if any(load_object(call.arguments) is None for call in reply.calls):
        raise Inexpressible("gemini always gives a call's arguments as a whole JSON object")
    if reply.stop == "calls" and not reply.calls:
        raise Inexpressible("gemini has no stop reason that announces calls")


@dataclass(frozen=True)
class Candidate:
    serial: int
    reply: Reply
    request: Request
    signature: str
    """It goes on the first call, whether or not the script gave the reply any reasoning, as it does live."""
    summary: str
    is_array: bool

    def response(self) -> Response:
        if self.request.stream:
            events = list(self._events())
            return self._streamed(
                writing.with_unknown_field(events) if self.reply.dialect == "unknown_field" else events
            )
        texts = [{"text": text} for text in writing.text_blocks(self.reply, self.request)]
        parts = [*self._thoughts(), *self._signed_last(texts), *self._calls()]
        return writing.whole(self._chunk(parts, finished=True))

    def hollow(self) -> Response:
        body = {name: value for name, value in self._chunk([]).items() if name != "candidates"}
        return self._streamed([("stop", body)]) if self.request.stream else writing.whole(body)

    def _events(self) -> Iterator[Event]:
        for part in self._thoughts():
            yield "reasoning", self._chunk([part])
        pieces = writing.fragments(self.reply.text, self.reply.pieces)
        # The end of an answer shares a chunk with the finish reason. After calls, that chunk's text is empty.
        last = pieces.pop() if len(pieces) > 1 and not self.reply.calls else ""
        for piece in pieces:
            yield "text", self._chunk([{"text": piece}])
        if self.reply.calls:
            yield "call_end", self._chunk(self._calls())
        yield "stop", self._chunk(self._signed_last([{"text": last}]), finished=True)

    def _streamed(self, events: Sequence[Event]) -> Response:
        if not self.is_array:
            return sse.streamed(sse.reframe(sse.data_event(*event), "crlf") for event in events)
        frames = [
            Frame(kind, (b",\r\n" if index else b"[") + writing.encode(chunk) + b"]" * (kind == "stop"))
            for index, (kind, chunk) in enumerate(events)
        ]
        return Response(200, {"content-type": "application/json"}, tuple(frames), is_stream=True)

    def _thoughts(self) -> list[Json]:
        return [{"text": self.summary, "thought": True}] if self.summary else []

    def _signed_last(self, texts: Sequence[Json]) -> list[Json]:
        """In a reply with no call, the signature of any reasoning goes on the last part."""
        if not texts or self.reply.calls or self.reply.reasoning is None:
            return list(texts)
        return [*texts[:-1], {**texts[-1], "thoughtSignature": self.signature}]

    def _calls(self) -> list[Json]:
        parts: list[Json] = []
        for call in self.reply.calls:
            named = {"name": call.name, "args": load_object(call.arguments)}
            signed = {} if parts else {"thoughtSignature": self.signature}
            parts.append({"functionCall": {**named, "id": call.id} if call.id else named, **signed})
        return parts

    def _chunk(self, parts: Sequence[Json], *, finished: bool = False) -> Json:
        # The service leaves an empty list out.
        candidate: Json = {"content": {"parts": parts, "role": "model"} if parts else {"role": "model"}}
        if finished:
            candidate["finishReason"] = _FINISH_REASONS[self.reply.stop]
        return {
            "candidates": [{**candidate, "index": 0}],
            **({} if self.reply.shape == "no_usage" else {"usageMetadata": self._usage()}),
            "modelVersion": self.request.model,
            "responseId": f"response{self.serial:08d}",
        }

    def _usage(self) -> Json:
        read, written = writing.input_tokens(self.request.messages), writing.output_tokens(self.reply)
        thought = writing.reasoning_tokens(self.reply)
        usage = {"promptTokenCount": read, "candidatesTokenCount": written - thought}
        return {
            **usage,
            "totalTokenCount": read + written,
            **({"thoughtsTokenCount": thought} if thought else {}),
        }
