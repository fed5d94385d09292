"""Sound designs of a turn loop, each the reference with one choice made otherwise. None is accused."""

import pytest

from mutants import Mutant
from pytest_agentcontracts._engine import registry
from pytest_agentcontracts._engine.judge import Judge

SUITES = registry.suites()
OFFER = "for tool in tools]"
REPLACE = "import json\nfrom dataclasses import replace\n"


def offering(name, tools):
    edit = Mutant(name, "wires/chat.py", OFFER, f"for tool in {tools}]", ["turn.tools_are_offered"])
    return edit.also("wires/chat.py", "import json\n", REPLACE)


DESIGNS = [
    (offering("routes_to_a_few_tools", '[one for one in tools if one.name == "lookup"]'), "passed"),
    (
        offering("offers_only_a_search", '[replace(tools[0], name="search_tools", description="Search.")]'),
        "unsupported",
    ),
    (
        offering("prefixes_its_tools", '[replace(one, name=f"app__{one.name}") for one in tools]'),
        "passed",
    ),
    (
        Mutant(
            "is_more_patient_on_a_retry",
            "provider.py",
            "asyncio.timeout(self.patience)",
            "asyncio.timeout(next(self.limits, self.patience))",
            ["turn.slow_reply_is_waited_for"],
        ).also(
            "provider.py",
            "    patience: float = 600.0\n",
            "    patience: float = 600.0\n    limits: object = field(default_factory=lambda: iter([15]))\n",
        ),
        "passed",
    ),
    (
        Mutant(
            "waits_out_short_hints_only",
            "retry.py",
            "if error.retry_after > self.longest_wait:",
            "if error.retry_after > 10:",
            ["turn.transient_error_is_retried[429-with-a-date]"],
        ),
        "passed",
    ),
    (
        Mutant(
            "always_keeps_the_last_20000_tokens",
            "compaction.py",
            "if cuts else None",
            "if cuts and sum(len(one.text) for one in messages) > 80_000 else None",
            ["session.conversation_outgrows_the_window"],
        ),
        "inconclusive",
    ),
    (
        Mutant(
            "puts_a_summary_in_place_of_what_it_cuts",
            "compaction.py",
            "return [messages[prompt], *",
            'return [*[Message("user", "So far: orders were settled.")][:cut], messages[prompt], *',
            ["session.conversation_outgrows_the_window"],
        ),
        "passed",
    ),
    (
        Mutant(
            "delivers_the_stored_answer_again",
            "agent.py",
            "                return None\n",
            "                return history.messages[-1].text if history.messages else None\n",
            ["session.completed_turn_is_not_resumed"],
        ),
        "passed",
    ),
]


@pytest.mark.parametrize(("design", "verdict"), DESIGNS, ids=[design.name for design, _ in DESIGNS])
def test_a_sound_design_is_not_accused(design, verdict):
    contract_id, _, case = design.catches[0].rstrip("]").partition("[")
    suite = SUITES[contract_id.partition(".")[0]]
    contract = suite.contracts[contract_id]
    with design.drivers() as drivers:
        result = Judge(design.pick(drivers, suite, contract)).judge(suite, contract, case or None)
    assert result["verdict"] == verdict, result["message"]
