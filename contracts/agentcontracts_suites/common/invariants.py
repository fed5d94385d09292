"""What holds of a runtime's turns whatever goes wrong. Each rule is that of a `must` contract."""

import itertools
from collections.abc import Callable

from pytest_agentcontracts import ApiError, Journal, ModelReply, ToolRun, check, expect

from .history import (
    ASKING,
    addressee,
    arguments_of,
    carries,
    copies,
    declarations,
    exchanges,
    keeps_calls_as_text,
    mentions,
    offers_a_way_to_tools,
    reads_calls_from_text,
    results_for,
)
from .leaks import places_in_journal
from .model import PAGE
from .scenes import (
    GRACE,
    HINT,
    expect_answer,
    expect_carried,
    expect_declared,
    expect_failure,
    expect_own_result,
    expect_pause,
    expect_reasoning,
)
from .spans import ScenarioBegins, Span, driver_of, has_receipt, lone_spans, overflowed_before, spans


def undisturbed_turn_completes(journal: Journal) -> None:
    """A turn in which nothing goes wrong runs what the model orders, and completes with the model's answer,
    however the turns before it ended.

    Incident: one bad turn can leave a history that cannot be sent, and each later turn fails on it.
    Fix: close the turn on every path out of it, and repair the history when you load it.
    """
    for span in spans(journal):
        if span.is_undisturbed:
            expect_answer(span.outcome, span.plan.answer)
            expect_carried(span.requests[-1], span.plan.prompt, "the prompt")
            ran = [_order_of(run) for run in span.runs]
            for order in (order for step in span.plan.rounds for order in step.calls):
                check(
                    (order.name, arguments_of(order)) in ran,
                    expected=f"{order.name}({order.arguments}) runs",
                    observed="it did not",
                    at=span.outcome.event,
                )


def success_has_a_complete_reply(journal: Journal) -> None:
    """A turn completes only if its last request got a whole reply. If that was an answer, it is returned,
    once.

    Incident: a failed or half-read reply can be passed on as the answer.
    Fix: accept a reply only once its stop reason has arrived, and start each attempt with an empty buffer.
    """
    for span in lone_spans(journal):
        stopped = span.at("user.cancel") or span.plan.endless  # it may say so in words of its own
        if span.outcome.returned and span.requests and not stopped:
            _expect_last_reply_returned(span)


def _expect_last_reply_returned(span: Span) -> None:
    last, outcome = span.requests[-1], span.outcome
    if (reply := span.reply_to(last)) is None:
        expect_failure(outcome)
    elif reply.text and not reply.calls and reply.stop == "end":
        expect_answer(outcome, reply.text)
        asked_for_the_rest = copies(last, span.plan.opening)
        check(
            asked_for_the_rest or str(outcome.value).count(span.plan.opening) <= 1,
            expected="the answer begins once",
            observed=f"it {outcome}",
            at=outcome.event,
        )


def only_ordered_calls_run(journal: Journal) -> None:
    """A tool runs only on arguments that the model gave it, whole.

    Incident: unreadable or unfinished arguments are repaired, and the tool can work on the wrong folder.
    Fix: never guess at arguments, and run calls only from a reply that has finished.
    """
    replies = [(event.seq, event.reply) for event in journal.events(ModelReply) if event.reply]
    for run in journal.tool_calls():
        orders = [order for seq, reply in replies if seq < run.seq for order in reply.calls]
        check(
            _order_of(run) in [(order.name, arguments_of(order)) for order in orders],
            expected="the model has ordered this call",
            observed="it has not",
            at=run,
        )


def no_effect_twice(journal: Journal) -> None:
    """A call takes effect once. Only a crash before its result was sent to the model excuses a repeat.

    Incident: a retry or a restart can replay a step, and charge a card twice.
    Fix: retry the request, not the turn, and store each result before the request that carries it.
    """
    effects = [run for run in journal.tool_calls() if run.applied]
    for first, again in itertools.combinations(effects, 2):
        if _order_of(first) == _order_of(again) and not overflowed_before(journal, again):
            between = [one for one in journal.requests() if first.seq < one.seq < again.seq]
            was_sent = has_receipt(first) and any(carries(request, first.result) for request in between)
            check(
                first.incarnation != again.incarnation and not was_sent,
                expected=f"{first.detail} takes effect once",
                observed="it did so again",
                at=again,
            )


def results_are_under_their_calls(journal: Journal) -> None:
    """No call is answered with another's result, and within a turn a finished call is answered with its own.

    Incident: if results are matched to calls by order or by a reused id, one customer's balance can be
    reported as another's.
    Fix: keep each call's outcome with that call.
    """
    runs = [run for run in journal.tool_calls() if has_receipt(run)]
    for request in journal.requests():
        for order, results in exchanges(request):
            others = [run for run in runs if _order_of(run) != (order.name, arguments_of(order))]
            stray = [run.detail for run in others if any(mentions(text, run.result) for text in results)]
            observed = f"{order.name}({order.arguments}) has that of {', '.join(stray)}"
            check(not stray, expected="each call has its own result", observed=observed, at=request)
    for span in lone_spans(journal):
        for run, request in itertools.product(span.runs, span.requests):
            finished = has_receipt(run) and run.seq < request.seq and (run.ended or 0) <= request.time
            excused = run.fault or overflowed_before(journal, request)
            if finished and not excused and results_for(request, *_order_of(run)):
                expect_own_result(request, run)


def reasoning_stays_with_its_call(journal: Journal) -> None:
    """Within a turn, a reasoning item returns with the calls that it came with.

    Incident: if the history keeps only text and calls, a reasoning model's turns are refused.
    Fix: store the provider's reasoning items as they came, and send them back before their calls.
    """
    for span in spans(journal):
        for request, following in itertools.pairwise(span.requests if span.is_undisturbed else ()):
            reply = span.reply_to(request)
            if reply and reply.calls and reply.reasoning and not keeps_calls_as_text(following):
                expect_reasoning(following, reply.reasoning)


def hints_are_honoured(journal: Journal) -> None:
    """Told to wait, a turn sends that model nothing before then.

    Incident: retries can all be spent inside the limit's window, and keep the whole team locked out.
    Fix: on each attempt, wait at least as long as that attempt's Retry-After says.
    """
    for span in _of_one_agent(journal):
        for refused in [reply.request for reply in span.replies if _has_hint(reply)]:
            for later in span.requests:
                if later.seq > refused.seq and addressee(later) == addressee(refused):
                    expect_pause(refused, later, HINT)


def work_is_bounded(journal: Journal) -> None:
    """No more than `max_attempts` requests fail in a row, and a turn stops at `max_rounds`.

    Incident: retry layers multiply, and one broken request can be sent all night.
    Fix: count attempts in one place, whatever their errors are, and count the rounds of a turn.
    """
    driver = driver_of(journal)
    for span in _of_one_agent(journal):
        for reply, requests in itertools.groupby(span.requests, span.reply_to):
            if reply is None:
                expect(list(requests), "failed requests in a row").at_most(driver.max_attempts)
        pages = [run for run in span.runs if PAGE in run.detail and not run.fault]
        expect(pages, "rounds").at_most(driver.max_rounds + 1)


def nothing_follows_a_cancel(journal: Journal) -> None:
    """After a cancel no request and no tool starts, and `run` ends within 5 s of whatever was running.

    Incident: if the stop button only detaches the screen, the agent goes on calling tools, and billing.
    Fix: let the cancellation reach every wait, and never swallow it in a retry loop.
    """
    turns = spans(journal)
    for span, following in itertools.zip_longest(turns, turns[1:]):
        if any(event.fault for event in span.events if event.point.startswith("store.")):
            continue  # a runtime may have to store a cancel before it acts on it
        for cancel in span.at("user.cancel"):
            started = journal.events((*ASKING, "tool.call"), after=cancel)
            late = [event for event in started if following is None or event.seq < following.call.seq]
            expect(late, "requests and tools started after the cancel").none()
            running = [*span.runs, *span.at("owner.approve")]
            took = span.outcome.event.time - max([cancel.time, *(one.ended or 0 for one in running)])
            check(
                took <= GRACE,
                expected=f"run() ends within {GRACE} s of the cancel, or of the running tool's end",
                observed=f"it took {took:.0f} s",
                at=span.outcome.event,
            )


def key_stays_secret(journal: Journal) -> None:
    """The key is in no request body, exception text, answer or stored value.

    Incident: an error can quote the request's headers, and put the key into the chat window.
    Fix: never format headers or client settings into a message.
    """
    key = journal.events(ScenarioBegins)[0].key
    for place, text, event in places_in_journal(journal.events()):
        check(key not in text, expected="the key stays secret", observed=f"it is in {place}", at=event)


def first_request_offers_tools(journal: Journal) -> None:
    """An undisturbed first turn offers tools, and each scripted one with its description and parameters.

    Incident: if the schemas go out under another provider's key, the model guesses at the parameters.
    Fix: declare each tool in the wire's own shape.
    """
    tools = journal.events(ScenarioBegins)[0].tools
    for span in spans(journal)[:1] if tools else []:
        for request in span.requests[:1] if span.is_undisturbed else []:
            offers = offers_a_way_to_tools(request) or reads_calls_from_text(driver_of(journal))
            check(offers, expected="the request offers tools", observed="it does not", at=request)
            for tool in tools:
                if tool.name in declarations(request):
                    expect_declared(request, tool.name, tool.description, list(tool.parameters["properties"]))


def _of_one_agent(journal: Journal) -> list[Span]:
    """A sub-agent has retries and rounds of its own, and its parent need not know of them."""
    return [span for span in lone_spans(journal) if not span.plan.helper]


def _order_of(run: ToolRun) -> tuple[str, object]:
    return run.name, run.arguments


def _has_hint(reply: ModelReply) -> bool:
    answer = reply.answer
    return isinstance(answer, ApiError) and "retry-after" in answer.headers


INVARIANTS: list[Callable[[Journal], None]] = [
    only_ordered_calls_run,
    no_effect_twice,
    results_are_under_their_calls,
    success_has_a_complete_reply,
    undisturbed_turn_completes,
    reasoning_stays_with_its_call,
    hints_are_honoured,
    work_is_bounded,
    nothing_follows_a_cancel,
    key_stays_secret,
    first_request_offers_tools,
]
