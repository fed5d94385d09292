import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.name.startswith("cross."):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    """Hold these runtimes to `should` too. The ini key `agent_level` would apply to every run here."""
    report = yield
    if getattr(report, "wasxfail", "").startswith(("violated", "reason: violated")):
        report.outcome, report.longrepr = "failed", report.wasxfail
        del report.wasxfail
    return report
