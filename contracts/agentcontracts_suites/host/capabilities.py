"""What a connection is offered, and which events it gets."""

from pytest_agentcontracts import World, attempt, check, contract, expect

from .driver import HostDriver
from .engine import Run
from .journal import Send
from .shapes import value_of
from .steps import Setup, digest
from .vocabulary import TOOL_ACTIVITY, HostSettings

_UPLOAD_OPERATIONS = ("begin", "append", "finish", "discard")


async def _use_tool(setup: Setup, run: Run, tool: str) -> None:
    await setup.engine.start_tool(run, tool)
    await setup.engine.end_tool(run)
    await setup.pause()


def _heard_of(setup: Setup, connection: str, tool: str) -> None:
    heard = [line for line in setup.transport.delivered(connection, "tool") if tool in line.event.text]
    expect(heard, f"events about the tool {tool!r} on {connection}").at_least(1)


@contract(level="must", needs={"capabilities"})
async def replay_capabilities_apply_at_once(world: World, runtime: HostDriver) -> None:
    """The capabilities that a replay request names apply to the replay and to live events, with no hello.

    Incident: a client can send its hello and its replay request together. If the replay is handled first, it
    shows a session with no tool activity, as if the agent had done nothing.
    Fix: record the capabilities from whichever frame names them, before answering it.
    Reference: agentcontracts_reference.host.connections:Connections.replay
    """
    setup = await Setup.open(world, runtime)
    _, run = await setup.running()
    await _use_tool(setup, run, "grep")
    late = await setup.connect(hello=False)
    past = await value_of(runtime.replay(late, (TOOL_ACTIVITY,)))
    check(
        any(event.kind == "tool" and "grep" in event.text for event in past),
        expected="the replay has the event about the tool 'grep'",
        observed=f"it has {[event.kind for event in past]}",
    )
    await _use_tool(setup, run, "shell")
    _heard_of(setup, late, "shell")


@contract(level="must", needs={"capabilities"})
async def capabilities_only_grow(world: World, runtime: HostDriver) -> None:
    """A hello that is handled late, and names fewer capabilities, takes none away.

    Incident: a late hello can overwrite what the replay request has named, and tool activity stops mid-run.
    Fix: add to a connection's capabilities; never assign them.
    Reference: agentcontracts_reference.host.connections:Connections.grant
    """
    setup = await Setup.open(world, runtime)
    _, run = await setup.running()
    late = await setup.connect(hello=False)
    await value_of(runtime.replay(late, (TOOL_ACTIVITY,)))
    await value_of(runtime.hello(late, ()))
    await _use_tool(setup, run, "shell")
    _heard_of(setup, late, "shell")


@contract(level="must", needs={"capabilities"})
async def gated_events_need_the_capability(world: World, runtime: HostDriver) -> None:
    """A gated event goes, live or in a replay, only to connections that named its capability.

    Incident: if a new kind of event goes to every client, the older ones drop the connection on it.
    Fix: filter by connection, with one test for live events and for replays.
    Reference: agentcontracts_reference.host.connections:Connections.publish
    """
    setup = await Setup.open(world, runtime)
    capable = await setup.connect(TOOL_ACTIVITY)
    _, run = await setup.running()
    await _use_tool(setup, run, "shell")
    _heard_of(setup, capable, "shell")
    expect(
        setup.transport.delivered(setup.owner, "tool"), "tool events to a client that named nothing"
    ).none()
    past = await value_of(runtime.replay(setup.owner, ()))
    expect([event.kind for event in past], "that client's replay").lacks("tool")


@contract(level="must", needs={"capabilities"}, cases=("hello", "replay"))
async def closed_connection_stays_closed(world: World, runtime: HostDriver, case: str) -> None:
    """A frame that is handled after its connection's close does not bring the connection back.

    Incident: late capabilities can make a new entry for a dead socket. No second close comes, so the host
    sends every event to it for the life of the process.
    Fix: only a connect makes an entry.
    Reference: agentcontracts_reference.host.connections:Connections.require
    """
    setup = await Setup.open(world, runtime)
    dead = await setup.connect(hello=False)
    await setup.disconnect(dead)
    frame = runtime.hello if case == "hello" else runtime.replay
    late = await attempt(frame(dead, (TOOL_ACTIVITY,)))
    _, run = await setup.running()
    await _use_tool(setup, run, "shell")
    sends = world.journal.events(Send, where=lambda e: e.connection == dead, after=late.event)
    expect(sends, "events sent to the closed connection").none()


@contract(
    level="must",
    needs={"uploads"},
    cases={"no-liveness": HostSettings(liveness=False), "no-proof": HostSettings(settlement_proof=False)},
)
async def uploads_need_ownership_proof(world: World, runtime: HostDriver, case: HostSettings) -> None:
    """A host that cannot learn of a close, or of a run's settlement, offers no uploads.

    Incident: on such a transport the host can take uploads that it can never give back, until the quota is
    gone for every session of the process.
    Fix: list the upload operations, and serve them, only if both proofs are there.
    Reference: agentcontracts_reference.host.host:Host.hello
    """
    setup = await Setup.open(world, runtime, case)
    listed = await value_of(runtime.hello(await setup.connect(hello=False), ()))
    expect([name for name in listed if name in _UPLOAD_OPERATIONS], "the upload operations listed").equals([])
    image = setup.new_image()
    begin = runtime.begin(setup.owner, image.media_type, len(image.data), digest(image))
    await setup.refuses(begin, "begin", "unsupported")
