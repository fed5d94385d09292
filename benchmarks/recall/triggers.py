"""The incident of each report. Each function is true of the sound loop, and false with that mistake.

They use nothing of the catalogue or its harness. The loop's modules come from whichever copy is on the path.
"""

from __future__ import annotations

import asyncio
import itertools
import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import httpx
from loop_agent import SUMMARISE, Agent, Role
from loop_model import Endpoint, Json, Model
from loop_tools import Server, Tool

Answer = tuple[int, str]
STALL = (0, "")
OVERFLOW = (400, "context_length_exceeded")
DOWN = (503, "")


def stream(*deltas: Json, finish: str | None = "stop") -> Answer:
    chunks: list[Json] = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [
        {"choices": [{"finish_reason": finish}], "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
    ]
    return 200, "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)


def says(text: str, finish: str | None = "stop") -> Answer:
    return stream({"content": text}, finish=finish)


def calls(name: str, *fragments: str) -> Answer:
    parts = [{"id": "c1", "function": {"name": name, "arguments": one}} for one in fragments or ["{}"]]
    return stream(*({"tool_calls": [part]} for part in parts), finish="tool_calls")


DONE, DELEGATES = says("done"), calls("delegate", '{"task": "look"}')


class Bench:
    """An agent with scripted replies, a few tools, a store in memory and an MCP server."""

    def __init__(self, *script: Answer, then: Iterable[Answer] = itertools.repeat(DONE)) -> None:
        self.script = itertools.chain(script, then)
        self.requests: list[Json] = []
        self.ran: list[Json] = []
        self.events: list[tuple[str, str]] = []
        self.stored: dict[str, bytes] = {}
        self.store_is_down = self.server_is_down = False
        self.client = httpx.AsyncClient(transport=httpx.MockTransport(self.answer))
        self.restart()

    def restart(self) -> None:
        self.model = Model(self.client, [Endpoint("http://first", "", "one")], backoff=0, timeout=0.05)
        tools = [
            Tool("charge", "", {}, self.charge),
            Tool("guarded", "", {}, self.charge, needs_approval=True),
            Tool("slow", "", {}, self.slow),
            Tool("fails", "", {}, self.fails, gives_answer=True),
        ]
        roles = Role("parent's rules", "parent's skills", tools), Role("child's rules", "", tools)
        self.agent = Agent(self.model, self, *roles, self.deny, lambda *event: self.events.append(event))

    def with_server(self) -> Bench:
        self.agent.server = Server(self.client, "http://mcp")
        return self

    def with_fallback(self) -> Bench:
        self.model.endpoints.append(Endpoint("http://second", "", "two"))
        return self

    async def answer(self, request: httpx.Request) -> httpx.Response:
        body = json.loads(request.content)
        if request.url.host == "mcp":
            result = {
                "protocolVersion": "2025-06-18",
                "tools": [{"name": "remote", "inputSchema": {}}],
                "content": [{"type": "text", "text": "no such file"}],
                "isError": True,
            }
            text = f"data: {json.dumps({'result': result})}\n\n"
            return httpx.Response(503 if self.server_is_down else 200, text=text)
        if body["messages"][0]["content"] == SUMMARISE:
            return httpx.Response(200, text=says("a summary")[1])
        self.requests.append(body)
        status, text = next(self.script)
        if status == 0:
            await asyncio.Event().wait()
        return httpx.Response(status, text=text)

    async def get(self, key: str) -> bytes | None:
        if self.store_is_down:
            self.store_is_down = False
            raise OSError
        return self.stored.get(key)

    async def put(self, key: str, value: bytes) -> None:
        self.stored[key] = value

    async def deny(self, name: str, arguments: Json) -> bool:
        return False

    async def charge(self, arguments: Json) -> str:
        self.ran.append(arguments)
        return "charged"

    async def slow(self, arguments: Json) -> str:
        self.events.append(("slow", ""))
        try:
            await asyncio.sleep(0.02)
        finally:
            await asyncio.sleep(0.02)
        return "slept"

    async def fails(self, arguments: Json) -> str:
        raise RuntimeError("the field `to` is missing")

    async def run(self, prompt: str = "hello", session: str = "main") -> Any:
        """The answer, or what was raised."""
        try:
            return await self.agent.run(prompt, session)
        except Exception as error:
            return error

    async def cancel_in_the_slow_tool(self) -> None:
        turn = asyncio.create_task(self.run())
        while ("slow", "") not in self.events:
            await asyncio.sleep(0)
        turn.cancel()
        await asyncio.wait([turn])

    @property
    def last(self) -> str:
        return json.dumps(self.requests[-1])


async def played(*script: Answer, then: Iterable[Answer] = itertools.repeat(DONE)) -> Bench:
    await (bench := Bench(*script, then=then)).run()
    return bench


async def compacted() -> Bench:
    bench = await played(DONE, OVERFLOW)
    await bench.run("the new prompt")
    return bench


async def requests_after_a_cancel(*script: Answer) -> int:
    await (bench := Bench(*script)).cancel_in_the_slow_tool()
    await asyncio.sleep(0.1)
    return len(bench.requests) - len(script)


TRIGGERS: dict[str, Callable[[], Awaitable[bool]]] = {}


def trigger(function: Callable[[], Awaitable[bool]]) -> None:
    TRIGGERS[function.__name__] = function


@trigger
async def retries_a_missing_model() -> bool:
    return len((await played((404, "model_not_found"))).requests) == 1


@trigger
async def nags_a_repeating_model() -> bool:
    return len((await played(*[calls("charge")] * 30)).requests) <= 12


@trigger
async def has_no_round_limit() -> bool:
    return len((await played(*[calls("charge", f'{{"n": {n}}}') for n in range(30)])).requests) <= 12


@trigger
async def retries_cut_replies_to_the_limit() -> bool:
    return len((await played(*[says("cut sh", "length")] * 30)).requests) == 3


@trigger
async def multiplies_retries() -> bool:
    return len((await played(*[DOWN] * 30)).requests) == 4


@trigger
async def never_retries() -> bool:
    return bool(await Bench(DOWN).run() == "done")


@trigger
async def has_no_timeout() -> bool:
    ended, _ = await asyncio.wait([asyncio.create_task(Bench(STALL).run())], timeout=0.5)
    return bool(ended)


@trigger
async def does_not_retry_a_timeout() -> bool:
    return bool(await Bench(STALL).run() == "done")


@trigger
async def trips_on_an_unfinished_stream() -> bool:
    return not isinstance(await Bench(says("cut sh", None)).run(), AttributeError)


@trigger
async def swallows_inner_streams() -> bool:
    return ("text", "inner") in (await played(DELEGATES, says("inner"))).events


@trigger
async def orphans_a_streamed_call() -> bool:
    events = (await played(*[calls("charge")] * 30)).events
    return events.count(("call", "c1")) == events.count(("result", "c1"))


@trigger
async def guesses_cumulative_arguments() -> bool:
    return (await played(calls("charge", '{"a": ', '{"a": 1}', "}"))).ran == [{"a": {"a": 1}}]


@trigger
async def answers_with_a_tool_error() -> bool:
    return bool(await Bench(calls("fails")).run() == "done")


@trigger
async def drops_error_detail() -> bool:
    return "`to` is missing" in (await played(calls("fails"))).last


@trigger
async def passes_arguments_as_one_string() -> bool:
    return (await played(calls("charge", '{"a": 1, "b": 2}'))).ran == [{"a": 1, "b": 2}]


@trigger
async def stores_corrupt_arguments() -> bool:
    return b"</think>" not in (await played(calls("charge", '{"a": </think>'))).stored["session/main"]


@trigger
async def ignores_is_error() -> bool:
    await (bench := Bench(calls("remote")).with_server()).run()
    return "Error" in bench.last


@trigger
async def raises_on_is_error() -> bool:
    await (bench := Bench(calls("remote")).with_server()).run()
    return "no such file" in bench.last


@trigger
async def needs_every_server() -> bool:
    bench = Bench().with_server()
    bench.server_is_down = True
    return bool(await bench.run() == "done")


@trigger
async def connects_only_once() -> bool:
    bench = Bench().with_server()
    for bench.server_is_down in (True, False):
        await bench.run()
    return "remote" in bench.last


@trigger
async def reruns_a_failed_turn() -> bool:
    return len((await played(calls("charge"), (400, ""), calls("charge"))).ran) == 1


@trigger
async def cancel_leaves_the_work() -> bool:
    return await requests_after_a_cancel(calls("slow")) == 0


@trigger
async def cancel_leaves_the_sub_agent() -> bool:
    return await requests_after_a_cancel(DELEGATES, calls("slow")) == 0


@trigger
async def ready_before_it_has_stopped() -> bool:
    await (bench := Bench(calls("slow"))).cancel_in_the_slow_tool()
    await bench.run("the new prompt")
    await asyncio.sleep(0.1)
    return b"the new prompt" in bench.stored["session/main"]


@trigger
async def never_loads_the_history() -> bool:
    await (bench := await played()).run("again")
    return "hello" in bench.last


@trigger
async def honours_its_own_dead_lease() -> bool:
    (bench := await played()).restart()
    await bench.run("again")
    return "hello" in bench.last


@trigger
async def resumes_only_live_sub_agents() -> bool:
    bench = await played(DELEGATES, says("found it"))
    name = next(key for key in bench.stored if key.count("/") == 2).rpartition("/")[2]
    bench.restart()
    bench.script = itertools.chain(
        [calls("delegate", json.dumps({"task": "more", "resume": name}))], bench.script
    )
    await bench.run()
    return "No sub-agent" not in bench.last


@trigger
async def starts_afresh_after_a_failed_load() -> bool:
    bench = await played()
    bench.store_is_down = True
    await bench.run("again")
    return b"hello" in bench.stored["session/main"]


@trigger
async def searched_tools_lose_their_guard() -> bool:
    bench = Bench(calls("search_tools", '{"query": "guarded"}'), calls("guarded"))
    bench.agent.searches_tools = True
    await bench.run()
    return not bench.ran


@trigger
async def sub_agents_skip_approval() -> bool:
    return not (await played(DELEGATES, calls("guarded"))).ran


@trigger
async def compaction_resets_the_agent() -> bool:
    return "parent's rules" in (await compacted()).last


@trigger
async def compaction_doubles_the_instructions() -> bool:
    return (await compacted()).last.count("parent's rules") == 1


@trigger
async def compaction_wipes_recent_messages() -> bool:
    return "the new prompt" in (await compacted()).last


@trigger
async def trims_ahead_of_the_summary() -> bool:
    return "a summary" in (await compacted()).last


@trigger
async def sub_agents_spawn_sub_agents() -> bool:
    return len((await played(*[DELEGATES] * 5)).stored) == 2


@trigger
async def sub_agents_get_the_parents_kit() -> bool:
    return "parent's skills" not in json.dumps((await played(DELEGATES)).requests[1])


@trigger
async def fallback_keeps_the_model_name() -> bool:
    await (bench := Bench(*[DOWN] * 4).with_fallback()).run()
    return bool(bench.requests[-1]["model"] == "two")


@trigger
async def fallback_is_silently_skipped() -> bool:
    return bool(await Bench(*[DOWN] * 4).with_fallback().run() == "done")


@trigger
async def sub_agents_are_not_counted() -> bool:
    return (await played(DELEGATES)).model.tokens == (3, 3)


@trigger
async def cached_replies_are_counted() -> bool:
    bench = Bench()
    bench.model.cache = {}
    for session in ("one", "two"):
        await bench.run(session=session)
    return bench.model.tokens == (1, 1)
