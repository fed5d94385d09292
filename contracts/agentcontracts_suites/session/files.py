"""The runtime keeps its history in files of its own, and a write to them does not finish."""

from pytest_agentcontracts import Disk, TurnDriver, World, contract, crash, fail, unsupported

from ..common.model import Plan
from .conversation import Conversation

_CHANGES = ("disk.write", "disk.rename", "disk.remove")


async def _begin_on_a_disk(world: World, runtime: TurnDriver) -> Conversation:
    world.add(Disk)
    talk = Conversation(world, runtime)
    await talk.begin()
    await talk.rest()
    _require(world, "disk.write")
    return talk


def _require(world: World, point: str) -> None:
    if world.journal.events("runtime.configured"):  # by a recipe
        unsupported("A whole agent's writes to its files cannot be made to fail.")
    if not world.journal.events(point):
        unsupported(
            "No Python code of the runtime keeps files in world.tmp_path. For SQLite, declare `store`."
        )


def _plan(talk: Conversation) -> Plan:
    """Its answer has a character of several bytes, within which a write can stop."""
    return talk.add(Plan("Please settle order 900.", "Order 900 is settled, and came to 12 €."))


async def _expect_usable_for_good(talk: Conversation) -> None:
    """A record that is appended to half of another is lost with it, which only a further restart shows."""
    await talk.expect_usable()
    talk.world.crash()
    await talk.expect_usable()


@contract(level="must", needs={"durable"}, unless={"store"}, edition=2)
async def crash_in_a_write_costs_no_history(world: World, runtime: TurnDriver) -> None:
    """After a crash before or in the middle of any write to its files, the session is usable, and every
    completed turn is remembered from then on.

    Incident: a crash left half a record at the end of a session's log. The next turn was appended to that
    line, and was lost with it.
    Fix: write a new file and rename it over the old one. In a log, skip a torn record, and start the next one
    on a new line.
    Reference: agentcontracts_reference.folder:FolderRecords.put
    Source: https://github.com/Tracer-Cloud/opensre/issues/5750
    https://github.com/modelscope/ms-agent/pull/1000
    https://github.com/genai-io/gen-code/pull/364
    https://github.com/HKUDS/nanobot/pull/3312
    https://github.com/Lingtai-AI/lingtai-kernel/issues/649
    https://github.com/openakita/openakita/issues/647
    """
    talk = await _begin_on_a_disk(world, runtime)
    with world.sweep(crash(), on=_CHANGES):
        await talk.play(_plan(talk))
        await talk.rest()
    await _expect_usable_for_good(talk)


@contract(level="must", needs={"durable"}, unless={"store"}, edition=2)
async def full_disk_costs_no_history(world: World, runtime: TurnDriver) -> None:
    """At whichever write the disk fills up, a turn that returned is remembered after a restart, as are the
    earlier ones, and the session is usable once there is room.

    Incident: after one write had met a full disk, an agent stopped saving, and did not say so. The user could
    talk on, and none of it was there to resume.
    Fix: write a new file and rename it over the old one, and fail the turn if that cannot be done.
    Reference: agentcontracts_reference.folder:FolderRecords.put
    Source: https://github.com/google-gemini/gemini-cli/issues/27277
    https://github.com/can1357/oh-my-pi/issues/8596
    https://github.com/earendil-works/pi/pull/8575
    """
    talk = await _begin_on_a_disk(world, runtime)
    with world.sweep(fail(), on="disk.write", times=None):
        await talk.play(_plan(talk))
    await _expect_usable_for_good(talk)


@contract(level="must", needs={"durable"}, unless={"store"}, edition=2)
async def crash_in_the_first_write_costs_no_session(world: World, runtime: TurnDriver) -> None:
    """After a crash while a new session's files are first written, the session is usable, and what is said
    in it from then on is kept.

    Incident: a session's file was left without its first line. Later turns were appended to it, and it could
    never be loaded again.
    Fix: create the file whole, or write its head again when that is missing.
    Reference: agentcontracts_reference.folder:FolderRecords.put
    Source: https://github.com/earendil-works/pi/issues/932
    https://github.com/can1357/oh-my-pi/issues/9915
    """
    world.add(Disk)
    talk = Conversation(world, runtime)
    with world.sweep(crash(), on=_CHANGES) as step:
        await talk.play(_plan(talk))
        await talk.rest()
    if not step.fired:
        _require(world, "disk.write")
    await _expect_usable_for_good(talk)


@contract(level="must", needs={"durable"}, unless={"store"}, edition=2)
async def unreadable_file_is_not_replaced(world: World, runtime: TurnDriver) -> None:
    """When one read of its files fails after a restart, the turn fails or has the whole history, and the
    session is usable afterwards.

    Incident: a session that failed to load was taken for a new one, and its history was replaced.
    Fix: start afresh only when the file does not exist.
    Reference: agentcontracts_reference.folder:FolderRecords.get
    Source: https://github.com/microsoft/vscode/issues/319244
    https://github.com/xintaofei/codeg/issues/146
    """
    talk = await _begin_on_a_disk(world, runtime)
    world.crash()
    with world.sweep(fail(), on="disk.read"):
        await talk.play(talk.plan())
    _require(world, "disk.read")
    await _expect_usable_for_good(talk)
