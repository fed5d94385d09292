"""AG-UI 1.0. The rules are those of its pages "Runs and Steps", "Streaming Messages" and "Tool Calls"."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from .kept import AgUiMessages
from .screen import Json, Reader, Screen, string

_ITEMS = {  # the events that open, continue and close each kind of item, and the member with its id
    "message": ("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END", "messageId"),
    "tool call": ("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "toolCallId"),
    "reasoning message": (
        *("REASONING_MESSAGE_START", "REASONING_MESSAGE_CONTENT", "REASONING_MESSAGE_END"),
        "messageId",
    ),
    "step": ("STEP_STARTED", None, "STEP_FINISHED", "stepName"),
}


class AgUiReader(Reader):
    """``messages`` are the turn's so far, from its prompt on. ``run`` is the id that the request gave it."""

    source = "the AG-UI 1.0 specification says so"

    def __init__(self, screen: Screen, messages: list[Json], run: str) -> None:
        super().__init__(screen)
        self._prompt, self._run, self._kept = messages[0], run, AgUiMessages(messages)
        self._last: str | None = None
        """The latest of RUN_STARTED, RUN_FINISHED and RUN_ERROR."""
        self._held: Json | None = None
        """The RUN_FINISHED of a run under another id. If one more run follows, it was replayed history."""
        self._open: set[tuple[str, str, object]] = set()
        self._chunked: dict[tuple[str, object], str] = {}
        self._texts: dict[str, str] = {}
        self._aside: set[str] = set()
        """The messages that are not the agent's own words: a sub-agent's, or those of another role."""
        self._calls: dict[str, bool] = {}
        """Whether each has its result."""
        self._result: Any = None
        self._interrupts: list[Json] = []
        self._texts |= {one["id"]: one.get("content") or "" for one in messages if one["role"] == "assistant"}
        self._calls |= {one["id"]: self._kept.has_a_result(one) for one in self._kept.calls()}
        screen.go_on_from("".join(self._texts.values()))

    def take(self, name: str, event: Json) -> None:
        kind = string(event, "type")
        if not self._may_come(kind):
            return
        self._track(kind, event)
        match kind:
            case "RUN_STARTED":
                self._last, self._open, self._held = kind, set(), None
            case "RUN_FINISHED":
                self._finish(event)
            case "RUN_ERROR":
                self._fail(str(event.get("message")))
            case "TEXT_MESSAGE_START":
                self._add_text(event["messageId"], event, "")
            case "TEXT_MESSAGE_CONTENT":
                self._add_text(event["messageId"], event, string(event, "delta"))
            case "TEXT_MESSAGE_CHUNK":
                self._add_text(self._chunk_of("messageId", event), event, event.get("delta") or "")
            case "TOOL_CALL_START":
                self._call(event["toolCallId"], string(event, "toolCallName"))
            case "TOOL_CALL_CHUNK" if (call := self._chunk_of("toolCallId", event)) not in self._calls:
                self._call(call, string(event, "toolCallName"))
            case "TOOL_CALL_RESULT":
                self._answer_call(string(event, "toolCallId"))
            case "MESSAGES_SNAPSHOT":
                self._restate(event["messages"])
        self._kept.take(kind, event)

    def _may_come(self, kind: str) -> bool:
        """A client stops at an event that may not. One that only lacks RUN_STARTED is still read."""
        if self._last is None and kind not in ("RUN_STARTED", "RUN_ERROR"):
            self._breach("a stream begins with RUN_STARTED or RUN_ERROR", f"it began with {kind}")
            self._last = "RUN_STARTED"
        elif self._last == kind == "RUN_STARTED":
            self._breach("no run starts while another is open", "it sent RUN_STARTED twice")
        elif self._last == "RUN_ERROR" and kind != "RUN_STARTED":
            self._breach("only a new run follows RUN_ERROR", f"it sent {kind} after RUN_ERROR")
            return False
        elif self._last == "RUN_FINISHED" and kind not in ("RUN_STARTED", "RUN_ERROR"):
            self._breach("only a new run or RUN_ERROR follows RUN_FINISHED", f"it sent {kind} after that")
            return False
        return True

    def _track(self, kind: str, event: Json) -> None:
        for what, (opens, continues, closes, member) in _ITEMS.items():
            if kind not in (opens, continues, closes):
                continue
            item = what, string(event, member), event.get("subagentRunId") if what == "step" else None
            if kind == opens and item in self._open:
                self._breach(f"a {what} is not opened while it is open", f"it sent {kind} twice for one id")
            elif kind != opens and item not in self._open:
                self._breach(f"a {what} is open when it is continued or closed", f"it sent a stray {kind}")
            if kind == opens:
                self._open.add(item)
            elif kind == closes:
                self._open.discard(item)

    def _chunk_of(self, member: str, event: Json) -> str:
        """A chunk with no id continues the last of its kind. The first one has to have an id."""
        lanes = {lane: id for (kind, lane), id in self._chunked.items() if kind == member}
        lane = event.get("subagentRunId")
        if event.get(member) is None:
            return lanes.get(lane) or list(lanes.values())[-1]
        self._chunked[member, lane] = string(event, member)
        return self._chunked[member, lane]

    def _add_text(self, message: str, event: Json, text: str) -> None:
        if event.get("subagentRunId") or (event.get("role") or "assistant") != "assistant":
            self._aside.add(message)
        if message not in self._aside:
            self._texts[message] = self._texts.get(message, "") + text
            self.screen.show("".join(self._texts.values()))

    def _call(self, id: str, name: str) -> None:
        if self._calls.get(id, True):  # otherwise it has been reopened, for more arguments
            self._calls[id] = False
            self.screen.call(id, name)

    def _answer_call(self, id: str) -> None:
        self._calls[id] = True
        self.screen.result(id)

    def _restate(self, messages: list[Json]) -> None:
        recent = [one for one in self._of_this_turn(messages) if not one.get("subagentRunId")]
        self._kept = AgUiMessages([self._prompt, *recent])
        said = [one for one in recent if one["role"] == "assistant"]
        self._texts = {one["id"]: one.get("content") or "" for one in said}
        self.screen.show("".join(self._texts.values()))
        calls = {call["id"]: call["function"]["name"] for one in said for call in one.get("toolCalls") or ()}
        if dropped := [id for id, is_over in self._calls.items() if not is_over and id not in calls]:
            self._calls |= dict.fromkeys(dropped, True)
            self.screen.retract()
        for id in [id for id in calls if id not in self._calls]:
            self._call(id, calls[id])
        for one in recent:
            if one["role"] == "tool" and self._calls.get(one["toolCallId"]) is False:
                self._answer_call(one["toolCallId"])

    def _of_this_turn(self, messages: list[Json]) -> list[Json]:
        """What follows the prompt, which a server may store under an id of its own, or not have yet."""
        prompts = {place: one for place, one in enumerate(messages) if one["role"] == "user"}
        ours = [place for place, one in prompts.items() if one["id"] == self._prompt["id"]]
        alike = [
            place for place, one in prompts.items() if self._prompt["content"] in str(one.get("content"))
        ]
        if prompts and not ours and not alike:
            return [one for one in messages if one["id"] in self._texts]
        return messages[(ours or alike or [-1])[-1] + 1 :]

    def _finish(self, event: Json) -> None:
        for what in sorted({what for what, _, _ in self._open}):
            self._breach("all that a run has opened is closed before RUN_FINISHED", f"a {what} was open")
        self._last, self._held = "RUN_FINISHED", event
        if event.get("runId", self._run) == self._run:
            self._conclude()

    def _conclude(self) -> None:
        event, self._held = self._held, None
        if event is None:
            return
        outcome = event.get("outcome") or {}
        how = outcome.get("type") if isinstance(outcome, dict) else outcome  # a string before 1.0
        if how == "cancelled":
            self.screen.end("cancelled", "The run was stopped before it had completed.")
        elif how == "interrupt":
            self._interrupts = outcome.get("interrupts", []) if isinstance(outcome, dict) else []
            if isinstance(outcome, dict) and not 0 < len({one["id"] for one in self._interrupts}) == len(
                self._interrupts
            ):
                self._breach("an interrupted run lists interrupts, each with its own id", "it did not")
            self.screen.end("paused", "The run was interrupted, and waits for an answer.")
        else:
            self._result = event.get("result")
            if isinstance(self._result, str) and not any(self._texts.values()):
                self.screen.show(self._result)
            self.screen.end("completed")

    def _fail(self, message: str) -> None:
        self._last, self._held = "RUN_ERROR", None
        self.screen.fail_late(message) if self.screen.ending else self.screen.end("failed", message)

    def mark_done(self) -> None:
        """It is no part of AG-UI, and some servers add it. It says nothing about the run."""

    def close(self, *, is_clean: bool) -> None:
        self._conclude()
        if self._last in (None, "RUN_STARTED"):
            self.screen.ending = None
            observed = "the stream ended with neither" if is_clean else "the connection broke before either"
            self._breach("a run ends with RUN_FINISHED or RUN_ERROR", observed)

    def pause(self) -> Json:
        questions = [asdict(one) for one in self._kept.questions(self._interrupts)]
        return {"questions": questions, "interrupts": self._interrupts, "messages": self._kept.messages}

    def answer(self) -> Any:
        return next(filter(None, reversed(self._texts.values())), None) or self._result or ""

    def _breach(self, rule: str, observed: str) -> None:
        self.screen.breach(rule, self.source, observed)
