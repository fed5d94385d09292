"""The Vercel AI SDK's UI message stream. It has no specification, so its own client is the measure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from .kept import UiMessages
from .screen import OURS, Json, Reader, Screen, string

_DOCUMENTED = "the AI SDK's page on stream protocols says so"
_UNFINISHED = ("length", "content-filter", "error", "tool-calls")


@dataclass
class _Text:
    step: int
    text: str = ""


class VercelReader(Reader):
    """Merged streams each send ``start`` and ``finish``, so the ending is the last one before the end."""

    source = "the AI SDK's client throws otherwise"

    def __init__(self, screen: Screen, messages: list[Json]) -> None:
        super().__init__(screen)
        self._step = 0
        self._texts: list[_Text] = []
        self._open: dict[tuple[str, str], _Text] = {}
        self._calls: dict[str, bool] = {}
        """Whether each has its result."""
        self._streamed: set[str] = set()
        self._asking: set[str] = set()
        self._finish: Json | None = None
        self._is_done = False
        self._kept = UiMessages(messages)
        parts = self._kept.parts  # of the turn's earlier requests
        self._texts += [_Text(-1, one["text"]) for one in parts if one["type"] == "text"]
        self._calls |= {one["toolCallId"]: "output" in one["state"] for one in parts if "toolCallId" in one}
        screen.go_on_from("".join(one.text for one in self._texts))

    def begin(self, headers: Mapping[str, str]) -> None:
        if headers.get("x-vercel-ai-ui-message-stream") != "v1":
            rule = "the response has the header x-vercel-ai-ui-message-stream: v1"
            self.screen.breach(rule, _DOCUMENTED, "it has not", is_fatal=False)

    def take(self, name: str, event: Json) -> None:
        kind = string(event, "type")
        if self.screen.ending in ("failed", "cancelled"):
            return  # the client has stopped, and the SDK itself sends `finish` after `error`
        if kind.startswith(("text-", "reasoning-", "tool-")):
            self._finish = None
        match kind.split("-"):
            case ["text" | "reasoning" as what, "start" | "delta" | "end" as act]:
                self._part(what, act, event)
            case ["tool", "input", act]:
                self._input(act, event)
            case ["tool", "output", _] | ["tool", "approval", "request"]:
                self._output(kind, event)
            case ["start", "step"]:
                self._step += 1
            case ["reset", "step"]:
                self._reset()
            case ["finish"]:
                self._finish = event
            case ["error"]:
                self.screen.end("failed", string(event, "errorText"))
            case ["abort"]:
                self.screen.end("cancelled", "The run was aborted.")
        self._kept.take(kind, event)

    def _part(self, what: str, act: str, event: Json) -> None:
        key = what, string(event, "id")
        if act != "start" and key not in self._open:
            rule = f"{what}-delta and {what}-end follow a {what}-start with their id"
            self.screen.breach(rule, self.source, f"it sent a stray {what}-{act}")
        if act == "start" or key not in self._open:
            self._open[key] = _Text(self._step)
            self._texts += [self._open[key]] if what == "text" else []
        if act == "delta":
            self._open[key].text += string(event, "delta")
            self._show()
        elif act == "end":
            del self._open[key]

    def _input(self, act: str, event: Json) -> None:
        id = string(event, "toolCallId")
        if act == "delta":
            if id not in self._streamed:
                rule = "tool-input-delta follows a tool-input-start with its id"
                self.screen.breach(rule, self.source, "it sent a stray one")
            return
        if self._calls.get(id, True):
            self._calls[id] = False
            self.screen.call(id, string(event, "toolName"))
        if act == "start":
            self._streamed.add(id)
        elif act == "error":
            self._answer_call(id)

    def _output(self, kind: str, event: Json) -> None:
        id = string(event, "toolCallId")
        if id not in self._calls:
            rule = "a tool's output or approval names a call of this message"
            self.screen.breach(rule, self.source, f"it sent {kind} for an unknown call")
        elif kind == "tool-approval-request":
            self._asking.add(id)
        elif not event.get("preliminary") and not self._calls[id]:
            self._answer_call(id)

    def _answer_call(self, id: str) -> None:
        self._calls[id] = True
        self._asking.discard(id)
        self.screen.result(id)

    def _reset(self) -> None:
        self._texts = [one for one in self._texts if one.step < self._step]
        self._open, self._streamed = {}, set()
        self._show()
        if not all(self._calls.values()):
            self._calls = {id: True for id, is_over in self._calls.items() if is_over}
            self.screen.retract()

    def _show(self) -> None:
        self.screen.show("".join(one.text for one in self._texts))

    def mark_done(self) -> None:
        self._is_done = True
        self._conclude()

    def _conclude(self) -> None:
        if self.screen.ending or self._finish is None:
            return
        if self._asking:
            self.screen.end("paused", "The run waits for an approval.")
        elif (reason := self._finish.get("finishReason")) in _UNFINISHED:
            self.screen.end("failed", f"The answer ended with {reason}.")
        else:
            self.screen.end("completed")

    def close(self, *, is_clean: bool) -> None:
        if not is_clean:  # which the client reports as an error
            return
        self._conclude()
        if self.screen.ending is None:
            rule = "the stream ends with finish, error or abort"
            self.screen.breach(rule, OURS, "it merely stopped, which useChat shows as a finished answer")
        elif not self._is_done and self.screen.ending == "completed":
            self.screen.breach("the stream ends with [DONE]", _DOCUMENTED, "it did not", is_fatal=False)

    def pause(self) -> Json:
        return {"questions": [asdict(one) for one in self._kept.questions()], "messages": self._kept.messages}

    def answer(self) -> str:
        """The text of the last step that has any."""
        said = [one for one in self._texts if one.text]
        return "".join(one.text for one in said if one.step == said[-1].step)
