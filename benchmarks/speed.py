"""The speed and memory figures of docs/performance.md. Each is a ratio within one run, but for the last.

    python benchmarks/speed.py [NAME ...]

`llmock` needs that program: pass --llmock PATH, or have it on PATH. Run it on an idle machine.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import openai

from agentcontracts_reference.adapter.turn import ReferenceWhole
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.provider import Provider
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import Driver, TurnDriver, World, attempt, calls, cut, error, forever, says
from pytest_agentcontracts._scenario import entered, run_scenario
from pytest_agentcontracts._wires import CODECS
from pytest_agentcontracts._wires.neutral import Reply, Request, ToolCall


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def medians(rounds: int, *works: Callable[[], object]) -> list[float]:
    """The works take turns, so that a drift in the machine's speed meets each alike."""
    samples = [[seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def scenario(driver: type[Driver], *script: Any, prompt: str = "Hi", returns: bool = True) -> None:
    async def play(world: World, runtime: Any) -> None:
        world.provider.script(*script)
        assert (await attempt(runtime.run(prompt))).returned == returns

    assert (finding := run_scenario(World(driver), play).finding) is None, finding


def pytest(*arguments: str) -> float:
    """Runs it in an empty project, and gives its peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing(): pass")
        command = [sys.executable, "-m", "pytest", "-q", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0, f"{command} failed"
    return usage.ru_maxrss / 1024


def ask(client: openai.OpenAI, prompt: str) -> str:
    messages: Any = [{"role": "user", "content": prompt}]
    with client.chat.completions.create(model="gpt-4o", messages=messages, stream=True) as stream:
        return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


@contextlib.contextmanager
def llmock_server(program: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "serve", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def against_llmock(options: argparse.Namespace) -> str:
    class OnOpenAI(TurnDriver):
        def run(self, prompt: str) -> str:
            with openai.OpenAI() as client:
                return ask(client, prompt)

    def ours() -> None:
        scenario(OnOpenAI, error(429, retry_after=20), says("Hello"))
        scenario(OnOpenAI, forever(error(503)), returns=False)
        scenario(OnOpenAI, cut(says("Hello there"), ending="close"))

    def theirs() -> None:
        for behaviour in (
            {"type": "fail", "status": 429, "retry_after": 20},
            {"type": "fail", "status": 503, "times": None},
            {"type": "stream_fault", "kind": "truncate", "after_chunks": 2},
        ):
            control.post("/_llmock/reset").raise_for_status()
            control.post("/_llmock/scenario", json={"behaviors": [behaviour]}).raise_for_status()
            with (
                openai.OpenAI(base_url=f"{url}/v1", api_key="any") as client,
                contextlib.suppress(openai.APIStatusError),
            ):
                ask(client, "Hi")

    if options.llmock is None:
        return "not measured: llmock is not installed"
    with llmock_server(options.llmock) as url, httpx.Client(base_url=url) as control:
        (fast,), slow = medians(9, ours), seconds(theirs)
    return f"{slow / fast:.0f}x faster ({fast * 1000:.0f} ms against {slow:.1f} s)"


class MemoryStore:
    def __init__(self) -> None:
        self.values: dict[str, bytes] = {}

    async def get(self, key: str) -> bytes | None:
        return self.values.get(key)

    async def put(self, key: str, value: bytes) -> None:
        self.values[key] = value


def round_trip(options: argparse.Namespace) -> str:
    codec, request = CODECS["openai-chat"](), Request("model", (), (), False, {})
    replies = [Reply(calls=(ToolCall("charge", '{"cents": 5}', "call_1"),), stop="calls"), Reply("Done.")]
    bodies = [codec.render(reply, request).frames[0].data for reply in replies]
    with entered(sample := World(ReferenceWhole)):
        specs = list(sample.tools)

    async def work(arguments: Any) -> str:
        return "done"

    async def bare() -> None:
        answers = iter(bodies)
        transport = httpx.MockTransport(lambda request: httpx.Response(200, content=next(answers)))
        async with httpx.AsyncClient(transport=transport, trust_env=False) as client:
            provider = Provider(client=client, base_url="http://mock/v1", model="model", stream=False)
            tools = [Tool(one.name, one.description, one.parameters, work) for one in specs]
            store: Any = MemoryStore()
            assert await Agent(provider, store, tools).run("Hi") == "Done."

    script = calls("charge", cents=5), says("Done.")
    world, mock = medians(300, lambda: scenario(ReferenceWhole, *script), lambda: asyncio.run(bare()))
    return f"{world / mock:.2f}x ({world * 1000:.2f} ms against {mock * 1000:.2f} ms)"


def idle_start(options: argparse.Namespace) -> str:
    idle, off = medians(11, pytest, lambda: pytest("-p", "no:pytest_agentcontracts"))
    return f"{idle / off:.3f}x ({idle:.3f} s against {off:.3f} s)"


def explore(count: int, *arguments: str) -> float:
    runtime = "--agent-runtime=reference:ReferenceChat"
    return pytest(
        runtime, "--agent-contract=turn.explore", f"--agent-explore={count}", "--agent-seed=1", *arguments
    )


def two_workers(options: argparse.Namespace) -> str:
    one, two = seconds(lambda: explore(2000, "-n1")), seconds(lambda: explore(2000, "-n2"))
    return f"{one / two:.2f}x ({one:.1f} s against {two:.1f} s)"


def more_scenarios(options: argparse.Namespace) -> str:
    memory: list[float] = []
    few, many = (seconds(lambda count=count: memory.append(explore(count))) for count in (200, 2000))  # type: ignore[misc]
    return f"{many / few:.1f}x the time, {memory[1] / memory[0]:.2f}x the memory ({memory[1]:.0f} MB)"


def more_events(options: argparse.Namespace) -> str:
    class Busy(TurnDriver):
        async def run(self, prompt: str) -> str:
            for _ in range(int(prompt)):
                await self.world.store.put("key", b"value")
            return ""

    few, many = medians(5, lambda: scenario(Busy, prompt="5000"), lambda: scenario(Busy, prompt="50000"))
    return f"{many / few:.1f}x the time ({many:.2f} s for 50,000)"


def catalogue(options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        took = seconds(
            lambda: pytest("--agent-runtime=reference", "--agent-level=should", f"--agent-report={report}")
        )
        results = json.loads(report.read_text(encoding="utf-8"))["results"]
    count = sum(result["scenarios"] for result in results)
    return f"{took:.1f} s for {len(results)} cases and {count} scenarios, {count / took:.0f} a second"


BENCHMARKS = {
    one.__name__: one
    for one in (against_llmock, round_trip, idle_start, two_workers, more_scenarios, more_events, catalogue)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--llmock", default=shutil.which("llmock"))
    chosen = parser.parse_args()
    for name in chosen.names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name](chosen)}", flush=True)
