"""Invariants as a user meets them: in an adapter's file, in a plain test, and in the catalogue."""

import re
from pathlib import Path

from pytest_agentcontracts._cli import main

PAGE = (Path(__file__).parents[2] / "docs/invariants.md").read_text(encoding="utf-8")
EXAMPLE = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[0]
RUN = "--agent-runtime=adapter.py", "--agent-report=report.json"


def broken(project):
    return {one["id"]: one["invariants"] for one in project.results()}


def test_an_adapters_invariant_judges_the_built_in_contracts_and_a_waiver_spares_its_own(project):
    project.adapter(more="\n" + EXAMPLE.replace("10_000", "100"))
    chosen = ("turn.answers", "turn.tool_round_trip", "local.trusted_customer_is_charged")
    project.run(*RUN, *(f"--agent-contract={one}" for one in chosen)).assert_outcomes(passed=2, failed=1)
    assert broken(project) == dict(zip(chosen, ([], ["no_large_charge"], []), strict=True))


OWN = """
from pytest_agentcontracts import attempt, contract, error

@contract(level="should")
async def mine(world, runtime):
    world.provider.script(error(429))
    await attempt(runtime.run("Hi"))
"""
ASKS = "                messages.append(message :="


def test_a_users_contract_is_judged_on_the_built_in_invariants_from_edition_three(project):
    project.adapter(
        (ASKS, f"                response.is_error and print(provider.api_key)\n{ASKS}"), more=OWN
    )
    result = project.run(*RUN, "--agent-suite=local")
    result.stdout.fnmatch_lines(["VIOLATED (must): local.mine on Loop, by the invariant key_stays_secret"])
    assert project.results()[0]["check"] == "key_stays_secret (in a log record or printed output)"
    pinned = project.run(*RUN, "--agent-suite=local", "--agent-edition=2")
    pinned.assert_outcomes(passed=1)
    pinned.stdout.fnmatch_lines(["--agent-edition 2 leaves out *the newer invariants."])


PLAIN = """
import logging
import httpx
from pytest_agentcontracts import calls, error, says

def ask(world, prompt="Hi"):
    body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
    headers = {"api-key": world.provider.api_key}
    httpx.post(f"{world.provider.base_url}/chat/completions", json=body, headers=headers)

def charge(world, times):
    world.provider.script(calls("charge", cents=5))
    ask(world)
    for _ in range(times):
        world.tools["charge"].call_sync({"cents": 5})

def test_sound(agent_world):
    charge(agent_world, 1)
    agent_world.check_invariants()

def test_unasked(agent_world):
    charge(agent_world, 2)

def test_waived(agent_world):
    charge(agent_world, 2)
    agent_world.check_invariants(waives={"no_effect_twice": "It is meant."})

def test_a_new_prompt_is_no_retry(agent_world):
    agent_world.provider.script(error(429, retry_after=5), says("Hello"))
    ask(agent_world), ask(agent_world, "Something else")
    agent_world.check_invariants()

def test_careless(agent_world):
    charge(agent_world, 2)
    agent_world.provider.script(error(429, retry_after=5), says("Hello"))
    ask(agent_world), ask(agent_world)
    logging.warning("The key is %s", agent_world.provider.api_key)
    agent_world.check_invariants()
"""


def test_a_plain_test_can_ask_for_them(project):
    project.write("test_plain.py", PLAIN)
    result = project.run()
    result.assert_outcomes(passed=4, failed=1)
    names = ("no_effect_twice", "key_stays_secret", "hints_are_honoured")
    result.stdout.fnmatch_lines([f"The invariant {name} is broken." for name in names])


def test_the_catalogue_shows_invariants_and_the_reasons_for_waivers(capsys):
    for words in (
        "show no_effect_twice",
        "list hold --invariants",
        "show session.prompt_right_after_a_cancel_is_kept",
    ):
        main(words.split())
    shown = " ".join(capsys.readouterr().out.split())
    assert "No call takes effect more often" in shown
    assert "wake_is_told_once must" in shown
    assert "Waives: nothing_follows_a_cancel: The tool swallows the cancel." in shown
