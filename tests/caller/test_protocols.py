"""Each protocol's reader, on streams that are odd but sound, and on ones that break a rule."""

import asyncio
import json

import pytest

from pytest_agentcontracts import AgUiService, Caller, OpenAIService, ServiceDriver, TurnDriver
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.streams.acp import AcpReader
from pytest_agentcontracts._runtimes.streams.ag_ui import AgUiReader
from pytest_agentcontracts._runtimes.streams.chat import ChatReader
from pytest_agentcontracts._runtimes.streams.screen import Screen
from pytest_agentcontracts._runtimes.streams.vercel import VercelReader

PROMPT = {"id": "prompt", "role": "user", "content": "Hi"}


def vercel(screen):
    return VercelReader(screen, [PROMPT])


class Read:
    """What a caller has after these events."""

    def __init__(self, make, events, *, is_clean=True):
        screen = Screen()
        reader = make(screen)
        for event in events:
            reader.read("message", event if isinstance(event, str) else json.dumps(event))
        reader.close(is_clean=is_clean)
        self.take(screen)
        self.answer = reader.answer() if screen.ending == "completed" else None

    def take(self, screen):
        self.text, self.others, self.breaches, self.ending = "", [], [], screen.ending
        asyncio.run(screen.flush(Caller(self.hear, 0)))

    async def hear(self, what, _, *arguments):
        if what == "text":
            self.text += arguments[0]
        elif what == "retract":
            self.text = self.text[: arguments[0]]
        elif what == "breach":
            self.breaches.append(" / ".join(map(str, arguments)))
        else:
            self.others.append((what, *arguments))


def ag_ui(*events, **options):
    return Read(lambda screen: AgUiReader(screen, [PROMPT], "run"), events, **options)


def of(kind, **members):
    return {"type": kind, **members}


def chunk(delta, id="m", **members):
    return of("TEXT_MESSAGE_CHUNK", messageId=id, delta=delta, **members)


def snapshot(*messages):
    return of("MESSAGES_SNAPSHOT", messages=[*EARLIER, {"id": "prompt", "role": "user"}, *messages])


EARLIER = [
    {"id": "0", "role": "user", "content": "Then?"},
    {"id": "1", "role": "assistant", "content": "Old."},
]
STARTED, FINISHED, ERROR = of("RUN_STARTED"), of("RUN_FINISHED", runId="run"), of("RUN_ERROR", message="no")
SAID = {"id": "n", "role": "assistant", "content": "Done."}
OPENS = of("TEXT_MESSAGE_START", messageId="m")
CALL = of("TOOL_CALL_START", toolCallId="c", toolCallName="pay")
CALLED = of("TOOL_CALL_END", toolCallId="c")

SOUND_AG_UI = {
    "chunks with no id": ([chunk("Do"), of("TEXT_MESSAGE_CHUNK", delta="ne."), FINISHED], "Done."),
    "a snapshot alone": ([snapshot(SAID), FINISHED], "Done."),
    "a snapshot that corrects": ([chunk("Dunno"), snapshot(SAID), FINISHED], "Done."),
    "earlier turns first": ([of("MESSAGES_SNAPSHOT", messages=EARLIER), chunk("Done."), FINISHED], "Done."),
    "the prompt under another id": (
        [
            of("MESSAGES_SNAPSHOT", messages=[*EARLIER, {"id": "2", "role": "user", "content": "Hi"}, SAID]),
            FINISHED,
        ],
        "Done.",
    ),
    "a result alone": ([{**FINISHED, "result": "Done."}], "Done."),
    "a sub-agent's words": ([chunk("Done."), chunk("Mine.", "s", subagentRunId="1"), FINISHED], "Done."),
    "an echo of the user": ([chunk("Hi", "u", role="user"), chunk("Done."), FINISHED], "Done."),
    "a replayed run first": ([of("RUN_FINISHED", runId="old"), STARTED, chunk("Done."), FINISHED], "Done."),
    "a run id of its own": ([chunk("Done."), of("RUN_FINISHED", runId="mine")], "Done."),
    "cancelled": ([chunk("Do"), {**FINISHED, "outcome": {"type": "cancelled"}}], None),
    "interrupted": (
        [chunk("Do"), {**FINISHED, "outcome": {"type": "interrupt", "interrupts": [{"id": "i"}]}}],
        None,
    ),
    "an error with items open": ([OPENS, CALL, ERROR], None),
    "a late error": ([chunk("Done."), FINISHED, ERROR], None),
}


@pytest.mark.parametrize(("events", "answer"), SOUND_AG_UI.values(), ids=SOUND_AG_UI)
def test_a_sound_ag_ui_stream(events, answer):
    read = ag_ui(STARTED, *events)
    assert (read.answer, read.breaches) == (answer, [])
    assert answer is None or read.text == answer


def test_an_ag_ui_call_is_one_call_however_it_is_told():
    call = {"id": "c", "function": {"name": "pay"}}
    restated = snapshot({**SAID, "toolCalls": [call]}, {"id": "r", "role": "tool", "toolCallId": "c"})
    read = ag_ui(STARTED, CALL, CALLED, CALL, CALLED, restated, restated, FINISHED)
    assert read.others == [("call", "c", "pay"), ("result", "c"), ("end", "completed")]


BROKEN_AG_UI = {
    "began with TEXT_MESSAGE_CHUNK": [chunk("x"), FINISHED],
    "RUN_STARTED twice": [STARTED, STARTED, FINISHED],
    "RUN_FINISHED after RUN_ERROR": [STARTED, ERROR, FINISHED],
    "TEXT_MESSAGE_CHUNK after that": [STARTED, FINISHED, chunk("x")],
    "ended with neither": [STARTED, chunk("x")],
    "stray TEXT_MESSAGE_CONTENT": [STARTED, of("TEXT_MESSAGE_CONTENT", messageId="m", delta="x"), FINISHED],
    "TOOL_CALL_START twice": [STARTED, CALL, CALL, CALLED, FINISHED],
    "a message was open": [STARTED, OPENS, FINISHED],
    "a step was open": [STARTED, of("STEP_STARTED", stepName="s"), FINISHED],
}


@pytest.mark.parametrize("observed", BROKEN_AG_UI)
def test_a_breach_of_ag_ui_is_named_as_the_specifications(observed):
    (breach,) = ag_ui(*BROKEN_AG_UI[observed]).breaches
    assert observed in breach
    assert "specification" in breach


@pytest.mark.parametrize("event", ["{", "[]", {}, of("TEXT_MESSAGE_CHUNK", delta="no id")])
def test_an_event_that_cannot_be_read_ends_the_turn_with_its_text(event):
    with pytest.raises(ValueError, match="cannot be read: it sent"):
        ag_ui(STARTED, event)


def text(words):
    return [of("text-start", id="t"), of("text-delta", id="t", delta=words), of("text-end", id="t")]


STEP, FINISH = of("start-step"), of("finish")
INPUT = of("tool-input-available", toolCallId="c", toolName="pay")
OUTPUT = of("tool-output-available", toolCallId="c")

VERCEL = {
    "two steps": (
        [STEP, *text("Wait."), INPUT, OUTPUT, STEP, *text("Done."), FINISH],
        "Wait.Done.",
        "completed",
    ),
    "a reset": (
        [STEP, *text("A."), STEP, *text("B"), of("reset-step"), *text("C."), FINISH],
        "A.C.",
        "completed",
    ),
    "merged": ([*text("A."), FINISH, of("start"), *text("B."), FINISH, of("data-x")], "A.B.", "completed"),
    "finish after error": ([*text("A"), of("error", errorText="no"), FINISH], "A", "failed"),
    "cut short": ([*text("A"), of("finish", finishReason="length")], "A", "failed"),
    "an approval": (
        [INPUT, of("tool-approval-request", toolCallId="c", approvalId="a"), FINISH],
        "",
        "paused",
    ),
    "abort": ([of("abort")], "", "cancelled"),
}


@pytest.mark.parametrize(("events", "shown", "ending"), VERCEL.values(), ids=VERCEL)
def test_a_sound_ui_message_stream(events, shown, ending):
    read = Read(vercel, [*events, "[DONE]"])
    assert (read.text, read.ending, read.breaches) == (shown, ending, [])


def said(reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": reason}]}


@pytest.mark.parametrize(
    ("reader", "events", "source"),
    [
        (vercel, [*text("A")[1:], FINISH, "[DONE]"], "client throws"),
        (vercel, [OUTPUT, FINISH, "[DONE]"], "client throws"),
        (vercel, [of("tool-input-delta", toolCallId="c"), FINISH, "[DONE]"], "client throws"),
        (vercel, [*text("A"), "[DONE]"], "our rule"),
        (vercel, [FINISH, *text("A"), "[DONE]"], "our rule"),
        (vercel, [*text("A"), FINISH], "page on stream protocols says so / it did not / False"),
        (ChatReader, [said(role="assistant", content="A")], "our rule"),
        (ChatReader, [said(role="assistant", content="A"), "[DONE]"], "it got none / False"),
    ],
)
def test_a_breach_says_whose_rule_it_is(reader, events, source):
    (breach,) = Read(reader, events).breaches
    assert source in breach


@pytest.mark.parametrize("reader", [vercel, ChatReader])
def test_a_broken_connection_is_a_failure_that_these_clients_report(reader):
    read = Read(reader, [], is_clean=False)
    assert (read.ending, read.breaches) == (None, [])


@pytest.mark.parametrize(
    ("last", "ending"),
    [(said("stop"), "completed"), (said("length"), "failed"), ({"error": {"message": "no"}}, "failed")],
)
def test_a_chat_stream_ends_as_its_last_reason_says(last, ending):
    read = Read(ChatReader, [said(role="assistant", content="A"), said("tool_calls"), last, "[DONE]"])
    assert (read.text, read.ending, read.breaches) == ("A", ending, [])


@pytest.mark.parametrize(("how", "source"), [("cancelled", "says so"), ("completed", "our rule")])
def test_acp_updates_and_one_that_comes_late(how, source):
    screen, read = Screen(), Read.__new__(Read)
    reader, words = AcpReader(screen), {"sessionUpdate": "agent_message_chunk", "content": {"text": "A"}}
    reader.take({"sessionUpdate": "agent_thought_chunk", "content": {"text": "Hm"}})
    reader.take({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "Pay"})
    for status in ("in_progress", "failed", "failed"):
        reader.take({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": status})
    reader.take(words)
    reader.end(how)
    reader.take(words)
    read.take(screen)
    assert (read.text, read.others) == ("A", [("call", "c", "Pay"), ("result", "c"), ("end", how)])
    assert source in read.breaches[0]


@pytest.mark.parametrize(
    ("between", "second", "text"),
    [("plan", "m", "AA"), ("plan", "n", "A\u2029A"), ("agent_thought_chunk", "m", "A\u2029A")],
)
def test_acp_sets_off_a_new_message(between, second, text):
    screen, read = Screen(), Read.__new__(Read)
    reader, words = AcpReader(screen), {"sessionUpdate": "agent_message_chunk", "content": {"text": "A"}}
    for update in (words | {"messageId": "m"}, {"sessionUpdate": between}, words | {"messageId": second}):
        reader.take(update)
    read.take(screen)
    assert read.text == text


def test_a_protocol_gives_the_feature_unless_the_adapter_asks_in_its_own_way():
    class Plain(OpenAIService):
        features = {"sessions"}

    class Own(Plain):
        async def ask(self, user, prompt):
            return await super().ask(user, prompt)

    assert (Plain.features, Own.features) == ({"sessions", "events"}, {"sessions"})


async def _without_a_caller(self, first, second=None): ...


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (TurnDriver, {"features": {"events"}, "run": _without_a_caller}, r"run\(\) must take `caller`"),
        (ServiceDriver, {"features": {"events"}, "ask": _without_a_caller}, r"ask\(\) must take `caller`"),
        (AgUiService, {"features": {"reattach"}}, "builds on 'detached'"),
        (AgUiService, {"reattach_path": "/{thread}"}, "may hold {conversation}"),
    ],
)
def test_a_wrong_declaration_is_named(base, members, message):
    with pytest.raises(Misuse, match=message):
        type("Mine", (base,), {"app": "shop:app", **members}).validate()
