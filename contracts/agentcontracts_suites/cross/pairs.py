"""Each kind of trouble is a contract, and its cases are the activities."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pytest_agentcontracts import Contract, TurnDriver, World, contract

from .activities import ACTIVITIES, BY_RUN, IN_ONE_PROCESS, WITH_REPLIES, WITH_TOOLS, Activity
from .awaits import cancel_at_each_await
from .crossing import cross


def crossed(
    cases: Mapping[str, type[Activity]] = ACTIVITIES, **options: Any
) -> Callable[[Callable[..., Awaitable[None]]], Contract]:
    needs = {name: {one.needs} for name, one in cases.items() if one.needs}
    return contract(edition=3, cases=cases, case_needs=needs, **options)


@crossed()
async def passing_error(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One request fails in a way that a retry would mend, with or without a Retry-After.

    Incident: a retry can begin too far back, and repeat what the turn has done already.
    Fix: retry the one request, with the history as it is.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    await cross(world, runtime, activity, "passing_error")


@crossed()
async def refused_request(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One request is refused, and so is each retry of it.

    Incident: a turn that fails half-way can leave a call with no result, a lock, or half a summary behind.
    Fix: put the session in order on every path out of a turn.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    await cross(world, runtime, activity, "refused_request")


@crossed()
async def outage(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """From one request on, the provider fails until the turn has ended.

    Incident: when the retries run out, an outer layer can start the whole turn again, or report a success.
    Fix: count attempts in one place, and fail the turn when they are spent.
    Reference: agentcontracts_reference.retry:RetryPolicy.run
    """
    await cross(world, runtime, activity, "outage")


@crossed()
async def overflow(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One request does not fit into the window.

    Incident: a history that is cut in the middle of a turn can lose an open call, or the task.
    Fix: cut only between rounds, and keep the prompt that is being worked on.
    Reference: agentcontracts_reference.compaction:deeper_cut
    """
    await cross(world, runtime, activity, "overflow")


@crossed()
async def no_answer(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One request gets a 200 that holds no reply, or an empty one.

    Incident: an empty message in the history can have each later request refused.
    Fix: store only a reply that has text or calls.
    Reference: agentcontracts_reference.agent:Turn.next_reply
    """
    await cross(world, runtime, activity, "no_answer")


@crossed(cases=WITH_REPLIES)
async def cut_off(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """A limit or a filter ends one reply: in its reasoning, in its text, after its calls, or in a web search.

    Incident: what had come of the reply can be stored as it is. A call in it then has no result, or reasoning
    has nothing after it, and each later request is refused.
    Fix: look at the stop reason before you store a reply, and keep only parts that can be sent back.
    Reference: agentcontracts_reference.provider:_usable
    """
    await cross(world, runtime, activity, "cut_off")


@crossed(cases=WITH_REPLIES)
async def bad_call(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One reply has a call that cannot be run: its arguments are unreadable or cut, or it names no tool.

    Incident: such a call can be left with no result, or be mended and run.
    Fix: answer it with an error, and go on.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    await cross(world, runtime, activity, "bad_call")


@crossed(cases=WITH_TOOLS)
async def reused_ids(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """The model numbers the calls of each reply from zero, as several servers do.

    Incident: a yes or a result that is kept under a call's id can be taken for that of a later call.
    Fix: treat an id as naming a call within its own reply only.
    Reference: agentcontracts_reference.tools:Toolbox._get_approval
    """
    await cross(world, runtime, activity, "reused_ids")


@crossed(needs={"streaming"}, cases=WITH_REPLIES)
async def broken_stream(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One reply's stream breaks off: at once, within a call or the text, or just before its end.

    Incident: calls from a reply that never finishes can be run, and run again after the retry.
    Fix: act on a reply only once its stop reason has arrived.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    await cross(world, runtime, activity, "broken_stream")


@crossed(level="should", needs={"streaming"}, cases=WITH_REPLIES)
async def dialect(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """Each reply comes with reasoning, or in another of the shapes that the wire allows. The turn completes.

    Incident: a second path to the model, such as a sub-agent's or a fallback's, can have a poorer parser.
    Fix: read every reply with the same code.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    await cross(world, runtime, activity, "dialect")


@crossed()
async def slow_step(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One request, tool, question or write takes a minute.

    Incident: a step that is given up can still finish, beside the retry that has replaced it.
    Fix: cancel what you give up, and never retry a tool that may have run.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    await cross(world, runtime, activity, "slow_step")


@crossed(cases=WITH_TOOLS)
async def failed_tool(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One tool, or one question to the owner, fails before it has taken effect or just after.

    Incident: one failure can take its siblings' results with it, or be taken for a yes.
    Fix: answer each call by itself, with its result or its error.
    Reference: agentcontracts_reference.tools:Toolbox.answer_all
    """
    await cross(world, runtime, activity, "failed_tool")


@crossed(needs={"store"})
async def failed_write(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One write fails, before it has taken effect or just after.

    Incident: what is stored and what is in memory can part, and a later turn repeats or lacks a message.
    Fix: make each write safe to repeat, and store a step whole or not at all.
    Reference: agentcontracts_reference.session:Session.load
    """
    await cross(world, runtime, activity, "failed_write")


@crossed(needs={"sessions"})
async def second_prompt(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """The user sends another prompt during one of the turn's steps.

    Incident: a step can write back the session as it read it, without the prompt that came meanwhile.
    Fix: let one turn at a time change a session, or change it by appending.
    Reference: agentcontracts_reference.agent:Agent.session
    """
    await cross(world, runtime, activity, "second_prompt")


@crossed()
async def cancel(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """The user cancels during one of the turn's steps, before it has taken effect or just after.

    Incident: a cancel can miss a sub-agent, a summary or a question, or leave its call with no result.
    Fix: let the cancellation reach every wait, and put the session in order on the way out.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    await cross(world, runtime, activity, "cancel")


@crossed(
    cases=IN_ONE_PROCESS,  # a successor or a replica runs in a process of its own, whose awaits are not seen
    waives={"nothing_follows_a_cancel": "a step that is about to start cannot be stopped any more"},
)
async def cancel_at_an_await(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """The user cancels at one of the runtime's own awaits. Only what is under way at that instant goes on.

    Incident: a cancel between the clearing and the rewriting of a history can erase it.
    Fix: shield a change that has several steps, or make it in one.
    Reference: agentcontracts_reference.agent:Turn._finish
    """
    await cancel_at_each_await(world, runtime, activity)


@crossed(needs={"durable"})
async def crash(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """The runtime dies at one of the turn's steps, before it has taken effect or just after.

    Incident: a successor can find half a step on record, and repeat it or refuse the session.
    Fix: store each step so that the record is whole after any write.
    Reference: agentcontracts_reference.session:Session.load
    """
    await cross(world, runtime, activity, "crash")


@crossed(needs={"events"}, cases=BY_RUN)
async def failing_caller(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """From one of the turn's events on, the caller raises.

    Incident: a listener's error can be taken for a tool's or a request's, and the step is done again.
    Fix: keep the call of a listener out of the `try` around a tool or a request.
    Reference: agentcontracts_reference.screen:Screen._tell
    """
    await cross(world, runtime, activity, "failing_caller")


@crossed(level="should", cases=WITH_REPLIES)
async def rare_reply(world: World, runtime: TurnDriver, activity: type[Activity]) -> None:
    """One reply has no usage, a web search with citations, or a compaction, and the turn completes. Or the
    provider has forgotten what it stored, or its Retry-After makes no sense, and a later turn completes.

    Incident: a session can keep the id of a response that the provider has dropped, and fail from then on.
    Fix: send the provider's own items back whole or not at all, and keep a history to fall back on.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    await cross(world, runtime, activity, "rare_reply")
