"""The examples on adapters run, and docs/adapters.md leaves out no public name."""

import re

import pytest
import scoreboard

from pytest_agentcontracts import TurnDriver
from scenarios import run_once

PAGE = (scoreboard.ROOT / "docs/adapters.md").read_text(encoding="utf-8")
PAGES = PAGE + "".join(
    (scoreboard.ROOT / f"docs/{name}.md").read_text("utf-8") for name in ("frameworks", "loops")
)

# Between them, these use every method and feature that each example shows.
CONTRACTS = {
    "adapter.py": ["turn.answers", "turn.tool_round_trip", "turn.runaway_loop_is_bounded"],
    "shop_adapter.py": [
        "turn.tool_round_trip",
        "turn.runaway_loop_is_bounded",
        "turn.cancel_stops_the_work[in-a-tool]",
        "session.completed_turn_is_durable",
    ],
}


@pytest.mark.parametrize("adapter", CONTRACTS)
@pytest.mark.slow
def test_the_example_runs(adapter, tmp_path):
    files = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", PAGES, re.DOTALL))
    assert len(files) == PAGES.count("```python")
    assert files.keys() == {*CONTRACTS, "shop.py", "configured.py"}
    for name, source in files.items():
        (tmp_path / name).write_text(source, encoding="utf-8")
    chosen = [f"--agent-contract={one}" for one in CONTRACTS[adapter]]
    results = scoreboard.run_contracts([f"--agent-runtime={tmp_path / adapter}", *chosen])
    assert [result["verdict"] for result in results] == ["passed"] * len(chosen)


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_page_names_all_that_an_adapter_can_use():
    def look_around(self, prompt):
        world = self.world
        parts = [world, world.provider, world.store, world.tools[0]]
        return " ".join(name for part in parts for name in public(part))

    in_the_world, _ = run_once(look_around)
    names = {*in_the_world.split(), *public(TurnDriver), *TurnDriver.known_features}
    quoted = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", PAGE))))
    assert names - quoted == set()
