"""A client that opens with HTTP/2 reaches the provider."""

import httpx
import pytest

from pytest_agentcontracts import cut, says
from pytest_agentcontracts._http import httpx_front

LONG = "word " * 40_000  # more than a window, in either direction


@pytest.fixture
def ask(agent_world, monkeypatch):
    monkeypatch.setattr(httpx_front, "_is_ours", lambda url: False)  # so that it takes a real socket
    provider = agent_world.provider
    with httpx.Client(
        http1=False, http2=True, headers={"authorization": f"Bearer {provider.api_key}"}
    ) as client:
        yield lambda text, **more: client.post(
            f"{provider.base_url}/chat/completions",
            json={"model": "m", "messages": [{"role": "user", "content": text}], **more},
        )


def test_long_bodies_pass_and_a_cut_resets_only_its_stream(agent_world, ask):
    agent_world.provider.script(says(LONG), cut(says("One two three.")), says("Again."))
    answer = ask(LONG)
    assert (answer.http_version, answer.json()["choices"][0]["message"]["content"]) == ("HTTP/2", LONG)
    with pytest.raises(httpx.RemoteProtocolError, match="StreamReset"):
        ask("Hi", stream=True)
    assert ask("Hi", stream=True).text.endswith("[DONE]\n\n")
