"""An adapter that returns the wrong thing gets an error that says what is right, not an accusation."""

from types import SimpleNamespace

import pytest

from agentcontracts_reference.adapter import ReferenceHold, ReferenceLaunch, ReferenceRooms, ReferenceVerbs
from agentcontracts_suites import hold, launch, rooms, verbs
from pytest_agentcontracts._engine.judge import Judge


def obstacle(suite, reference, method, change):
    async def changed(self, *args):
        value = getattr(reference, method)(self, *args)
        return change(await value if hasattr(value, "__await__") else value)

    return Judge(type("Changed", (reference,), {method: changed})).obstacle(suite.SUITE)


def misspelt(result):
    return SimpleNamespace(status=result.status.replace("_", "-"), hint=result.hint)


@pytest.mark.parametrize(
    ("suite", "reference", "method", "change", "wanted"),
    [
        (hold, ReferenceHold, "supervise", lambda outcome: outcome.text, "TaskOutcome(status: 'completed'"),
        (launch, ReferenceLaunch, "turn", lambda events: None, "a list of TurnEvent(kind: 'text'"),
        (launch, ReferenceLaunch, "launch_turn", lambda events: map(vars, events), "a list of TurnEvent"),
        (launch, ReferenceLaunch, "request_launch", lambda refusal: True, "str | None"),
        (rooms, ReferenceRooms, "create_room", lambda room: 7, "str"),
        (rooms, ReferenceRooms, "post", lambda turns: None, "a list of Turn"),
        (rooms, ReferenceRooms, "log", lambda lines: [line.text for line in lines], "a list of Line"),
        (verbs, ReferenceVerbs, "run_verb", vars, "VerbResult(status: 'done'"),
        (verbs, ReferenceVerbs, "run_verb", misspelt, "VerbResult(status: 'done'"),
    ],
)
def test_the_method_and_the_right_shape_are_named(suite, reference, method, change, wanted):
    found = obstacle(suite, reference, method, change)
    assert found.verdict == "error"
    assert str(found).startswith(f"{method}() returned")
    assert f"It must return {wanted}" in str(found)


def test_a_type_of_the_runtimes_own_with_the_same_fields_will_do():
    assert obstacle(verbs, ReferenceVerbs, "run_verb", lambda result: SimpleNamespace(**vars(result))) is None
