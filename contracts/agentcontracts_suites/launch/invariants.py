"""The rules that a sound runtime keeps in every scenario, and those that judge a generated one's notes."""

from collections import Counter
from collections.abc import Iterator

from pytest_agentcontracts import DriverCall, Event, History, Journal, check, expect, invariant

from ..common.calls import ended
from .journal import Start, TurnEnded
from .steps import OTHER_SESSION, SESSION, reports_success


@invariant(level="must", edition=3)
def every_turn_ends_once(history: History) -> None:
    """Each turn ends with one terminal event, which reports success only if its workflow did not fail.

    Incident: if one path forgets the terminal event, it leaves a spinner for ever.
    Fix: send every path through the one place that emits it.
    """
    for turn in ended(history, "turn", "launch_turn"):
        outcome, at = turn.outcome, turn.outcome.event
        if outcome.crashed or outcome.cancelled:
            continue
        check(outcome.returned, expected="the turn gives its events", observed=f"it {outcome}", at=at)
        is_ok = reports_success(outcome.value, at=at)
        results = [event for event in turn.events if event.point == "workflows.result" and turn.is_alone]
        if results and (results[-1].error or (results[-1].result and results[-1].result.status == "failed")):
            check(not is_ok, expected="the turn reports failure", observed="it is ok", at=at)


@invariant(level="must", edition=3)
def each_start_has_its_own_command(history: History) -> None:
    """A session starts no more workflows than its user commanded, and each is marked manual.

    Incident: if a request is never consumed, it runs its workflow on every later message.
    Fix: key the request by session, and take it out before using it.
    """
    unspent: Counter[str] = Counter()
    for event in history.events(("driver.call", "workflows.start")):
        if DriverCall.covers(event) and event.method == "request_launch":
            unspent[next(iter(event.arguments.values()))] += 1
        elif Start.covers(event) and event.applied:
            session = event.session
            check(unspent[session], expected="a command for each start", observed="there is none", at=event)
            expect(event.trigger, "the trigger").equals("manual")
            unspent[session] -= 1


def shut_gates_start_nothing(journal: Journal) -> None:
    """Nothing starts behind a shut gate, or in a session whose user has been asked a question.

    Incident: a launch by hand can skip the checks that the model's launches go through.
    Fix: one list of gates, passed before every start.
    """
    reads_our_record = bool(journal.events("workflows.runs"))
    for gate in journal.events("workflows.gate"):
        if gate.detail == "awaiting" and not reads_our_record:
            continue
        barred = [SESSION] if gate.detail == "awaiting" else [SESSION, OTHER_SESSION]
        starts = [event for event in journal.events(Start) if event.session in barred]
        expect(starts, f"starts behind the gate {gate.detail!r}").none()
    for turn, during in _turns(journal):
        asked = any(
            e.point == "workflows.result" and e.result and e.result.status == "awaiting" for e in during
        )
        if asked and not any(event.fault for event in during):
            later = journal.events(Start, after=turn)
            messages = [e for e in journal.events(TurnEnded, after=turn) if e.session == turn.session]
            if not reads_our_record and (answer := next((e for e in messages if not e.launching), None)):
                later = [e for e in later if e.seq < answer.began.seq]
            expect([e for e in later if e.session == turn.session], "later starts").none()


def open_gates_start_the_workflow(journal: Journal) -> None:
    """A request that no gate of its own session bars is started by the turn that carries it.

    Incident: one user's forgotten question can block everyone's workflows.
    Fix: look only at the session's own runs.
    """
    gates = [gate.detail for gate in journal.events("workflows.gate")]
    for turn, during in _turns(journal):
        session = turn.session
        barred = gates and not (gates == ["awaiting"] and session != SESSION)
        earlier = [e for e in journal.events(Start) if e.seq < turn.began.seq]
        is_first = all(start.session != session for start in earlier)
        if turn.launching and is_first and not barred and not any(event.fault for event in during):
            expect([e for e in during if e.point == "workflows.start"], "workflow starts", at=turn).count(1)


@invariant(level="must", edition=3)
def launches_bypass_the_model(history: History) -> None:
    """A turn that carries a request, or starts a workflow, makes no model request.

    Incident: if a command is turned into a prompt, it costs a request, and may not be obeyed.
    Fix: run the workflow or refuse it, and do nothing else.
    """
    launching = [during for turn, during in _turns(history) if turn.launching]
    launching += [
        turn.events for turn in ended(history, "launch_turn") if turn.is_alone and Start.among(turn.events)
    ]
    for events in launching:
        expect([event for event in events if event.point == "provider.request"], "model requests").none()


def _turns(journal: Journal) -> Iterator[tuple[TurnEnded, list[Event]]]:
    for turn in journal.events(TurnEnded):
        yield turn, [event for event in journal.events(after=turn.began) if event.seq < turn.seq]
