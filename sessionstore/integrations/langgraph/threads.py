"""Keeps a thread's log in a session, and a copy in memory that every read checks with the store."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from sessionstore.contract.errors import ConflictError, LimitExceededError, UnavailableError
from sessionstore.contract.models import Context, JsonObject, SessionSnapshot, SessionState
from sessionstore.core.cache import Cache
from sessionstore.core.store import BaseStore
from sessionstore.integrations.langgraph.deltas import with_needed_ancestors
from sessionstore.integrations.langgraph.log import Log
from sessionstore.integrations.langgraph.records import Codec, Record, Saved

ROLL_OVER_SIZE = 16 * 2**20
"""How far a log grows before its history is left behind in an archived snapshot."""
_TAIL = 2
_ATTEMPTS = 8
_OVERHEAD = 1024
"""About the bytes of memory that a record or a replica takes beyond its data."""

Fill: TypeAlias = Callable[[Log, Record], None]
"""Adds to a record what a caller wants stored, sharing what it can with a log."""


@dataclass
class Replica:
    """A log as it stood at one snapshot."""

    log: Log = field(default_factory=Log)
    snapshot_id: str | None = None
    last_message_id: str | None = None
    size: int = 0
    carried: int = 0
    """How much of `size` came over at the last roll-over."""

    def extend(self, message: JsonObject, record: Record) -> None:
        """Take in a committed record."""
        self.log.apply(record)
        self.last_message_id = message["id"]
        self.size += len(message["langgraph"]) + _OVERHEAD
        if record.archive:
            self.carried = self.size


@dataclass
class _Slot:
    replica: Replica = field(default_factory=Replica)
    lock: threading.Lock = field(default_factory=threading.Lock)
    riders: set[Fill] = field(default_factory=set)
    """What waits for the lock, and may go into the commit of whoever gets it first."""


class Replicas:
    """The most recently used threads, up to a size in bytes, and always the very last."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._start()

    def _start(self) -> None:
        # A slot lasts while it is in use, among the recent ones, or the last.
        self._slots: WeakValueDictionary[str, _Slot] = WeakValueDictionary()
        self._recent, self._last = Cache(self._max_size, share=1), _Slot()
        self._lock, self._pid = threading.Lock(), os.getpid()

    @contextmanager
    def hold(self, session_id: str, rider: Fill | None = None) -> Iterator[_Slot]:
        """Lock a thread's slot, so that this process's writers queue and do not collide."""
        if self._pid != os.getpid():  # A fork copies locks that nobody will release.
            self._start()
        with self._lock:
            slot = self._slots.get(session_id) or self._slots.setdefault(session_id, _Slot())
            self._last = slot
        riders = {rider} if rider else set()
        try:
            slot.riders.update(riders)
            with slot.lock:
                yield slot
        finally:
            slot.riders.difference_update(riders)
            self._recent.put(session_id, slot, slot.replica.size + _OVERHEAD)


@dataclass
class Thread:
    """One caller's access to one thread."""

    store: BaseStore
    replicas: Replicas
    codec: Codec
    session_id: str
    context: Context | None

    @property
    def _has_one_tenant(self) -> bool:
        """Whether one caller may write for another, whatever their contexts."""
        return isinstance(self.store, BaseStore) and isinstance(self.store.settings.prefix, str)

    def recent(self) -> Log:
        """Read a log that has at least each namespace's latest checkpoint."""
        with self.replicas.hold(self.session_id) as slot:
            return self._refresh(slot).log

    def whole(self) -> Log:
        """Read the log with its archived history."""
        return self._with_archives(self.recent())

    def commit(
        self, fill: Fill, parent: tuple[str, str] | None = None, *, may_ride: bool = False
    ) -> None:
        """Append a record that `fill` builds on the log, which should know of `parent`.

        With `may_ride`, another caller's commit may take it along, so `fill` must never raise.
        """
        rider = fill if may_ride and self._has_one_tenant else None
        with self.replicas.hold(self.session_id, rider) as slot:
            if rider and rider not in slot.riders:
                return
            if parent and not slot.replica.log.find(*parent):
                self._refresh(slot)
            fills = {fill, *slot.riders.copy()}
            try:
                self._commit(slot, fills)
            except LimitExceededError:  # It may be the history, or a rider, that is big.
                self._roll_over(slot)
                self._commit(slot, fills := {fill})
            slot.riders.difference_update(fills)
            if slot.replica.size > max(ROLL_OVER_SIZE, 4 * slot.replica.carried):
                with suppress(UnavailableError):  # The record is in, and the next one tries again.
                    self._roll_over(slot)

    def add_all(self, records: list[Record]) -> None:
        """Append records that refer only to each other, in one commit."""
        if records:
            messages = [self.codec.to_message(record) for record in records]
            self.store.append(self.session_id, messages, context=self.context)

    def retain(self, choose: Callable[[Log], Sequence[Saved]]) -> None:
        """Erase every checkpoint but the chosen ones."""
        with self.replicas.hold(self.session_id) as slot:
            for attempts_left in reversed(range(_ATTEMPTS)):
                log = self._with_archives(self._refresh(slot).log)
                kept = choose(log)
                if len(kept) == len(log.checkpoints()):
                    return
                try:
                    self._replace(slot, log.rewritten(kept))
                    break
                except ConflictError:
                    if not attempts_left:
                        raise
            self.store.prune(self.session_id, 1, context=self.context)

    def delete(self) -> None:
        """Erase the thread."""
        with self.replicas.hold(self.session_id) as slot:
            self.store.delete_session(self.session_id, context=self.context)
            slot.replica = Replica()

    def _refresh(self, slot: _Slot) -> Replica:
        """Catch up by reading back to the last record known here; failing that, start afresh.

        Record ids are random, so another tenant's thread or a rewritten log never matches.
        """
        known = slot.replica.last_message_id
        last = _TAIL if known else None
        while True:
            snapshot = self.store.get_snapshot(
                session_id=self.session_id, last=last, context=self.context
            )
            messages = _messages(snapshot)
            ids = [message.get("id") for message in messages] if known else []
            if known in ids:
                messages = messages[ids.index(known) + 1 :]
                break
            if last is None or len(messages) < last:
                slot.replica = Replica()
                break
            last *= 16
        for message in messages:
            slot.replica.extend(message, self.codec.from_message(message))
        slot.replica.snapshot_id = snapshot.snapshot_id if snapshot else None
        return slot.replica

    def _commit(self, slot: _Slot, fills: set[Fill]) -> None:
        def make(log: Log) -> Record:
            record = Record()
            for fill in fills:
                fill(log, record)
            return record

        for _ in range(_ATTEMPTS):
            try:
                return self._append(slot.replica, make(slot.replica.log))
            except ConflictError:
                self._refresh(slot)
        # A record that shares nothing needs no condition, so it cannot lose a race.
        return self._append(slot.replica, make(Log()))

    def _append(self, replica: Replica, record: Record) -> None:
        """Commit a record; if it refers to earlier ones, only to the log that it was built on."""
        message = self.codec.to_message(record)
        condition: dict[str, Any] = (
            {} if record.stands_alone else {"if_latest": replica.snapshot_id}
        )
        info = self.store.append(self.session_id, [message], context=self.context, **condition)
        if info.parent_id == replica.snapshot_id:
            replica.extend(message, record)
            replica.snapshot_id = info.snapshot_id

    def _roll_over(self, slot: _Slot) -> None:
        """Start a log of the latest checkpoints, so that resuming never reads all the history."""
        replica = self._refresh(slot)
        if replica.size > replica.carried:
            kept = with_needed_ancestors(replica.log, self.codec, replica.log.latest())
            records = [*replica.log.rewritten(kept), Record(archive=replica.snapshot_id)]
            with suppress(ConflictError):  # Whoever won will try too.
                self._replace(slot, records)

    def _replace(self, slot: _Slot, records: list[Record]) -> None:
        latest = slot.replica.snapshot_id
        state = SessionState[Any](messages=[self.codec.to_message(record) for record in records])
        snapshot = SessionSnapshot[Any](session_id=self.session_id, parent_id=latest, state=state)
        self.store.save_snapshot(None, lambda _: snapshot, if_latest=latest, context=self.context)
        slot.replica = Replica()

    def _with_archives(self, recent: Log) -> Log:
        if not recent.archive:
            return recent
        snapshot = self.store.get_snapshot(session_id=self.session_id, context=self.context)
        records: list[Record] = []
        while part := [self.codec.from_message(message) for message in _messages(snapshot)]:
            records[:0] = part
            archive = next((record.archive for record in part if record.archive), None)
            if not archive:
                break
            snapshot = self.store.get_snapshot(snapshot_id=archive, context=self.context)
        return Log(records)


def _messages(snapshot: SessionSnapshot[Any] | None) -> list[JsonObject]:
    return snapshot.state.messages if snapshot and snapshot.state else []
