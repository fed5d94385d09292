"""Real frameworks finish a tool round trip on the codecs, and send nothing that is refused."""

import asyncio

import httpx2
import openai
import pytest

from pytest_agentcontracts._wires.neutral import Reply
from wires.scripted_wire import CALLS, CHAT, RESPONSES, TEXT, Wire

# Some frameworks pass reasoning back only for a name that they know as a reasoning model's.
MODELS = {CHAT: "scripted-model", RESPONSES: "gpt-6-sol"}


def weather(city: str) -> str:
    """Tell the weather."""
    return f"Sun in {city}"


def client(wire):
    return openai.AsyncOpenAI(**wire.options, http_client=httpx2.AsyncClient(transport=wire.transport))


async def openai_agents(wire, stream):
    import agents

    model = agents.OpenAIChatCompletionsModel if wire.name == CHAT else agents.OpenAIResponsesModel
    agent = agents.Agent(
        "a", model=model(MODELS[wire.name], client(wire)), tools=[agents.function_tool(weather)]
    )
    config = agents.RunConfig(tracing_disabled=True)
    if not stream:
        return (await agents.Runner.run(agent, "Hi", run_config=config)).final_output
    run = agents.Runner.run_streamed(agent, "Hi", run_config=config)
    async for _ in run.stream_events():
        pass
    return run.final_output


async def pydantic_ai(wire, stream):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def drain(_, events):
        async for _ in events:
            pass

    model = OpenAIChatModel if wire.name == CHAT else OpenAIResponsesModel
    agent = Agent(
        model(MODELS[wire.name], provider=OpenAIProvider(openai_client=client(wire))), tools=[weather]
    )
    return (await agent.run("Hi", event_stream_handler=drain if stream else None)).output


async def langchain(wire, stream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        model=MODELS[wire.name],
        streaming=stream,
        use_responses_api=wire.name == RESPONSES,
        http_async_client=httpx2.AsyncClient(transport=wire.transport),
        **wire.options,
    )
    state = await create_agent(model, [weather]).ainvoke({"messages": [("user", "Hi")]})
    return state["messages"][-1].text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("name", [CHAT, RESPONSES])
@pytest.mark.parametrize("framework", [openai_agents, pydantic_ai, langchain])
def test_tool_round_trip(framework, name, stream):
    wire = Wire(name)
    reasoning = "Let me see." if name == RESPONSES else None
    wire.script += [Reply("Looking.", CALLS, "calls", reasoning), Reply(TEXT)]

    assert asyncio.run(framework(wire, stream)) == TEXT

    *_, turn, first, second = wire.requests[-1].messages
    assert [request.stream for request in wire.requests] == [stream, stream]
    assert (turn.text, turn.reasoning, len(turn.calls)) == ("Looking.", reasoning, 2)
    assert {first.call_id: first.text, second.call_id: second.text} == {
        "call_1": "Sun in Zürich",
        "call_2": "Sun in 東京",
    }
