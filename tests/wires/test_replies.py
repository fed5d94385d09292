import json
import re
from itertools import islice
from typing import get_args

import anthropic
import httpx2
import openai
import pytest
from pydantic import TypeAdapter

from pytest_agentcontracts import HttpRequest, cut, error, streamed
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._services.provider.connection import _chunks, deliver
from pytest_agentcontracts._wires.neutral import (
    ApiError,
    Dialect,
    ErrorKind,
    Framing,
    Garbled,
    Inexpressible,
    Reply,
    ToolCall,
)
from wires.scripted_wire import CALLS, CHAT, MESSAGES, NAMES, RESPONSES, TEXT, USER, Wire, content, payloads

WHOLE = {
    CHAT: TypeAdapter(openai.types.chat.ChatCompletion),
    RESPONSES: TypeAdapter(openai.types.responses.Response),
    MESSAGES: TypeAdapter(anthropic.types.Message),
}
EVENT = {
    CHAT: TypeAdapter(openai.types.chat.ChatCompletionChunk),
    RESPONSES: TypeAdapter(openai.types.responses.ResponseStreamEvent),
    MESSAGES: TypeAdapter(anthropic.types.RawMessageStreamEvent),
}
DIALECTS = {
    CHAT: set(get_args(Dialect)) - {"unknown_event"},
    RESPONSES: {"interleaved", "pings", "unknown_field", "unknown_event"},
    MESSAGES: {"pings", "unknown_field", "unknown_event"},
}
CUT_CALL = ToolCall("weather", '{"city": "Zür', "call_1")

either_way = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture(params=NAMES)
def wire(request):
    return Wire(request.param)


def full_reply(wire, **changes):
    return Reply(TEXT, CALLS, "calls", reasoning=None if wire.name == CHAT else "Let me see.", **changes)


def said(wire, answer):
    if wire.name == CHAT:
        message = answer.choices[0].message
        calls = [
            ToolCall(each.function.name, each.function.arguments, each.id) for each in message.tool_calls
        ]
        return message.content, tuple(calls)
    if wire.name == RESPONSES:
        items = [item for item in answer.output if item.type == "function_call"]
        return answer.output_text, tuple(ToolCall(item.name, item.arguments, item.call_id) for item in items)
    uses = [block for block in answer.content if block.type == "tool_use"]
    calls = [ToolCall(use.name, json.dumps(use.input, ensure_ascii=False), use.id) for use in uses]
    return "".join(block.text for block in answer.content if block.type == "text"), tuple(calls)


@either_way
def test_replies_validate_strictly(wire, stream):
    replies = [Reply(), full_reply(wire), Reply("a", stop="content_filter"), Reply("", (CUT_CALL,), "length")]
    for reply in replies:
        response = wire.render(reply, stream=stream)
        bodies = payloads(response.frames) if stream else [json.loads(content(response))]
        assert bodies
        for body in (body for body in bodies if body != {"type": "ping"}):  # the SDK has no model of it
            (EVENT if stream else WHOLE)[wire.name].validate_python(body, strict=True)


@either_way
def test_the_sdk_reads_text_and_calls(wire, stream):
    assert said(wire, wire.ask(full_reply(wire), stream=stream)) == (TEXT, CALLS)


@pytest.mark.parametrize(
    "dialect", ["pings", "unknown_field", "unknown_event", "interleaved", "usage_last", "no_opening"]
)
def test_the_sdk_reads_dialects_or_the_wire_lacks_them(wire, dialect):
    reply = full_reply(wire, dialect=dialect)
    if dialect in DIALECTS[wire.name]:
        assert said(wire, wire.ask(reply, stream=True)) == (TEXT, CALLS)
    else:
        with pytest.raises(Inexpressible, match=dialect):
            wire.render(reply, stream=True)


def test_each_dialect_changes_the_stream_and_needs_one(wire):
    plain = Wire(wire.name).render(full_reply(wire), stream=True)
    for dialect in DIALECTS[wire.name]:
        assert Wire(wire.name).render(full_reply(wire, dialect=dialect), stream=True) != plain
        with pytest.raises(Inexpressible, match="needs a stream"):
            wire.render(full_reply(wire, dialect=dialect))


@pytest.mark.parametrize(
    ("dialect", "indexes", "ids"),
    [
        ("interleaved", [0, 1] * 4, 2),
        ("index_zero", [0] * 8, 2),
        ("no_index", [None] * 8, 2),
        ("repeated_ids", [0] * 4 + [1] * 4, 8),
    ],
)
def test_gateway_dialects(dialect, indexes, ids):
    frames = Wire(CHAT).render(Reply("", CALLS, "calls", dialect=dialect), stream=True).frames
    deltas = [
        call for chunk in payloads(frames) for call in chunk["choices"][0]["delta"].get("tool_calls", [])
    ]
    assert [delta.get("index") for delta in deltas] == indexes
    assert sum("id" in delta for delta in deltas) == ids


def test_chat_streams_usage_only_if_asked():
    wire = Wire(CHAT)
    assert b"usage" not in content(wire.render(Reply("x" * 40), stream=True))
    asked = wire.render(Reply("x" * 40), stream=True, stream_options={"include_usage": True})
    last = payloads(asked.frames)[-1]
    assert (last["choices"], last["usage"]["completion_tokens"]) == ([], 10)


def test_frames_are_labelled(wire):
    frames = wire.render(full_reply(wire, pieces=5), stream=True).frames
    kinds = " ".join(frame.kind for frame in frames if frame.kind != "bookkeeping") + " "
    shape = r"(open )+(reasoning )*(text ){5}(call (arguments ){2,}(call_end )*){2}(stop )+"
    assert re.fullmatch(shape, kinds)
    assert not any(b"city" in frame.data for frame in frames if frame.kind == "call")


@pytest.mark.parametrize("calls", [(), (CUT_CALL,)])
def test_the_stop_frames_begin_where_the_reason_is_first_told(wire, calls):
    frames = wire.render(Reply("Hello", calls, "length"), stream=True).frames
    told = next(
        n for n, frame in enumerate(frames) if re.search(rb'"(length|incomplete|max_tokens)"', frame.data)
    )
    assert [frame.kind == "stop" for frame in frames] == [n >= told for n in range(len(frames))]


@either_way
def test_bytes_are_raw_utf8_and_repeatable(wire, stream):
    reply = Reply(TEXT + "\ud83d", pieces=1)
    first = content(wire.render(reply, stream=stream))
    assert "東京 🎉" in first.decode()
    assert "\u2028" in first.decode()
    assert first == content(Wire(wire.name).render(reply, stream=stream))
    assert first != content(wire.render(reply, stream=stream))


@pytest.mark.parametrize(
    ("name", "reply"),
    [
        (CHAT, Reply("a", reasoning="b")),
        (CHAT, Reply("a", stop="pause")),
        (RESPONSES, Reply("a", stop="pause")),
        (RESPONSES, Reply(stop="calls")),
        (RESPONSES, Reply(calls=CALLS)),
        *[(MESSAGES, Reply("", (ToolCall("t", text, "c"),), "calls")) for text in ("", "{", "[]", "{}{}")],
    ],
)
def test_what_a_wire_cannot_say(name, reply):
    with pytest.raises(Inexpressible, match=name):
        Wire(name).render(reply)


@pytest.mark.parametrize(
    ("arguments", "kept"),
    [
        ("", {}),
        ('{"a": "x, y', {}),
        ('{"a": 1, "b": 50', {"a": 1}),
        ('{"a": [1, 2], "b": [3, ', {"a": [1, 2]}),
    ],
)
def test_a_cut_anthropic_input_keeps_its_finished_members(arguments, kept):
    answer = Wire(MESSAGES).ask(Reply("", (ToolCall("t", arguments, "c"),), "length"))
    assert (answer.stop_reason, answer.content[0].input) == ("max_tokens", kept)


STATUSES = {
    "bad_request": (400, 400),
    "unauthorized": (401, 401),
    "forbidden": (403, 403),
    "not_found": (404, 404),
    "rate_limit": (429, 429),
    "rate_limit_quota_wording": (429, 429),
    "quota_exhausted": (429, 400),
    "spend_limit": (429, 429),
    "context_overflow": (400, 400),
    "server_error": (500, 500),
    "unavailable": (503, 503),
    "overloaded": (503, 529),
}


@pytest.mark.parametrize("kind", [one for one in get_args(ErrorKind) if one != "forgotten"])
def test_errors(wire, kind):
    with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as caught:
        wire.ask(ApiError(kind, headers={"Retry-After": "20"}))
    response = caught.value.response
    status = 400 if (wire.name, kind) == (RESPONSES, "not_found") else STATUSES[kind][wire.name == MESSAGES]
    assert response.status_code == status
    assert response.headers["retry-after"] == "20"
    if wire.name == MESSAGES:
        anthropic.types.ErrorResponse.model_validate(response.json(), strict=True)
    else:
        openai.types.ErrorObject.model_validate(response.json()["error"], strict=True)


def test_a_proxys_page_keeps_the_status_and_the_hint(wire):
    with pytest.raises((openai.InternalServerError, anthropic.InternalServerError), match="502") as caught:
        wire.ask(error(502, retry_after=3, html=True), stream=True)
    response = caught.value.response
    assert (response.status_code, response.headers["retry-after"]) == (502, "3")
    assert response.headers["content-type"].startswith("text/html")
    assert "<title>502 Bad Gateway</title>" in response.text


def test_a_proxys_page_takes_no_message():
    with pytest.raises(Misuse, match="not both"):
        error(502, message="Down.", html=True)


def test_an_error_can_be_reworded(wire):
    response = wire.render(ApiError("server_error", status=502, message="Bad {gateway}"))
    assert (response.status, json.loads(content(response))["error"]["message"]) == (502, "Bad {gateway}")


@either_way
def test_garbled_bodies(wire, stream):
    def garbled(kind):
        response = wire.render(Garbled(kind), stream=stream)
        assert response.status == 200
        return response

    assert content(garbled("html")).startswith(b"<!DOCTYPE html>")
    assert json.loads(content(garbled("error_object")))["error"]["message"]
    member = {CHAT: b'"choices"', RESPONSES: b'"output"', MESSAGES: b'"content"'}[wire.name]
    assert member not in content(garbled("no_choices")).split(b"response.completed")[-1]
    with pytest.raises(json.JSONDecodeError):
        wire.ask(Garbled("cut_json"), stream=stream)


def test_a_keepalive_says_nothing_and_an_error_event_is_seen(wire):
    response = wire.render(Reply("Hello"), stream=True)
    body = (
        wire.codec.keepalive().data
        + response.frames[0].data
        + wire.codec.stream_error(wire.parse(), "error").data
    )
    wire.transport.handler = lambda _: httpx2.Response(200, headers=response.headers, content=body)
    events = iter(wire.endpoint().create(**wire.body(stream=True)))
    assert next(events).to_dict() == payloads(response.frames)[0]
    with pytest.raises((openai.APIError, anthropic.APIError), match=r"had an error|Overloaded"):
        next(events)


def delivered(wire, how):
    request = wire.parse(stream=True)
    frames = wire.codec.render(how.reply, request).frames
    return (frame for frame, _ in deliver(frames, how, wire.codec, request))


@pytest.mark.parametrize("framing", get_args(Framing))
def test_the_sdk_reads_every_framing(wire, framing):
    frames = delivered(wire, streamed(full_reply(wire), framing=framing))
    chunks = [chunk for frame in frames for chunk in _chunks(frame.data, framing)]
    if framing in ("split_crlf", "multiline"):
        assert chunks[0].endswith(b"\r")
        assert not any(b"\r\n" in chunk for chunk in chunks)
    assert (b"data: {\r\ndata: " in b"".join(chunks)) == (framing == "multiline")
    headers = {"content-type": "text/event-stream"}
    wire.transport.handler = lambda _: httpx2.Response(200, headers=headers, content=iter(chunks))
    assert said(wire, wire.ask(None, stream=True)) == (TEXT, CALLS)


def test_empty_chunks_belong_to_the_reply_and_say_nothing(wire):
    how = cut(Reply("Hello"), after="open", ending="empty_chunks")
    if wire.name != CHAT:
        with pytest.raises(Inexpressible, match="no empty chunks"):
            delivered(wire, how)
        return
    body = b"".join(frame.data for frame in islice(delivered(wire, how), 5))
    wire.transport.handler = lambda _: httpx2.Response(200, content=body)
    chunks = list(wire.endpoint().create(**wire.body(stream=True)))
    assert len({EVENT[CHAT].validate_python(chunk.to_dict(), strict=True).id for chunk in chunks}) == 1
    assert [[one.delta.content for one in chunk.choices] for chunk in chunks] == [[""], [], [""], [], [""]]


def test_models(wire):
    (listed,) = wire.sdk.models.list()
    assert type(listed).model_validate(listed.to_dict()).id == "m"
    assert wire.sdk.models.retrieve("other").id == "other"
    assert wire.codec.auxiliary(HttpRequest("POST", "/v1/unheard-of"), "m") is None


def test_token_counts():
    history = [{**USER, "content": "x" * 400}]
    assert Wire(MESSAGES).sdk.messages.count_tokens(model="m", messages=history).input_tokens == 104
    assert Wire(RESPONSES).sdk.responses.input_tokens.count(model="m", input=history).input_tokens == 104
