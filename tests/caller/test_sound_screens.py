"""An invariant runs everywhere, so it can accuse everywhere. These ways to show a turn are all sound."""

import asyncio
import contextlib
import json
import uuid

import httpx
import pytest

import isolated
from agentcontracts_reference.adapter import PROTOCOLS, ReferenceChat
from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._engine.judge import Judge


def titles_of(suite):
    contracts = isolated.SUITES[suite].contracts
    return [
        f"{name}[{case}]" if case else name for name in contracts for case in contracts[name].cases or [None]
    ]


SWEEPS = ("caller.slow_caller", "caller.failing_caller", "caller.stuck_caller")
TITLES = [
    *(title for title in titles_of("caller") if not title.startswith(SWEEPS)),
    "stream.cut_call_never_runs[midway]",
    "stream.retry_does_not_rerun_tools",
]


class Relay:
    """Stands between the reference and its caller."""

    def __init__(self, caller):
        self.caller = caller

    def __getattr__(self, name):
        return getattr(self.caller, name)

    async def flush(self):
        pass


def showing(relay):
    class Design(ReferenceChat):
        features = {"streaming", "sessions", "approvals", "events"}

        async def run(self, prompt, caller):
            answer = await super().run(prompt, caller=(between := relay(caller)))
            await between.flush()
            return answer

    return Design


async def nothing(*_):
    pass


class OnlyTheAnswer(Relay):
    said, result = "", nothing

    async def text(self, piece):
        self.said += piece

    async def call(self, *_):
        self.said = ""

    retract = call

    async def end(self, how):
        if how == "completed":
            await self.caller.text(self.said)


class InWordsOfItsOwn(Relay):
    """It has titles and ids of its own for the calls, notes between the replies, and no last event."""

    end = nothing

    async def call(self, id, name):
        await self.caller.text(f"\n\nUsing {name}…\n\n")
        await self.caller.call(f"ui-{id}", name.title() + "…")

    async def result(self, id):
        await self.caller.result(f"ui-{id}")


class ReusesItsIds(Relay):
    """An id is free again once its call has a result."""

    def __init__(self, caller):
        self.caller, self.open = caller, {}

    async def call(self, id, name):
        self.open[id] = next(one for one in map(str, range(99)) if one not in self.open.values())
        await self.caller.call(self.open[id], name)

    async def result(self, id):
        await self.caller.result(self.open.pop(id))


def test_an_id_that_names_one_call_after_another_is_no_early_result():
    assert trouble_of(showing(ReusesItsIds), ["cross.reused_ids[tool-rounds]"]) == {}


class FinishesItsEvent(Relay):
    """A cancel takes effect only once the caller has dealt with the text that it is being shown."""

    async def text(self, piece):
        showing = asyncio.ensure_future(self.caller.text(piece))
        try:
            await asyncio.shield(showing)
        finally:
            await showing


def test_a_cancel_may_wait_for_the_event_that_the_caller_is_at():
    assert trouble_of(showing(FinishesItsEvent), ["caller.stuck_caller_can_be_cancelled"]) == {}


class RetractsLate(Relay):
    """The old text stays until there is new text to replace it."""

    is_stale = False

    async def retract(self):
        self.is_stale = True

    async def text(self, piece):
        if self.is_stale:
            self.is_stale = False
            await self.caller.retract()
        await self.caller.text(piece)


class AllAtTheEnd(Relay):
    """Nothing reaches the caller until the turn has completed."""

    def __init__(self, caller):
        self.caller, self.events = caller, []

    def __getattr__(self, name):
        async def keep(*arguments):
            self.events.append((name, arguments))

        return keep

    async def flush(self):
        for name, arguments in self.events:
            await getattr(self.caller, name)(*arguments)


class CannotTakeTextBack(TurnDriver):
    """It shows each piece as it comes, and fails a turn whose stream breaks. So does its caller's error."""

    features = {"streaming", "events"}
    attempts = 1

    async def run(self, prompt, caller):
        history, answer = [{"role": "user", "content": prompt}], ""
        for _ in range(self.world.max_rounds):
            for _ in range(self.attempts):
                text, calls, reason = await self.stream(history, caller)
                answer += text
                if reason in ("stop", "tool_calls"):
                    break
                if text:
                    history += [{"role": "assistant", "content": text}, {"role": "user", "content": "Go on."}]
            else:
                raise RuntimeError("No whole reply")
            if not calls:
                return answer
            history.append({"role": "assistant", "content": text or None, "tool_calls": calls})
            for call in calls:
                result = await self.use(call["function"], caller)
                history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            answer = ""
        raise RuntimeError("Too many rounds")

    async def use(self, function, caller):
        await caller.call(id := uuid.uuid4().hex, function["name"])
        try:
            arguments = json.loads(function["arguments"])
            assert isinstance(arguments.get("cents", 0), int)
            result = await self.world.tools[function["name"]].call(arguments)
        except Exception as error:
            result = f"Error: {error!r}"
        await caller.result(id)
        return result

    async def stream(self, history, caller):
        fake, text, calls, reason = self.world.provider, "", {}, None
        tools = [
            {"type": "function", "function": {"name": one.name, "parameters": one.parameters}}
            for one in self.world.tools
        ]
        body = {"model": fake.model, "messages": history, "tools": tools, "stream": True}
        headers = {"authorization": f"Bearer {fake.api_key}"}
        async with httpx.AsyncClient(base_url=fake.base_url, headers=headers, verify=False) as client:
            with contextlib.suppress(httpx.HTTPError):
                async with client.stream("POST", "chat/completions", json=body) as response:
                    async for line in response.aiter_lines():
                        for choice in (
                            json.loads(line[5:]).get("choices", ()) if line[:7] == "data: {" else ()
                        ):
                            reason, piece = choice["finish_reason"], choice["delta"].get("content") or ""
                            text += piece
                            await caller.text(piece)
                            for part in choice["delta"].get("tool_calls", ()):
                                if (call := calls.setdefault(part.pop("index"), part)) is not part:
                                    call["function"]["arguments"] += part["function"]["arguments"]
        await asyncio.sleep(0 if reason else 1)
        return text, list(calls.values()), reason


class AsksForTheRest(CannotTakeTextBack):
    attempts = 3


def trouble_of(driver, titles):
    results = isolated.results(Judge(driver), titles)
    assert sum(one["verdict"] == "passed" for one in results.values()) > len(titles) / 3
    return {
        title: f"{one['level']}: {one['message']}"
        for title, one in results.items()
        if one["verdict"] not in ("passed", "unsupported")
    }


@pytest.mark.parametrize(
    "driver",
    [
        *(
            pytest.param(showing(one), id=one.__name__)
            for one in (InWordsOfItsOwn, RetractsLate, AllAtTheEnd)
        ),
        CannotTakeTextBack,
        AsksForTheRest,
    ],
)
def test_a_sound_design_is_accused_of_nothing(driver):
    trouble = trouble_of(driver, TITLES)
    if driver.__name__ == "Design":  # one that holds its events back has none for a turn that fails
        assert trouble.pop("caller.failure_is_announced", "should").startswith("should")
    assert trouble == {}


def test_to_show_only_the_answer_is_no_more_than_a_should():
    trouble = trouble_of(showing(OnlyTheAnswer), TITLES)
    assert {title: text.partition(":")[0] for title, text in trouble.items()} == {
        "caller.work_is_shown": "should"
    }


@pytest.mark.slow
@pytest.mark.parametrize("driver", [ReferenceChat, *PROTOCOLS, AsksForTheRest])
def test_callers_that_are_slow_fail_or_leave_find_no_fault_in_it(driver):
    assert trouble_of(driver, titles_of("caller")) == {}
