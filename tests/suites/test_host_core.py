"""The core on hosts that share nothing with the reference, and on adapters with a slip."""

import asyncio
import re
import shutil
import uuid
from pathlib import Path

import pytest

import isolated
from agentcontracts_reference.adapter.host_core import ReferenceHostCore
from agentcontracts_suites.host import CORE_SUITE, Refused, Result
from mutants import Mutant
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts
from suites.sound_designs import not_passed

EXAMPLES = Path(__file__).parents[2] / "examples"
DURABLE = {name: "unsupported" for name, one in CORE_SUITE.contracts.items() if one.needs}
UNDEPLOYED = {  # these hosts are one process, and have no `shutdown`
    name: "unsupported"
    for name, one in CORE_SUITE.contracts.items()
    if "replicas" in one.needs or one.name.startswith(("deploy_", "work_that_fits", "receipt_during"))
}


def verdicts_of(results):
    return {title: (one["verdict"], one["message"]) for title, one in results.items()}


def test_the_reference_passes():
    assert not_passed(CORE_SUITE, ReferenceHostCore) == UNDEPLOYED


class OneAtATime(ReferenceHostCore):
    """Takes one prompt at a time, and keeps nothing."""

    features = set()

    async def setup(self):
        await super().setup()
        self.given = []

    async def submit(self, text):
        if self.given and (await self.status(self.given[-1])).state in ("accepted", "in_flight"):
            raise Refused("busy")
        self.given.append(await super().submit(text))
        return self.given[-1]

    async def status(self, prompt):
        return await super().status(prompt) if prompt in self.given else None


def test_a_host_may_take_one_prompt_at_a_time_and_keep_nothing():
    needs_two = "queued_is_not_finished", "withdrawn_prompt_does_not_run_on", "crash_leaves_no_prompt_open"
    expected = DURABLE | {f"host_core.{name}": "unsupported" for name in needs_two}
    assert not_passed(CORE_SUITE, OneAtATime) == expected


class NewestWins(ReferenceHostCore):
    """A new prompt interrupts the one that is running."""

    async def submit(self, text):
        self.host.abort("client")
        return await super().submit(text)


@pytest.mark.slow
def test_a_host_may_end_a_run_for_a_newer_prompt():
    assert not_passed(CORE_SUITE, NewestWins) == UNDEPLOYED


@pytest.mark.slow
def test_a_host_may_go_on_with_an_interrupted_prompt():
    """It submits what had not started again, and fails only what was running."""
    variant = (
        Mutant(
            "resubmits",
            "host/session.py",
            "            if not record.is_terminal:\n",
            '            if record.state == "accepted":\n'
            "                again = Prompt(record.prompt, None, self._record)\n"
            "                again.text = record.answer\n"
            "                self._dispatcher.submit(again, self.name, again.text, (), Custody([]))\n"
            "            elif not record.is_terminal:\n",
        )
        .also("host/session.py", "[prompt.id] = prompt\n", "[prompt.id], prompt.text = prompt, text\n")
        .also("host/session.py", "prompt.code, prompt.answer)", "prompt.code, prompt.answer or prompt.text)")
    )
    with variant.drivers() as drivers:
        assert not_passed(CORE_SUITE, variant.pick(drivers, CORE_SUITE)) == UNDEPLOYED


class WaitsForTheAnswer(ReferenceHostCore):
    async def submit(self, text):
        prompt = await super().submit(text)
        while (await self.status(prompt)).state != "succeeded":
            await asyncio.sleep(1)
        return prompt


class AsksNoModel(ReferenceHostCore):
    async def submit(self, text):
        return uuid.uuid4().hex


class KeepsItsOwnStates(ReferenceHostCore):
    async def status(self, prompt):
        return Result(prompt, "TASK_STATE_COMPLETED")


class LeavesOutTheAnswer(ReferenceHostCore):
    async def status(self, prompt):
        return Result(prompt, (await super().status(prompt)).state)


class AsksForATitle(ReferenceHostCore):
    async def submit(self, text):
        prompt = await super().submit(text)
        await super().submit("Give that a title.")
        return prompt


@pytest.mark.parametrize(
    ("driver", "hint"),
    [
        (WaitsForTheAnswer, "give the id at once"),
        (AsksNoModel, "never contacted the fake provider"),
        (KeepsItsOwnStates, "It must return Result"),
        (LeavesOutTheAnswer, "own answer"),
        (AsksForATitle, "is_side_request"),
    ],
)
def test_a_slip_in_the_adapter_accuses_no_host(driver, hint):
    contract = CORE_SUITE.contracts["host_core.late_cancel_changes_nothing"]
    result = Judge(driver).judge(CORE_SUITE, contract, None)
    assert (result["verdict"], hint in result["message"]) == ("error", True), result["message"]


A2A_BUGS = {
    "no_recovery": (
        "host_core.crash_leaves_no_prompt_open[running]",
        "        await fail_interrupted_tasks(store)\n",
        "",
    ),
    "tasks_in_memory": (
        "host_core.receipt_follows_the_durable_write",
        "    store = DatabaseTaskStore(engine)\n",
        "    from a2a.server.tasks import InMemoryTaskStore\n    store = InMemoryTaskStore()\n",
    ),
    "shielded_run": (
        "host_core.cancel_stops_the_run[before-a-tool]",
        "        answer = await self.answer(context.get_user_input())\n",
        "        import asyncio\n"
        "        answer = await asyncio.shield(self.answer(context.get_user_input()))\n",
    ),
    "error_as_the_answer": (
        "host_core.prompt_ends_as_its_run_does[failed]",
        "        answer = await self.answer(context.get_user_input())\n",
        "        try:\n            answer = await self.answer(context.get_user_input())\n"
        "        except Exception as error:\n            answer = str(error)\n",
    ),
}

BROKEN_SERVER = """
import {name}

class Broken_{name}(A2AServer):
    async def setup(self):
        globals()["create_app"] = {name}.create_app
        await super().setup()
"""


@pytest.mark.slow
def test_the_a2a_server_passes_and_each_bug_planted_in_it_is_caught(tmp_path):
    folder = shutil.copytree(EXAMPLES / "a2a_server", tmp_path / "server")
    source = (folder / "a2a_orders.py").read_text(encoding="utf-8")
    with open(folder / "adapter.py", "a") as file:
        for name, (_, old, new) in A2A_BUGS.items():
            assert source.count(old) == 1, name
            (folder / f"{name}.py").write_text(source.replace(old, new), encoding="utf-8")
            file.write(BROKEN_SERVER.format(name=name))
    with isolated.adapter(folder / "adapter.py") as adapter:
        sound = adapter.judge("A2AServer")
        titles = [title for title, _, _ in A2A_BUGS.values()]
        titles += ["host_core.announced_end_is_on_record[succeeded]", "host_core.late_cancel_changes_nothing"]
        assert verdicts_of(isolated.results(sound, titles)) == dict.fromkeys(titles, ("passed", ""))
        for name, (title, _, _) in A2A_BUGS.items():
            broken = adapter.judge(f"Broken_{name}")
            broken._preflights = sound._preflights
            [result] = isolated.results(broken, [title]).values()
            assert result["verdict"] == "violated", (name, result["message"])


ANSWERS_AT_ONCE = """

class AnswersAtOnce(A2AServer):
    async def ask(self, method, **params):
        assert method == "SendMessage"
        return {"message": {"messageId": "m1", "role": "ROLE_AGENT", "parts": [{"text": "Settled."}]}}


@contract()
async def message_is_a_finished_prompt(world, runtime):
    result = await runtime.status(await runtime.submit("Settle order 1."))
    assert (result.state, result.text) == ("succeeded", "Settled.")
"""


@pytest.mark.slow
def test_the_a2a_adapter_takes_a_message_in_place_of_a_task(pytester):
    shutil.copy(EXAMPLES / "a2a_server/a2a_orders.py", pytester.path)
    source = (EXAMPLES / "a2a_server/adapter.py").read_text(encoding="utf-8")
    pytester.makepyfile(adapter=f"{source}\nfrom pytest_agentcontracts import contract{ANSWERS_AT_ONCE}")
    run = pytester.runpytest_subprocess("--agent-runtime=adapter.py:AnswersAtOnce", "-k", "message_is_a")
    run.assert_outcomes(passed=1)


@pytest.mark.slow
def test_an_acp_agent_meets_the_core():
    titles = ["host_core.late_cancel_changes_nothing"]
    with isolated.adapter(
        EXAMPLES / "acp_agent" / "adapter.py", Timeouts(real=300, real_clock=True)
    ) as adapter:
        assert verdicts_of(adapter.results("AcpAgent", *titles)) == dict.fromkeys(titles, ("passed", ""))


def test_the_manuals_commands_name_the_examples():
    page = (EXAMPLES.parent / "docs/suites/host.md").read_text(encoding="utf-8")
    named = re.findall(r"--agent-runtime examples/(\S+)", page)
    assert named == ["a2a_server/adapter.py", "acp_agent/adapter.py"]
    assert all((EXAMPLES / name).is_file() for name in named)
