"""The model obeys the request, so no sound design is accused, and a faulty one is still caught."""

import functools
import json
import subprocess
import sys
from pathlib import Path

import pytest

from model import loops
from pytest_agentcontracts import call, calls, reply, says
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge
from scenarios import passes

SUITES = registry.suites()
DESIGNS = [
    one
    for name, one in vars(loops).items()
    if isinstance(one, type) and issubclass(one, loops.Plain) and not name.startswith("_")
]


def judge(driver, title):
    contract_id, _, case = title.rstrip("]").partition("[")
    suite = SUITES[contract_id.partition(".")[0]]
    return Judge(driver).judge(suite, suite.contracts[contract_id], case or None)


@functools.cache
def musts(driver):
    one = Judge(driver)
    return {
        (name, case): one.judge(suite, contract, case)
        for suite in (SUITES["turn"], SUITES["session"])
        for name, contract in suite.contracts.items()
        for case in contract.cases or [None]
        if contract.level == "must" and contract.edition == 1
    }


@pytest.mark.parametrize("design", DESIGNS[1:], ids=lambda design: design.__name__)
@pytest.mark.slow
def test_a_sound_design_passes_what_the_plain_loop_passes(design):
    passed = [key for key, result in musts(loops.Plain).items() if result["verdict"] == "passed"]
    assert len(passed) > 40
    others = {key: musts(design)[key] for key in passed if musts(design)[key]["verdict"] != "passed"}
    behind_a_detour = design in (loops.SearchesForTools, loops.CallsThroughAWrapper, loops.Triage)
    expected = {("turn.tools_are_offered", None): "unsupported"} if behind_a_detour else {}
    assert {key: one["verdict"] for key, one in others.items()} == expected, others


class SwapsResults:
    def keep(self, reply, calls, results):
        return super().keep(reply, calls, results[::-1])


class LosesResults:
    def keep(self, reply, calls, results):
        return super().keep(reply, calls, ["(omitted)" for _ in results])


class RetriesTools:
    async def execute(self, name, arguments):
        try:
            return await super().execute(name, arguments)
        except RuntimeError:
            return await super().execute(name, arguments)


class RepairsArguments:
    async def result_of(self, name, text):
        return await super().result_of(name, text if text.endswith("}") else "{}")


class StoresTheAnswerTwice:
    def finish(self, reply):
        before = len(self.messages)
        answer = super().finish(reply)
        self.messages += self.messages[before:]
        return answer


class ForgetsTheAnswer:
    def finish(self, reply):
        before = len(self.messages)
        answer = super().finish(reply)
        del self.messages[before:]
        return answer


class StartsOverAfterAnError:
    async def play(self, prompt):
        before = list(self.messages)
        try:
            return await super().play(prompt)
        except Exception:
            self.messages = before
            return await super().play(prompt)


class HasNoRoundLimit:
    async def out_of_rounds(self):
        return await self.play("Go on.")


class MangledAnswer:
    async def run(self, prompt):
        return str(await super().run(prompt)).encode().decode("latin-1")


class TakesSilenceForYes:
    async def consent(self, name, arguments):
        return await super().consent(name, arguments) or True


class IgnoresTheYes:
    async def consent(self, name, arguments):
        return await super().consent(name, arguments) and False


FAULTS = [
    (
        SwapsResults,
        "turn.parallel_calls_are_all_answered",
        "Observations Ledger LabelledById CallsThroughAWrapper",
    ),
    (LosesResults, "turn.tool_round_trip", "Observations Ledger LabelledById ReAct Scratchpad Triage"),
    (RetriesTools, "turn.failing_tool_is_not_rerun", "ReAct CamelCase SearchesForTools LooksUpFirst"),
    (RepairsArguments, "turn.malformed_arguments_never_run[not-json]", "ReAct Triage CamelCase"),
    (StoresTheAnswerTwice, "session.remembers", "ReturnsAModel AnswersThroughATool ReAct SharesItsHistory"),
    (ForgetsTheAnswer, "session.remembers", "ReturnsJson AnswersThroughATool ReAct"),
    (StartsOverAfterAnError, "turn.retry_does_not_rerun_tools[500]", "Observations ReAct Triage PlansFirst"),
    (HasNoRoundLimit, "turn.runaway_loop_is_bounded", "ReAct SearchesForTools AnswersThroughATool"),
    (MangledAnswer, "turn.text_survives_intact", "ReturnsAModel AnswersThroughATool FormatsAfterwards"),
    (TakesSilenceForYes, "session.tool_waits_for_approval", "GivesUpWaiting"),
    (IgnoresTheYes, "session.tool_waits_for_approval", "Plain"),
]


@pytest.mark.parametrize(
    ("fault", "title", "design"),
    [(fault, title, design) for fault, title, designs in FAULTS for design in designs.split()],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_a_faulty_runtime_of_the_design_is_caught(fault, title, design):
    result = judge(type("Faulty", (fault, getattr(loops, design)), {}), title)
    assert result["verdict"] == "violated", result["message"]


def test_text_that_a_schema_has_multiplied_is_not_taken_for_a_repeat():
    assert judge(loops.ReturnsAModel, "turn.text_beside_a_call_is_remembered")["verdict"] == "passed"


def test_a_tool_that_is_never_offered_cannot_be_judged():
    class OffersOne(loops.Plain):
        def settings(self):
            return {"tools": self.declared()[:1]}

    result = judge(OffersOne, "turn.tool_round_trip")
    assert (result["verdict"], "neither the tool charge" in result["message"]) == ("unsupported", True)


def test_a_schema_with_no_free_string_leaves_the_answer_unjudged_and_the_tools_judged():
    class Classifies(loops.Plain):
        def settings(self):
            schema = {"type": "object", "properties": {"settled": {"type": "boolean"}}}
            shape = {"type": "json_schema", "json_schema": {"name": "Label", "schema": schema}}
            return {**super().settings(), "response_format": shape}

    assert judge(Classifies, "turn.answers")["verdict"] == "unsupported"
    assert judge(Classifies, "turn.failing_tool_is_not_rerun")["verdict"] == "passed"


@pytest.mark.parametrize("design", ["ReAct", "ReturnsAModel"])
def test_the_design_works_in_a_child_process(design, tmp_path):
    child = f"{sys.executable} -m pytest_agentcontracts.shim {Path(loops.__file__)}:{design}"
    options = [
        "--agent-command",
        child,
        "--agent-contract=turn.text_survives_intact",
        "--agent-report=r.json",
    ]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True
    )
    [result] = json.loads((tmp_path / "r.json").read_text())["results"]
    assert result["verdict"] == "passed", run.stdout


def test_a_broken_call_in_the_text_is_not_taken_for_a_whole_one_of_that_tool():
    async def both(world, runtime):
        broken = [reply(call("clean_up", text)) for text in ("the old logs", '{"folder": "/srv/')]
        world.provider.script(*broken, calls("clean_up", folder="/srv/cache"), says("Done."))
        await runtime.run("Tidy up.")
        messages = world.journal.requests()[-1].data["request"].messages
        results = [message.text for message in messages if message.role == "tool"]
        assert ["receipt" in text for text in results] == [False, False, True]

    for design in (loops.Observations, loops.Ledger, loops.ReAct):
        passes(design, both)
