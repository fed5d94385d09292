"""What the caller is shown is true: the ending, the text, and the calls."""

import itertools
from collections import Counter
from collections.abc import Iterator

from pytest_agentcontracts import (
    CallerEvent,
    Event,
    History,
    ToolRun,
    Turn,
    TypedEvent,
    check,
    expect,
    invariant,
)

from ..history import ASKING, carries, request_of
from ..screens import (
    Said,
    ending_shown,
    has_a_sound_caller,
    is_left_alone,
    said_in,
    screen_with_breaks,
    screens,
    seen,
    squeezed,
)
from .facts import TRACEABLE, answer_of, answers_in, has_receipt, has_several_agents, lone_turns
from .memory import expect_remembered

EVENTS = {"events"}


class Breach(TypedEvent, point="caller.breach"):
    """A stream has broken a rule of its protocol. `source` says whose rule that is."""

    rule: str
    source: str
    observed: str
    is_fatal: bool


@invariant(level="must", needs=EVENTS, edition=3)
def ending_is_true(history: History) -> None:
    """A turn is shown as completed only if it has completed, and as failed or cancelled only if it has not.

    Incident: if the last event is sent from a `finally`, a turn that has failed ends like any other, and the
    user takes half an answer for the whole.
    Fix: choose the last event by how the turn has ended.
    Reference: agentcontracts_reference.screen:shown_to
    """
    for turn in history.turns:
        if not (end := ending_shown(turn)) or any(one.point == "caller.late_failure" for one in turn.shown):
            continue
        if is_left_alone(history, turn):
            check(
                turn.returned == (end.how == "completed"),
                expected="the ending that is shown is how the turn has ended",
                observed=f"it was shown as {end.how}, and run() {turn.outcome}",
                at=end,
            )
        elif end.how == "completed" and turn.is_alone and turn.requests and not answers_in(history, turn):
            check(
                history.reply_to(turn.requests[-1]),
                expected="a turn that is stopped before the model has answered is not shown as completed",
                observed="it was",
                at=end,
            )


@invariant(level="must", needs=EVENTS, edition=3)
def ending_is_last(history: History) -> None:
    """A turn has one ending, and nothing is shown or started after it. Without an event for that, the ending
    is the return of `run`. A runtime that announces one completed turn announces each.

    Incident: an error handler and the usual path can each send a last event. A client that has seen the
    failure is then told of a success, or gets text for a turn that it has closed.
    Fix: send the last event in one place, once all else has been delivered.
    Reference: agentcontracts_reference.screen:shown_to
    """
    announces = any(end.how == "completed" for turn in history.turns if (end := ending_shown(turn)))
    for turn in history.turns:
        end, has_completed = ending_shown(turn), turn.returned and is_left_alone(history, turn)
        last = end or (turn.outcome.event if turn.outcome and has_completed else None)
        if last is None or (end and end.error):
            continue
        later = [one for one in seen(turn, "text", "retract", "call", "result", "end") if one.seq > last.seq]
        expect(later, "events shown after the ending").none()
        if end and turn.is_alone and not has_several_agents(history, turn):
            started = [one for one in turn.at(*ASKING, "tool.call") if one.seq > end.seq]
            expect(started, "requests and tools started after the ending was shown").none()
        check(
            not announces or seen(turn, "end"),
            expected="each turn that completes is shown its ending",
            observed="this one's events merely stop",
            at=last,
        )


@invariant(level="must", needs=EVENTS, edition=3)
def stream_obeys_its_protocol(history: History) -> None:
    """A stream of AG-UI, the Vercel AI SDK, Chat Completions or ACP breaks no rule that makes a client give
    up, and does not merely stop. A failure says whose rule it is.

    Incident: a run that had failed sent RUN_ERROR and then RUN_FINISHED, which AG-UI's client refuses.
    Fix: send the last event once, on every path, and close what is open before a run finishes.
    Reference: agentcontracts_reference.service.encoders:AgUi
    Source: https://github.com/ag-ui-protocol/ag-ui/issues/1892
    """
    expect_no_breach(history, is_fatal=True)


def expect_no_breach(history: History, *, is_fatal: bool) -> None:
    for turn in (one for one in history.turns if not one.at("runtime.crash")):
        for one in Breach.among(turn.shown):
            expected = f"{one.rule} ({one.source})"
            check(one.is_fatal != is_fatal, expected=expected, observed=one.observed, at=one, name=one.rule)


def _completed_in_plain_text(history: History) -> list[Turn]:
    """A structured answer, a text protocol and a sub-agent's words can each be shown in many sound ways."""
    return [
        turn
        for turn in lone_turns(history)
        if turn.returned
        and is_left_alone(history, turn)
        and not has_several_agents(history, turn)
        and all(one.sent.text == one.reply.text for one in turn.replies if one.sent and one.reply)
    ]


@invariant(level="must", needs=EVENTS, edition=3)
def text_is_shown_once(history: History) -> None:
    """In a turn that completes, the text that was shown, less what was taken back, has no reply twice, none
    out of order, and none that runs on from an attempt that was dropped. Words of its own are allowed.

    Incident: a retry can stream into the message of the attempt that broke. The stored answer is right, and
    the user reads half of it and then all of it.
    Fix: take the text back before you ask again. If you cannot, fail the turn, or ask the model for the rest.
    Reference: agentcontracts_reference.screen:Screen.show
    """
    for turn in _completed_in_plain_text(history):
        said, (screen, _) = said_in(history, turn), screens(turn)
        if fault := _repeat_in(screen, said) or _dropped_text_in(turn, said) or _disorder_in(screen, said):
            expected = "the caller is shown the model's text once, and in order"
            check(False, expected=expected, observed=fault, at=seen(turn, "text")[-1])


def _repeat_in(screen: str, said: list[Said]) -> str:
    for part in dict.fromkeys(part for one in said for part in one.ends):
        if (shown := screen.count(part)) > (meant := sum(one.text.count(part) for one in said)):
            return f"it has {part!r} {shown} times, which the model said {meant} time(s)"
    return ""


def _dropped_text_in(turn: Turn, said: list[Said]) -> str:
    screen = screen_with_breaks(turn)
    for broken, later in itertools.combinations(said, 2):
        if not (broken.is_dropped and broken.opening and later.opening):
            continue
        start = screen.find(broken.opening)
        again = screen.find(later.opening, start + len(broken.opening))
        joined = screen[start:again] + later.opening
        is_joined = 0 <= start < again and broken.text.startswith(screen[start:again])
        if is_joined and joined not in "".join(one.text for one in said if not one.is_dropped):
            return f"a dropped attempt's text stays, and the next one's runs on from it: {joined[-80:]!r}"
    return ""


def _disorder_in(screen: str, said: list[Said]) -> str:
    everything = "".join(one.text for one in said)
    known = [one.text for one in said if one.ends and everything.count(one.text) == 1]
    for first, second in itertools.pairwise(text for text in known if screen.count(text) == 1):
        if screen.index(second) < screen.index(first):
            return f"it has {second[:40]!r} before {first[:40]!r}"
    return ""


@invariant(level="should", needs=EVENTS, edition=3)
def dropped_text_is_taken_back(history: History) -> None:
    """A turn that completes leaves no text of a dropped attempt on the screen, even with a note after it.

    Incident: half an answer can stay above the one that replaces it. The user acts on what it says, and the
    model knows nothing of it.
    Fix: take it back, or show a reply only once it is whole.
    Reference: agentcontracts_reference.screen:Screen.show
    """
    for turn in _completed_in_plain_text(history):
        said, (screen, _) = said_in(history, turn), screens(turn)
        if _repeat_in(screen, said) or _dropped_text_in(turn, said):
            continue  # which is the graver fault
        # A runtime that passes off a broken reply as the answer has not dropped it.
        for broken in (one for one in said[:-1] if one.is_dropped and one.opening):
            kept = [one for one in said if not one.is_dropped or one is said[-1]]
            check(
                screen.count(broken.opening) <= sum(one.text.count(broken.opening) for one in kept),
                expected="a dropped attempt's text is taken back",
                observed=f"the text that begins {broken.opening!r} stays",
                at=broken.event,
            )


@invariant(level="must", needs=EVENTS, edition=3)
def answer_is_shown(history: History) -> None:
    """A runtime that shows text shows the whole of the answer that it returns, and no other turn's.

    Incident: the last piece can stay in a buffer, a retry can stream to nobody, and a listener that is never
    removed can be sent the next turn's text.
    Fix: give each turn its own listener, and flush it before the turn ends.
    Reference: agentcontracts_reference.screen:Screen.keep
    """
    shows_text = any(seen(turn, "text") for turn in history.turns)
    for turn in _completed_in_plain_text(history) if shows_text else ():
        if answer := answer_of(history, turn):
            left = screens(turn)
            check(
                any(squeezed(answer) in screen for screen in left),
                expected="the caller is shown the answer",
                observed=f"the answer is {answer[:120]!r}, and the screen has {left[1][-120:]!r}",
                at=turn.outcome.event if turn.outcome else None,
            )
    answers = {turn: answer_of(history, turn) for turn in history.turns if turn.is_alone}
    for turn in (one for one in answers if not one.at("provider.side_request")):  # a summary may quote
        own = "".join(one.text for one in said_in(history, turn)) + squeezed(turn.prompt)
        screen = screens(turn)[0]
        for answer in (answer for other, answer in answers.items() if answer and other is not turn):
            check(
                len(text := squeezed(answer)) < TRACEABLE or text in own or text not in screen,
                expected="a caller is shown only its own turn's text",
                observed=f"it was shown another turn's answer, {answer[:120]!r}",
                at=next(reversed(seen(turn, "text")), None),
            )


@invariant(level="must", needs={*EVENTS, "sessions"}, edition=3)
def screen_agrees_with_memory(history: History) -> None:
    """The next turn remembers an answer that was shown as completed, even if the caller has left at that
    moment. It does not remember text that was taken back.

    Incident: if the answer is saved after the last event, a client that hangs up on that event cancels the
    save. The user has read an answer that the model has never heard of.
    Fix: save first, and then send the last event.
    Reference: agentcontracts_reference.screen:shown_to
    """
    for turn, later in itertools.pairwise(history.turns):
        if not (turn.is_alone and later.is_alone and turn.user == later.user and later.requests):
            continue
        end, answers = ending_shown(turn), answers_in(history, turn)
        is_dead = later.call.incarnation != turn.call.incarnation
        if end and end.how == "completed" and answers and not turn.returned and not is_dead:
            expect_remembered(history, turn, answers[-1], later)
        if turn.returned and seen(turn, "retract"):
            _expect_forgotten(history, turn, later)


def _expect_forgotten(history: History, turn: Turn, later: Turn) -> None:
    everything = [one for each in history.turns for one in said_in(history, each)]
    sound = "".join(one.text for one in everything if not one.is_dropped) + "".join(screens(turn))
    messages = request_of(later.requests[0]).messages
    kept = squeezed("".join(one.text for one in messages if one.role == "assistant"))
    for one in said_in(history, turn):
        check(
            not one.opening or one.opening in sound or one.opening not in kept,
            expected="the model is not shown text that was taken back from the caller",
            observed=f"the request has the text that begins {one.opening!r}",
            at=later.requests[0],
        )


def _offered_names(turn: Turn) -> set[str]:
    return {one.name for reply in turn.replies if reply.sent for one in reply.sent.calls}


def _first_runs(history: History, turn: Turn) -> list[tuple[str, ToolRun]]:
    """Each call of this turn's that has run, under the name by which the runtime knows its tool."""
    found: dict[str, tuple[str, ToolRun]] = {}
    for run in turn.runs:
        for reply in (one for one in turn.replies if one.seq < run.seq and one.reply and one.sent):
            orders = [one for one in history.orders if one.reply is reply]
            for order, sent in zip(orders, reply.sent.calls if reply.sent else (), strict=False):
                if (order.name, order.arguments) == (run.name, run.arguments):
                    found.setdefault(f"{run.name}{run.arguments}", (sent.name, run))
    return list(found.values())


def _of_one_agent(history: History) -> list[Turn]:
    return [turn for turn in lone_turns(history) if turn.shown and not has_several_agents(history, turn)]


@invariant(level="must", needs=EVENTS, edition=3)
def each_tool_is_shown(history: History) -> None:
    """A runtime that shows calls shows each that has run, in a turn that completes.

    Incident: if only a reply's first call is passed on, a payment can be made that the user never sees.
    Fix: show a call where it is run, not where the reply is read.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    if not any(seen(turn, "call") for turn in history.turns):
        return
    for turn in _of_one_agent(history):
        if turn.returned and is_left_alone(history, turn):
            shown, runs = Counter(one.name for one in seen(turn, "call")), _first_runs(history, turn)
            # A call may be shown under a title of the runtime's own, which can stand for any tool.
            titled = sum(count for name, count in shown.items() if name not in _offered_names(turn))
            missing = Counter(name for name, _ in runs) - shown
            check(
                missing.total() <= titled,
                expected="each tool that has run is shown",
                observed=f"{missing.total() - titled} of {len(runs)} went unseen: {', '.join(missing)}",
                at=next((run for name, run in reversed(runs) if name in missing), None),
            )


@invariant(level="must", needs=EVENTS, edition=3)
def results_are_true(history: History) -> None:
    """A result belongs to a call that was shown, and is not shown before its tool has run.

    Incident: a call can be ticked off when its arguments are complete. The user sees a payment as done, and
    closes the tab before it is made.
    Fix: show the result once the tool has returned, under the id of its call.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    # What a turn that has not returned has left open, a later one may close.
    unburdened = [
        one for n, one in enumerate(history.turns) if all(each.returned for each in history.turns[:n])
    ]
    for turn in unburdened:
        if has_a_sound_caller(history, turn):
            ids = {one.id for each in history.turns for one in seen(each, "call")}
            strays = [one for one in seen(turn, "result") if ids and one.id not in ids]
            expect(strays, "results of calls that were never shown").none()
    for turn in filter(unburdened.__contains__, _of_one_agent(history)):
        for name, run in _first_runs(history, turn):
            # An own tool is seen only through its upstream, and a runtime may give up on a tool that goes on.
            is_awaited = has_receipt(run) and any(carries(one, run.result) for one in turn.requests)
            if is_awaited and "own" not in run.data:
                _expect_no_early_result(turn, name, run)


def _shown_as_done(turn: Turn) -> Iterator[tuple[CallerEvent, CallerEvent]]:
    """Each call with its first result. An id that has had its result may name a later call."""
    still_open: dict[str, CallerEvent] = {}
    for event in seen(turn, "call", "result"):
        if event.point == "caller.call":
            still_open[event.id] = event
        elif event.id in still_open:
            yield still_open.pop(event.id), event


def _expect_no_early_result(turn: Turn, name: str, run: ToolRun) -> None:
    """Calls of one tool look alike. While one runs, fewer than all of them have their results."""
    replies = [one.sent for one in turn.replies if one.sent and one.seq < run.seq]
    ordered = sum(call.name == name for reply in replies for call in reply.calls)
    early = [
        result
        for call, result in _shown_as_done(turn)
        if call.name == name and (result.seq < run.seq or result.time < (run.ended or 0) - 0.5)
    ]
    check(
        len(early) < ordered,
        expected="a call is shown as done only once its tool has run",
        observed=f"{name} was shown as done before that",
        at=early[-1] if early else None,
    )


@invariant(level="must", needs=EVENTS, edition=3)
def no_call_is_left_open(history: History) -> None:
    """In a turn that completes, each call that was shown has its result, or has been taken back. The call in
    which a structured answer comes needs none.

    Incident: if only a tool's success is passed on, a call that has failed or been refused spins for ever.
    Some clients then refuse to send the conversation's next message.
    Fix: show a result on every path out of a call.
    Reference: agentcontracts_reference.tools:Toolbox._answer
    """
    for turn in _of_one_agent(history):
        if not (turn.returned and is_left_alone(history, turn)):
            continue
        worded = [one.sent for one in turn.replies if one.sent and one.reply and not one.reply.calls]
        answering = {call.name for reply in worded for call in reply.calls}
        still_open: dict[str, Event] = {}
        for event in seen(turn, "call", "result", "retract"):
            if event.point == "caller.retract":
                still_open.clear()
            elif event.point == "caller.result":
                still_open.pop(event.id, None)
            elif event.name not in answering:
                still_open[event.id] = event
        expect(list(still_open.values()), "calls shown with no result").none()
