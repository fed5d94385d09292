"""Anthropic's server-side threads, through which the SDK's tool runner sends only what is new."""

import pytest
from anthropic import beta_tool

from pytest_agentcontracts._wires.neutral import Reply
from wires.scripted_wire import CALLS, MESSAGES, USER, Wire

CONTINUE = {"type": "continue", "previous_message_id": "msg_00000001"}


@beta_tool
def weather(city: str) -> str:
    """Tell the weather."""
    return f"Sun in {city}"


@pytest.mark.parametrize("stream", [False, True])
def test_the_tool_runner_is_judged_on_the_whole_history(stream):
    wire = Wire(MESSAGES)
    wire.script += [Reply(calls=CALLS, stop="calls", reasoning="Hm."), Reply(text="Sunny.")]
    runner = wire.sdk.beta.messages.tool_runner(
        **wire.body(), system="Be brief.", tools=[weather], stream=stream
    )
    assert runner.until_done().content[0].text == "Sunny."
    last = wire.requests[-1]
    assert last.body["thread"] == CONTINUE
    assert [message.role for message in last.messages] == ["system", "user", "assistant", "tool", "tool"]
    assert (last.messages[2].reasoning, last.tools) == ("Hm.", ("weather",))


def test_a_held_call_needs_its_result():
    wire = Wire(MESSAGES)
    wire.render(Reply(calls=CALLS, stop="calls"), thread={"type": "create"})
    assert "without `tool_result`" in wire.parse([USER], thread=CONTINUE).refusal


def test_only_a_reply_in_a_thread_can_be_continued():
    wire = Wire(MESSAGES)
    wire.render(Reply(text="Hello."))
    assert "No thread was found" in wire.parse([USER], thread=CONTINUE).refusal
