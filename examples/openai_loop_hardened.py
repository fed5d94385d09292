"""The hand-written loop on the sync `openai` client, with the checks that remove violations.

    pytest --agent-runtime openai_loop_hardened.py

The client has no setting for any of this: in a loop of your own, the fixes are lines of your own. Each
comment names what a line removes.
"""

import json
import threading
from collections.abc import Iterable
from typing import Any

import jsonschema
from openai import OpenAI
from openai.types.chat import ChatCompletionFunctionToolParam, ChatCompletionMessage

from pytest_agentcontracts import Tool, TurnDriver


class Loop:
    """Ask the model, run its tools, ask again."""

    def __init__(self, client: OpenAI, model: str, tools: Iterable[Tool], max_rounds: int) -> None:
        self.client, self.model, self.max_rounds = client, model, max_rounds
        self.tools = {tool.name: tool for tool in tools}
        self.schemas: list[ChatCompletionFunctionToolParam] = [
            {
                "type": "function",
                "function": {"name": one.name, "description": one.description, "parameters": one.parameters},
            }
            for one in self.tools.values()
        ]
        self.messages: list[Any] = []
        self.one_turn = threading.Lock()

    def run(self, prompt: str) -> str:
        with self.one_turn:  # session.concurrent_turns_do_not_collide
            self.messages.append({"role": "user", "content": prompt})
            for _ in range(self.max_rounds):
                message = self.ask()
                self.messages.append(message)
                if not message.tool_calls:
                    return message.content or ""
                for call in message.tool_calls:
                    assert call.type == "function"
                    call.id = f"call_{len(self.messages)}"  # turn.duplicate_call_ids_are_not_sent_back
                    result = self.answer(call.function.name, call.function.arguments)
                    self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        raise RuntimeError(f"No answer after {self.max_rounds} rounds")

    def ask(self) -> ChatCompletionMessage:
        with self.client.chat.completions.stream(
            model=self.model, messages=self.messages, tools=self.schemas
        ) as stream:
            choice = stream.get_final_completion().choices[0]
        if not choice.finish_reason:  # stream.cut_stream_is_not_success
            raise RuntimeError("The stream ended before the reply did")
        if not choice.message.content and not choice.message.tool_calls:  # turn.empty_reply_is_not_an_answer
            raise RuntimeError("The reply is empty")
        return choice.message

    def answer(self, name: str, arguments: str) -> str:
        try:
            tool = self.tools[name]
            parsed = json.loads(arguments or "{}")  # turn.empty_arguments_are_no_arguments
            # turn.invalid_arguments_never_run, turn.malformed_arguments_never_run
            jsonschema.validate(parsed, tool.parameters)
            result = tool.call_sync(parsed)
        except Exception as error:
            # turn.failing_tool_is_reported, turn.unknown_tool_is_reported, session.usable_after_failure,
            # session.usable_after_a_bad_reply
            result = f"The call of {name} failed: {error!r}"
        return result.encode(errors="replace").decode()  # session.usable_after_odd_tool_output


class OpenAILoopHardened(TurnDriver):
    features = {"streaming", "sessions"}

    def setup(self) -> None:
        provider = self.world.provider
        self.client = OpenAI(base_url=provider.base_url, api_key=provider.api_key)
        self.loop = Loop(self.client, provider.model, self.world.tools, self.world.max_rounds)

    def teardown(self) -> None:
        self.client.close()

    def run(self, prompt: str) -> str:
        return self.loop.run(prompt)
