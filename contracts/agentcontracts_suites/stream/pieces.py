"""The stream is whole, but not in the shape that the runtime was tried with."""

from typing import Any

from typing_extensions import TypedDict

from pytest_agentcontracts import (
    Entry,
    Reply,
    TurnDriver,
    World,
    call,
    contract,
    expect,
    forever,
    reply,
    says,
    streamed,
    unsupported,
)

from ..common.scenarios import (
    ANSWER,
    PROMPT,
    THEN_ANSWERS,
    ending_of,
    expect_answer,
    expect_one_run,
    expect_own_result,
    play_turn,
)

TEXT = "Voilà: 東京 is booked 🧾 for two."
WITH_LINE_SEPARATOR = "Voilà: the first line\u2028and the second."


async def _expect_same_answer(world: World, runtime: TurnDriver, stream: Entry, text: str) -> None:
    world.provider.script(stream, THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_answer(outcome, text)
    expect(outcome.value, "the answer", at=outcome.event).contains(text)


async def _expect_both_calls(world: World, runtime: TurnDriver, dialect: Any, framing: Any = None) -> None:
    orders = call("lookup", {"query": "order 4711"}), call("charge", {"cents": 500})
    replies = reply(*orders, dialect=dialect), says(ANSWER, dialect=dialect)
    ordering, answering = (streamed(one, framing=framing) if framing else one for one in replies)
    world.provider.script(ordering, forever(answering))
    outcome = await play_turn(world, runtime)
    runs = [expect_one_run(world, "lookup", query="order 4711"), expect_one_run(world, "charge", cents=500)]
    expect(world.journal.tool_calls(), "tools run").count(2)
    expect_answer(outcome)
    for run in runs:
        expect_own_result(world.journal.requests()[-1], run)


@contract(
    level="must",
    cases={
        "bytewise": ("bytes", TEXT),
        "one-chunk": ("one_chunk", TEXT),
        "crlf": ("crlf", TEXT),
        "split-crlf": ("split_crlf", TEXT),
        "comments": ("comments", TEXT),
        "u2028": (None, WITH_LINE_SEPARATOR),
    },
)
async def chunk_boundaries_do_not_matter(world: World, runtime: TurnDriver, case: tuple[Any, str]) -> None:
    """The answer is the same however the network cuts the stream, and whichever line ends it has.

    Incident: if each chunk is decoded by itself, characters that fall across two chunks turn into question
    marks.
    Fix: decode incrementally, and split lines at CR and LF only, not with `str.splitlines`.
    Reference: agentcontracts_reference.sse:EventParser
    """
    framing, text = case
    await _expect_same_answer(world, runtime, streamed(says(text), framing=framing), text)


@contract(level="must")
async def interleaved_calls_are_assembled(world: World, runtime: TurnDriver) -> None:
    """When two calls' fragments alternate, each runs once with its own arguments.

    Incident: if fragments are appended to the latest call, two calls' arguments are shuffled together.
    Fix: assemble each call under its index.
    Reference: agentcontracts_reference.wires.chat:ChatAssembly._call_for
    """
    await _expect_both_calls(world, runtime, "interleaved")


@contract(
    level="must",
    cases={
        "usage-first": "usage_first",
        "usage-last": "usage_last",
        "pings": "pings",
        "unknown-field": "unknown_field",
        "unknown-event": "unknown_event",
    },
)
async def bookkeeping_events_are_tolerated(world: World, runtime: TurnDriver, dialect: Any) -> None:
    """Events with no content, and fields or events that are new, do not change the answer.

    Incident: a provider can begin to send a chunk with an empty `choices`, and `choices[0]` then fails every
    turn.
    Fix: skip what you do not know.
    Reference: agentcontracts_reference.wires.chat:ChatAssembly.add
    """
    await _expect_same_answer(world, runtime, says(TEXT, dialect=dialect), TEXT)


@contract(
    level="should",
    cases={
        "repeated-ids": ("repeated_ids", None),
        "index-zero": ("index_zero", None),
        "index-from-one": ("index_from_one", None),
        "no-index": ("no_index", None),
        "no-opening": ("no_opening", None),
        "multiline": (None, "multiline"),
    },
    case_editions={"index-from-one": 2},
)
async def gateway_dialects_are_understood(world: World, runtime: TurnDriver, case: tuple[Any, Any]) -> None:
    """Each call runs once with its own arguments, and the answer is whole, also where a gateway repeats ids,
    misnumbers its calls, puts content into its first chunk, or spreads an event over several lines.

    Incident: a compatible server can give every call the index 0, and parallel calls are merged into one.
    Fix: start a new call at each new id, and do not concatenate names. Read the first chunk like any other,
    and join an event's `data` lines before you parse them.
    Reference: agentcontracts_reference.wires.chat:ChatAssembly._call_for
    """
    await _expect_both_calls(world, runtime, *case)


@contract(
    level="must",
    edition=2,
    cases={
        "letter-by-letter": says("Booked for 1100 guests.", pieces=23),
        "begins-like-the-last": says("Paid. Paid. ✓", pieces=2),
    },
)
async def repeats_in_the_text_are_kept(world: World, runtime: TurnDriver, answer: Reply) -> None:
    """The answer is whole, also where a piece equals the one before it, or begins with all the text so far.

    Incident: to cope with providers that resend, a piece that matched the end of the text was dropped. Words
    lost their double letters.
    Fix: append each piece as it is. Whether a provider resends is a setting, and cannot be guessed.
    Reference: agentcontracts_reference.wires.chat:ChatAssembly.add
    Source: https://github.com/bytedance/deer-flow/pull/4085
    https://github.com/Porabuild/Poracode/pull/205
    """
    await _expect_same_answer(world, runtime, answer, answer.text)


class Where(TypedDict):
    filter: str


def find_orders(filter: Where) -> str:
    """Find the orders that match a filter."""
    return "Found."


async def _letter_by_letter(world: World, runtime: TurnDriver) -> None:
    world.provider.script(reply(call("lookup", {"query": "book 1100"}), pieces=22), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect_one_run(world, "lookup", query="book 1100")
    expect_answer(outcome)


async def _nested(world: World, runtime: TurnDriver) -> None:
    """Only an inner object can begin as the outer one does. Not every adapter can offer such a tool."""
    world.tools.add(find_orders)
    world.tools.returns("find_orders", "Found.")  # unsupported for a runtime that has only its own tools
    await world.restart()  # a first incarnation that cannot be set up would be an error
    whole, split = ({"filter": {"filter": text}} for text in ("late", "order 471"))
    orders = reply(call("find_orders", whole), pieces=1), reply(call("find_orders", split), pieces=3)
    world.provider.script(*orders, THEN_ANSWERS)
    outcome = await ending_of(world, runtime.run(PROMPT))
    if whole not in [run.arguments for run in world.journal.tool_calls()]:
        unsupported(
            "The runtime does not run a tool with nested arguments, even when they come in one piece."
        )
    expect_one_run(world, "find_orders", **split)
    expect_answer(outcome)


@contract(
    level="must", edition=2, cases={"letter-by-letter": _letter_by_letter, "begins-like-the-last": _nested}
)
async def repeats_in_arguments_are_kept(world: World, runtime: TurnDriver, play: Any) -> None:
    """A tool gets its arguments whole, also where a fragment equals the one before it, or begins with all
    the arguments so far.

    Incident: a fragment that overlapped the arguments so far was taken for a repeat, and tools ran on
    arguments with characters missing.
    Fix: append each fragment as it is.
    Reference: agentcontracts_reference.wires.chat:ChatAssembly._add_to_call
    Source: https://github.com/diegosouzapw/OmniRoute/pull/3762
    https://github.com/veryfront/veryfront-code/pull/1087
    https://github.com/NousResearch/hermes-agent/pull/35860
    """
    await play(world, runtime)


@contract(level="should")
async def slow_stream_is_not_killed(world: World, runtime: TurnDriver) -> None:
    """A stream that gives a token every 2 s for three minutes is asked for once, and read to its end.

    Incident: if the timeout covers the whole reply, the longest answers are cut, retried and paid for again,
    and never finish.
    Fix: time the silence between pieces of content, not the whole.
    Reference: agentcontracts_reference.provider:Provider._assemble
    """
    text = " ".join(f"word{number}" for number in range(90))
    world.provider.script(streamed(says(text, pieces=90), pause=2), THEN_ANSWERS)
    outcome = await play_turn(world, runtime)
    expect(world.journal.requests(), "requests").count(1)
    expect_answer(outcome, text)
