"""The reference runtime's drivers: `--agent-runtime reference`. They translate, and decide nothing."""

import pytest

from .hold import ReferenceHold
from .host import ReferenceHost
from .launch import ReferenceLaunch
from .rooms import ReferenceRooms
from .servers import ReferenceMcpHttp, ReferenceMcpStdio
from .service import ReferenceDetached, ReferenceService
from .turn import (
    ReferenceAnthropic,
    ReferenceBedrock,
    ReferenceChat,
    ReferenceFallback,
    ReferenceGemini,
    ReferenceResponses,
    ReferenceWhole,
)
from .verbs import ReferenceVerbs

DRIVERS: list[type] = [
    ReferenceChat,
    ReferenceResponses,
    ReferenceAnthropic,
    ReferenceGemini,
    ReferenceBedrock,
    ReferenceWhole,
    ReferenceFallback,
    ReferenceHold,
    ReferenceLaunch,
    ReferenceVerbs,
    ReferenceRooms,
    ReferenceHost,
]
SERVICES: list[type] = [ReferenceService, ReferenceDetached]
MCP_CLIENTS: list[type] = [ReferenceMcpHttp, ReferenceMcpStdio]


@pytest.hookimpl
def pytest_agent_runtimes() -> dict[str, list[type]]:
    return {"reference": DRIVERS, "reference-service": SERVICES}
