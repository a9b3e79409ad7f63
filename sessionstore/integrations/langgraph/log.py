"""A thread's log in memory: what its records add up to, and how the next one is made."""

import secrets
from collections.abc import Collection, Iterable, Iterator

from langgraph.checkpoint.base import writes_sort_key

from sessionstore.integrations.langgraph.records import Blob, Record, Saved, Value, Write
from sessionstore.integrations.langgraph.splices import Splice, join, splice

_INLINE = 512
"""A value shorter than this is cheaper to repeat than to share."""


class Log:
    """Checkpoints and writes, still serialised. It only grows, so readers need no lock."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.archive: str | None = None
        """The snapshot that holds the older part of the log, if this is not all of it."""
        self._checkpoints: dict[tuple[str, str], Saved] = {}
        self._latest: dict[str, str] = {}
        self._writes: dict[tuple[str, str], dict[tuple[str, int], Write]] = {}
        self._splices: dict[int, Splice] = {}
        self._bases: dict[str, int] = {}
        self._joined: dict[str, tuple[int, bytes]] = {}
        for record in records:
            self.apply(record)

    def apply(self, record: Record) -> None:
        """Take in a committed record."""
        self.archive = record.archive or self.archive
        for splice_id, added in record.splices.items():
            self._splices[splice_id] = added
            if added.channel not in self._bases or self._base_for(added.channel, added.size):
                self._bases[added.channel] = splice_id
        for saved in record.checkpoints:
            self._checkpoints[saved.namespace, saved.id] = saved
            self._latest[saved.namespace] = max(saved.id, self._latest.get(saved.namespace, ""))
        for write in record.writes:
            writes = self._writes.setdefault((write.namespace, write.checkpoint_id), {})
            key = write.task_id, write.position
            if write.position < 0 or key not in writes:
                writes[key] = write

    def find(self, namespace: str, checkpoint_id: str | None) -> Saved | None:
        """Give a checkpoint, or with no id the namespace's latest."""
        return self._checkpoints.get((namespace, checkpoint_id or self._latest.get(namespace, "")))

    def parent(self, saved: Saved) -> Saved | None:
        """Give a checkpoint's parent, if it has one here."""
        return self.find(saved.namespace, saved.parent_id) if saved.parent_id else None

    def checkpoints(self) -> list[Saved]:
        """Give every checkpoint, newest first."""
        return sorted(self._checkpoints.copy().values(), key=lambda saved: saved.id, reverse=True)

    def latest(self) -> list[Saved]:
        """Give the latest checkpoint of each namespace."""
        return [self._checkpoints[key] for key in self._latest.copy().items()]

    def writes(self, saved: Saved) -> list[Write]:
        """Give a checkpoint's writes in the order that LangGraph applies them."""
        writes = self._writes.get((saved.namespace, saved.id), {}).copy().values()
        return sorted(writes, key=lambda w: writes_sort_key(w.task_path, w.task_id, w.position))

    def ancestry(self, saved: Saved, channels: Collection[str]) -> Iterator[tuple[Saved, set[str]]]:
        """Walk up to the nearest value of each channel, giving those still sought at each step."""
        sought, seen = set(channels), {saved.id}
        while sought and (parent := self.parent(saved)) and parent.id not in seen:
            yield parent, sought
            seen.add(parent.id)
            saved, sought = parent, sought - parent.channels.keys()

    def blob(self, value: Value) -> Blob:
        """Give a value's bytes."""
        tag, data = value
        return tag, data if isinstance(data, bytes) else self._join(data)

    def add_value(
        self, record: Record, channel: str, blob: Blob, previous: Value | None = None
    ) -> Value:
        """Put a value in a record, as an edit of the channel's previous value if that helps."""
        tag, data = blob
        if len(data) < _INLINE:
            return blob
        if previous and isinstance(previous[1], int):
            base: int | None = previous[1]
        else:
            base = self._base_for(channel, len(data))
        added = splice(channel, data, base, self._join(base)) if base else Splice(channel, data)
        splice_id = secrets.randbits(63) + 1
        record.splices[splice_id] = added
        if previous or base:
            self._joined[channel] = splice_id, data
        return tag, splice_id

    def rewritten(self, kept: Iterable[Saved]) -> list[Record]:
        """Make a log of just these checkpoints, and of writes whose checkpoint is still to come."""
        fresh, records = Log(), []

        def add(record: Record, writes: Iterable[Write]) -> None:
            for write in writes:
                value = fresh.add_value(record, write.channel, self.blob(write.value))
                record.writes.append(write._replace(value=value))
            fresh.apply(record)
            records.append(record)

        for saved in sorted(kept, key=lambda saved: saved.id):
            record, parent, channels = Record(), fresh.parent(saved), {}
            for name, (version, value) in saved.channels.items():
                previous = parent.channels[name][1] if parent and name in parent.channels else None
                channels[name] = version, fresh.add_value(record, name, self.blob(value), previous)
            record.checkpoints.append(saved._replace(channels=channels))
            add(record, self.writes(saved))
        for key, writes in self._writes.items():
            if key not in self._checkpoints:
                add(Record(), writes.values())
        return records

    def _base_for(self, channel: str, size: int) -> int | None:
        """Give the channel's last value, in any namespace, unless it dwarfs the new one.

        A subgraph's input and result repeat its parent's list, between writes of single items.
        """
        base = self._bases.get(channel)
        return base if base and self._splices[base].size <= 2 * size else None

    def _join(self, splice_id: int) -> bytes:
        channel = self._splices[splice_id].channel
        joined = self._joined.get(channel)
        if not joined or joined[0] != splice_id:
            joined = self._joined[channel] = splice_id, join(self._splices, splice_id)
        return joined[1]
