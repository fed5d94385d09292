"""Invariants on calling work off: what a client is told has stopped, the engine is told to stop."""

from pytest_agentcontracts import Event, Journal, check

from .invariants import untroubled


def _before_any_fault(journal: Journal, point: str) -> list[Event]:
    first = next((line.seq for line in journal if line.fault), len(journal))
    return journal.events(point, where=lambda line: line.seq < first)


def abort_reaches_the_run(journal: Journal) -> None:
    """Until a fault strikes, an abort while a prompt is in flight aborts its run.

    Incident: the stop button marked every prompt cancelled, and the agent went on editing files.
    Fix: abort the run by its handle.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    for line in _before_any_fault(journal, "client.aborted"):
        results = [read for read in journal.events("client.result") if read.seq < line.seq]
        states = [read.data["state"] for read in results if read.data["text"] == line.data["text"]]
        if states[-1:] == ["in_flight"]:
            check(line.data["reached"], expected="the run is aborted", observed="it ran on", at=line)


def stop_leaves_nothing_going(journal: Journal) -> None:
    """Until a fault strikes, a stop that succeeds has aborted the run and signalled what has yet to start.

    Incident: shutdown closed the sockets and left the agent running.
    Fix: refuse new prompts first, then abort the run and signal each submission.
    Reference: agentcontracts_reference.host.session:Session.stop
    """
    for line in _before_any_fault(journal, "client.stopped"):
        going = line.data["going"]
        check(not going, expected="the engine is told to stop", observed=f"it goes on with {going}", at=line)


def ended_prompt_is_called_off(journal: Journal) -> None:
    """Until a fault strikes, a waiting prompt that the host ends by its own choice is signalled.

    Incident: the client saw "cancelled", and the engine then worked through the queue.
    Fix: signal each prompt that you end.
    Reference: agentcontracts_reference.host.session:Session.abort
    """
    aborted = journal.events("driver.call", where=lambda call: call.data["method"] == "abort")
    beyond_a_signal = journal.events(("engine.promoted", "engine.failed"))
    for line in _before_any_fault(journal, "client.unsignalled"):
        excused = any(line.data["text"] in report.data["texts"] for report in beyond_a_signal)
        may_abort_its_run_instead = aborted and not line.data["queued"]
        check(
            excused or may_abort_its_run_instead,
            expected="the ended prompt's cancel signal fires",
            observed="it did not",
            at=line,
        )


def refused_prompt_does_not_run(journal: Journal) -> None:
    """A prompt that was submitted and then refused is signalled, or else its run is aborted.

    Incident: the acceptance write failed and the client sent its prompt again, so the work was done twice.
    Fix: signal the submission of each prompt that you refuse.
    Reference: agentcontracts_reference.host.session:Session.admit
    """
    faults = journal.events(where=lambda line: line.fault)
    for line in journal.events("client.ran_refused"):
        hindered = any(
            one.time > line.data["since"] or (one.fault and one.fault.kind == "hold") for one in faults
        )
        check(hindered, expected="the refused prompt is called off", observed="it ran on", at=line)


def deadline_aborts_between_tools(journal: Journal) -> None:
    """While nothing else is wrong, a run deadline aborts a silent run, and does not cut a tool off.

    Incident: the deadline cut off an edit halfway. After the fix, a run that hung was never aborted.
    Fix: note that the run is overdue, and abort when no tool is running.
    Reference: agentcontracts_reference.host.run:Run.abort_between_tools
    """
    [terms] = journal.events("client.deadline")
    if not terms.data["for_runs"]:
        return
    calm = untroubled(journal)
    in_flight = {
        line.data["text"] for line in journal.events("client.result") if line.data["state"] == "in_flight"
    }
    for begun in calm:
        if begun.point != "engine.run_started" or not begun.data["report"].run:
            continue
        if any(text in given for text in in_flight for given in begun.data["texts"]):
            _check_the_deadline(begun, [line for line in calm if line.seq > begun.seq], terms)


def _check_the_deadline(begun: Event, later: list[Event], terms: Event) -> None:
    run, deadline, reaction = begun.data["report"].run, terms.data["seconds"], terms.data["reaction"]
    tools, last_heard = 0, begun.time
    for line in later:
        silence = line.time - last_heard
        if line.point == "engine.abort" and line.data["run"] == run:
            # A host may not know of a tool yet, and may give up on one in the end.
            cuts = tools and silence > reaction and line.time - begun.time <= 1.5 * deadline
            check(not cuts, expected="the abort waits for the tool", observed="it did not", at=line)
            return
        if "report" not in line.data or line.data["report"].run != run:
            continue
        overlooked = not tools and silence > 2 * deadline + reaction
        check(not overlooked, expected="the overdue run is aborted", observed="it ran on", at=line)
        if line.point == "engine.run_ended":
            return
        tools += {"engine.tool_started": 1, "engine.tool_ended": -1}.get(line.point, 0)
        if not (tools and line.point == "engine.tool_ended"):
            last_heard = line.time
