"""The built-in suites. They register as a third party's would, and use only the harness's public names."""

from pytest_agentcontracts import Suite, hookimpl

from . import host, session, stream, turn


@hookimpl
def pytest_agent_suites() -> list[Suite]:
    return [
        turn.SUITE,
        stream.SUITE,
        session.SUITE,
        host.SUITE,
    ]
