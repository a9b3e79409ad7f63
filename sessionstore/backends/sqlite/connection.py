"""One connection to a SQLite file, shared by a store's threads and safe across `fork`."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)

T = TypeVar("T")

_BUSY_WAIT = 0.05  # SQLite's own waits grow long; the engine's retries are quicker and fairer.
_files: "weakref.WeakSet[SqliteFile]" = weakref.WeakSet()
_registry = threading.Lock()
# Closing a descriptor drops this process's locks on the file, so nobody connects during a `touch`.
_creating = threading.Lock()
_held: list["SqliteFile"] = []


class SqliteFile:
    """Opens the file on first use, and runs one piece of work on it at a time.

    Queries take microseconds and there is only ever one writer, so more connections would only
    add waiting on SQLite's locks, and make each one's page cache stale.
    """

    def __init__(self, path: Path, prepare: Callable[[sqlite3.Connection, bool], bool]) -> None:
        """`prepare(connection, create)` says whether the schema is there."""
        self._path = path
        self._prepare = prepare
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._closed = False
        with _registry:
            _files.add(self)

    def run(self, work: Callable[[sqlite3.Connection], T], *, create: bool) -> T | None:
        """Do some work, or give None if there is no schema and `create` is not set."""
        with self._lock:
            try:
                connection = self._connection or self._connect(create)
                return None if connection is None else work(connection)
            except (sqlite3.Error, OSError) as error:
                problem = _classify(error, self._path)
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    self._disconnect()
        raise problem

    def _connect(self, create: bool) -> sqlite3.Connection | None:
        if self._closed:
            raise FailedPreconditionError("the store is closed")
        with _creating:
            if not self._path.exists():
                if not create:
                    return None
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                # SQLite would make it readable by all, and gives its journal the same mode.
                self._path.touch(mode=0o600)
        connection = sqlite3.connect(
            self._path, timeout=_BUSY_WAIT, isolation_level=None, check_same_thread=False
        )
        try:
            if self._prepare(connection, create):
                self._connection = connection
        finally:
            if self._connection is None:
                connection.close()
        return self._connection

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._disconnect()


def _classify(error: sqlite3.Error | OSError, path: Path) -> SessionStoreError:
    message = f"SQLite file {str(path)!r}: {error}"
    match getattr(error, "sqlite_errorcode", 0) & 0xFF:
        case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
            return UnavailableError(message)
        case sqlite3.SQLITE_IOERR:
            return UnavailableError(message, may_have_landed=True)
        case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
            return CorruptDataError(message)
        case _:
            return FailedPreconditionError(message)


# SQLite tracks its file locks for the whole process, and a child inherits that record but not the
# locks. It would then write to a log that the parent may delete. So no connection crosses a fork.
def _before_fork() -> None:
    _registry.acquire()
    for file in list(_files):
        file._lock.acquire()
        _held.append(file)
        file._disconnect()


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
