"""A service is never given a port that the guard has closed."""

from pytest_agentcontracts._guard.control import Guard
from pytest_agentcontracts._runtimes.service.ports import free_port


def test_a_closed_port_is_passed_over(monkeypatch):
    monkeypatch.setattr(Guard, "_closed", {port: False for port in range(65536) if port % 7})
    assert {free_port() % 7 for _ in range(10)} == {0}
