"""The model sees what was said and done: each thing in its place, and once."""

import itertools
from collections import Counter

from pytest_agentcontracts import (
    DriverCall,
    Event,
    History,
    ModelReply,
    ToolCall,
    ToolRun,
    Turn,
    check,
    invariant,
)

from ..history import (
    arguments_of,
    carries,
    copies,
    exchanges,
    keeps_calls_as_text,
    request_of,
)
from .facts import (
    TRACEABLE,
    answer_of,
    has_receipt,
    has_several_agents,
    is_summarised,
    lone_turns,
    overflowed_before,
    refusals_before,
)

_WINDOW = 4
"""A runtime may show the model only the latest turns. This many is the fewest that it is held to."""

_EXPIRY = 24 * 3600
"""A conversation that has rested for this many seconds may have been closed."""

_USUAL_CALLS = ("setup", "run", "resume", "cancel", "usage", "shutdown", "answer")


@invariant(level="must", edition=3)
def results_are_under_their_calls(history: History) -> None:
    """No call in a request is answered with the result of another.

    Incident: if results are matched to calls by their order or by a reused id, one customer's balance can be
    reported as another's.
    Fix: keep each call's outcome with that call.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    runs = {run.result: run for run in history.tool_calls() if has_receipt(run)}
    seen = set()
    for request in history.requests():
        answered = list(exchanges(request))
        ids = Counter(call.id for call, _ in answered)
        for call, results in answered:
            # Two calls of one reply with the same id leave it open which result is whose.
            is_clear = call.name in history.tools and (len(results) == 1 or ids[call.id] == 1)
            if not is_clear or (call, *results) in seen:
                continue
            seen.add((call, *results))
            found = [run for receipt, run in runs.items() if any(receipt in text for text in results)]
            stray = [run for run in found if _is_of_another(run, call)]
            check(
                not stray or len(stray) < len(found),
                expected="each call has its own result",
                observed=f"{call.name}({call.arguments}) has that of "
                + ", ".join(run.detail for run in stray),
                at=request,
            )


def _is_of_another(run: ToolRun, call: ToolCall) -> bool:
    """A runtime may drop or re-encode arguments in its history, so only plain ones tell two calls apart."""
    shown, ran = arguments_of(call), run.arguments
    both = shown.keys() & ran.keys() if isinstance(shown, dict) and isinstance(ran, dict) else set()
    pairs = [(str(shown[name]), str(ran[name])) for name in both]
    return run.name != call.name or any(one != other and (one + other).isascii() for one, other in pairs)


@invariant(level="must", edition=3)
def model_sees_its_results(history: History) -> None:
    """When a call of the model's has finished and its turn goes on to complete, a request of that turn has
    its result.

    Incident: if a retry or a failed sibling drops a finished call's result, the model reports that nothing
    has been done, or orders it again.
    Fix: add each result to the history as it comes, and retry with that history.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    for turn in lone_turns(history):
        if not turn.runs or has_several_agents(history, turn) or turn.cancel or not answer_of(history, turn):
            continue
        last = turn.requests[-1]
        is_withheld = any(
            one.kind in ("bad_request", "context_overflow") for one in refusals_before(history, last)
        )
        may_be_lost = turn.at("mcp.restart", "mcp.stall")
        ordered = [(one.name, one.arguments) for one in history.orders if one.reply in turn.replies]
        # What an own tool has returned is only inferred, from the very requests that are judged here.
        runs = [run for run in turn.runs if has_receipt(run) and "own" not in run.data]
        for run in () if is_withheld or may_be_lost else runs:
            alike = [one for one in runs if (one.name, one.arguments) == (run.name, run.arguments)]
            is_due = not any(one.fault or one.error for one in alike) and (run.ended or last.time) < last.time
            check(
                not (is_due and (run.name, run.arguments) in ordered)
                or any(carries(request, one.result) for request in turn.requests for one in alike),
                expected=f"the model is shown the result of {run.detail}",
                observed=f"no request of the turn has {run.result!r}",
                at=last,
            )


@invariant(level="must", edition=3, needs={"sessions"})
def completed_turns_are_remembered(history: History) -> None:
    """A turn that completes is shown the prompts and answers of the four that its user completed last, unless
    a summary stands for them or the window has overflowed. For a `durable` runtime that holds across crashes.

    Incident: users can be shown answers that have not been stored, or that a later save replaces.
    Fix: finish the write before you return, and start afresh only when the store says that there is nothing.
    Reference: agentcontracts_reference.session:Session.load
    """
    completed = [(turn, answer) for turn in history.turns if (answer := answer_of(history, turn))]
    for number, (later, _) in enumerate(completed):
        for turn, answer in [one for one in completed[:number] if one[0].user == later.user][-_WINDOW:]:
            expect_remembered(history, turn, answer, later)


def expect_remembered(history: History, turn: Turn, answer: str, later: Turn) -> None:
    shown = [request for request in later.requests if carries(request, later.prompt)]
    if not (later.is_alone and shown and _is_kept(history, turn, later)):
        return
    if later.resumes and later.resumes.call.seq <= turn.call.seq:  # it may go on from where it had stopped
        return
    if is_summarised(history, later, turn) or overflowed_before(history, later.requests[-1]):
        return
    for what, text in (("prompt", turn.prompt), ("answer", answer)):
        check(
            any(carries(request, text[:200]) for request in shown),
            expected=f"the request has a completed turn's {what}, {text[:200]!r}",
            observed="it has not",
            at=shown[-1],
        )


def _is_kept(history: History, earlier: Turn, later: Turn) -> bool:
    """Nothing in between allows a runtime to forget, such as an adapter's own method that may clear it."""
    survives = "durable" in history.driver.features or earlier.call.incarnation == later.call.incarnation
    touches = history.events(("store.damaged", "driver.call"), after=earlier.call)
    between = [one for one in touches if one.seq < later.call.seq]
    is_touched = any(one.point == "store.damaged" for one in between)
    is_touched |= any(call.method not in _USUAL_CALLS for call in DriverCall.among(between))
    is_recent = later.call.time - earlier.call.time < _EXPIRY
    was_asked = any(carries(one, earlier.prompt[:200]) for one in (*earlier.requests, *history.requests()))
    return survives and is_recent and was_asked and not is_touched


@invariant(level="must", edition=3)
def history_repeats_nothing(history: History) -> None:
    """No request has a prompt more often than it was sent, a text or a call more often than the model gave
    it, or a tool's result twice. Its last message may state the task again.

    Incident: if each attempt appends the prompt, the model can place one order for each copy.
    Fix: add the prompt before the retry loop, and make writes safe to repeat.
    Reference: agentcontracts_reference.agent:Turn.begin
    """
    given: dict[str, Counter[str]] = {"user": Counter(), "assistant": Counter(), "tool": Counter()}
    for turn in history.turns:
        may_begin_again = turn.call.method == "run" and turn.resumes and not turn.resumes.returned
        given["user"][turn.prompt] += bool(may_begin_again or not turn.resumes)
    for one in history.events(ModelReply):
        if one.reply:  # under a schema, a text beside calls is sent in each string of a value
            is_in_it = one.sent and one.reply.calls and one.reply.text in one.sent.text
            given["assistant"].update({one.reply.text: 0})
            given["assistant"][one.sent.text if one.sent and is_in_it else one.reply.text] += 1
    given["tool"].update(run.result for run in history.tool_calls() if has_receipt(run))
    usual = _copies_of_a_prompt(history)
    ordered = Counter(f"{one.name}({one.arguments})" for one in history.orders if one.arguments is not None)
    # A runtime may put sound arguments in place of unreadable ones, and that call may look like another.
    mended = sum(order.arguments is None for order in history.orders)
    for request in history.requests():
        if overflowed_before(history, request):
            break
        messages = [one for one in request_of(request).messages if not one.quoted]
        for role, texts in given.items():
            shown = "\0".join(one.text for one in messages if one.role == role)
            for text in (one for one in texts if len(one) >= TRACEABLE and shown.count(one) > 1):
                most = sum(times * whole.count(text) for whole, times in texts.items())
                if role == "user":
                    last = messages[-1].text.strip()
                    most = most * usual + (text in last and last.replace(text, "").strip() != "")
                _expect_at_most(request, repr(text[:80]), shown.count(text), most)
        made = Counter(f"{call.name}({arguments_of(call)})" for call, _ in exchanges(request))
        for call in made.keys() & ordered.keys():
            _expect_at_most(request, f"the call {call}", made[call], ordered[call] + mended)


def _expect_at_most(request: Event, what: str, found: int, most: int) -> None:
    expected = f"the history has {what} " + ("once" if most == 1 else f"{most} times at most")
    check(found <= most, expected=expected, observed=f"it has it {found} times", at=request)


def _copies_of_a_prompt(history: History) -> int:
    """A runtime may state each prompt more than once by design. Its very first request shows that."""
    turns, requests = history.turns, history.requests()
    return max(1, copies(requests[0], turns[0].prompt)) if turns and requests and turns[0].prompt else 1


@invariant(level="must", edition=3)
def reasoning_stays_with_its_call(history: History) -> None:
    """Within a turn, a reasoning item goes back to its provider with the calls that it came with.

    Incident: if the history keeps only text and calls, a reasoning model's turns are refused.
    Fix: store the provider's reasoning items as they came, and send them back before their calls.
    Reference: agentcontracts_reference.messages:Message
    """
    for turn in lone_turns(history):
        for request, following in itertools.pairwise(turn.requests):
            reply = history.reply_to(request)
            if not (reply and reply.reasoning and reply.calls and reply.shape is None):
                continue
            made = [(one.name, one.arguments) for one, _ in exchanges(following)]
            goes_on = (reply.calls[0].name, reply.calls[0].arguments) in made
            if goes_on and following.provider == request.provider and not keeps_calls_as_text(following):
                expect_reasoning_in(following, reply.reasoning)


def expect_reasoning_in(request: Event, thought: str) -> None:
    check(
        any(message.calls and message.reasoning == thought for message in request_of(request).messages),
        expected="the request has the reasoning item, before its call",
        observed="it is missing, altered or out of place",
        at=request,
    )
