"""What only the SQLite store promises: shared commits, and living beside other tables."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sessionstore import (
    CorruptDataError,
    FailedPreconditionError,
    SqliteSessionStore,
    UnavailableError,
)
from sessionstore.engine.driver import Expect, Key, Put
from tests.stores.helpers import say


def queue_up(driver, pool, writes):
    """Start writes while the connection is held, so that they share the next commit."""
    with driver._file._lock:
        futures = [pool.submit(driver.write, ops) for ops in writes]
        while len(driver._queue) < len(writes):
            time.sleep(0.001)
    return futures


def test_writes_that_share_a_commit_succeed_and_fail_apart(tmp_path):
    def put(name):
        return Put(Key("p", name), b"data", Expect.ABSENT, 1)

    with SqliteSessionStore(tmp_path / "s.db") as store, ThreadPoolExecutor(3) as pool:
        store.driver.write([put("taken")])
        writes = [[put("a")], [put("b"), put("taken")], [put("c")]]
        assert [f.result() for f in queue_up(store.driver, pool, writes)] == [[1], None, [1]]
        assert [key.name for key in store.driver.scan("p")] == ["a", "c", "taken"]


def test_a_failed_shared_commit_acknowledges_nothing(tmp_path):
    with SqliteSessionStore(tmp_path / "s.db") as store, ThreadPoolExecutor(2) as pool:
        store.create_schema()
        writes = [[Put(Key("p", n), d, Expect.ANYTHING, 1)] for n, d in (("a", b""), ("b", None))]
        errors = {type(f.exception()) for f in queue_up(store.driver, pool, writes)}
        assert errors == {FailedPreconditionError, UnavailableError}
        assert list(store.driver.scan("p")) == []


def test_a_write_that_gave_up_on_a_locked_file_never_lands(tmp_path):
    path = tmp_path / "s.db"
    with SqliteSessionStore(path, timeout=0.1) as store, closing(sqlite3.connect(path)) as other:
        store.append("s", say("a"))
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(UnavailableError, match="nothing was written"):
            store.append("s", say("refused"))
        other.rollback()
        store.append("s", say("b"))
        assert store.get_messages("s") == say("a", "b")


def test_other_tables_and_other_files(tmp_path):
    path = tmp_path / "s.db"
    with closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE genkit_sessions (id, doc)")
    with SqliteSessionStore(path) as store, pytest.raises(FailedPreconditionError, match="shape"):
        store.get_messages("s")
    with SqliteSessionStore(path, table_name='a "b"; --') as store:
        store.append("s", say("a"))
        assert store.get_messages("s") == say("a")
    path.write_text("This is not a database, whatever its name says." * 10)
    with SqliteSessionStore(path) as store, pytest.raises(CorruptDataError):
        store.get_messages("s")
