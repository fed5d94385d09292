"""Where a runtime keeps its tasks: in the world's store, or in files of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from pytest_agentcontracts import Disk, Event, StoreEvent, TypedEvent, World, fail, unsupported

from ..common.events import is_durable_write
from .driver import HoldDriver


class FileChange(TypedEvent, point=("disk.write", "disk.rename")):
    file: str


class Records(ABC):
    """The faults that a contract can put on a runtime's records, wherever those are."""

    def __init__(self, world: World) -> None:
        self._world = world

    @abstractmethod
    def require_seen(self) -> None:
        """End as unsupported if the records are out of a fault's reach."""

    @abstractmethod
    def fail_writes(self, when: Callable[[], object] = lambda: True) -> None:
        """Fail every write that would last, whenever `when()` is true."""

    @abstractmethod
    def fail_a_read(self) -> None:
        """Fail the next read."""

    def damage(self, since: Event, damage: Callable[[bytes], bytes]) -> bool:
        """Damage what was written since the event or, if all was written ahead of it, the last write.

        True if some other record is intact.
        """
        values, writes = self._values(), self._writes()
        recent = [names for seq, names in writes if seq > since.seq] or [names for _, names in writes[-1:]]
        damaged = {name for names in recent for name in names} & values.keys()
        for name in sorted(damaged):
            self._overwrite(name, damage(values[name]))
        return bool(values.keys() - damaged)

    @abstractmethod
    def _values(self) -> dict[str, bytes]:
        """Each record, by its name."""

    @abstractmethod
    def _writes(self) -> list[tuple[int, list[str]]]:
        """For each write that took effect, its place in the journal and the names that it changed."""

    @abstractmethod
    def _overwrite(self, name: str, value: bytes) -> None:
        """Replace a record behind the runtime's back."""


class InTheStore(Records):
    def require_seen(self) -> None:
        """Every operation of the store is a point."""

    def fail_writes(self, when: Callable[[], object] = lambda: True) -> None:
        self._world.inject(
            "store.*", fail(), times=None, where=lambda line: is_durable_write(line) and when(), optional=True
        )

    def fail_a_read(self) -> None:
        self._world.inject(("store.get", "store.keys"), fail())

    def _values(self) -> dict[str, bytes]:
        return dict(self._world.store.values)

    def _writes(self) -> list[tuple[int, list[str]]]:
        writes = self._world.journal.events(StoreEvent, where=is_durable_write)
        return [(write.seq, list(write.writes)) for write in writes if write.applied]

    def _overwrite(self, name: str, value: bytes) -> None:
        self._world.store.damage(name, value)


class InFiles(Records):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        world.add(Disk)

    def require_seen(self) -> None:
        if not self._world.journal.events("disk.write"):
            unsupported(
                "The runtime's records are neither in world.store nor in files that Python code writes."
            )

    def fail_writes(self, when: Callable[[], object] = lambda: True) -> None:
        self._world.inject("disk.write", fail(), times=None, where=lambda _: when(), optional=True)

    def fail_a_read(self) -> None:
        self._world.inject("disk.read", fail())

    def _values(self) -> dict[str, bytes]:
        folder = self._world.tmp_path
        files = [file for file in folder.rglob("*") if file.is_file()]
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    def _writes(self) -> list[tuple[int, list[str]]]:
        changes = self._world.journal.events(FileChange)
        return [(change.seq, [change.file]) for change in changes if change.applied]

    def _overwrite(self, name: str, value: bytes) -> None:
        (self._world.tmp_path / name).write_bytes(value)


def records_of(world: World, runtime: HoldDriver) -> Records:
    """Call it before the first call on the runtime, so that the first file is watched too."""
    return InTheStore(world) if "store" in runtime.features else InFiles(world)
