"""Generated scenarios for a host."""

from pytest_agentcontracts import Exploration, crash, fail, hold, lose_reply

from . import interruptions, invariants, states
from .workload import workload

_WRITE_FAULTS = [fail(), lose_reply(), hold(), crash(), crash(after=True)]

EXPLORATION = Exploration(
    workload=workload,
    faults={
        "store.put": _WRITE_FAULTS,
        "store.commit": _WRITE_FAULTS,
        "engine.submit": [hold(), crash(after=True)],
        "engine.proof": [hold(), fail()],
        "transport.send": [fail(), hold(), crash(after=True)],
        "transport.stop": [fail()],
    },
    invariants=[
        states.prompt_ends_once,
        invariants.success_is_earned,
        invariants.failure_has_a_cause,
        invariants.receipt_leads_to_an_end,
        invariants.bytes_outlast_their_readers,
        invariants.bytes_do_not_leak,
        invariants.engine_gets_only_what_is_due,
        invariants.sound_prompt_is_not_blamed,
        invariants.stop_that_succeeds_has_stopped,
        invariants.gated_events_stay_gated,
        invariants.named_capability_is_served,
        invariants.sound_upload_is_taken_and_expires,
        interruptions.abort_reaches_the_run,
        interruptions.stop_leaves_nothing_going,
        interruptions.ended_prompt_is_called_off,
        interruptions.refused_prompt_does_not_run,
        interruptions.deadline_aborts_between_tools,
    ],
)
