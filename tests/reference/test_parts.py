"""The reference's parts where the suites do not reach: images, parsing, compaction and SQLite."""

import asyncio
import json
from contextlib import closing

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcontracts_reference import Agent, Image, Provider, SqliteStore, TurnFailed
from agentcontracts_reference.compaction import deeper_cut, visible
from agentcontracts_reference.messages import Message, ToolCall
from agentcontracts_reference.sse import EventParser

ANSWERS = {
    "openai-chat": {"choices": [{"message": {"content": "A cat."}, "finish_reason": "stop"}]},
    "openai-responses": {"output": [{"type": "message", "content": [{"text": "A cat."}]}]},
    "anthropic-messages": {"content": [{"type": "text", "text": "A cat."}], "stop_reason": "end_turn"},
}
IMAGE_PARTS = {
    "openai-chat": {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw=="}},
    "openai-responses": {
        "type": "input_image",
        "image_url": "data:image/png;base64,iVBORw==",
        "detail": "auto",
    },
    "anthropic-messages": {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw=="},
    },
}


@pytest.fixture
def store(tmp_path):
    with closing(SqliteStore(tmp_path / "sessions.db")) as store:
        yield store


def agent_on(store, wire, requests):
    def answer(request):
        requests.append(json.loads(request.content))
        return httpx.Response(200, json=ANSWERS[wire])

    client = httpx.AsyncClient(transport=httpx.MockTransport(answer))
    return Agent(Provider(client=client, base_url="http://127.0.0.1", model="m", wire=wire), store)


@pytest.mark.parametrize("wire", ANSWERS)
def test_an_image_is_sent_and_remembered(store, wire):
    requests = []
    agent = agent_on(store, wire, requests)
    assert asyncio.run(agent.run("What is it?", images=[Image("image/png", b"\x89PNG")])) == "A cat."
    asyncio.run(agent.run("Are you sure?"))
    for body in requests:
        assert IMAGE_PARTS[wire] in (body.get("messages") or body["input"])[0]["content"]


def test_a_session_of_a_newer_format_is_refused_and_kept(store):
    asyncio.run(store.put("sessions/default", b'{"version": 2}'))
    with pytest.raises(TurnFailed, match="format 2"):
        asyncio.run(agent_on(store, "openai-chat", []).run("Hello."))
    assert asyncio.run(store.get("sessions/default")) == b'{"version": 2}'


@settings(derandomize=True, database=None, deadline=None)
@given(st.sampled_from(["\n", "\r\n", "\r"]), st.sets(st.integers(0, 70)))
def test_events_do_not_depend_on_chunks_or_line_ends(line_end, cuts):
    stream = "\ufeffdata: é\u2028\ndata:二\n\n: ping\n\nevent: x\ndata: 🙂\n\ndata: cut"
    raw = stream.replace("\n", line_end).encode()
    edges = [0, *sorted(cuts), None]
    parser = EventParser()
    events = [data for i in range(len(edges) - 1) for data in parser.feed(raw[edges[i] : edges[i + 1]])]
    assert events == ["é\u2028\n二", "🙂"]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.lists(st.integers(1, 3), max_size=3), min_size=1, max_size=4))
def test_every_cut_is_shorter_valid_and_keeps_the_newest_prompt(turns):
    messages = []
    for number, rounds in enumerate(turns):
        prompt = Message("user", f"prompt {number}")
        messages.append(prompt)
        for width in rounds:
            calls = tuple(ToolCall(f"{len(messages)}-{n}", "look", "") for n in range(width))
            messages += [Message("assistant", calls=calls), *(Message("tool", call_id=c.id) for c in calls)]

    cut, shown = 0, messages
    while (cut := deeper_cut(messages, cut)) is not None:
        longer, shown = shown, visible(messages, cut)
        assert len(shown) < len(longer)
        assert shown[0].role == "user"
        assert prompt in shown
        assert [c.id for m in shown for c in m.calls] == [m.call_id for m in shown if m.role == "tool"]
    assert shown[0] == prompt


def test_a_failed_transaction_undoes_its_own_writes_only(store):
    async def doomed():
        async with store.transaction() as transaction:
            await transaction.put("a/doomed", b"1")
            await asyncio.sleep(0)
            raise RuntimeError

    async def scenario():
        await asyncio.gather(doomed(), store.put("a/outsider", b"2"), return_exceptions=True)
        async with store.transaction() as transaction:
            await transaction.put("b/a/kept", b"3")
        return await store.keys("a/"), await store.keys()

    assert asyncio.run(scenario()) == (["a/outsider"], ["a/outsider", "b/a/kept"])
