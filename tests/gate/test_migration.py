"""A baseline that names our helpers, as version 2 did, stays green and is rewritten with stable names."""

import shutil
from pathlib import Path

import pytest
from pytest import ExitCode

from pytest_agentcontracts._baseline.reading import read_baseline

STORED = Path(__file__).parent / "stored"
OLD = read_baseline(STORED / "baseline-v2.toml").section("Careless")
CASES = [f"--agent-contract={title}" for title in (*OLD.violations, *OLD.passed)]


@pytest.fixture
def careless(project):
    shutil.copy(STORED / "baseline-v2.toml", project.baseline)
    shutil.copy(STORED / "adapter_of_baseline_v2.py", project.path / "adapter.py")
    return project


def section(project):
    return read_baseline(project.baseline).section("Careless")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("edition", ["2", "3"])
def test_it_stays_green(careless, version, edition):
    if version == 1:
        entries = "".join(f'"{title}" = ""\n' for title in OLD.violations)
        careless.baseline.write_text(f"version = 1\n[drivers.Careless.violations]\n{entries}")
    result = careless.gate(*CASES, "--agent-level=should", f"--agent-edition={edition}")
    result.assert_outcomes(passed=len(OLD.passed), xfailed=len(OLD.violations))
    assert result.ret == ExitCode.OK


def test_it_still_excuses_only_what_it_has_recorded(careless):
    adapter = careless.path / "adapter.py"
    leak = 'raise RuntimeError(f"The key {provider.api_key} was refused")'
    adapter.write_text(adapter.read_text().replace(leak, "return provider.api_key"))
    result = careless.gate("--agent-contract=turn.key_stays_secret[401]")
    result.stdout.fnmatch_lines(["  Now: *key_stays_secret (in the answer)"])
    assert result.ret == ExitCode.TESTS_FAILED


def test_an_update_writes_names_and_keeps_whole_what_it_has_not_judged(careless):
    title = "turn.retry_after_is_honoured[seconds]"
    careless.update(f"--agent-contract={title}")
    assert section(careless).checks == {title: ("hints_are_honoured",)}
    assert section(careless).old_checks == {key: old for key, old in OLD.old_checks.items() if key != title}
    assert careless.gate(*CASES).ret == ExitCode.OK
    careless.update(*CASES)
    assert (section(careless).violations, section(careless).old_checks) == (OLD.violations, {})
    assert section(careless).checks["local.ours[check]"] == ("the receipt of run N is shown",)
    assert " > " not in careless.read("known.toml")
    assert careless.gate(*CASES).ret == ExitCode.OK


def test_a_pin_leaves_the_entries_of_newer_invariants_alone(careless):
    case = "--agent-contract=turn.retries_are_bounded[401]"
    careless.update(case)
    before = careless.read("known.toml")
    assert section(careless).checks["turn.retries_are_bounded[401]"] == (
        "key_stays_secret (in the exception's text)",
    )
    assert careless.gate(case, "--agent-edition=2").ret == ExitCode.OK
    careless.update(case, "--agent-edition=2")
    assert careless.read("known.toml") == before
