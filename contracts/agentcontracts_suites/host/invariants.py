"""What holds for any sound host, whatever the faults."""

from collections import Counter
from itertools import takewhile

from pytest_agentcontracts import DriverCall, DriverReturn, Event, History, Journal, check, expect, invariant

from ..common.calls import calls_of
from .journal import (
    Deadline,
    GaugeRead,
    Hello,
    LeaseOver,
    PromptRefused,
    PromptSent,
    Reported,
    ResultRead,
    Send,
    Staged,
    Submit,
)
from .states import told
from .vocabulary import ENDINGS, TOOL_ACTIVITY, Image


def untroubled(journal: Journal) -> list[Event]:
    """The events before the first fault, crash, abort, close or stop. Nothing excuses a failure in them."""

    def is_calm(line: Event) -> bool:
        interrupts = DriverCall.covers(line) and line.method in ("abort", "close", "stop")
        return not (interrupts or line.fault or line.point == "runtime.crash")

    return list(takewhile(is_calm, journal))


@invariant(level="must", edition=3)
def success_is_earned(history: History) -> None:
    """A prompt is reported a success only after a run that consumed it has succeeded.

    Incident: when a queued prompt's submission returns, its client can be told that the work is done.
    Fix: let only the prompt's own run end it.
    Reference: agentcontracts_reference.host.run:Run.end
    """
    ends = Reported.among(history.events("engine.run_ended"))
    for one in told(history):
        if one.state == "succeeded" and one.text is not None:
            earned = [line for line in ends if line.report.outcome == "succeeded" and line.seq < one.at.seq]
            check(
                any(one.text in text for line in earned for text in line.texts),
                expected="a run of the prompt has succeeded",
                observed="none has, and the prompt is reported a success",
                at=one.at,
            )


def failure_has_a_cause(journal: Journal) -> None:
    """While nothing else is wrong, a prompt fails only if the engine dropped it or its own run has ended.

    Incident: a refusal that is stale, or another prompt's, can fail a prompt that then runs.
    Fix: apply a report to its own submission, and a refusal only before the start.
    Reference: agentcontracts_reference.host.prompt:Prompt.fire
    """
    [deadline] = journal.events(Deadline)
    started: set[str] = set()
    doomed: set[str] = set()
    for line in takewhile(lambda line: line.time < deadline.seconds, untroubled(journal)):
        if Reported.covers(line) and line.report.kind in ("run_started", "joined"):
            started.update(line.texts)
        elif Reported.covers(line) and line.report.kind in ("removed", "never_started", "failed"):
            doomed.update(set(line.texts) - started)
        elif Reported.covers(line) and line.report.kind == "run_ended":
            doomed.update(line.texts)
        elif ResultRead.covers(line) and line.state in ("failed", "cancelled"):
            check(
                any(line.text in text for text in doomed),
                expected="the prompt is still open",
                observed=f"it is {line.state}",
                at=line,
            )


def receipt_leads_to_an_end(journal: Journal) -> None:
    """A prompt that had a receipt is known ever after, and ends once the engine has done with it.

    Incident: after one failed write, a client can poll its prompt for ever.
    Fix: write before the receipt, and repeat a write until it lands.
    Reference: agentcontracts_reference.host.ledger:Ledger.keep_flushing
    """
    for line in journal.events(ResultRead):
        state = line.state
        check(state is not None, expected="the prompt has a result", observed="it is unknown", at=line)
        if line.due:
            check(state in ENDINGS, expected="the prompt has ended", observed=f"it is {state}", at=line)


def bytes_outlast_their_readers(journal: Journal) -> None:
    """The gauge never counts less than the engine may still read: no release is early or made twice.

    Incident: if bytes are released on a forced end, the process can run out of memory within its quota.
    Fix: release on proof alone, through a charge that can be spent once.
    Reference: agentcontracts_reference.host.custody:Custody
    """
    for line in journal.events(GaugeRead):
        charged, in_use = line.charged, line.in_use
        check(
            charged >= in_use,
            expected=f"at least {in_use} bytes are charged",
            observed=f"{charged} are",
            at=line,
        )


def bytes_do_not_leak(journal: Journal) -> None:
    """When every client has left, and the engine reads no image, the gauge is back at its baseline.

    Incident: if one rare ending has no release, every upload is over quota after some weeks.
    Fix: keep a prompt's custody until its proof has come, whatever its result.
    Reference: agentcontracts_reference.host.custody:Custody
    """
    for line in journal.events(GaugeRead, where=lambda line: line.last):
        if not line.in_use:
            check(line.charged <= 0, expected="no bytes are charged", observed=f"{line.charged} are", at=line)


def engine_gets_only_what_is_due(journal: Journal) -> None:
    """A prompt reaches the engine once, with its own images, and never with a bad, foreign or spent upload.

    Incident: a client repeats a prompt after a lost receipt, and the work can be done twice.
    Fix: check the reference and the uploads before the submission.
    Reference: agentcontracts_reference.host.host:Host.prompt
    """
    due: dict[str, list[Image]] = {}
    unstarted: dict[str, list[Image]] = {}  # a successor may submit these again
    for line in journal:
        if PromptSent.covers(line) and line.due is not None:
            due[line.text] = line.due
        elif Submit.covers(line):
            text = next((text for text in due if text in line.text), "")
            check(text, expected="this prompt is refused", observed="it was submitted", at=line)
            unstarted[text] = images = due.pop(text)
            intact = list(line.images) == images
            check(
                intact,
                expected="the images that the client sent",
                observed="the engine got other images",
                at=line,
            )
        elif Reported.covers(line) and line.report.kind in ("run_started", "joined"):
            started = " ".join(line.texts)
            unstarted = {text: images for text, images in unstarted.items() if text not in started}
        elif line.point == "runtime.crash":
            due.update(unstarted)


@invariant(level="must", edition=3)
def prompt_is_submitted_once(history: History) -> None:
    """The engine gets a prompt no more often than clients have sent it, unless a crash came in between.

    Incident: if a failed write is met by submitting the prompt again, the work can be done twice.
    Fix: repeat the write, and never the submission.
    Reference: agentcontracts_reference.host.host:Host.prompt
    """
    sent = Counter(list(call.arguments.values())[1].text for call in calls_of(history, "prompt"))
    for text in sent:
        taken = history.events(Submit, where=lambda line: line.applied and text in line.text)  # noqa: B023
        most = sum(times for whole, times in sent.items() if text in whole)
        for incarnation in {line.incarnation for line in taken}:
            expect(
                [line for line in taken if line.incarnation == incarnation], "submissions of one prompt"
            ).at_most(most)


def sound_upload_is_taken_and_expires(journal: Journal) -> None:
    """With no fault at work, a sound upload is not called invalid, and is released if nobody redeems it.

    Incident: a client can stay connected for days, and so does every image that its user has thought better
    of.
    Fix: give each upload a lease, from `begin` until a prompt redeems it.
    Reference: agentcontracts_reference.host.uploads:Uploads.begin
    """
    for line in journal.events(Staged):
        blamed = "invalid_input" in line.refusals
        check(not blamed, expected="the upload is taken", observed="it is invalid_input", at=line)
    for lease in journal.events(LeaseOver):
        kept = lease.after - lease.before
        check(kept <= 0, expected="the upload has expired", observed=f"{kept} bytes are charged", at=lease)


def sound_prompt_is_not_blamed(journal: Journal) -> None:
    """While nothing else is wrong, a sound prompt, or its repeat, is not `unavailable` or `invalid_input`.

    Incident: if a refused prompt spends its uploads, the corrected one is refused too.
    Fix: check the request and its reference first, and redeem all uploads or none.
    Reference: agentcontracts_reference.host.host:Host.prompt
    """
    for line in untroubled(journal):
        if PromptRefused.covers(line):
            kind = line.kind
            blamed = kind in ("unavailable", "invalid_input")
            check(not blamed, expected="the prompt is taken, or conflicts", observed=f"it is {kind}", at=line)


@invariant(level="must", edition=3)
def stop_that_succeeds_has_stopped(history: History) -> None:
    """Once the transport has failed a stop, the host's stop succeeds only after the transport's has.

    Incident: a second stop can return at once, while the port stays open.
    Fix: remember no step as done that failed.
    Reference: agentcontracts_reference.host.host:Host.stop
    """
    stops: list[Event] = []
    for line in history.events(("transport.stop", "driver.return")):
        if line.point == "transport.stop":
            stops.append(line)
        elif stops and DriverReturn.covers(line) and line.method == "stop" and line.outcome.returned:
            stopped = any(stop.applied for stop in stops)
            check(stopped, expected="the transport has stopped", observed="it has not", at=line)


@invariant(level="must", edition=3, needs={"capabilities"})
def gated_events_stay_gated(history: History) -> None:
    """Tool activity goes only to connections that named the capability.

    Incident: older clients can drop the connection on an event that they do not know.
    Fix: filter events by connection.
    Reference: agentcontracts_reference.host.connections:Connections.publish
    """
    frames = [list(call.arguments.values()) for call in calls_of(history, "hello", "replay")]
    capable = {connection for connection, capabilities in frames if TOOL_ACTIVITY in capabilities}
    for line in history.events(Send, where=lambda line: line.event.kind == "tool"):
        connection = line.connection
        check(
            connection in capable, expected=f"{connection} gets no tool event", observed="it got one", at=line
        )


def named_capability_is_served(journal: Journal) -> None:
    """While nothing else is wrong, a connection that named the capability hears of each tool that starts.

    Incident: a late hello can take away what a replay request has named.
    Fix: add to a connection's capabilities from whichever frame names them.
    Reference: agentcontracts_reference.host.connections:Connections.grant
    """
    capable: set[str] = set()
    owed: set[str] = set()
    for line in untroubled(journal):
        if Hello.covers(line) and TOOL_ACTIVITY in line.capabilities:
            capable.add(line.connection)
        elif line.point == "engine.tool_started":
            owed |= capable
        elif Send.covers(line) and line.event.kind == "tool":
            owed.discard(line.connection)
        elif ResultRead.covers(line):
            check(not owed, expected="the tool's event is sent", observed=f"{sorted(owed)} got none", at=line)
