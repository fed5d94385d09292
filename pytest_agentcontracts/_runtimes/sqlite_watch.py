"""The runtime's end of ``Sqlite``: each statement on a file in ``world.tmp_path`` passes a point.

aiosqlite, SQLAlchemy, Django and the frameworks' stores all connect through ``sqlite3.connect``.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

from .._clock.managed import current
from .._clock.patching import patched
from .._services.upstreams.sql import bare, operation_of
from .view import RuntimeWorld

_connect: Callable[..., sqlite3.Connection] = sqlite3.connect
_FACTORY = 4  # its place among the arguments that follow the database

_watches: list[SqliteWatch] = []
_stand_ins = contextlib.ExitStack()


class SqliteWatch:
    """One incarnation's."""

    def __init__(self, world: RuntimeWorld) -> None:
        self.world = world
        if not _watches:
            modules = [one for one in list(sys.modules.values()) if type(one) is type(sys)]
            holders = [one for one in modules if vars(one).get("connect") is _connect]
            _stand_ins.enter_context(patched((one, "connect", _watched_connect) for one in holders))
        _watches.append(self)

    def close(self) -> None:
        _watches.remove(self)
        if not _watches:
            _stand_ins.close()


@functools.wraps(_connect)
def _watched_connect(database: Any, *args: Any, **kwargs: Any) -> Any:
    name = os.fsdecode(database)
    path = Path(os.path.realpath(unquote(urlsplit(name).path) if name.startswith("file:") else name))
    factory = args[_FACTORY] if len(args) > _FACTORY else kwargs.get("factory", sqlite3.Connection)
    if _watches and isinstance(factory, type) and not current().is_harness:
        world = _watches[-1].world
        if world.tmp_path.resolve() in path.parents and "mode=memory" not in name:
            factory = type(factory.__name__, (_mixed(factory, _Connection),), {"points": world.sqlite.sync})
    if len(args) > _FACTORY:
        return _connect(database, *args[:_FACTORY], factory, *args[_FACTORY + 1 :], **kwargs)
    return _connect(database, *args, **kwargs | {"factory": factory})


@functools.cache
def _mixed(theirs: type, ours: type) -> type:
    """A subclass of the runtime's comes first, so that a retry in it meets the point each time."""
    if issubclass(ours, theirs) or issubclass(theirs, ours):
        return ours if issubclass(ours, theirs) else theirs
    return type(theirs.__name__, (theirs, ours), {})


class _Cursor(sqlite3.Cursor):
    connection: _Connection

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        with self.connection.passing(sql):
            return super().execute(sql, parameters)

    def executemany(self, sql: str, rows: Any, /) -> Any:
        with self.connection.passing(sql):
            return super().executemany(sql, rows)

    def executescript(self, sql: str, /) -> Any:
        with self.connection.passing(sql, is_script=True):
            return super().executescript(sql)


class _Connection(sqlite3.Connection):
    points: Any
    _has_written = False

    def cursor(self, factory: Callable[..., Any] = sqlite3.Cursor) -> Any:  # type: ignore[override]
        return super().cursor(_mixed(factory, _Cursor) if isinstance(factory, type) else factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return _Connection.cursor(self).execute(sql, parameters)

    def executemany(self, sql: str, rows: Any, /) -> Any:
        return _Connection.cursor(self).executemany(sql, rows)

    def executescript(self, sql: str, /) -> Any:
        return _Connection.cursor(self).executescript(sql)

    def commit(self) -> None:
        with self.passing("COMMIT") if self.in_transaction else contextlib.nullcontext():
            super().commit()

    def __exit__(self, kind: Any, error: Any, trace: Any, /) -> Literal[False]:
        with self.passing("COMMIT") if self.in_transaction and kind is None else contextlib.nullcontext():
            return super().__exit__(kind, error, trace)

    @contextlib.contextmanager
    def passing(self, sql: str, *, is_script: bool = False) -> Iterator[None]:
        statements = bare(sql).split(";") if isinstance(sql, str) else []
        # A trigger's body holds statements that do not run now.
        found = {operation_of(one.strip()) for one in statements if not _makes_a_trigger(statements)}
        if (kind := next((one for one in ("put", "commit", "get", "begin") if one in found), None)) is None:
            yield
            return
        self._has_written &= self.in_transaction
        begins_one = self.isolation_level is not None and not statements[0].startswith("WITH")
        is_pending = self.in_transaction or (begins_one and getattr(self, "autocommit", None) is not True)
        durable = self._has_written if kind == "commit" else kind == "put" and (is_script or not is_pending)
        try:
            number = self.points.enter(kind, sql, durable)
        except sqlite3.OperationalError:
            if kind == "commit":  # as SQLite does after an I/O error
                sqlite3.Connection.rollback(self)
            raise
        try:
            yield
        except Exception as error:
            self.points.leave(number, str(error))
            raise
        self._has_written = kind != "commit" and (self._has_written or kind == "put")
        self.points.leave(number, None)


def _makes_a_trigger(statements: list[str]) -> bool:
    return any(one.lstrip().startswith("CREATE") and " TRIGGER " in one for one in statements)
