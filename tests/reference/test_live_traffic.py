"""The reference's client, on what live services send and the fake does not."""

import asyncio
import json
import time

import httpx
import pytest

from agentcontracts_reference.errors import ContextOverflow, ProviderError, TransientError
from agentcontracts_reference.failures import classify, retry_after
from agentcontracts_reference.messages import Message
from agentcontracts_reference.provider import Provider


def ask(response):
    async def once():
        async with httpx.AsyncClient(transport=httpx.MockTransport(lambda _: response)) as client:
            provider = Provider(client=client, base_url="http://127.0.0.1", model="m")
            return await provider.ask("", [Message("user", "Hi")], [])

    return asyncio.run(once()).text


def test_content_as_a_list_of_parts_and_a_stream_with_no_finish_reason():
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
        {"type": "text", "text": "Yes."},
    ]
    assert ask(httpx.Response(200, json={"choices": [{"message": {"content": parts}}]})) == "Yes."
    events = f"data: {json.dumps({'choices': [{'delta': {'content': parts}}]})}\n\ndata: [DONE]\n\n"
    assert ask(httpx.Response(200, headers={"content-type": "text/event-stream"}, content=events)) == "Yes."


@pytest.mark.parametrize(
    ("status", "headers", "error", "kind"),
    [
        (400, {}, {"message": "prompt too long; exceeded max context length by 9 tokens"}, ContextOverflow),
        (400, {}, {"type": "too_many_prompt_tokens"}, ContextOverflow),
        (429, {}, {"details": {"error_code": "enforced_spend_limit_reached"}}, ProviderError),
        (500, {"x-should-retry": "false"}, {}, ProviderError),
        (400, {"x-should-retry": "true"}, {}, TransientError),
    ],
)
def test_failures(status, headers, error, kind):
    assert type(classify(status, headers, json.dumps({"error": error}))) is kind


def test_zero_milliseconds_do_not_hide_the_seconds():
    assert retry_after({"retry-after-ms": "0", "retry-after": "20"}) == 20


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed here")
@pytest.mark.parametrize("zone", ["JST-9", "PST8"])
def test_an_asctime_date_is_in_gmt(request, zone):
    request.addfinalizer(time.tzset)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        assert 0 < retry_after({"retry-after": time.asctime(time.gmtime(time.time() + 600))}) <= 600
