"""The Node shim, as `agentcontracts init node` hands it to a user."""

import re
import subprocess
from pathlib import Path

import pytest

from pytest_agentcontracts._cli import main

PAGE = Path(__file__).parents[2] / "docs/node.md"


@pytest.fixture
def node_project(project, capsys):
    assert main(["init", "node"]) == 0
    install = re.search(r"needs: (npm .*)", capsys.readouterr().out)[1]
    assert install in PAGE.read_text()
    subprocess.run([*install.split(), "--silent", "--no-audit", "--prefer-offline"], check=True)
    return project


def verdicts(project, adapter, *names):
    selection = [f"--agent-contract=turn.{name}" for name in names]
    project.run("--agent-command", f"node {adapter}", "--agent-report", "report.json", *selection)
    return {one["id"].removeprefix("turn."): one for one in project.results()}


def test_the_starter_and_the_pages_adapter_are_judged_in_virtual_time(node_project):
    names = (
        "text_survives_intact",
        "stall_is_bounded",
        "cancel_stops_the_work[in-a-tool]",
        "failing_tool_is_reported",
    )
    found = verdicts(node_project, "agent_adapter.mjs", *names)
    assert [one["verdict"] for one in found.values()] == ["passed", "violated", "passed", "passed"]
    assert 299 < found["stall_is_bounded"]["timeline"][-1]["time"] < 302  # fetch's own timeout

    node_project.write("loop.mjs", re.search(r"(?s)```js\n(.*?)```", PAGE.read_text())[1])
    assert verdicts(node_project, "loop.mjs", "answers")["answers"]["verdict"] == "passed"


STORING = """
import { TurnDriver, serve } from "agentcontracts-shim";
import { writeFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

class Storing extends TurnDriver {
  async run(key) {
    console.log("this stays off the protocol");
    const cycle = { size: 1n };
    cycle.self = cycle;
    if (key === "object") throw cycle;
    if (key === "error") throw Object.assign(new Error("odd"), { args: [cycle] });
    const began = Date.now();
    const timeout = AbortSignal.timeout(30_000);
    for (let n = 0; n < 20; n++) await writeFile(`${this.world.tmpPath}/file`, "text", { signal: timeout });
    await sleep(3_600_000);
    await this.world.store.transaction((table) => table.put(key, Buffer.from([0, 255])));
    return `${Date.now() - began} ${await this.world.store.keys()}`;
  }
}
await serve(Storing);
"""

CONTRACT = """
from pytest_agentcontracts import attempt, contract, crash, fail

@contract()
async def stores(world, runtime):
    assert "Circular" in str(await attempt(runtime.run("object")))
    assert "odd" in str(await attempt(runtime.run("error")))
    world.inject("store.commit", fail())
    assert "StoreError" in str(await attempt(runtime.run("failed")))
    world.inject("store.commit", crash())
    assert (await attempt(runtime.run("crashed"))).crashed
    assert await runtime.run("kept") == "3600000 kept"
    assert world.store.values == {"kept": bytes([0, 255])}
"""


def test_timers_files_bytes_errors_and_crashes_cross_the_boundary(node_project):
    node_project.write("storing.mjs", STORING)
    node_project.write("test_storing.py", CONTRACT)
    result = node_project.run(
        "--agent-command", "node storing.mjs", "test_storing.py", "--agent-suite", "local"
    )
    result.assert_outcomes(passed=1)


DRAWING = """
import { TurnDriver, serve } from "agentcontracts-shim";
import { appendFileSync } from "node:fs";

class MakesIds extends TurnDriver {
  setup() { this.id = Math.random(); }
  run(prompt) { if (prompt === "go") appendFileSync("ids", `${this.id}\\n`); }
}
class Jitters extends TurnDriver {
  run(prompt) { if (prompt === "go") appendFileSync("jitter", `${Math.random()}\\n`); }
}
await serve(MakesIds, Jitters);
"""

RUNS_TWICE = """
from pytest_agentcontracts import contract

@contract(cases=["first", "second"])
async def runs(world, runtime, case):
    await runtime.run("go")
"""


def test_ids_from_math_random_are_new_in_each_scenario_and_jitter_repeats(node_project):
    node_project.write("drawing.mjs", DRAWING)
    node_project.write("test_drawing.py", RUNS_TWICE)
    node_project.run("--agent-command=node drawing.mjs", "test_drawing.py", "--agent-suite=local")
    drawn = [(node_project.path / name).read_text().split() for name in ("ids", "jitter")]
    assert [(len(one), len(set(one))) for one in drawn] == [(2, 2), (2, 1)]


TEXT_PROTOCOL = """
import { TurnDriver, serve } from "agentcontracts-shim";

serve(class Lines extends TurnDriver {
  writeCall(name, args) { return `CALL ${JSON.stringify([name, args])}`; }
  writeAnswer(text) { return `DONE ${text}`; }

  async run(prompt) {
    const { baseUrl, apiKey, model } = this.world.provider;
    const messages = [{ role: "user", content: prompt }];
    for (;;) {
      const headers = { authorization: `Bearer ${apiKey}` }, body = JSON.stringify({ model, messages });
      const response = await fetch(`${baseUrl}/chat/completions`, { method: "POST", headers, body });
      const { message } = (await response.json()).choices[0];
      if (message.content.startsWith("DONE ")) return message.content.slice(5);
      const [name, args] = JSON.parse(message.content.slice(5));
      const content = await this.world.tools.find((tool) => tool.name === name).call(args);
      messages.push(message, { role: "user", content });
    }
  }
});
"""


def test_a_node_adapter_can_say_how_calls_are_written(node_project):
    node_project.write("lines.mjs", TEXT_PROTOCOL)
    [result] = verdicts(node_project, "lines.mjs", "text_survives_intact").values()
    assert result["verdict"] == "passed", result["message"]


@pytest.mark.slow
def test_the_shim_carries_pauses_messages_budgets_and_keys(node_project):
    node_project.write("drivers.mjs", (Path(__file__).parents[1] / "messages/drivers.mjs").read_text())
    chosen = [
        "session.approval_covers_one_call",
        "messages.copy_after_its_run_starts_no_other[at-once]",
        "turn.spending_stops_at_the_budget[tool-rounds]",
        "turn.expired_key_is_renewed[in-a-tool]",
        "channel.retry_of_a_delivery_is_answered_once[message-lost]",
    ]
    options = [f"--agent-contract={one}" for one in chosen]
    node_project.run("--agent-command", "node drivers.mjs", "--agent-report", "report.json", *options)
    passed = [one["driver"] for one in node_project.results() if one["verdict"] == "passed"]
    assert sorted(passed) == ["Chat"] * 2 + ["Pausing"] * 4


def test_the_cause_of_an_error_outlasts_its_stack(node_project):
    deep = "const down = (n) => { if (n) down(n - 1); else throw new Error('the real cause'); };"
    node_project.write("broken.cjs", f"Error.stackTraceLimit = 80; {deep} down(70);")
    assert "Error: the real cause" in node_project.run("--agent-command", "node broken.cjs").stderr.str()
    assert "pip install -r requirements.txt" in Path(".github/workflows/agent-contracts.yml").read_text()
    assert Path("requirements.txt").is_file()


ON_HTTP2 = """
import { TurnDriver, serve } from "agentcontracts-shim";
import http2 from "node:http2";
import { json } from "node:stream/consumers";

serve(class Closing extends TurnDriver {
  async run(prompt) {
    const { provider, tools } = this.world, messages = [{ role: "user", content: prompt }];
    const offered = tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
    while (true) {
      const session = http2.connect(provider.baseUrl), authorization = `Bearer ${provider.apiKey}`;
      const request = session.request({ ":method": "POST", ":path": "/v1/chat/completions", authorization });
      const declared = offered.map((one) => ({ type: "function", function: one }));
      request.end(JSON.stringify({ model: "m", messages, tools: declared }));
      request.on("response", () => session.close()); // as AWS's client does
      const { message } = (await json(request)).choices[0];
      if (!message.tool_calls) return message.content;
      const [{ id, function: call }] = message.tool_calls;
      const content = await tools.find(({ name }) => name === call.name).call(JSON.parse(call.arguments));
      messages.push(message, { role: "tool", tool_call_id: id, content });
    }
  }
});
"""


@pytest.mark.slow
def test_a_client_on_http2_is_judged_in_virtual_time(node_project):
    node_project.write("closing.mjs", ON_HTTP2)
    found = verdicts(node_project, "closing.mjs", "tool_round_trip", "stall_is_bounded")
    assert [found[name]["verdict"] for name in ("tool_round_trip", "stall_is_bounded")] == [
        "passed",
        "violated",
    ]
