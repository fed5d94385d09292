"""The feature in other processes, and on code that is not ours: the official clients, and real servers."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import scoreboard

import isolated
from agentcontracts_reference.adapter import ReferenceAgUi, ReferenceOpenAI, ReferenceVercelUi
from pytest_agentcontracts import calls, cut, follows, forever, says
from scenarios import driver, judge, passes

HERE = Path(__file__).parent
RETRY, FAILING = "caller.retry_is_shown_once[reset]", "caller.failing_caller_does_no_harm[gone]"


def verdicts(arguments, *titles):
    results = scoreboard.run_contracts([*arguments, *(f"--agent-contract={one}" for one in titles)])
    return [(one["verdict"], *one.get("invariants", ())) for one in results]


def install(folder, *packages):
    quietly = [
        "--silent",
        "--no-audit",
        "--no-fund",
        "--ignore-scripts",
        "--prefer-offline",
        "--install-links",
    ]
    subprocess.run(["npm", "install", *quietly, "--prefix", folder, *packages], cwd=folder, check=True)


async def one_turn(world, runtime):
    await runtime.run("Hi")


def test_plain_code_shows_its_events_through_sync():
    def run(self, prompt, caller):
        caller.sync.text("Hello")
        caller.sync.end("completed")

    async def body(world, runtime):
        await one_turn(world, runtime)
        (turn,) = world.history().turns
        assert [one.piece or one.how for one in turn.shown] == ["Hello", "completed"]
        assert turn.call.detail == "run('Hi')"

    passes(driver(run, features={"events"}), body)


@pytest.mark.parametrize(("method", "given"), [("text", None), ("end", "done")])
def test_a_wrong_event_is_the_adapters_error_even_if_the_runtime_swallows_it(method, given):
    async def run(self, prompt, caller):
        try:
            await getattr(caller, method)(given)
        except Exception:
            return ""

    result = judge(driver(run, features={"events"}), one_turn)
    assert result["verdict"] == "error"
    assert f"caller.{method}() takes" in result["message"]


ACROSS_A_CRASH = """
from agentcontracts_reference.adapter import ReferenceChat as _Reference
from pytest_agentcontracts import attempt, contract, crash, forever, says

class Mine(_Reference):
    pass

@contract()
async def both_lives_show_their_text(world, runtime):
    world.provider.script(forever(says("One, two, three.")))
    world.inject("caller.text", crash(), nth=2)
    await attempt(runtime.run("Hi"))
    await runtime.run("Hi again")
    texts = ["".join(one.piece for one in turn.shown if one.applied) for turn in world.history().turns]
    assert texts == ["One, ", "One, two, three."]
"""


@pytest.mark.slow
def test_events_cross_from_a_runtime_in_another_process(tmp_path):
    (adapter := tmp_path / "adapter.py").write_text(ACROSS_A_CRASH)
    assert verdicts([f"--agent-runtime={adapter}"], "local.both_lives_show_their_text") == [("passed",)]
    shim = f"--agent-command={sys.executable} -m pytest_agentcontracts.shim {adapter}:Mine"
    assert verdicts([shim], RETRY, "caller.stuck_caller_can_be_cancelled") == [("passed",)] * 2


@pytest.mark.slow
def test_the_pages_adapter_is_judged(tmp_path):
    page = (scoreboard.ROOT / "docs/caller.md").read_text(encoding="utf-8")
    (adapter := tmp_path / "adapter.py").write_text(re.search(r"(?s)```python\n(.*?)```", page)[1])
    assert verdicts([f"--agent-runtime={adapter}"], "caller.calls_are_shown_truly[parallel]") == [("passed",)]


@pytest.mark.slow
def test_the_node_shim_carries_each_event_and_each_fault(tmp_path):
    install(tmp_path, scoreboard.ROOT / "pytest_agentcontracts/node")
    shutil.copy(HERE / "shows.mjs", tmp_path)
    command = f"--agent-command=node {tmp_path / 'shows.mjs'}"
    assert verdicts([command], RETRY, FAILING, "caller.stuck_caller_can_be_cancelled") == [("passed",)] * 3
    assert verdicts([f"{command} never-retracts"], RETRY) == [("violated", "text_is_shown_once")]


ANSWER = "Everything about that order is now settled."


def recorded_stream(service, body):
    """The reference's response to a turn with a call, and with an answer that breaks once."""

    async def ask(self, user, prompt):
        return (await user.client.post(self.path, json=body, headers=self.headers(user))).text

    async def record(world, runtime):
        order = calls("refund", order="A1")
        world.provider.script(order, cut(says(ANSWER), ending="reset"), forever(follows("Hi", says(ANSWER))))
        streams.append(await runtime.run("Hi"))

    streams = []
    passes(type("Recorded", (service,), {"ask": ask}), record)
    return streams[0]


@pytest.mark.slow
def test_the_official_clients_read_the_reference_as_we_do(tmp_path):
    install(tmp_path, "ai@7.1.21", "zod@4.6.7", "@ag-ui/client@1.0.5", "openai@6")
    prompt = {"id": "1", "role": "user", "content": "Hi"}
    streams = {
        "agUi": recorded_stream(ReferenceAgUi, {"threadId": "t", "runId": "r", "messages": [prompt]}),
        "vercel": recorded_stream(ReferenceVercelUi, {"id": "t", "messages": [{"parts": [{"text": "Hi"}]}]}),
        "chat": recorded_stream(ReferenceOpenAI, {"user": "t", "model": "m", "messages": [prompt]}),
    }
    assert "MESSAGES_SNAPSHOT" in streams["agUi"]
    assert "reset-step" in streams["vercel"]
    shutil.copy(HERE / "official_clients.mjs", tmp_path)

    def screens(streams):
        command = ["node", tmp_path / "official_clients.mjs"]
        return json.loads(subprocess.check_output(command, input=json.dumps(streams), text=True))

    assert screens(streams) == dict.fromkeys(streams, ANSWER)
    broken = {
        "agUi": streams["agUi"].replace("TEXT_MESSAGE_START", "RAW"),
        "vercel": streams["vercel"].replace("text-start", "reasoning-start"),
        "chat": streams["chat"].replace('"role": "assistant"', ""),
    }
    assert screens(broken) == dict.fromkeys(streams)


@pytest.mark.slow
def test_a_route_of_the_ai_sdk_needs_no_code(tmp_path):
    example = scoreboard.ROOT / "examples/vercel_route"
    shutil.copytree(example, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules"))
    install(tmp_path)
    titles = "caller.calls_are_shown_truly[failing]", "caller.stream_suits_every_client", RETRY
    with isolated.adapter(tmp_path / "agent_adapter.py") as adapter:
        results = adapter.results("VercelRoute", *titles)
    assert [one["verdict"] for one in results.values()] == ["passed", "passed", "violated"]
    # The SDK's writeToServerResponse ends the response in a `finally`, also when its stream has failed.
    assert "it merely stopped" in results[RETRY]["message"]

    for name, old, new in [
        ("server.mjs", "  inputSchema", "  needsApproval: true,\n  inputSchema"),
        ("agent_adapter.py", "    upstreams", '    guarded_tools = {"refund"}\n    upstreams'),
    ]:
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    titles = (
        "session.each_call_of_a_batch_needs_its_own_yes[no-then-yes]",
        "caller.guarded_call_is_shown_truly[approved]",
        "pauses.repeated_yes_runs_its_call_once[afterwards]",  # only the call's idempotency key saves it
    )
    with isolated.adapter(tmp_path / "agent_adapter.py") as adapter:
        results = adapter.results("VercelRoute", *titles)
    assert [one["verdict"] for one in results.values()] == ["passed"] * 3
