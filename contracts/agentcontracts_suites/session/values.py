"""The values that a runtime has stored, in `world.store` or in SQLite's files, for a contract to damage."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pytest_agentcontracts import StoreEvent, World, inconclusive, unsupported

Damage = Callable[[bytes], bytes]


@dataclass(frozen=True)
class Cell:
    file: Path
    table: str
    column: str
    type: str
    value: bytes


def damage_the_last(world: World, damage: Damage, holding: str) -> tuple[str, bytes]:
    """After a crash. Gives the value's name and its new bytes. In SQLite it is one that has this text."""
    events = [event for event in world.journal.events(StoreEvent) if event.applied]
    written = [key for event in events for key in event.writes if key in world.store.values]
    if written:
        world.store.damage(written[-1], damaged := damage(world.store.values[written[-1]]))
        return repr(written[-1]), damaged
    databases = {event.data["real"] for event in events if "real" in event.data}
    if not databases:
        inconclusive("The driver declares 'store', but the runtime has put nothing into world.store.")
    if "SQLite" not in databases:
        unsupported("It damages a stored value, which is never done on a database server.")
    cells = [cell for cell in _cells(world) if holding.encode() in cell.value]
    for event in reversed(world.journal.events("store.put")):
        words = re.findall(r"\w+", event.data["key"].lower())
        if found := [cell for cell in cells if cell.table.lower() in words]:
            return _replace(world, found[-1], damage(found[-1].value))
    return unsupported("It damages the value with the last answer, and none in SQLite has it as plain text.")


def stored_values(world: World) -> list[bytes]:
    """After a crash."""
    return [*world.store.values.values(), *(cell.value for cell in _cells(world))]


def _quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def _cells(world: World) -> Iterator[Cell]:
    """It connects past `sqlite3.connect`, which is the runtime's way to the points."""
    if not world.journal.events("store.*", where=lambda event: event.data.get("real") == "SQLite"):
        return
    files = [one for one in sorted(world.tmp_path.rglob("*")) if one.is_file()]
    for file in [one for one in files if one.read_bytes().startswith(b"SQLite format 3\0")]:
        with closing(sqlite3.Connection(file)) as database:
            columns = database.execute(
                "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c "
                "WHERE t.type = 'table' AND t.rootpage > 0"
            )
            for table, column in columns.fetchall():
                name = _quoted(column)
                rows = f"SELECT typeof({name}), CAST({name} AS BLOB) FROM {_quoted(table)} NOT INDEXED"
                yield from (Cell(file, table, column, *row) for row in database.execute(rows) if row[1])


def _replace(world: World, cell: Cell, damaged: bytes) -> tuple[str, bytes]:
    name, column = f"{cell.table}.{cell.column}", _quoted(cell.column)
    update = (
        f"UPDATE {_quoted(cell.table)} SET {column} = CAST(? AS {cell.type}) WHERE CAST({column} AS BLOB) = ?"
    )
    try:
        with closing(sqlite3.Connection(cell.file)) as database, database:
            database.execute(update, (damaged, cell.value))
    except sqlite3.Error as error:
        unsupported(f"SQLite does not let {name} be damaged: {error}.")
    world.note("store.damaged", f"the last value of {name} is now damaged", key=name, value=damaged)
    return f"the value of {name}", damaged
