"""Pydantic AI at its default settings, behind its own AG-UI endpoint."""

import os

import httpx
from fastapi import FastAPI, Request
from pydantic_ai import Agent
from pydantic_ai.ui.ag_ui import AGUIAdapter

from pytest_agentcontracts import AgUiService

app = FastAPI()
agent = Agent("openai-chat:gpt-5")


@agent.tool_plain
async def refund(order: str) -> str:
    async with httpx.AsyncClient() as client:
        return (await client.post(os.environ["PAYMENTS_URL"] + "/refunds", json={"order": order})).text


@app.post("/agent")
async def run_agent(request: Request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)


class AgUi(AgUiService):
    app = app
    path = "/agent"
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}
