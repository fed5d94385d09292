"""Aegra, a server for LangGraph graphs, with its workers on Redis. See docs/deploy.md.

AEGRA_PYTHON=/path/to/python pytest --agent-runtime agent_adapter.py --agent-suite deploy
"""

import asyncio
import os
from pathlib import Path

from pytest_agentcontracts import ServiceDriver, User

PYTHON = os.environ["AEGRA_PYTHON"]  # one that has aegra-api and langchain-openai
OPEN = ("pending", "running")


class Aegra(ServiceDriver):
    command = [PYTHON, "-m", "uvicorn", "aegra_api.main:app", "--port", "${port}"]
    features = {"sessions", "durable", "detached", "replicas"}
    grace = 60  # it drains for 30 s
    env = {
        "REDIS_BROKER_ENABLED": "true",
        "LOG_LEVEL": "WARNING",
        "AEGRA_CONFIG": str(Path(__file__).with_name("aegra.json")),
    }
    own_tools = {"refund": {"order": "A1"}}
    upstreams = {
        "DATABASE_URL": "postgres",
        "REDIS_URL": "redis",
        "PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}},
    }

    async def open_conversation(self, user: User) -> str:
        return (await user.client.post("/threads", json={})).raise_for_status().json()["thread_id"]

    async def ask(self, user: User, prompt: str) -> object:
        runs = f"/threads/{user.conversation}/runs"
        body = {"assistant_id": "agent", "input": {"messages": [{"role": "user", "content": prompt}]}}
        run = (await user.client.post(runs, json=body)).raise_for_status().json()
        while run["status"] in OPEN:
            await asyncio.sleep(1)
            run = (await user.client.get(f"{runs}/{run['run_id']}")).raise_for_status().json()
        if run["status"] != "success":
            raise RuntimeError(f"The run has ended as {run['status']}: {run['error_message']}")
        return run["output"]["messages"][-1]["content"]

    async def cancel(self) -> None:
        for user in self.users.values():
            runs = f"/threads/{user.conversation}/runs"
            for run in (await user.client.get(runs)).raise_for_status().json():
                if run["status"] in OPEN:
                    await user.client.post(f"{runs}/{run['run_id']}/cancel")
