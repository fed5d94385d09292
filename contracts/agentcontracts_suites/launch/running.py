"""Contracts on a launch that no gate refuses."""

import re
from collections import Counter

from pytest_agentcontracts import StoreEvent, World, check, contract, expect, fail, unsupported

from .driver import LaunchDriver
from .steps import (
    EXCUSE,
    FAILURES,
    FINAL_TEXT,
    NAME,
    SESSION,
    Seen,
    break_workflow,
    launch,
    offer_workflow,
    reports_success,
    terminal_of,
)
from .workflows import Status

_FULL_FOR = 600


@contract(level="must")
async def runs_the_workflow(world: World, runtime: LaunchDriver) -> None:
    """A requested workflow starts once, and the turn ends with its final text and one terminal event.

    Incident: if the launch path bypasses the code that ends a turn, the client's spinner never stops.
    Fix: send every path through the one place that emits the terminal event.
    Reference: agentcontracts_reference.launch:Launcher.launch_turn
    """
    offer_workflow(world)
    seen = await launch(world, runtime)
    started = [(start.session, start.name) for start in seen.starts]
    expect(started, "the list of starts").equals([(SESSION, NAME)])
    check(reports_success(seen.events), expected="the turn reports success", observed="it reported failure")
    expect(seen.text, "the turn's text").contains(FINAL_TEXT)


@contract(level="must")
async def is_marked_manual(world: World, runtime: LaunchDriver) -> None:
    """A launch by hand has the trigger "manual".

    Incident: if launches reuse the model's tool for starting workflows, the audit trail blames the model for
    what users do, and limits meant for the model apply to them.
    Fix: pass the trigger from the entry point.
    Reference: agentcontracts_reference.launch:Launcher._launch
    """
    offer_workflow(world)
    seen = await launch(world, runtime)
    expect({start.trigger for start in seen.starts}, "the set of triggers").equals({"manual"})


@contract(level="must", cases={"command": f"/{NAME}", "question": "What is the weather like?", "empty": ""})
async def bypasses_the_model(world: World, runtime: LaunchDriver, case: str) -> None:
    """A launch makes no model request, whatever the text of the turn that carries it.

    Incident: if a command is turned into a prompt, it costs a request, and may not be obeyed.
    Fix: look for a pending request before the turn's text is looked at.
    Reference: agentcontracts_reference.launch:Launcher.launch_turn
    """
    if runtime.carrier and case != f"/{NAME}":
        unsupported("Only the driver's `carrier` carries a request.")
    offer_workflow(world)
    seen = await launch(world, runtime, case)
    expect(seen.requests, "model requests").none()
    expect(seen.starts, "workflow starts").count(1)


@contract(level="must", cases=FAILURES)
async def failure_still_ends_the_turn(world: World, runtime: LaunchDriver, case: str) -> None:
    """When the workflow fails or raises, the turn ends with one terminal event, and reports no success.

    Incident: an exception can skip the terminal event, and the session looks busy until it is reloaded.
    Fix: catch at the place that emits the terminal event, and pass on the run's status.
    Reference: agentcontracts_reference.launch:_events
    """
    offer_workflow(world)
    break_workflow(world, case)
    seen = await launch(world, runtime)
    check(
        not reports_success(seen.events), expected="the turn reports failure", observed="it reported success"
    )


@contract(level="should")
async def result_survives_a_full_disk(world: World, runtime: LaunchDriver) -> None:
    """If the disk fills while a workflow runs, the user still sees its final text, and the turn ends.
    The runtime may first wait for room, which comes after ten minutes.

    Incident: if a deployment succeeds and saving the chat does not, a user who sees only an error deploys
    again.
    Fix: once the run is on record, report it, whatever else cannot be stored.
    Reference: agentcontracts_reference.launch:_remember
    """
    offer_workflow(world)

    def finds_the_disk_full(write: StoreEvent) -> bool:
        runs = world.journal.events("workflows.result")
        return bool(runs and write.durable) and write.time < runs[0].time + _FULL_FOR

    full = world.inject(
        "store.*", fail(), times=None, where=StoreEvent.where(finds_the_disk_full), optional=True
    )
    seen = await launch(world, runtime)
    expect(seen.text, "the turn's text").contains(FINAL_TEXT)
    terminal_of(seen.events)
    if not full.fired:
        unsupported("The runtime writes nothing to `world.store` once the workflow has started.")


@contract(level="should", cases={"excuse": "failed", "question": "awaiting"})
async def last_words_reach_the_user(world: World, runtime: LaunchDriver, case: Status) -> None:
    """When a workflow fails with an excuse, or stops to ask a question, the user sees that text.

    Incident: if only a completed run's text is shown, a run can wait for days on a question that nobody sees.
    Fix: pass on the run's text, whatever its status.
    Reference: agentcontracts_reference.launch:Launcher._launch
    """
    text = EXCUSE if case == "failed" else "Which region?"
    offer_workflow(world).define(NAME, text, ends=case)
    expect((await launch(world, runtime)).text, "the turn's text").contains(text)


@contract(level="should")
async def failure_is_explained(world: World, runtime: LaunchDriver) -> None:
    """When a workflow fails with no text of its own, the user is told something that a success would not
    have told them. A progress line such as "Starting deploy" is no explanation.

    Incident: if the turn ends in silence, users run the workflow again to see whether it has run.
    Fix: fall back on a sentence that names the workflow.
    Reference: agentcontracts_reference.launch:Launcher._launch
    """
    workflows = offer_workflow(world)
    success = await launch(world, runtime)
    workflows.define(NAME, "", ends="failed")
    # Twice, so that a run's id or the time in a progress line does not count as news.
    first, second = await launch(world, runtime), await launch(world, runtime)
    expect(first.starts, "workflow starts").at_least(1)
    check(
        (_words(first) & _words(second)) - _words(success),
        expected="the user is told that the workflow failed",
        observed=f"they saw {first.text!r}, and after a success {success.text!r}",
    )


def _words(seen: Seen) -> Counter[str]:
    """The words and symbols that the user saw. A cross may be all that marks a failure."""
    return Counter(re.findall(r"\w+|\S", seen.text))
