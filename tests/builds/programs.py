"""Services that a command starts. ``BUILT`` is the folder into which ``matrix`` has compiled them."""

import os
import sys
from pathlib import Path

from pytest_agentcontracts import ServiceDriver

BUILT = os.environ["BUILT"]


class _Program(ServiceDriver):
    max_wait = 400  # as the other builds have

    async def ask(self, user, prompt):
        body = {"model": "model", "messages": [{"role": "user", "content": prompt}]}
        response = await user.client.post("/", json=body)
        return response.raise_for_status().json()["choices"][0]["message"]["content"]


class AlarmService(_Program):
    command = [sys.executable, "-IS", str(Path(__file__).with_name("alarm_service.py"))]


class JavaService(_Program):
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", BUILT, "Service"]


class GoService(_Program):
    command = [f"{BUILT}/service"]
    env = {"LLM_TIMEOUT": "${timeout}s"}
