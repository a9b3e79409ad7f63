"""One session as the engine holds it: a root, and the next root in the making."""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from sessionstore.contract.models import JsonObject, SessionState, SnapshotInfo, SnapshotStatus
from sessionstore.contract.values import check_size, utf8
from sessionstore.core.shapes import build
from sessionstore.core.storage import UNSET, Session, Unset
from sessionstore.engine import keys, tree
from sessionstore.engine.content import MESSAGES, Content
from sessionstore.engine.index import Index
from sessionstore.engine.objects import Objects, Ref
from sessionstore.engine.records import Body, Entry, Root
from sessionstore.engine.roots import Stored

_STATUSES = {status.value: status for status in SnapshotStatus}
_MOST_AWAITED = 256
_DEBT_A_RELEASE = 256
_DEBT_A_SNAPSHOT = 128  # Collecting reads every entry, so it waits longer in a longer session.
_LEAST_DEBT = 4096
_EMPTY = Body()


def _time(text: str | None) -> datetime | None:
    return None if text is None else datetime.fromisoformat(text)


def _text(time: datetime | None) -> str | None:
    return None if time is None else time.isoformat()


def _mark(snapshot_id: str) -> int:
    return zlib.crc32(utf8(snapshot_id))


class EngineSession(Session[Entry]):
    """Reads through `stored`, and gathers changes for `next_root`."""

    def __init__(
        self, tenant: str, session_id: str, stored: Stored, objects: Objects, size_limit: int
    ) -> None:
        root = stored.root
        self.tenant = tenant
        self.scope = keys.scope_of(tenant)
        self.id = session_id
        self.stored = stored
        self.objects = objects
        self.latest = root.latest
        self.expires = root.expires
        self.index = Index(objects, root)
        self.content = Content(objects, root.logs, size_limit)
        self.created: Entry | None = None
        self.written = False
        """Whether a snapshot was saved, as opposed to upkeep. Only that renews the TTL."""
        self.notify = False
        self.scrub = False
        self._count = root.snapshots
        self._may_branch = root.may_branch
        self._awaited = root.awaited
        self._litter = root.litter
        self._debt = root.debt

    def find(self, snapshot_id: str) -> Entry | None:
        if self.latest is not None and self.latest.id == snapshot_id:
            return self.latest
        return self.index.find(snapshot_id)

    def find_cheaply(self, snapshot_id: str) -> Entry | None:
        return self.index.find_recent(snapshot_id)

    def find_again(self, node: Entry) -> Entry | None:
        entry = self.index.born_at(node.born)
        return entry if entry and entry.id == node.id else None

    def nodes(self) -> Sequence[Entry]:
        return self.index.all()

    def may_branch(self) -> bool:
        return self._may_branch

    def has_child(self, snapshot_id: str) -> bool:
        possible = self._awaited is None or _mark(snapshot_id) in self._awaited
        return possible and super().has_child(snapshot_id)

    def info(self, node: Entry) -> SnapshotInfo:
        details = self.content.read_pairs(node.details) or {}
        fields = {
            "snapshot_id": node.id,
            "session_id": self.id,
            "parent_id": node.parent,
            "created_at": _time(node.created),
            "updated_at": _time(node.updated),
            "heartbeat_at": _time(node.heartbeat),
            "status": _STATUSES[node.status],
            "finish_reason": node.finish_reason,
            "error": details.pop("error", None),
        }
        return build(SnapshotInfo, fields, details)

    def state(self, node: Entry, last: int | None = None) -> SessionState[Any] | None:
        if node.body is None:
            return None
        return self.content.read_state(Body._make(node.body), self.id, last)

    def messages(self, node: Entry, last: int | None) -> list[JsonObject]:
        return self.content.read_list(MESSAGES, node.body[0] if node.body else (), last)

    def growth(self, base: Entry, node: Entry) -> tuple[list[JsonObject], list[Any]] | None:
        if base.body is None or node.body is None:
            return None
        return self.content.read_growth(Body._make(base.body), Body._make(node.body))

    def add(self, info: SnapshotInfo, state: SessionState[Any] | None) -> Entry:
        parent = self.find(info.parent_id) if info.parent_id else None
        if info.parent_id and parent is None:
            self._await([info.parent_id])
        return self._create(info, self._body(state, [parent]))

    def extend(
        self,
        info: SnapshotInfo,
        base: Entry | None,
        messages: list[JsonObject],
        update_custom: Callable[[Any], Any] | None,
    ) -> Entry:
        body = Body._make(base.body) if base and base.body else _EMPTY
        return self._create(info, self.content.extend_state(body, messages, update_custom))

    def replace(
        self, node: Entry, info: SnapshotInfo, state: SessionState[Any] | Unset | None
    ) -> Entry:
        body = node.body if state is UNSET else self._body(state, self._kin(node))
        entry = self._entry(info, node.born, body, node)
        self.index.change({node.born: entry})
        if (node.body and node.body != body) or node.details != entry.details:
            self._debt += _DEBT_A_RELEASE
        self.changed = self.written = True
        self.notify = entry.status != node.status
        return entry

    def remove(self, nodes: Sequence[Entry], *, scrub: bool = False) -> None:
        self.index.change(dict.fromkeys(node.born for node in nodes))
        self._count -= len(nodes)
        self._debt += _DEBT_A_RELEASE * len(nodes)
        self._litter += self.locators(nodes)
        remaining = self.index.all()
        present = {entry.id for entry in remaining}
        self._awaited = ()
        self._await(e.parent for e in remaining if e.parent and e.parent not in present)
        self.changed, self.scrub = True, scrub

    def locators(self, nodes: Iterable[Entry]) -> tuple[tuple[bytes, int], ...]:
        """The digest and birth by which each snapshot's locator is known."""
        found = ((keys.locator_key(self.scope, node.id), node.born) for node in nodes)
        return tuple((keys.digest_of(key.partition), born) for key, born in found)

    def _kin(self, node: Entry) -> Iterator[Entry | None]:
        yield node
        yield self.find(node.parent) if node.parent else None

    def _body(self, state: SessionState[Any] | None, kin: Iterable[Entry | None]) -> Body | None:
        """Store a state, sharing with the nearest of kin that has one, else a recent snapshot."""
        if state is None:
            return None
        for group in (kin, reversed(self.index.recent)):
            for entry in group:
                if entry and entry.body and any(entry.body[:3]):
                    return self.content.write_state(state, self.id, Body._make(entry.body))
        return self.content.write_state(state, self.id, _EMPTY)

    def _create(self, info: SnapshotInfo, body: Body | None) -> Entry:
        entry = self._entry(info, self.stored.root.version + 1, body, None)
        self.index.add(entry)
        self._count += 1
        self._may_branch |= self.latest is not None and entry.parent != self.latest.id
        self.created = entry
        self.changed = self.written = True
        return entry

    def _entry(
        self, info: SnapshotInfo, born: int, body: tuple[Any, ...] | None, like: Entry | None
    ) -> Entry:
        assert info.snapshot_id and info.created_at and info.status
        details = info.__pydantic_extra__ or None
        if info.error is not None:
            details = {**(details or {}), "error": info.error}
        pairs, size = self.content.write_pairs(details, like.details if like else (), "snapshot")
        size += len(info.finish_reason or "") + (sum(body[-2:]) if body else 0)
        check_size(size, self.content.size_limit)
        created = info.created_at.isoformat()
        return Entry(
            info.snapshot_id,
            info.parent_id,
            created,
            info.status.value,
            born,
            created if info.updated_at is info.created_at else _text(info.updated_at),
            _text(info.heartbeat_at),
            info.finish_reason,
            pairs,
            body,
        )

    def _await(self, parent_ids: Iterable[str]) -> None:
        if self._awaited is not None:
            marks = {*self._awaited, *map(_mark, parent_ids)}
            self._awaited = tuple(marks) if len(marks) <= _MOST_AWAITED else None

    def next_root(self, expires: float | None) -> Root:
        """Give the changed session's root. The swap fills in its version."""
        debt = self._debt and self._debt + self.content.added_bytes
        if self.scrub or debt >= _LEAST_DEBT + _DEBT_A_SNAPSHOT * self._count:
            self.content.collect(self.index.all(), self.scrub)
            debt = 0
        self.index.spill()
        messages, artifacts, pairs = self.content.logs
        return Root(
            0,
            b"",
            self.tenant,
            self.id,
            expires,
            self.latest,
            self.index.recent,
            self.index.pages,
            (messages, artifacts, pairs),
            self._count,
            self._may_branch,
            self._awaited,
            self._litter,
            debt,
        )

    def reachable(self) -> Iterator[Ref]:
        """Every object that the stored root needs."""
        root = self.stored.root
        if self.stored.overflow is not None:
            yield self.stored.overflow
        for each in (root.pages, *(log.blocks for log in root.logs)):
            yield from tree.walk(self.objects, each)
