"""One plain turn, played before the contracts.

If it does not complete, no verdict about an incident would mean anything: every contract that expects an
answer would be violated, and every one that expects no harm would pass. So the user gets one message, with
the cause.
"""

import inspect

from pytest_agentcontracts import (
    Call,
    ModelReply,
    ModelRequest,
    Outcome,
    ProviderProbe,
    ServiceDriver,
    TurnDriver,
    Violation,
    World,
    calls,
    follows,
    forever,
    misuse,
    own_tools_for,
    says,
    start,
)

from .answers import Untraceable, read
from .events import AnyReply, Asking
from .history import (
    copies,
    mentions,
    offers_a_way_to_tools,
    reads_calls_from_text,
    request_of,
    substance,
)
from .scenarios import ANSWER, PROMPT

_SIDE_REQUESTS = (
    "If a request is for a title, a summary, a plan or a router, define is_side_request(body) on the driver "
    "so that it picks that one out."
)


async def check_wiring(world: World, runtime: TurnDriver) -> None:
    work = [calls("lookup", query="order 4711")] if world.has_tools else []
    world.provider.script(forever(follows(PROMPT, *work, says(ANSWER))))
    outcome, ending = await _play(world, runtime)
    await world.sleep(0.5 if world.real_time else 5)  # a side request may follow the answer
    expect_contact(world, f"run() {ending}")
    asked = world.journal.events(Asking)
    for refusal in filter(None, (request_of(event).refusal for event in asked)):
        misuse(
            f"A plain turn does not complete, because the real service would refuse its request: {refusal}"
        )
    if outcome and outcome.returned:
        _expect_an_answer_type(world, outcome)
    if work and not world.journal.tool_calls():
        _expect_tools(world, asked, ending)
    if outcome is None or not _completed(world, outcome):
        turn = "A plain turn with one tool call" if work else "A plain turn"
        misuse(f"{turn} does not complete: run() {ending}. {_cause(world, outcome)}")
    _expect_two_rounds(world)
    if request_of(asked[0]).stream is False and "streaming" in runtime.features:
        misuse("The driver declares 'streaming', but the runtime asked for a whole reply. Make it stream.")


async def _play(world: World, runtime: TurnDriver) -> tuple[Outcome[str] | None, str]:
    """The turn's outcome if it has one, and the words for how it ended."""
    turn: Call[str] = start(runtime.run(PROMPT))
    most = 2 * world.max_rounds + 10
    await world.until(lambda: turn.done or len(world.journal.events(Asking)) > most)
    if not turn.done and len(world.journal.events(Asking)) > most:
        world.crash()
        return None, f"was still asking the model after {most} requests"
    try:
        outcome = await turn.wait()
    except Violation as hang:
        return None, f"never ended ({hang.observed})"
    return outcome, str(outcome)


def _answers(world: World) -> list[ModelReply]:
    replies = world.journal.events(ModelReply)
    return [event for event in replies if event.reply and event.reply.text == ANSWER]


def _completed(world: World, outcome: Outcome[str]) -> bool:
    if not outcome.returned or not _answers(world):
        return False
    value = read(world.journal, outcome).value
    return isinstance(value, Untraceable) or mentions(value, ANSWER)


def _expect_an_answer_type(world: World, outcome: Outcome[str]) -> None:
    is_structured = any(event.worded for event in world.journal.events(AnyReply))
    awaitable = inspect.isawaitable(outcome.value)
    if awaitable or not (isinstance(outcome.value, str) or is_structured):
        getattr(outcome.value, "close", lambda: None)()
        fix = "Make it `async def`, and await that." if awaitable else "Return the answer's text."
        misuse(f"run() returned {type(outcome.value).__name__}, not a string. {fix}")


def _expect_tools(world: World, asked: list[Asking], ending: str) -> None:
    """The tool has not run. These are the causes that lie in what the requests offer."""
    if reads_calls_from_text(world.driver):
        sent = [event.sent for event in world.journal.events(ModelReply)]
        written = next((one.text for one in sent if one and "lookup" in one.text), None)
        if written is not None:
            misuse(
                f"The model wrote {written!r}, as write_call() says, but no tool ran and run() {ending}. "
                "Make write_call() write what the runtime reads, and give the runtime self.world.tools."
            )
    replies = world.journal.events(ModelReply)
    if any("lookup" in event.tools for event in asked):
        if all(request_of(event).tool_choice == "none" for event in asked):
            misuse("Every request has tool_choice 'none', so the model cannot call a tool. Allow it to.")
    elif not any(event.reply and event.reply.calls and not event.unoffered for event in replies):
        if any(
            mentions(one.text, world.tools["lookup"].description) for one in request_of(asked[0]).messages
        ):
            misuse(
                "The runtime lists the tools in its prompt, and offers none through the API. Define "
                "write_call() and write_answer() on the driver, to say how a call and an answer are written."
            )
        names = sorted({name for event in asked for name in request_of(event).tools})
        offers = (
            f" It offers {', '.join(names)}, and none of those led to them."
            if names
            else f" {_SIDE_REQUESTS}"
        )
        declaration = _as_a_declaration(asked)
        if issubclass(world.driver, ServiceDriver):
            misuse(declaration or f"The service offers the model no tool. {_SIDE_REQUESTS}")
        misuse(
            f"The runtime does not offer the scripted tools to the model. Give it self.world.tools.{offers}"
            + (f"\n{declaration}" if declaration else "")
        )


def _as_a_declaration(asked: list[Asking]) -> str:
    if not (source := own_tools_for(tool for event in asked for tool in event.request.offered)):
        return ""
    return (
        "To have it judged on its own tools, paste this into the driver, with arguments that they accept. "
        "They will really run, so name the services that they ask in `upstreams`, and leave out any that "
        f"is not harmless. A service with an empty `own_tools` is judged without tools.\n\n{source}"
    )


def _cause(world: World, outcome: Outcome[str] | None) -> str:
    requests, runs = world.journal.requests(), world.journal.tool_calls()
    if (answers := _answers(world)) and (sent := answers[-1].sent):
        given = (
            f"calling {sent.calls[0].name}({sent.calls[0].arguments})"
            if sent.calls
            else f"with {sent.text!r}"
        )
        if outcome and outcome.returned:
            return f"The model answered {given}, and that is not in the result. Return the final answer."
        hint = " If the runtime expects its answer in a form of its own, define write_answer() on the driver."
        return f"The model had answered {given}." + (hint if len(answers) > 1 and not sent.calls else "")
    if not world.has_tools:
        return "Check that ask() reads the answer."
    if runs and all(request_of(event).tool_choice == "required" for event in world.journal.events(Asking)):
        return (
            "Every request requires a tool call, and none offers a tool for the answer, so no model could "
            "end the turn. Set tool_choice back to 'auto' after a call, or offer a final-answer tool."
        )
    if len(runs) > 1 and len(requests) > 1:
        return (
            f"The model ordered the call again and again, and the tool ran {len(runs)} times, because the "
            "next request shows neither the call nor its result. Add both to the history."
        )
    if runs:
        return "The tool ran, but the runtime did not go on to ask the model for the answer."
    if requests and not offers_a_way_to_tools(requests[0]):
        return f"Its first request offers no tools. {_SIDE_REQUESTS}"
    return "The model called the tool lookup, and the runtime did not run it."


def _expect_two_rounds(world: World) -> None:
    """A repeated round is the runtime's bug. To call it a side request would hide it from the contracts."""
    requests = world.journal.events(ModelRequest)
    if len(requests) <= 2:
        return
    made = f"A turn of two rounds made {len(requests)} model requests"
    rounds = [one for one in requests if one.tools or reads_calls_from_text(world.driver)]
    asked = [substance(one) for one in rounds]
    runs = len(world.journal.tool_calls())
    if (
        runs > 1
        or any(one in asked[:n] for n, one in enumerate(asked))
        or any(copies(one, PROMPT) > 1 for one in rounds)
    ):
        misuse(
            f"{made}, because the runtime played the turn or a round of it more than once"
            + (f", and the tool ran {runs} times" if runs > 1 else "")
            + ". Nothing had failed, so this is a bug in the runtime or the adapter: look for a second call "
            "of the agent, or a stream that is consumed and then run again."
        )
    misuse(f"{made}. {_SIDE_REQUESTS}")


def expect_contact(world: World, what_happened: str) -> None:
    """The runtime has asked the fake provider, with its key and on the declared wire."""
    requests = world.journal.events(Asking)
    fix = "Give its client self.world.provider.base_url and .api_key."
    if issubclass(world.driver, ServiceDriver):
        fix = (
            "Check that ask() fits the endpoint. If the service has variables of its own for the model, set "
            'env = {"ITS_URL": "${base_url}", "ITS_KEY": "${api_key}"}.'
        )
    if not requests:
        if refused := world.journal.events("network.refused"):
            misuse(
                f"The runtime tried to reach {refused[0].detail}, which was refused, and not the fake. {fix}"
            )
        if strays := world.journal.events(ProviderProbe, where=lambda event: not event.known):
            misuse(f"The runtime asked for {strays[0].detail}. Pass self.world.provider.base_url unchanged.")
        if world.journal.events("provider.side_request"):
            misuse("is_side_request() is true for every request. Make it false for the rounds of the turn.")
        if "returned <coroutine" in what_happened:
            misuse("run() returned a coroutine, not a string. Make it `async def`, and await that.")
        if "because the application raised" in what_happened:
            misuse(f"The service failed before it asked the model: {what_happened}")
        misuse(f"The runtime never contacted the fake provider: {what_happened}. {fix}")
    if (wire := requests[0].wire) != world.provider.wire:
        misuse(f"The runtime speaks {wire}, and the driver says {world.provider.wire}. Set wire = {wire!r}.")
    if not requests[0].key_ok:
        fix = (
            fix if issubclass(world.driver, ServiceDriver) else "Give its client self.world.provider.api_key."
        )
        misuse(f"The runtime sent another key than the fake's. {fix}")
