"""The host's generated scenarios accuse no sound host, and find the original incidents by themselves."""

import random

import pytest

from agentcontracts_reference.adapter.host import ReferenceHost
from agentcontracts_suites.host import SUITE
from mutants import host, host_endings, host_queue
from pytest_agentcontracts._engine.rig import Rig
from pytest_agentcontracts._engine.scenario import run_scenario
from pytest_agentcontracts._runtimes.incarnation import OnThreads

MUTANTS = [*host.MUTANTS, *host_queue.MUTANTS, *host_endings.MUTANTS]
INCIDENTS = {
    "releases_on_a_forced_end": "bytes_outlast_their_readers",
    "releases_on_a_lookalike_error": "bytes_outlast_their_readers",
    "releases_twice": "bytes_outlast_their_readers",
    "removal_leaks_the_bytes": "bytes_do_not_leak",
    "reports_a_queued_prompt_as_finished": "success_is_earned",
    "keeps_ends_in_memory": "prompt_ends_once",
    "removal_ends_nothing": "receipt_leads_to_an_end",
    "a_stale_refusal_fails_a_running_prompt": "failure_has_a_cause",
    "trusts_the_declared_hash": "engine_gets_only_what_is_due",
    "redeems_one_by_one": "sound_prompt_is_not_blamed",
    "sends_every_event_to_everyone": "gated_events_stay_gated",
    "hello_replaces_the_capabilities": "named_capability_is_served",
    "drops_inline_images": "engine_gets_only_what_is_due",
    "the_first_chunk_starts_the_lease": "sound_upload_is_taken_and_expires",
    "abort_tells_the_engine_nothing": "abort_reaches_the_run",
    "stop_leaves_the_run_going": "stop_leaves_nothing_going",
    "gives_up_without_a_signal": "ended_prompt_is_called_off",
    "deadline_cuts_a_tool_off": "deadline_aborts_between_tools",
    "only_a_tools_end_looks_at_the_deadline": "deadline_aborts_between_tools",
}


def chooser(seed):
    """Leans to the simplest option, as Hypothesis does."""
    dice = random.Random(seed)
    return lambda options: options[0] if dice.random() < 0.4 else dice.choice(options)


def first_finding(driver, invariants, seeds):
    for seed in range(seeds):

        async def play(world, runtime, seed=seed):
            await SUITE.exploration.workload(world, runtime, chooser(seed))
            for invariant in invariants:
                invariant(world.history())

        if finding := run_scenario(Rig(OnThreads(driver), SUITE.fakes), play).finding:
            return finding
    return None


@pytest.mark.parametrize("features", [ReferenceHost.features, {"capabilities"}], ids=["all", "few"])
def test_a_sound_host_is_not_accused(features):
    driver = type("Host", (ReferenceHost,), {"features": features})
    assert first_finding(driver, SUITE.exploration.invariants, seeds=20) is None


@pytest.mark.parametrize(("name", "invariant"), INCIDENTS.items())
@pytest.mark.slow
def test_an_invariant_finds_the_mistake(name, invariant):
    [mutant] = [mutant for mutant in MUTANTS if mutant.name == name]
    [chosen] = [
        one for one in SUITE.exploration.invariants if getattr(one, "function", one).__name__ == invariant
    ]
    with mutant.drivers() as drivers:
        finding = first_finding(mutant.pick(drivers, SUITE), [chosen], seeds=100)
    assert finding is not None and finding.verdict == "violated"
