"""The MCP server on the wire, with no SDK on either side."""

import asyncio
import json

import pytest

import isolated
from pytest_agentcontracts._services.mcp.server import Server


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def converse(*lines):
    """Gives the answers, and the tools whose calls were cancelled before the client hung up."""
    answers, cancelled, before_the_end = [], [], []

    async def call(name, arguments):
        try:
            await asyncio.sleep(3600 if name == "hangs" else 0)
        except asyncio.CancelledError:
            cancelled.append(name)
            raise
        return {"content": [{"type": "text", "text": arguments["text"]}]}

    async def incoming():
        for line in lines:
            yield line
            for _ in range(3):
                await asyncio.sleep(0)
        before_the_end.extend(cancelled)

    asyncio.run(Server("world", list, call).serve(incoming(), lambda line: answers.append(line.encode())))
    return list(map(json.loads, answers)), before_the_end


@pytest.mark.parametrize(("wanted", "agreed"), [("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")])
def test_the_handshake_takes_the_clients_revision_or_offers_the_latest(wanted, agreed):
    [answer], _ = converse(request(0, "initialize", protocolVersion=wanted))
    assert (answer["id"], answer["result"]["protocolVersion"]) == (0, agreed)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("{", -32700),
        ("[]", -32600),
        (request(1, "resources/list"), -32601),
        (request(1, "tools/call"), -32602),
        (request(1, "tools/call", name="echo", arguments="text"), -32602),
    ],
)
def test_a_bad_message_gets_its_error_and_the_session_goes_on(line, code):
    (refusal, pong), _ = converse(line, "\n", request(2, "ping"))
    assert (refusal["error"]["code"], pong) == (code, {"jsonrpc": "2.0", "id": 2, "result": {}})


def test_calls_overlap_and_a_cancelled_one_is_stopped_and_not_answered():
    cancel = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "a"}})
    [answer], cancelled = converse(
        request("a", "tools/call", name="hangs"),
        request("b", "tools/call", name="hangs"),
        request("c", "tools/call", name="echo", arguments={"text": "half a pair: \ud83d"}),
        cancel,
    )
    assert (answer["id"], answer["result"]["content"][0]["text"]) == ("c", "half a pair: \ud83d")
    assert cancelled == ["hangs"]


WITHOUT_THE_SDK = """
import json, sys
import httpx
from pytest_agentcontracts import *

sys.modules["mcp"] = None

class Mine(TurnDriver):
    features = {"mcp"}

    def run(self, prompt):
        def post(method, **headers):
            message = {"jsonrpc": "2.0", "id": 1, "method": method}
            return httpx.post(self.world.url("mcp"), json=message, headers=headers)

        listed = post("tools/list", **{"mcp-session-id": post("initialize").headers["mcp-session-id"]})
        return " ".join(one["name"] for one in json.loads(listed.text.split("data:")[1])["result"]["tools"])

@contract()
async def lists(world, runtime):
    assert "charge" in await runtime.run("List them.")
"""


def test_it_needs_no_sdk(tmp_path):
    (tmp_path / "adapter.py").write_text(WITHOUT_THE_SDK)
    with isolated.adapter(tmp_path / "adapter.py") as adapter:
        result = adapter.results("Mine", "local.lists")["local.lists"]
    assert result["verdict"] == "passed", result["message"]
