"""Install whole agents at their pinned versions, and judge them in a network namespace with only loopback.

    python benchmarks/whole_agents.py                     # all: renews the verdicts and the scoreboard
    python benchmarks/whole_agents.py goose --runs 5      # also checks that five runs agree
    python benchmarks/whole_agents.py opencode --check    # compares three cases with the committed verdicts
    python benchmarks/whole_agents.py --sample --runs 4   # the same with a wider sample, four times
    python benchmarks/whole_agents.py --invariants        # which invariants each breaks in edition 3

It needs Linux on x86-64, `unshare`, `ip` and npm. qwen-code needs Node 22.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import agent_entries
import scoreboard
import virtualenvs
from agent_entries import ROOT, UNCONFIRMED, Agent, Verdicts
from uv import find_uv_bin

LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
ALWAYS = ("turn.tool_round_trip", "stream.stalled_stream_is_bounded")
SHOWN = (
    *("caller.calls_are_shown_truly", "caller.guarded_call_is_shown_truly"),
    *("caller.failure_is_shown_truly", "caller.retry_is_shown_once[reset]"),
)


def install(agent: Agent) -> Path:
    """The folder of its command. No package's install script is run."""
    folder = ROOT / ".venv-agents" / agent.name
    if agent.kind == "runtime":  # its dependencies are among ours
        into = ["--python", sys.executable, "--no-deps", "--target", folder]
        subprocess.run([find_uv_bin(), "pip", "install", "--quiet", *into, agent.package], check=True)
        return folder
    quietly = ["--silent", "--no-audit", "--no-fund"]
    subprocess.run(
        ["npm", "install", "--ignore-scripts", *quietly, "--prefix", folder, agent.package], check=True
    )
    return (folder / "node_modules" / agent.program).parent


def results_of(agent: Agent, programs: Path, options: Sequence[str]) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as home:
        path = os.pathsep.join([str(programs), os.environ["PATH"], "/usr/sbin"])
        environment = virtualenvs.clean_environment(Path(home), {"PATH": path})
        environment |= {"PYTHONPATH": str(programs)} if agent.kind == "runtime" else {}
        pytest = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=no",
            "-magent_must",
            f"--agent-{agent.kind}={ROOT / agent.program if agent.kind == 'runtime' else agent.name}",
        ]
        command = [*LOOPBACK_ONLY, *pytest, "--agent-report=report.json", *options]
        run = subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True)
        if run.returncode not in (0, 1) or not Path(home, "report.json").exists():  # 1: there are violations
            sys.exit(f"pytest exited with {run.returncode}:\n{run.stdout}{run.stderr}")
        report = json.loads(Path(home, "report.json").read_text(encoding="utf-8"))
    if any("judged on the real clock" in line for line in report["remarks"]) != (agent.clock == "real"):
        sys.exit(f"{agent.name} was not judged on the {agent.clock} clock: {report['remarks']}")
    results: list[dict[str, Any]] = report["results"]
    return results


def judge(agent: Agent, programs: Path, options: Sequence[str]) -> Verdicts:
    results = results_of(agent, programs, ["--agent-edition=2", *options])
    return {
        one["id"] + (f"[{one['case']}]" if one["case"] else ""): (
            UNCONFIRMED if one["message"].endswith("too long for the real clock.") else one["verdict"]
        )
        for one in results
    }


def differences(agent: Agent, expected: Verdicts, found: Verdicts) -> list[str]:
    titles = sorted(title for title in {*expected, *found} if expected.get(title) != found.get(title))
    return [f"{agent.name}: {title} was {expected.get(title)}, and is {found.get(title)}" for title in titles]


def sample_of(agent: Agent, committed: Verdicts, *, wide: bool) -> list[str]:
    """A plain turn, a long wait and a case of its first fault. A wide one has a case of each fault, and every
    twelfth case that passes."""
    broken = agent_entries.violated(committed)
    faults = [next(filter(fault.covers, broken)) for fault in agent.faults]
    passed = sorted(title for title, verdict in committed.items() if verdict == "passed")
    return sorted({*committed.keys() & ALWAYS, *(faults + passed[::12] if wide else faults[:1])})


def check(agent: Agent, expected: Verdicts, times: int) -> Iterator[str]:
    programs = install(agent)
    for _ in range(times):
        found = judge(agent, programs, [f"--agent-contract={title}" for title in expected])
        print(f"{agent.name}: {dict(Counter(found.values()))}", flush=True)
        yield from differences(agent, expected, found)


def check_invariants(agent: Agent, options: Sequence[str]) -> Iterator[str]:
    programs = install(agent)
    results = results_of(agent, programs, options)
    if agent.kind == "acp":
        results += results_of(agent, programs, [f"--agent-contract={one}" for one in SHOWN])
    broken = {name for one in results for name in one.get("invariants", ())}
    for name in sorted(broken ^ agent.invariants.keys()):
        yield f"{agent.name}: {name} is " + ("broken, with no cause" if name in broken else "not broken")


def renew(agent: Agent, options: Sequence[str], times: int) -> Verdicts:
    programs, runs = install(agent), []
    for _ in range(times):
        began = time.perf_counter()
        runs.append(judge(agent, programs, options))
        took = time.perf_counter() - began
        print(f"{agent.name}: {len(runs[-1])} cases in {took:.0f} s", flush=True)
    scoreboard.stop_on(line for run in runs for line in differences(agent, runs[0], run))
    return runs[0]


def main() -> None:
    agents = agent_entries.load()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", help="default: every agent")
    parser.add_argument("--check", action="store_true", help="write nothing, and judge only three cases")
    parser.add_argument("--sample", action="store_true", help="the same, with a wider sample")
    parser.add_argument("--invariants", action="store_true", help="write nothing, and check the invariants")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--suites", default="turn,stream,session")
    parser.add_argument("--workers", default="0", help="pytest's -n")
    options = parser.parse_args()
    if strangers := set(options.names) - {agent.name for agent in agents}:
        parser.error(f"there is no agent {min(strangers)!r}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    chosen = [agent for agent in agents if agent.name in options.names or not options.names]
    verdicts = agent_entries.read_verdicts()
    every_case = [f"--agent-suite={options.suites}", f"-n{options.workers}"]
    if options.invariants:
        sys.exit("\n".join(line for one in chosen for line in check_invariants(one, every_case)) or None)
    if options.check or options.sample:
        changes: list[str] = []
        for agent in chosen:
            committed = verdicts[agent.name]
            titles = sample_of(agent, committed, wide=options.sample)
            changes += check(agent, {title: committed[title] for title in titles}, options.runs)
        sys.exit("\n".join(changes) or None)
    for agent in chosen:
        found = renew(agent, every_case, options.runs)
        verdicts[agent.name] = verdicts.get(agent.name, {}) | found
    scoreboard.stop_on(line for one in agents for line in agent_entries.unexplained(one, verdicts[one.name]))
    agent_entries.write_verdicts(verdicts)
    scoreboard.write_pages(scoreboard.load_entries(), scoreboard.read_verdicts())


if __name__ == "__main__":
    main()
