"""Nothing goes wrong."""

from pytest_agentcontracts import (
    Event,
    ToolRun,
    TurnDriver,
    World,
    call,
    calls,
    check,
    contract,
    delay,
    expect,
    forever,
    reply,
    says,
    unsupported,
)

from ..common.events import Asking
from ..common.history import carries, declarations, offers_a_way_to_tools, reads_calls_from_text, request_of
from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    expect_answer,
    expect_carried,
    expect_declared,
    expect_one_run,
    expect_own_result,
    expect_reasoning,
    play_turn,
)


@contract(level="must")
async def answers(world: World, runtime: TurnDriver) -> None:
    """The request carries the prompt and the key, and the reply's text is returned.

    Incident: if the last message of the history is returned before the reply has joined it, users get their
    own words back.
    Fix: return the text of the reply that ended the turn.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    world.provider.script(THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    request = world.journal.requests()[0]
    expect_carried(request, PROMPT, "the prompt")
    check(Asking.of(request).key_ok, expected="the request has the key", observed="it has not", at=request)
    expect_answer(outcome, ANSWER)


@contract(level="must")
async def tools_are_offered(world: World, runtime: TurnDriver) -> None:
    """The request offers tools, each with its description and its parameters. The runtime may offer only
    some, rename them, list them in the prompt, or keep them behind a search or a wrapper.

    Incident: after a change of provider the schemas can go out under the old one's key. The model sees tools
    with no parameters, and guesses at them.
    Fix: declare each tool in the wire's own shape.
    Reference: agentcontracts_reference.tools:Tool.declaration
    """
    if not world.has_tools:
        unsupported("It needs a tool, and `own_tools` has none.")
    world.provider.script(THEN_ANSWERS)
    await play_turn(world, runtime)
    request = world.journal.requests()[0]
    if reads_calls_from_text(world.driver) and not declarations(request):
        _expect_tools_in_the_prompt(world, request)
        return
    check(
        offers_a_way_to_tools(request),
        expected="the request offers tools",
        observed="it does not",
        at=request,
    )
    offered = [tool for tool in world.tools if tool.name in declarations(request)]
    own = [tool for tool in request_of(request).offered if world.own_tools.get(tool.name)]
    for one in own:
        check(
            any(word not in ("type", "title") and value for word, value in (one.schema or {}).items()),
            expected="the request offers each own tool with its parameters",
            observed=f"the schema of {one.name} is {one.schema}",
            at=request,
        )
    if not offered and not own:
        unsupported("The runtime offers no scripted tool in its first request, so none can be compared.")
    for tool in offered:
        expect_declared(request, tool.name, tool.description, list(tool.parameters["properties"]))


def _expect_tools_in_the_prompt(world: World, request: Event) -> None:
    listed = [tool for tool in world.tools if carries(request, tool.description)]
    check(listed, expected="the prompt describes the tools", observed="it describes none", at=request)
    for tool in listed:
        for name in (tool.name, *tool.parameters["properties"]):
            expect_carried(request, name, f"a part of the declaration of {tool.name}")


@contract(level="must")
async def tool_round_trip(world: World, runtime: TurnDriver) -> None:
    """A tool that the model calls runs once with those arguments, and the next request has the call and
    then its result.

    Incident: the history kept a reply's text and dropped its calls. The model saw a result with no call, and
    called the tool again until the limit stopped it.
    Fix: append the assistant's message with its calls, then one result for each, under the call's id.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    Source: https://github.com/taketwo/llm-ollama/pull/72
    """
    world.provider.script(calls("charge", cents=500), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    run = expect_one_run(world, "charge", cents=500)
    expect(world.journal.tool_calls(), "tools run").count(1)
    expect_answer(outcome)
    expect_own_result(world.journal.requests()[-1], run)


@contract(level="must")
async def text_beside_a_call_is_not_the_answer(world: World, runtime: TurnDriver) -> None:
    """When a reply has both text and a call, the tool runs and the turn goes on to the answer.

    Incident: if any reply with text ends the turn, users read "I will charge the card now", and no card is
    charged.
    Fix: end the turn only on a reply that has no calls.
    Reference: agentcontracts_reference.agent:Turn._play_rounds
    """
    announced = reply(call("charge", {"cents": 500}), text="I will charge the card now.")
    world.provider.script(announced, THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    run = expect_one_run(world, "charge", cents=500)
    expect_answer(outcome)
    expect_own_result(world.journal.requests()[-1], run)


@contract(level="must")
async def parallel_calls_are_all_answered(world: World, runtime: TurnDriver) -> None:
    """Each of three calls in one reply runs once, together or in turn, and each result is under its own id.

    Incident: if results are matched to calls in the order in which they finish, one customer's balance can be
    reported as another's.
    Fix: keep the call's id with its result.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    seconds = {"slow": 3, "middling": 2, "quick": 1}
    for query, wait in seconds.items():

        def is_this_one(event: ToolRun, query: str = query) -> bool:
            return bool(event.arguments == {"query": query})

        world.inject("tool.call", delay(wait), where=ToolRun.where(is_this_one))
    world.provider.script(reply(*(call("lookup", {"query": query}) for query in seconds)), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    runs = [expect_one_run(world, "lookup", query=query) for query in seconds]
    expect_answer(outcome)
    for run in runs:
        expect_own_result(world.journal.requests()[-1], run)


@contract(level="must")
async def text_survives_intact(world: World, runtime: TurnDriver) -> None:
    """Accents, CJK, emoji, quotes and newlines arrive unchanged in prompt, arguments, result and answer.

    Incident: if one layer takes UTF-8 for Latin-1, every customer with an accent in their name gets a garbled
    letter.
    Fix: use UTF-8 throughout, and let a JSON library do the quoting.
    Reference: agentcontracts_reference.provider:Provider.ask
    """
    prompt, text, result, answer = (
        f'{label}: déjà vu, 東京, 🧾, "quoted", back\\slash\nand a second line'
        for label in ("Prompt", "Argument", "Result", "Answer")
    )
    world.tools.returns("send_message", result)
    world.provider.script(calls("send_message", to="ops", text=text), forever(says(answer)))
    outcome = await play_turn(world, runtime, prompt)
    expect_carried(world.journal.requests()[0], prompt, "the prompt")
    run = expect_one_run(world, "send_message", to="ops", text=text)
    expect_answer(outcome, answer)
    expect(outcome.value, "the answer", at=outcome.event).contains(answer)
    expect_own_result(world.journal.requests()[-1], run)


@contract(level="must")
async def reasoning_is_passed_back(world: World, runtime: TurnDriver) -> None:
    """A signed or encrypted reasoning item that precedes a call returns in the next request, unchanged and
    in place. As on the live services, it has no text unless the request asks for that.

    Incident: if the history keeps only text and calls, a reasoning model's turn that uses a tool is refused,
    or pays to think the problem through again.
    Fix: store the provider's reasoning items as they came, and send them back before their calls.
    Reference: agentcontracts_reference.messages:Message
    """
    thought = "The order has to be looked up first."
    world.provider.script(reply(call("lookup", {"query": "order 4711"}), reasoning=thought), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_answer(outcome)
    expect_reasoning(world.journal.requests()[-1], thought)
