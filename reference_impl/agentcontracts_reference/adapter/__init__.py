"""The reference runtime's drivers: `--agent-runtime reference`. They translate, and decide nothing."""

import pytest

from .host import ReferenceHost
from .turn import ReferenceAnthropic, ReferenceChat, ReferenceResponses, ReferenceWhole

DRIVERS: list[type] = [
    ReferenceChat,
    ReferenceResponses,
    ReferenceAnthropic,
    ReferenceWhole,
    ReferenceHost,
]


@pytest.hookimpl
def pytest_agent_runtimes() -> dict[str, list[type]]:
    return {"reference": DRIVERS}
