"""Where a runtime keeps its tasks: in the world's store, or in files of its own."""

from collections.abc import Callable

from pytest_agentcontracts import Disk, Event, StoreEvent, TypedEvent, World, fail, unsupported

from ..common.events import is_durable_write
from .driver import HoldDriver


class FileChange(TypedEvent, point=("disk.write", "disk.rename")):
    file: str


class Records:
    """Make it before the first call on the runtime."""

    def __init__(self, world: World, runtime: HoldDriver) -> None:
        self._world, self._in_files = world, "store" not in runtime.features
        if self._in_files:
            world.add(Disk)

    def require_seen(self) -> None:
        if self._in_files and not self._world.journal.events("disk.write"):
            unsupported(
                "The runtime's records are neither in world.store nor in files that Python code writes."
            )

    def fail_writes(self, when: Callable[[], object] = lambda: True) -> None:
        def is_due(event: Event) -> object:
            return (self._in_files or is_durable_write(event)) and when()

        point = "disk.write" if self._in_files else "store.*"
        self._world.inject(point, fail(), times=None, where=is_due, optional=True)

    def fail_a_read(self) -> None:
        self._world.inject("disk.read" if self._in_files else ("store.get", "store.keys"), fail())

    def damage(self, since: Event, damage: Callable[[bytes], bytes]) -> bool:
        """Damage what was written since the event or, if all was written ahead of it, the last write.

        True if some other record is intact.
        """
        values, writes = self._values(), self._writes()
        recent = [names for seq, names in writes if seq > since.seq] or [names for _, names in writes[-1:]]
        damaged = {name for names in recent for name in names} & values.keys()
        for name in sorted(damaged):
            if self._in_files:
                (self._world.tmp_path / name).write_bytes(damage(values[name]))
            else:
                self._world.store.damage(name, damage(values[name]))
        return bool(values.keys() - damaged)

    def _values(self) -> dict[str, bytes]:
        if not self._in_files:
            return dict(self._world.store.values)
        folder = self._world.tmp_path
        files = [file for file in folder.rglob("*") if file.is_file()]
        return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}

    def _writes(self) -> list[tuple[int, list[str]]]:
        journal = self._world.journal
        if self._in_files:
            return [(change.seq, [change.file]) for change in journal.events(FileChange) if change.applied]
        writes = journal.events(StoreEvent, where=lambda event: event.applied and is_durable_write(event))
        return [(write.seq, list(write.writes)) for write in writes]
