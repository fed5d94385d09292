"""Drivers whose replicas are real programs."""

import sys
from pathlib import Path

from agentcontracts_reference.adapter import (
    ReferenceChannelPostgres,
    ReferencePausingPostgres,
    ReferencePostgres,
)
from pytest_agentcontracts import ServiceDriver


def mistaken(mistake):
    return {"FILE": "${tmp_path}/history", "MISTAKE": mistake}


class Sound(ServiceDriver):
    command = ["node", str(Path(__file__).with_name("service.mjs"))]
    features = {"sessions", "durable", "replicas"}
    env = mistaken("")

    async def ask(self, user, prompt):
        return (await user.client.post("/", content=prompt)).raise_for_status().text


class Overwrites(Sound):
    env = mistaken("overwrites")


class Exits(Sound):
    env = mistaken("exits")


class Cluster(Sound):
    features = {"sessions"}
    env = mistaken("forks")


class Workers(Sound):
    features = {"sessions"}
    command = [sys.executable, "-m", "uvicorn", "uvicorn.middleware.wsgi:build_environ", "--port", "${port}"]
    command += ["--workers", "2", "--lifespan", "off"]


class PausingOnPostgres(ReferencePausingPostgres):
    pass


class OnPostgres(ReferencePostgres):
    pass


class ChannelOnPostgres(ReferenceChannelPostgres):
    pass
