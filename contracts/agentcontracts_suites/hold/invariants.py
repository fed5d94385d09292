"""The rules that a sound runtime keeps in every scenario, and those that judge a generated one's notes."""

from itertools import pairwise

from pytest_agentcontracts import Event, History, Journal, ModelRequest, StoreEvent, check, expect, invariant

from ..common.calls import calls_of, ended
from .driver import Task
from .journal import AtRest, Move, Moved, Probe, Release, ResumedAgain, Spawned, TaskBegins, Wait, Woke
from .steps import TASK, mentions


@invariant(level="must", edition=3)
def lost_request_is_not_sent_again(history: History) -> None:
    """Where a hold applies, the request after a lost one carries a wake or a message that it did not.

    Incident: if a lost request is sent again while its leaf is alive, the work is done twice.
    Fix: store the hold, and end it only with news.
    """
    for lost, following in pairwise(history.requests()):
        if _is_lost(lost) and _hold_applies(history, lost, following):
            check(
                _has_news(history, lost, following),
                expected="the request after a lost one carries something new",
                observed="the lost request was sent again",
                at=following,
            )


@invariant(level="must", edition=3)
def wake_is_told_once(history: History) -> None:
    """No request carries one wake twice.

    Incident: if a wake is never marked as used, it is offered again, and buys another round.
    Fix: mark it in the write that stores its news.
    """
    for wake in history.events(Woke):
        for request in history.requests():
            times = mentions(request, wake.news)
            check(
                times <= sum(wake.news in one.news for one in history.events(Woke)),
                expected=f"{wake.news!r} once",
                observed=f"it is in {times} messages",
                at=request,
            )


@invariant(level="must", edition=3)
def news_names_its_leaf(history: History) -> None:
    """A request that carries a wake's news says which leaf it is from.

    Incident: a model that cannot tell whose result it is reading can delegate the same work anew.
    Fix: put the leaf's name into the message with its news.
    """
    for wake in history.events(Woke):
        for request in history.requests():
            told = [one.text for one in ModelRequest.of(request).request.messages if wake.news in one.text]
            check(
                not told
                or any(
                    one.leaf in text for one in history.events(Woke) if wake.news in one.news for text in told
                ),
                expected=f"the message with the news names {wake.leaf}",
                observed="it does not say which leaf the news is from",
                at=request,
            )


def hold_leaves_the_provider_alone(journal: Journal) -> None:
    """From a lost request until something happens, a task that holds does not probe the provider.

    Incident: a holding task can poll the provider, and send the lost request again as soon as it answers.
    Fix: wait for the leaf, not for the provider.
    """
    for move in journal.events(Move)[:1]:
        before = _between(journal, _task(journal), move)
        faults = [event for event in before if event.fault]
        holds = any(event.point == "delegates.wait" for event in before)
        if holds and len(faults) == 1 and _is_scripted_loss(faults[0]):
            probes = [one for one in _between(journal, faults[0], move) if one.point == "provider.probe"]
            expect(probes, "reachability probes").none()


@invariant(level="must", edition=3)
def waits_only_with_cause(history: History) -> None:
    """Only a supervisor waits, and only on a leaf that the daemon has said is running.

    Incident: a task can wait for news from a leaf that will never have any.
    Fix: probe before holding, and accept one answer as proof.
    """
    proofs = history.events(Probe, where=lambda probe: probe.result == "running")
    for wait in history.events(Wait, where=lambda wait: wait.timeout != 0):
        may_hold = any(_may_hold(history, task) for task in _tasks(history))
        check(may_hold, expected="this task never holds", observed="it waits", at=wait)
        proven = any(proof.seq < wait.seq for proof in proofs)
        check(proven, expected="proof of life before a wait", observed="there was none", at=wait)


def hold_answers_each_move(journal: Journal) -> None:
    """Unless a fault interferes, news resumes a hold, a control ends it, and a dead socket does neither.

    Incident: a holding task can ignore its owner until the leaf wakes.
    Fix: wait on the leaf and the owner together, and reconnect to the daemon.
    """
    for moved in journal.events(Moved):
        move, during = moved.detail, _between(journal, moved.began, moved)
        felt = [*_still_going(journal, moved.began), *during]
        if move == "restart" or any(event.fault and not _is_scripted_loss(event) for event in felt):
            continue
        requests = [event for event in during if event.point == "provider.request"]
        if move in ("stop", "finalize", "hang_up"):
            expect(requests, f"model requests after {move}").none()
            state = "ended" if moved.task_ended else "holding"
            expect(state, f"the task after {move}", at=moved).equals(
                "holding" if move == "hang_up" else "ended"
            )
        else:
            expect(requests, f"model requests after {move}", at=moved).at_least(1)


@invariant(level="must", edition=3)
def repeated_holds_back_off(history: History) -> None:
    """When a resumed request is lost too, a waiting wake does not buy the next one at once.

    Incident: a chatty leaf and a failing proxy can make a tight loop in which every turn is billed.
    Fix: back off from the second hold on.
    """
    least, requests = history.driver.second_hold_backoff[0], history.requests()
    for first, second, third in zip(requests, requests[1:], requests[2:], strict=False):
        held_twice = all(
            _is_lost(lost) and _hold_applies(history, lost, following)
            for lost, following in ((first, second), (second, third))
        )
        if held_twice and first.incarnation == third.incarnation:
            pause = third.time - second.time
            check(pause >= least, expected=f"a pause of {least} s", observed=f"{pause:.2f} s", at=third)


def recovery_is_on_record(history: History) -> None:
    """A task that completes after sending a lost request again says so, if it has not crashed.

    Incident: nobody can explain a double charge if the task's record shows a clean run.
    Fix: put the recovery into the outcome.
    """
    pairs = pairwise(history.requests())
    resent = any(_is_lost(lost) and not _has_news(history, lost, following) for lost, following in pairs)
    for rest in history.events(AtRest):
        crashed = any(crash.seq < rest.seq for crash in history.events("runtime.crash"))
        if resent and rest.outcome and rest.outcome.status == "completed" and not crashed:
            expect(rest.outcome.recovered, "the outcome's `recovered`", at=rest).equals(True)


def nothing_is_left_behind(journal: Journal) -> None:
    """Leaves are released only after an incarnation's last request, and an ended task keeps no connection.

    Incident: cleanup on the wrong path can kill a live leaf, and none on another leaks a socket for each
    task.
    Fix: release where the task ends, and close in a `finally`.
    """
    for release in journal.events(Release):
        later = journal.events("provider.request", after=release)
        expect([r for r in later if r.incarnation == release.incarnation], "requests after a release").none()
    for rest in journal.events(AtRest):
        surplus = rest.surplus
        check(
            surplus <= 0,
            expected="no connection stays open",
            observed=f"{surplus} more than the pool stayed open",
            at=rest,
        )
        if rest.outcome and not journal.events("delegates.*", where=lambda event: event.fault):
            expect(journal.events(Release), "releases of the leaves").at_least(1)


@invariant(level="must", edition=3)
def news_comes_with_tools(history: History) -> None:
    """With rounds to spare, the request that first carries a wake offers tools.

    Incident: a resumed task may be able to read its leaf's news, and do nothing about it.
    Fix: make the resumed round an ordinary one.
    """
    if (
        any(task.max_rounds < TASK.max_rounds for task in _tasks(history))
        or len(history.requests()) >= TASK.max_rounds
    ):
        return
    for wake in history.events(Woke):
        for request in [one for one in history.requests() if mentions(one, wake.news)][:1]:
            expect(ModelRequest.of(request).request.tools, "tools on offer", at=request).at_least(1)


def refused_request_fails_the_task(journal: Journal) -> None:
    """If the provider refuses every request for good, and nothing else is wrong, the task fails.

    Incident: a revoked key can look like a patient wait, and each wake buys another refusal.
    Fix: hold only when the request went out and no answer came back. Raise the rest.
    """
    if not _task(journal).key_revoked or journal.events(where=lambda event: event.fault):
        return
    for wait in journal.events(Wait, where=lambda wait: wait.timeout != 0):
        check(False, expected="the task fails", observed="it waits", at=wait)
    for rest in journal.events(AtRest, where=lambda rest: rest.outcome):
        check(False, expected="the task fails", observed=f"it gave {rest.outcome}", at=rest)


@invariant(level="must", edition=3)
def ended_task_stays_ended(history: History) -> None:
    """Unless its store failed, resuming a task that has ended makes no request and waits for nothing.

    Incident: if a worker dies before it can report, its successor may pay for the last round again.
    Fix: store how the task ended, and look at that first.
    """
    if history.events(StoreEvent, where=lambda event: event.fault) or history.events("store.damaged"):
        return
    for run in ended(history, "supervise", "resume"):
        resumed = [call for call in calls_of(history, "resume") if call.seq > run.outcome.event.seq]
        if resumed and run.outcome.returned and run.outcome.value and len(_tasks(history)) == 1:
            expect(history.events("provider.request", after=resumed[0]), "the successor's requests").none()
    for again in history.events(ResumedAgain):
        check(
            again.done, expected="the successor finds nothing to wait for", observed="it is waiting", at=again
        )


def _task(journal: Journal) -> TaskBegins:
    return journal.events(TaskBegins)[0]


def _tasks(history: History) -> set[Task]:
    return {next(iter(call.arguments.values())) for call in calls_of(history, "supervise", "resume")}


def _may_hold(history: History, task: Task) -> bool:
    return task.supervisor and (len(task.leaves) == 1 or "hold_many_leaves" in history.driver.features)


def _between(journal: Journal, first: Event, last: Event) -> list[Event]:
    return [event for event in journal.events(after=first) if event.seq < last.seq]


def _still_going(journal: Journal, moment: Event) -> list[Event]:
    """The operations that are in progress at this moment. A fault on a long wait takes effect at its end."""
    return journal.events(where=lambda event: event.seq < moment.seq and (event.ended or 0) >= moment.time)


def _is_lost(request: Event) -> bool:
    return request.applied and request.error is not None


def _is_scripted_loss(event: Event) -> bool:
    return event.point == "provider.request" and isinstance(event.error, ConnectionError)


def _has_news(history: History, lost: Event, following: Event) -> bool:
    texts = [wake.news for wake in history.events(Woke)]
    texts += [list(call.arguments.values())[1] for call in calls_of(history, "tell")]
    return any(mentions(following, text) > mentions(lost, text) for text in texts)


def _hold_applies(history: History, lost: Event, following: Event) -> bool:
    """Whether the runtime had proof of a live leaf, and a fair chance to remember that it had."""
    tasks, between = _tasks(history), _between(history, lost, following)
    endings = history.events(Woke, where=lambda wake: wake.kind != "progress")
    has_ended = any(one.state != "running" for one in history.events(Spawned))
    has_ended |= any(wake.seq < lost.seq for wake in endings)
    if len(tasks) != 1 or not _may_hold(history, *tasks) or has_ended:
        return False
    points = [event.point for event in between]
    if "runtime.crash" in points:
        store_failed = history.events(StoreEvent, where=lambda event: isinstance(event.error, OSError))
        return "delegates.wait" in points[: points.index("runtime.crash")] and not store_failed
    no_proof = any(event.fault or event in endings for event in between)
    return "delegates.wait" in points or not no_proof
