import pytest

TRUE_FAULTS = {"deploy.fatal_turn_is_not_resumed_for_ever"}  # it does not count how often it resumes a turn


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.startswith(("cross.", "session.", "deploy.")):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    """Hold these runtimes to `should` too. The ini key `agent_level` would apply to every run here."""
    report = yield
    if (
        getattr(report, "wasxfail", "").startswith(("violated", "reason: violated"))
        and item.name not in TRUE_FAULTS
    ):
        report.outcome, report.longrepr = "failed", report.wasxfail
        del report.wasxfail
    return report
