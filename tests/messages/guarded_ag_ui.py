"""Pydantic AI behind its own AG-UI endpoint, with a tool that needs approval. The client holds all state."""

import os

import httpx
from fastapi import FastAPI, Request
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.ui.ag_ui import AGUIAdapter

from pytest_agentcontracts import AgUiService

app = FastAPI()
agent = Agent("openai-chat:gpt-5", output_type=[str, DeferredToolRequests])


@agent.tool_plain(requires_approval=True)
async def refund(order: str) -> str:
    async with httpx.AsyncClient() as client:
        return (await client.post(os.environ["PAYMENTS_URL"] + "/refunds", json={"order": order})).text


@app.post("/")
async def run_agent(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


class Guarded(AgUiService):
    app = app
    own_tools = {"refund": {"order": "A1"}}
    guarded_tools = {"refund"}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}
