"""Invariants on stopping work: if a client is told that work has stopped, the engine is told to stop it."""

from typing import TypeVar

from pytest_agentcontracts import DriverCall, Event, Journal, TypedEvent, check

from .invariants import untroubled
from .journal import Abort, Aborted, Deadline, RanRefused, Reported, ResultRead, Stopped, Unsignalled

E = TypeVar("E", bound=TypedEvent)


def _before_any_fault(journal: Journal, kind: type[E]) -> list[E]:
    first = next((line.seq for line in journal if line.fault), len(journal))
    return journal.events(kind, where=lambda line: line.seq < first)


def abort_reaches_the_run(journal: Journal) -> None:
    """Until a fault fires, an abort while a prompt is in flight aborts its run.

    Incident: the stop button can mark every prompt cancelled while the agent goes on editing files.
    Fix: abort the run by its handle.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    for line in _before_any_fault(journal, Aborted):
        results = [read for read in journal.events(ResultRead) if read.seq < line.seq]
        states = [read.state for read in results if read.text == line.text]
        if states[-1:] == ["in_flight"]:
            check(line.reached, expected="the run is aborted", observed="it ran on", at=line)


def stop_leaves_nothing_going(journal: Journal) -> None:
    """Until a fault fires, a stop that succeeds has aborted the run and signalled what has yet to start.

    Incident: shutdown can close the sockets and leave the agent running.
    Fix: refuse new prompts first, then abort the run and signal each submission.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    for line in _before_any_fault(journal, Stopped):
        going = line.going
        check(not going, expected="the engine is told to stop", observed=f"it goes on with {going}", at=line)


def ended_prompt_is_called_off(journal: Journal) -> None:
    """Until a fault fires, a waiting prompt that the host ends by its own choice is signalled.

    Incident: the client can see "cancelled" while the engine works through the queue.
    Fix: signal each prompt that you end.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    aborted = journal.events(DriverCall, where=lambda call: call.method == "abort")
    beyond_a_signal = Reported.among(journal.events(("engine.promoted", "engine.failed")))
    for line in _before_any_fault(journal, Unsignalled):
        excused = any(line.text in report.texts for report in beyond_a_signal)
        may_abort_its_run_instead = aborted and not line.queued
        check(
            excused or may_abort_its_run_instead,
            expected="the ended prompt's cancel signal fires",
            observed="it did not",
            at=line,
        )


def refused_prompt_does_not_run(journal: Journal) -> None:
    """A prompt that was submitted and then refused is signalled, or else its run is aborted.

    Incident: if the acceptance write fails and the client sends its prompt again, the work can be done twice.
    Fix: signal the submission of each prompt that you refuse.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    faults = journal.events(where=lambda line: line.fault)
    for line in journal.events(RanRefused):
        hindered = any(one.time > line.since or (one.fault and one.fault.kind == "hold") for one in faults)
        check(hindered, expected="the refused prompt is called off", observed="it ran on", at=line)


def deadline_aborts_between_tools(journal: Journal) -> None:
    """While nothing else is wrong, a run deadline aborts a silent run, and does not cut a tool off.

    Incident: the deadline can cut off an edit halfway. With too simple a fix, a run that hangs is never
    aborted.
    Fix: note that the run is overdue, and abort when no tool is running.
    Reference: agentcontracts_reference.host.run:Run.abort_between_tools
    """
    [terms] = journal.events(Deadline)
    if not terms.for_runs:
        return
    calm = untroubled(journal)
    in_flight = {line.text for line in journal.events(ResultRead) if line.state == "in_flight"}
    for begun in Reported.among(calm):
        if begun.point != "engine.run_started" or not begun.report.run:
            continue
        if any(text in given for text in in_flight for given in begun.texts):
            _check_the_deadline(begun, [line for line in calm if line.seq > begun.seq], terms)


def _check_the_deadline(begun: Reported, later: list[Event], terms: Deadline) -> None:
    run, deadline, reaction = begun.report.run, terms.seconds, terms.reaction
    tools, last_heard = 0, begun.time
    for line in later:
        silence = line.time - last_heard
        if Abort.covers(line) and line.run == run:
            # A host may not know of a tool yet, and may give up on one in the end.
            cuts = tools and silence > reaction and line.time - begun.time <= 1.5 * deadline
            check(not cuts, expected="the abort waits for the tool", observed="it did not", at=line)
            return
        if not Reported.covers(line) or line.report.run != run:
            continue
        overlooked = not tools and silence > 2 * deadline + reaction
        check(not overlooked, expected="the overdue run is aborted", observed="it ran on", at=line)
        if line.point == "engine.run_ended":
            return
        tools += {"engine.tool_started": 1, "engine.tool_ended": -1}.get(line.point, 0)
        if not (tools and line.point == "engine.tool_ended"):
            last_heard = line.time
