"""Three places to keep rows of bytes. Each offers re-entrant, exclusive, atomic transactions."""

import fcntl
import hashlib
import pickle
import sqlite3
import threading
from contextlib import contextmanager, nullcontext
from pathlib import Path


class Table:
    """Buffers a transaction's changes, and applies them only if it ends well."""

    def __init__(self):
        self.lock = threading.RLock()
        self.changes = None

    @contextmanager
    def transaction(self):
        with self.lock:
            if self.changes is not None:
                yield
                return
            self.changes = {}
            try:
                with self.exclusive():
                    yield
                    if self.changes:
                        self.apply(self.changes)
            finally:
                self.changes = None

    def exclusive(self):
        """Keep other instances out."""
        return nullcontext()

    def get(self, key):
        return self.changes[key] if key in self.changes else self.fetch(key)

    def put(self, key, value):
        """Set a row; None removes it."""
        self.changes[key] = value

    def load(self, key):
        row = self.get(key)
        return None if row is None else pickle.loads(row)

    def dump(self, key, value):
        self.put(key, pickle.dumps(value))


def digest(key):
    return hashlib.sha256(ascii(key).encode()).hexdigest()


class MemoryTable(Table):
    def __init__(self):
        super().__init__()
        self.rows = {}

    def fetch(self, key):
        return self.rows.get(key)

    def apply(self, changes):
        self.rows.update(changes)


class SqliteTable(Table):
    def __init__(self, directory):
        super().__init__()
        self.directory = Path(directory)
        self.db = sqlite3.connect(
            self.directory / "rows.db", isolation_level=None, check_same_thread=False
        )
        with locked(self.directory):
            self.db.execute("PRAGMA journal_mode = WAL")
            self.db.execute("PRAGMA synchronous = OFF")
            self.db.execute("CREATE TABLE IF NOT EXISTS rows (key TEXT PRIMARY KEY, value BLOB)")

    def __del__(self):
        self.db.close()

    def exclusive(self):
        return locked(self.directory)

    def fetch(self, key):
        found = self.db.execute("SELECT value FROM rows WHERE key = ?", [digest(key)]).fetchall()
        return found[0][0] if found else None

    def apply(self, changes):
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            rows = [(digest(key), value) for key, value in changes.items()]
            self.db.executemany("REPLACE INTO rows VALUES (?, ?)", rows)


class FileTable(Table):
    """One file a row. A journal, renamed into place, is the commit point."""

    def __init__(self, directory):
        super().__init__()
        self.directory = Path(directory)
        self.journal = self.directory / "journal"

    @contextmanager
    def exclusive(self):
        with locked(self.directory):
            if self.journal.exists():
                self.finish(pickle.loads(self.journal.read_bytes()))
            yield

    def fetch(self, key):
        path = self.directory / digest(key)
        return path.read_bytes() if path.exists() else None

    def apply(self, changes):
        draft = self.journal.with_suffix(".draft")
        draft.write_bytes(pickle.dumps(changes))
        draft.replace(self.journal)
        self.finish(changes)

    def finish(self, changes):
        for key, value in changes.items():
            self.write_row(self.directory / digest(key), value)
        self.journal.unlink(missing_ok=True)

    def write_row(self, path, value):
        if value is None:
            path.unlink(missing_ok=True)
        else:
            path.write_bytes(value)


@contextmanager
def locked(directory):
    with open(directory / "lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
