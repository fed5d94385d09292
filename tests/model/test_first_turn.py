"""A plain first turn that does not complete is one message, with the true cause and advice that fits it."""

import asyncio

import pytest

from model import loops
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

TURN = registry.suites()["turn"]


class RunsEachTurnTwice(loops.Plain):
    async def run(self, prompt):
        await super().run(prompt)
        self.messages = []
        return await super().run(prompt)


class RunsItTwiceInOneHistory(loops.Plain):
    async def run(self, prompt):
        await super().run(prompt)
        return await super().run(prompt)


class AsksForATitle(loops.Plain):
    async def run(self, prompt):
        answer = await super().run(prompt)
        await self.complete([{"role": "user", "content": f"Give this a title: {prompt}"}], {})
        return answer


class FailsAtTheEnd(loops.Plain):
    async def run(self, prompt):
        await super().run(prompt)
        raise OSError("the audit log is missing")


class ReturnsThePrompt(loops.Plain):
    async def run(self, prompt):
        await super().run(prompt)
        return prompt


class Hangs(loops.Plain):
    async def result_of(self, name, text):
        await super().result_of(name, text)
        await asyncio.Event().wait()


class KeepsNothing(loops.Plain):
    def keep(self, reply, calls, results):
        return []


class KeepsOnlyTheCall(loops.Plain):
    def keep(self, reply, calls, results):
        return [reply]


def choosing(choice):
    return type(
        "Choosing",
        (loops.Plain,),
        {"settings": lambda self: {"tools": self.declared(), "tool_choice": choice}},
    )


class WritesAnotherProtocol(loops.ReAct):
    def write_call(self, name, arguments, thought):
        return f"<call>{name}</call>"


class SaysNothingOfItsProtocol(loops._InThePrompt):
    pass


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        (RunsEachTurnTwice, "more than once, and the tool ran 2 times"),
        (RunsItTwiceInOneHistory, "more than once"),
        (AsksForATitle, "define is_side_request"),
        (FailsAtTheEnd, "raised OSError: the audit log is missing"),
        (ReturnsThePrompt, "that is not in the result"),
        (Hangs, "never ended"),
        (KeepsNothing, "shows neither the call nor its result"),
        (KeepsOnlyTheCall, "would refuse its request: An assistant message with 'tool_calls'"),
        (choosing("required"), "Every request requires a tool call"),
        (choosing("none"), "Every request has tool_choice 'none'"),
        (WritesAnotherProtocol, "The model wrote '<call>lookup</call>'"),
        (SaysNothingOfItsProtocol, "Define write_call()"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_message_names_the_cause(driver, cause):
    # Judged by itself, each of these would pass a contract that only forbids something.
    result = Judge(driver).judge(TURN, TURN.contracts["turn.truncated_call_never_runs"], None)
    assert (result["verdict"], result["scenarios"]) == ("error", 0)
    assert cause in result["message"]
    assert ("is_side_request" in result["message"]) == (driver is AsksForATitle)
