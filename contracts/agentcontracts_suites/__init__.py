"""The built-in suites. They register as a third party's would, and use only the harness's public names."""

from importlib.resources import files

from pytest_agentcontracts import Suite, hookimpl

from . import (
    caller,
    cross,
    deploy,
    endpoint,
    hold,
    host,
    launch,
    messages,
    pauses,
    rooms,
    service,
    session,
    stream,
    turn,
    verbs,
)


@hookimpl
def pytest_agent_suites() -> list[Suite]:
    suites = [
        turn.SUITE,
        stream.SUITE,
        session.SUITE,
        cross.SUITE,
        deploy.SUITE,
        service.SUITE,
        endpoint.SUITE,
        caller.SUITE,
        pauses.SUITE,
        messages.SUITE,
        messages.CHANNEL_SUITE,
        hold.SUITE,
        launch.SUITE,
        verbs.SUITE,
        rooms.SUITE,
        host.CORE_SUITE,
        host.SUITE,
    ]
    costly = frozenset(files(__name__).joinpath("costly.txt").read_text(encoding="utf-8").split())
    for suite in suites:
        suite.costly = costly  # benchmarks/quick.py chooses them, across all suites
    return suites
