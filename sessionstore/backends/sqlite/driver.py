"""SQLite: one table, and one synced commit for all the writes that are waiting."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from sessionstore.backends.errors import missing, other_shape
from sessionstore.backends.paging import PAGE, paged
from sessionstore.backends.sqlite.connection import SqliteFile
from sessionstore.contract.errors import InvalidArgumentError, SessionStoreError, UnavailableError
from sessionstore.core.batches import batches
from sessionstore.core.signals import Emit, Signals
from sessionstore.engine.driver import (
    Delete,
    Driver,
    Expect,
    Key,
    Op,
    Record,
    Stamp,
    is_conditional,
    is_stamped,
)

T = TypeVar("T")

_COLUMNS = ["pk", "id", "version", "data"]
_KEYS_A_QUERY = 500
_POLL = 0.02
_PAST_ANY_KEY = "~"


@dataclass(eq=False)
class _Write:
    ops: Sequence[Op]
    led_by: int | None = None
    """The identity of the write whose thread took this one from the queue."""
    applied: bool | None = None


class SqliteDriver(Driver):
    """One table, in write-ahead-log mode, with every commit synced."""

    atomic = True

    def __init__(self, path: Path, table_name: str, may_create: bool) -> None:
        if not isinstance(table_name, str) or not re.fullmatch(r"[^\0\ud800-\udfff]+", table_name):
            raise InvalidArgumentError("table_name must be a non-empty string without NUL")
        self._path = path
        self._name = table_name
        self._table = '"' + table_name.replace('"', '""') + '"'
        self._may_create = may_create
        self._file = SqliteFile(path, self._prepare)
        self._signals = Signals(self._listen)
        self._queue: list[_Write] = []
        self._queueing = threading.Lock()

    def describe_schema(self) -> str:
        return (
            f"CREATE TABLE IF NOT EXISTS {self._table} (\n"
            "    pk TEXT NOT NULL,\n"
            "    id TEXT NOT NULL,\n"
            "    version INTEGER NOT NULL,\n"
            "    data BLOB NOT NULL,\n"
            "    PRIMARY KEY (pk, id)\n"
            ");"
        )

    def _prepare(self, connection: sqlite3.Connection, create: bool) -> bool:
        columns = [row[1] for row in connection.execute(f"PRAGMA table_info({self._table})")]
        if columns and columns != _COLUMNS:
            raise other_shape(f"table {self._name!r}", ", ".join(_COLUMNS), "table_name")
        if not columns and not create:
            return False
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_mode = WAL")
        if not columns:
            connection.execute(self.describe_schema())
        return True

    def create_schema(self) -> None:
        self._file.run(lambda connection: None, create=True)

    def _run(self, work: Callable[[sqlite3.Connection], T], writing: bool = False) -> T | None:
        result = self._file.run(work, create=writing and self._may_create)
        if result is None and not self._may_create:
            raise missing(f"SQLite table {self._name!r} in {str(self._path)!r}")
        return result

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        def work(connection: sqlite3.Connection) -> dict[tuple[str, str], Record]:
            found = {}
            for partition, group in groupby(keys, lambda key: key.partition):
                for names in batches((key.name for key in group), _KEYS_A_QUERY):
                    query = (
                        f"SELECT id, CAST(data AS BLOB), version FROM {self._table} "
                        f"WHERE pk = ? AND id IN (?{',?' * (len(names) - 1)})"
                    )
                    for name, data, version in connection.execute(query, (partition, *names)):
                        found[partition, name] = Record(data, version)
            return found

        return list(map((self._run(work) or {}).get, keys))

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        """Queue the write. Whoever has the connection next commits all that are queued, at once."""
        mine = _Write(ops)
        with self._queueing:
            self._queue.append(mine)
        try:
            self._run(lambda connection: mine.led_by or self._commit(connection, mine), True)
        except BaseException as error:
            with self._queueing:
                if mine.led_by is None:
                    self._queue.remove(mine)
            if mine.led_by in (None, id(mine)) or not isinstance(error, SessionStoreError):
                raise
        if mine.applied is None:
            raise UnavailableError("a commit shared with another write failed", True)
        return [getattr(op, "version", None) for op in ops] if mine.applied else None

    def _commit(self, connection: sqlite3.Connection, leader: _Write) -> bool:
        connection.execute("BEGIN IMMEDIATE")
        try:
            with self._queueing:
                writes, self._queue = self._queue, []
                for write in writes:
                    write.led_by = id(leader)
            outcomes = [self._apply_all(connection, write.ops) for write in writes]
            connection.commit()
        finally:
            connection.rollback()
        for write, applied in zip(writes, outcomes, strict=True):
            write.applied = applied
        return True

    def _apply_all(self, connection: sqlite3.Connection, ops: Sequence[Op]) -> bool:
        connection.execute("SAVEPOINT write")
        if not (applied := all(self._apply(connection, op) for op in ops)):
            connection.execute("ROLLBACK TO write")
        return applied

    def _apply(self, connection: sqlite3.Connection, op: Op) -> bool:
        table, where = self._table, "WHERE pk = ? AND id = ?"
        values: tuple[object, ...]
        if isinstance(op, Delete):
            query, values = f"DELETE FROM {table} {where}", op.key
        elif isinstance(op.expect, Expect):
            otherwise = "IGNORE" if op.expect is Expect.ABSENT else "REPLACE"
            query = f"INSERT OR {otherwise} INTO {table} VALUES (?, ?, ?, ?)"
            values = (*op.key, op.version, op.data)
        else:
            query = f"UPDATE {table} SET version = ?, data = ? {where}"
            values = (op.version, op.data, *op.key)
        if is_stamped(op):
            query, values = query + " AND version = ?", (*values, op.expect)
        return connection.execute(query, values).rowcount == 1 or not is_conditional(op)

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self._between(Key(partition, start), Key(partition, start + _PAST_ANY_KEY))

    def survey(self, start: str) -> Iterator[Key]:
        return self._between(Key(start, ""), Key(start + _PAST_ANY_KEY, ""))

    def _between(self, first: Key, end: Key) -> Iterator[Key]:
        query = (
            f"SELECT pk, id FROM {self._table} WHERE (pk, id) >= (?, ?) AND (pk, id) < (?, ?) "
            f"ORDER BY pk, id LIMIT {PAGE}"
        )

        def page(start: Key) -> list[Key]:
            rows = self._run(
                lambda connection: connection.execute(query, (*start, *end)).fetchall()
            )
            return list(map(Key._make, rows or ()))

        return paged(page, first)

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None]:
        return self._signals.subscribe(key.partition, wake)

    def _listen(self, emit: Emit, stop: threading.Event) -> None:
        """Poll the counter that SQLite moves whenever another connection commits."""
        seen = None
        while not stop.wait(_POLL):
            now = self._run(lambda c: (id(c), c.execute("PRAGMA data_version").fetchone()))
            if now != seen:
                seen = now
                emit(None)

    def after_fork(self) -> None:
        self._signals.after_fork()
        self._queue, self._queueing = [], threading.Lock()

    def close(self) -> None:
        self._file.close()
