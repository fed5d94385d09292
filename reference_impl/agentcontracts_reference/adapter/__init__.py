"""The reference runtime's drivers: `--agent-runtime reference`. They translate, and decide nothing."""

import pytest

from .turn import ReferenceAnthropic, ReferenceChat, ReferenceResponses, ReferenceWhole

DRIVERS: list[type] = [
    ReferenceChat,
    ReferenceResponses,
    ReferenceAnthropic,
    ReferenceWhole,
]


@pytest.hookimpl
def pytest_agent_runtimes() -> dict[str, list[type]]:
    return {"reference": DRIVERS}
