"""Bots on the usual SDKs are judged unchanged, on an island, since their addresses are built in."""

import json
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
RETRY, SEND = "channel.retry_of_a_delivery_is_answered_once", "channel.reply_outlasts_a_failed_send"
OF_BOTH = {
    "channel.forged_delivery_runs_nothing": "passed",  # so the SDK has taken the true signature, too
    f"{RETRY}[message-lost]": "passed",
    f"{RETRY}[acknowledgement-lost]": "violated",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "expected"),
    [
        (
            "slack_bot",
            {
                "turn.tool_works_after_a_timeout[never-returns]": "passed",
                f"{SEND}[once]": "passed",
                f"{SEND}[for-a-minute]": "violated",
            },
        ),
        (
            "telegram_bot",
            {f"{SEND}[once]": "violated", "messages.same_words_are_another_message": "passed"},
        ),
    ],
    ids=["slack", "telegram"],
)
def test_the_example_gets_its_verdicts(island, example, expected):
    shutil.copytree(EXAMPLES / example, island.path, dirs_exist_ok=True)
    chosen = [f"--agent-contract={one}" for one in OF_BOTH | expected]
    visit = island.pytest("--agent-runtime=agent_adapter.py", "--agent-report=report.json", *chosen)
    results = json.loads((island.path / "report.json").read_text())["results"]
    found = {one["id"] + (f"[{one['case']}]" if one["case"] else ""): one["verdict"] for one in results}
    assert (found, visit.reached) == (OF_BOTH | expected, [])
