"""The conversation outlives a bad turn."""

from pytest_agentcontracts import Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import (
    after_compaction,
    approvals,
    bad_turns,
    compaction,
    crashes,
    files,
    next_prompt,
    poison,
    prompts,
    storage,
    summaries,
    truth,
    users,
)
from .exploration import EXPLORATION

SUITE = Suite(
    "session",
    summary="The conversation stays usable: after an incident, a further turn completes and carries every "
    "completed one",
    driver=TurnDriver,
    contracts=[
        bad_turns,
        truth,
        prompts,
        next_prompt,
        users,
        poison,
        compaction,
        summaries,
        after_compaction,
        crashes,
        storage,
        files,
        approvals,
    ],
    invariants=INVARIANTS,
    preflight=check_wiring,
    exploration=EXPLORATION,
)
