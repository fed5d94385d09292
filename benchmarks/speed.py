"""The speed and memory figures of docs/performance.md.

    python benchmarks/speed.py [--publish] [NAME ...]

`llmock` needs that program: pass --llmock PATH, or have it on PATH. Run it on an idle Linux machine.
"""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import gc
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
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import figures
import httpx
import httpx2
import openai

from agentcontracts_reference.adapter.turn import ReferenceWhole
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.provider import Provider
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import Driver, TurnDriver, World, attempt, calls, cut, error, forever, says
from pytest_agentcontracts._clock import system
from pytest_agentcontracts._clock.patching import environment
from pytest_agentcontracts._engine.loading import load_drivers
from pytest_agentcontracts._engine.rig import Rig
from pytest_agentcontracts._engine.scenario import entered, run_scenario
from pytest_agentcontracts._runtimes.incarnation import OnThreads
from pytest_agentcontracts._wires.chat import ChatWire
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

    assert (finding := run_scenario(Rig(OnThreads(driver)), play).finding) is None, finding


def pytest(*arguments: str, weigh: bool = False, status: int = 0) -> float:
    """Runs it in an empty project, with the plugins of a plain install.

    With ``weigh`` it gives the peak memory of the whole process tree, in MB.
    """
    others = {point.name for point in entry_points(group="pytest11") if not _is_installed_with_us(point)}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing(): pass")
        command = [sys.executable, "-m", "pytest", "-q", *(f"-pno:{name}" for name in others), *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0.0
        while weigh and process.poll() is None:
            peak = max(peak, sum(map(_memory_of, [process.pid, *system.descendants_of(process.pid)])))
            time.sleep(0.1)
        assert process.wait() == status, f"{command} did not exit with {status}"
    return peak


def _memory_of(pid: int) -> float:
    """In MB. Forks share most of their pages, so each counts with its part of those."""
    with contextlib.suppress(OSError):  # it has just ended
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text(encoding="utf-8").splitlines():
            if line.startswith("Pss:"):
                return int(line.split()[1]) / 1024
    return 0


def _is_installed_with_us(plugin: EntryPoint) -> bool:
    ours = ("pytest-agentcontracts", "pytest-xdist", "respx", "time-machine", "anyio")
    return plugin.dist is not None and plugin.dist.name.replace("_", "-") in ours


def judged(*arguments: str, status: int = 0) -> tuple[list[dict[str, Any]], float, float]:
    """A run's results, its seconds and its peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        report, began = Path(folder, "report.json"), time.perf_counter()
        memory = pytest(*arguments, f"--agent-report={report}", weigh=True, status=status)
        took = time.perf_counter() - began
        return json.loads(report.read_text(encoding="utf-8"))["results"], took, memory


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
        sys.exit("llmock is not installed: pass --llmock PATH, or name the other benchmarks.")
    with llmock_server(options.llmock) as url, httpx.Client(base_url=url) as control:
        (fast,), slow = medians(9, ours), seconds(theirs)
    ratio = figures.marked(f"{slow / fast:.0f}x faster", is_met=slow / fast > 300)
    return f"{ratio}: {fast * 1000:.0f} ms against {slow:.1f} s"


class MemoryStore:
    def __init__(self) -> None:
        self.values: dict[str, bytes] = {}

    async def get(self, key: str) -> bytes | None:
        return self.values.get(key)

    async def put(self, key: str, value: bytes) -> None:
        self.values[key] = value


ROUND_TRIP = calls("charge", cents=5), says("Done.")


def _against_a_mock(driver: type[Driver], bare: Callable[[Iterator[bytes]], Any]) -> str:
    codec, request = ChatWire(), Request("model")
    replies = [Reply(calls=(ToolCall("charge", '{"cents": 5}', "call_1"),), stop="calls"), Reply("Done.")]
    bodies = [codec.render(reply, request).frames[0].data for reply in replies]
    world, mock = medians(500, lambda: scenario(driver, *ROUND_TRIP), lambda: asyncio.run(bare(iter(bodies))))
    return f"{world / mock:.2f}x ({world * 1000:.2f} ms against {mock * 1000:.2f} ms)"


def _bare_tools() -> list[Tool]:
    async def work(arguments: Any) -> str:
        return "done"

    with entered(sample := Rig(OnThreads(ReferenceWhole))):
        return [Tool(one.name, one.description, one.parameters, work) for one in sample.tools]


def round_trip_on_openai(options: argparse.Namespace) -> str:
    async def turn(client: openai.AsyncOpenAI, tools: list[Tool]) -> str:
        offered: Any = [
            {"type": "function", "function": {"name": tool.name, "parameters": tool.parameters}}
            for tool in tools
        ]
        messages: Any = [{"role": "user", "content": "Hi"}]
        async with client:
            while True:
                answer: Any = await client.chat.completions.create(
                    model="m", messages=messages, tools=offered
                )
                if not (message := answer.choices[0].message).tool_calls:
                    assert message.content == "Done."
                    return str(message.content)
                messages.append(message.model_dump(exclude_none=True))
                for call in message.tool_calls:
                    tool = next(tool for tool in tools if tool.name == call.function.name)
                    result = await tool.run(json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    class OnOpenAI(TurnDriver):
        async def run(self, prompt: str) -> str:
            own = [Tool(one.name, one.description, one.parameters, one.call) for one in self.world.tools]
            return await turn(openai.AsyncOpenAI(), own)

    async def bare(bodies: Iterator[bytes]) -> None:  # this client has its own copy of httpx
        headers = {"content-type": "application/json"}
        mock = httpx2.MockTransport(lambda _: httpx2.Response(200, content=next(bodies), headers=headers))
        await turn(openai.AsyncOpenAI(api_key="any", http_client=httpx2.AsyncClient(transport=mock)), tools)

    tools = _bare_tools()
    return _against_a_mock(OnOpenAI, bare)


def round_trip_on_reference(options: argparse.Namespace) -> str:
    async def bare(bodies: Iterator[bytes]) -> None:
        transport = httpx.MockTransport(lambda _: httpx.Response(200, content=next(bodies)))
        async with httpx.AsyncClient(transport=transport, trust_env=False) as client:
            provider = Provider(client=client, base_url="http://mock/v1", model="model", stream=False)
            store: Any = MemoryStore()
            assert await Agent(provider, store, tools).run("Hi") == "Done."

    tools = _bare_tools()
    return _against_a_mock(ReferenceWhole, bare)


def idle_start(options: argparse.Namespace) -> str:
    idle, off = medians(11, pytest, lambda: pytest("-p", "no:pytest_agentcontracts"))
    return figures.marked(f"{idle / off:.3f}x", is_met=idle / off <= 1.03)


def guard(options: argparse.Namespace) -> str:
    """The reference's `turn` suite, against the same run with the filter reported missing."""
    with tempfile.TemporaryDirectory() as folder:
        plugin = "from pytest_agentcontracts._guard import seccomp\nseccomp.lack = lambda: 'it is measured'"
        Path(folder, "unguarded.py").write_text(plugin, encoding="utf-8")
        run = ["--agent-runtime=reference:ReferenceChat", "--agent-suite=turn"]
        with environment({"PYTHONPATH": folder}):
            on, off = medians(5, lambda: pytest(*run), lambda: pytest(*run, "-punguarded"))
    return figures.marked(f"{on / off:.2f}x", is_met=on / off <= 1.1)


def exploring(count: int, runtime: str = "reference:ReferenceChat") -> list[str]:
    how = ["--agent-contract=turn.explore", f"--agent-explore={count}", "--agent-seed=1"]
    return [f"--agent-runtime={runtime}", *how]


def two_workers(options: argparse.Namespace) -> str:
    one, two = (judged(*exploring(3000), workers)[1] for workers in ("-n1", "-n2"))
    return f"{one / two:.2f}x ({one:.1f} s against {two:.1f} s)"


def more_scenarios(options: argparse.Namespace) -> str:
    runs = (judged(*exploring(count)) for count in (1, 200, 2000))
    (_, start, _), (_, few, little), (results, many, much) = runs
    assert {result["verdict"] for result in results} == {"passed"}
    longer, larger = (many - start) / (few - start), much / little
    text = f"{longer:.1f}x the time, and {larger:.2f}x the memory of the process tree"
    return figures.marked(text, is_met=longer <= 11 and larger <= 1.1)


def more_events(options: argparse.Namespace) -> str:
    class Busy(TurnDriver):
        async def run(self, prompt: str) -> str:
            for _ in range(int(prompt)):
                await self.world.store.put("key", b"value")
            return ""

    def events(count: int) -> float:
        gc.collect()
        scenario(Busy, prompt="0")  # takes on any collection that is due after the last one
        return seconds(lambda: scenario(Busy, prompt=str(count)))

    few, many = map(statistics.median, zip(*((events(5000), events(50_000)) for _ in range(9)), strict=True))
    return f"{many / few:.1f}x the time ({many:.2f} s for 50,000)"


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _catalogue(*selection: str) -> str:
    with one_core():
        runs = [judged("--agent-runtime=reference", "--agent-level=should", *selection) for _ in range(3)]
    results, took, _ = sorted(runs, key=lambda run: run[1])[1]
    count = sum(result["scenarios"] for result in results)
    return f"{took:.1f} s for {len(results)} cases and {count} scenarios, {count / took:.0f} a second"


def catalogue(options: argparse.Namespace) -> str:
    return _catalogue()


def catalogue_on_every_wire(options: argparse.Namespace) -> str:
    return _catalogue("--agent-runtime=reference-wires")


def runaways(options: argparse.Namespace) -> str:
    """Ten scenarios each, so that memory which outlives one would show."""
    file, lines = Path(__file__).with_name("runaways.py").resolve(), []
    for driver in load_drivers(str(file), {}, file.parent):
        results, took, memory = judged(
            f"--agent-runtime={file}:{driver.__name__}", "--agent-contract=turn.transient_error_is_retried"
        )
        assert {result["verdict"] for result in results} == {"violated"}
        lines.append(f"\n  {driver.__name__}: {took / len(results):.1f} s a verdict, {memory:.0f} MB")
    return "".join(lines)


def endless_loops(options: argparse.Namespace) -> str:
    """From pytest's start to its end, with the shrinking."""
    file, lines = Path(__file__).with_name("endless_loops.py").resolve(), []
    for driver in load_drivers(str(file), {}, file.parent):
        [result], took, _ = judged(*exploring(50, f"{file}:{driver.__name__}"), status=1)
        assert result["verdict"] == "violated"
        lines.append(
            f"{str(driver.__doc__).rstrip('.')}: {figures.marked(f'{took:.1f} s', is_met=took <= 10)}"
        )
    return "<br>".join(lines)


BENCHMARKS = {
    one.__name__: one
    for one in (
        against_llmock,
        round_trip_on_openai,
        round_trip_on_reference,
        idle_start,
        guard,
        two_workers,
        more_scenarios,
        more_events,
        catalogue,
        catalogue_on_every_wire,
        runaways,
        endless_loops,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; default: all")
    parser.add_argument("--llmock", default=shutil.which("llmock"))
    figures.add_option(parser)
    chosen = parser.parse_args()
    for name in chosen.names or reversed(BENCHMARKS):  # so that a missing llmock stops nothing else
        print(f"{name}: {(figure := BENCHMARKS[name](chosen))}", flush=True)
        if chosen.publish:
            figures.publish(name, figure)
