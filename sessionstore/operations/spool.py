"""Holds an import on disk, so that input of any size and order is checked, then grouped."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import Any

import zstandard

from sessionstore.contract.errors import InvalidArgumentError, SessionStoreError
from sessionstore.contract.models import SessionSnapshot, SnapshotInfo
from sessionstore.operations.documents import check_entry, decode_entry
from sessionstore.operations.history import History
from sessionstore.operations.sources import Item
from sessionstore.operations.strict_json import encode_json, same_json

_NAMED_ERRORS = 5

# Names are kept as JSON, since SQLite's text cannot hold a lone surrogate.
_SCHEMA = """
CREATE TABLE item (tenant, session, id, place, link, latest, data, UNIQUE (tenant, id));
CREATE INDEX by_session ON item (tenant, session);
"""


class Spool:
    """A temporary SQLite database, which the system removes even if this process is killed."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", check_same_thread=False)
        self._lock = Lock()
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        """Free the space."""
        self._db.close()

    def fill(self, items: Iterable[Item]) -> None:
        """Take in all items, or raise an error that names the broken ones."""
        errors: list[str] = []
        broken = 0
        for item in items:
            try:
                self._add(item)
            except SessionStoreError as error:
                broken += 1
                errors = [*errors, f"{item.where}: {error}"][:_NAMED_ERRORS]
        if broken > len(errors):
            errors.append(f"and {broken - len(errors)} more")
        if broken:
            raise InvalidArgumentError("nothing was imported: " + "; ".join(errors))

    def tenants(self) -> list[str | None]:
        """Give the tenants that the input names, and None if some of it names none."""
        return [json.loads(name) for (name,) in self._query("SELECT DISTINCT tenant FROM item")]

    def sessions(self, tenant: str | None) -> Iterator[str]:
        """Give a tenant's session ids."""
        sql = "SELECT session FROM item WHERE tenant = ? AND session > ? ORDER BY session LIMIT 1"
        name = ""
        while rows := self._query(sql, json.dumps(tenant), name):
            [(name,)] = rows
            yield json.loads(name)

    def history(self, tenant: str | None, session_id: str) -> History:
        """Give the shape of one session."""
        sql = "SELECT id, link, latest FROM item WHERE tenant = ? AND session = ?"
        rows = self._query(sql, json.dumps(tenant), json.dumps(session_id))
        infos = [SnapshotInfo.model_validate(json.loads(link)) for _, link, _ in rows]
        marked = {json.loads(snapshot_id) for snapshot_id, _, latest in rows if latest}
        leaves = [leaf for leaf in History(infos).leaves if leaf in marked]
        return History(infos, leaves[-1] if leaves else None)

    def snapshot(self, tenant: str | None, snapshot_id: str) -> SessionSnapshot[Any]:
        """Give one snapshot."""
        return decode_entry(zstandard.decompress(self._get("data", tenant, snapshot_id))).snapshot

    def place(self, tenant: str | None, snapshot_id: str) -> str:
        """Say which line or file held a snapshot."""
        return str(json.loads(self._get("place", tenant, snapshot_id)))

    def _add(self, item: Item) -> None:
        entry = decode_entry(item.data)
        check_entry(entry)
        snapshot, tenant = entry.snapshot, item.tenant if entry.tenant is None else entry.tenant
        snapshot_id = str(snapshot.snapshot_id)
        link = {
            "snapshotId": snapshot_id,
            "parentId": snapshot.parent_id,
            "createdAt": snapshot.created_at,
        }
        names = map(json.dumps, (tenant, snapshot.session_id, snapshot_id, item.where))
        latest = entry.latest or snapshot_id in item.latest
        row = (encode_json(link), latest, self._compressor.compress(item.data))
        sql = "INSERT OR IGNORE INTO item VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING 1"
        if self._query(sql, *names, *row):
            return
        if not same_json(snapshot, self.snapshot(tenant, snapshot_id)):
            place = self.place(tenant, snapshot_id)
            raise InvalidArgumentError(f"snapshot {snapshot_id!r} is different at {place}")

    def _get(self, column: str, tenant: str | None, snapshot_id: str) -> Any:
        sql = f"SELECT {column} FROM item WHERE tenant = ? AND id = ?"
        return self._query(sql, json.dumps(tenant), json.dumps(snapshot_id))[0][0]

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise OSError(f"cannot hold the import in a temporary file: {error}") from None


class SpooledSession:
    """One session of an import. Each of its snapshots is whole, and it has no expiry."""

    expires: float | None = None

    def __init__(self, spool: Spool, tenant: str | None, session_id: str) -> None:
        self._spool = spool
        self._tenant = tenant
        self.history = spool.history(tenant, session_id)

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any]:
        return self._spool.snapshot(self._tenant, snapshot_id)

    def growth(self, snapshot_id: str) -> None:
        return None

    def place(self, snapshot_id: str) -> str:
        return self._spool.place(self._tenant, snapshot_id)
