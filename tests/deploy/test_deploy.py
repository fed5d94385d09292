"""Replicas and deploys, on sound designs and on real processes."""

import asyncio
import contextlib
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isolated
from agentcontracts_reference.adapter import ReferenceJobs, ReferenceReplicas
from deploy.designs import Appending, Caching, Optimistic, Sticky
from pytest_agentcontracts import TurnDriver
from pytest_agentcontracts._cli import main
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.timeouts import Timeouts
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.child.command import Command
from suites.sound_designs import documented, judged, not_passed

HERE = Path(__file__).parent
DEPLOY, HOST_CORE = isolated.SUITES["deploy"], isolated.SUITES["host_core"]
ALTERNATE, RACE = "deploy.turns_alternate", "deploy.racing_turns_lose_nothing"
PAUSED, FITS = (
    "deploy.stale_replica_does_no_harm[paused]",
    "deploy.work_that_fits_the_grace_is_finished[model]",
)


def verdicts(results):
    return {title: one["verdict"] for title, one in results.items()}


@pytest.mark.slow
@pytest.mark.parametrize(("suite", "driver"), [(DEPLOY, ReferenceReplicas), (HOST_CORE, ReferenceJobs)])
def test_the_reference_passes(suite, driver):
    assert not_passed(suite, driver) == {}


@pytest.mark.slow
@pytest.mark.parametrize("driver", [Optimistic, Appending, Sticky])
def test_a_design_without_leases_is_not_accused(driver):
    unjudged = not_passed(DEPLOY, driver)
    assert set(unjudged.values()) == {"unsupported"}
    assert (RACE in unjudged, "deploy.usable_after_a_deploy" in unjudged) == (driver is Sticky, False)


def test_what_sticky_excuses_is_a_fault_without_it():
    assert verdicts(isolated.results(Judge(Caching), [ALTERNATE])) == {ALTERNATE: "violated"}


def test_the_pages_contract_runs():
    one = documented("deploy.md", "handover_charges_once")
    result = judged(one.function, ReferenceReplicas, [])
    assert result["verdict"] == "passed", result["message"]


def test_the_pages_adapter_is_well_formed(monkeypatch):
    monkeypatch.setenv("AEGRA_PYTHON", sys.executable)
    runpy.run_path(HERE.parents[1] / "examples/aegra_server/agent_adapter.py")["Aegra"].validate()


def test_sigkill_follows_the_grace_and_spares_the_other_replica():
    class Stubborn(Optimistic):
        grace = 7

        async def shutdown(self):
            await asyncio.sleep(1000)

    async def story(world, runtime):
        await world.alternate("run")
        await world.replica(1).terminate()
        assert 7 < world.now < 8.5
        assert [world.replica(1).is_up, world.replica(2).is_up] == [False, True]

    result = judged(story, Stubborn, [])
    assert result["verdict"] == "passed", result["message"]


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"features": {"sessions", "replicas"}}, "'replicas' builds on 'durable'"),
        ({"features": {"sessions", "durable", "sticky"}}, "'sticky' builds on 'replicas'"),
        ({"grace": "30s"}, "`grace` must be a finite number"),
    ],
)
def test_a_wrong_declaration_is_refused(members, complaint):
    with pytest.raises(Misuse, match=complaint):
        type("Wrong", (Optimistic,), members).validate()


@pytest.fixture(scope="module")
def services():
    with isolated.adapter(HERE / "services.py") as adapter:
        yield adapter


@pytest.mark.slow
@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        ("Sound", dict.fromkeys([RACE, PAUSED, FITS], "passed")),
        ("Overwrites", {ALTERNATE: "passed", PAUSED: "violated"}),
        ("Exits", {FITS: "violated"}),
        (
            "PausingOnPostgres",
            dict.fromkeys(
                [
                    "pauses.yes_at_the_other_replica[at-both]",
                    "messages.copy_at_the_other_replica_starts_no_run[at-once]",
                ],
                "passed",
            ),
        ),
        ("ChannelOnPostgres", {"messages.copy_at_the_other_replica_starts_no_run[at-once]": "passed"}),
        ("OnPostgres", dict.fromkeys([ALTERNATE, "deploy.stale_replica_does_no_harm[cut-off]"], "passed")),
    ],
)
def test_replicas_that_are_real_processes(services, driver, expected):
    results = services.results(driver, *expected)
    assert verdicts(results) == expected, [one["message"] for one in results.values()]


@pytest.mark.slow
@pytest.mark.parametrize("driver", ["Cluster", "Workers"])
def test_a_command_that_forks_workers_is_told_to_declare_replicas(services, driver):
    [result] = services.results(driver, "session.remembers").values()
    assert result["verdict"] == "error"
    assert re.search(r"2 workers.*'replicas'", result["message"])


def shimmed(line, folder, titles):
    with contextlib.closing(Command(line, folder, Timeouts())) as command:
        launchers = command.launchers([TurnDriver])
        return {one.driver.__name__: verdicts(isolated.results(Judge(one), titles)) for one in launchers}


@pytest.mark.slow
def test_the_python_shim_carries_them():
    found = shimmed(
        f"{sys.executable} -m pytest_agentcontracts.shim designs.py:Optimistic", HERE, [PAUSED, FITS]
    )
    assert found == {"Optimistic": {PAUSED: "passed", FITS: "passed"}}


@pytest.mark.slow
def test_the_node_shim_carries_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", "node"]) == 0
    install = re.search(r"needs: (npm .*)", capsys.readouterr().out)[1]
    subprocess.run([*install.split(), "--silent", "--no-audit", "--prefer-offline"], check=True)
    shutil.copy(HERE / "shimmed.mjs", tmp_path)
    assert shimmed("node shimmed.mjs", tmp_path, [ALTERNATE, PAUSED, FITS]) == {
        "Drains": {ALTERNATE: "passed", PAUSED: "violated", FITS: "passed"},
        "Exits": {ALTERNATE: "passed", PAUSED: "violated", FITS: "violated"},
    }
