"""Reading and swapping root records: the one commit point of every operation."""

import json
import os
import time
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from sessionstore.contract.errors import CorruptDataError, UnavailableError
from sessionstore.core.cache import Cache
from sessionstore.core.retry import Patience, RetryError
from sessionstore.engine import codec, keys
from sessionstore.engine.codec import put
from sessionstore.engine.driver import Expect, Key, Op, Put, Record, Stamp
from sessionstore.engine.link import Link
from sessionstore.engine.objects import Objects, Ref
from sessionstore.engine.records import Root, root_of

WINDOW = 48
"""How many versions back a writer can still learn whether its swap landed."""
_ID = 6
_MOST_BYTES = 60 * 1024
_INLINE, _OVERFLOW = b"z", b"o"


class Stored(NamedTuple):
    """A root as the backend has it."""

    partition: str
    root: Root
    stamp: Expect | Stamp
    data: bytes = b""
    overflow: Ref | None = None
    """The object that holds a root too large for its record, as very long ids can make it."""

    @property
    def exists(self) -> bool:
        """Whether there is a record, be it a tombstone."""
        return self.stamp is not Expect.ABSENT


class Roots:
    """Reads roots, remembers the last one seen of each session, and swaps them."""

    def __init__(self, link: Link, cache: Cache, shard_size: int) -> None:
        self._link = link
        self._cache = cache
        self._shard_size = shard_size

    def objects(self, stored: Stored) -> Objects:
        """Give access to the objects under a root."""

        def on_missing(key: Key) -> NoReturn:
            [record] = self._link.read([Key(stored.partition, keys.ROOT)])
            if record is None or record.data != stored.data:
                raise RetryError
            raise CorruptDataError(f"record {key.partition}/{key.name} is missing")

        return Objects(
            self._link,
            self._cache,
            stored.partition,
            stored.root.version + 1,
            self._shard_size,
            on_missing,
        )

    def guess(self, partition: str) -> Stored | None:
        """Give the last root seen, which may be out of date."""
        stored: Stored | None = self._cache.get(partition)
        return stored

    def read(self, partition: str) -> Stored:
        """Give the root as it is now: version 0 if there is none."""
        while True:
            try:
                return self.parse(partition, self._link.read([Key(partition, keys.ROOT)])[0])
            except RetryError:  # It had overflowed, and was replaced between the two reads.
                continue

    def reread(self, partition: str, record: Record | None, again: bool) -> Stored:
        """Decode a root that was read in a batch or, on another attempt, read it afresh."""
        return self.read(partition) if again else self.parse(partition, record)

    def parse(self, partition: str, record: Record | None) -> Stored:
        """Decode a root's record, unless it is the one last seen."""
        known = self.guess(partition)
        if record is None:
            stored = Stored(partition, Root(), Expect.ABSENT)
            return self._remember(stored, 0) if known else stored
        if known and known.data == record.data and known.stamp == record.stamp:
            return known
        payload = codec.unframe(Key(partition, keys.ROOT), record.data)
        overflow = None
        if payload[:1] == _OVERFLOW:
            overflow = codec.unpack(payload[1:])
            outline = Stored(partition, Root(), record.stamp, record.data)
            [(packed,)] = self.objects(outline).load([overflow])
        else:
            packed = codec.decompress(payload[1:])
        root = root_of(codec.unpack(packed))
        return self._remember(
            Stored(partition, root, record.stamp, record.data, overflow), len(packed)
        )

    def _remember(self, stored: Stored, packed_size: int) -> Stored:
        self._cache.put(stored.partition, stored, 6 * packed_size + 1000)
        return stored

    def salvage(self, partition: str) -> Stored:
        """Stand in for a root that cannot be read, so that a tombstone can replace it.

        Its version must pass any that the session had, and no session commits every microsecond.
        """
        [record] = self._link.read([Key(partition, keys.ROOT)])
        stamp = Expect.ABSENT if record is None else record.stamp
        return Stored(partition, Root(time.time_ns() // 1000), stamp)

    def found(self, absent: Stored) -> Stored:
        """Give a session that has no record an empty one, still at version 0."""
        packed = codec.pack(absent.root)
        first = put(
            Key(absent.partition, keys.ROOT), _INLINE + codec.compress(packed), absent.stamp
        )
        try:
            stamps = self._link.write([first])
        except UnavailableError as error:
            raise RetryError(error) from None
        if stamps is None:
            raise RetryError
        return absent._replace(stamp=stamps[0], data=first.data)

    def swap(
        self,
        base: Stored,
        root: Root,
        objects: Objects | None = None,
        claims: Sequence[Put] = (),
        notify: bool = False,
    ) -> None:
        """Make `root` the next version after `base`, or raise `RetryError` with nothing committed.

        `objects` and `claims` are written first. A lost reply is settled here, by fencing.
        """
        objects = objects or self.objects(base)
        new, size, last = self._prepare(base, root, objects, notify)
        outage = None
        try:
            stamps = self._link.write([*objects.puts(), *claims, last])
        except UnavailableError as error:
            if not error.may_have_landed:
                raise
            stamps, outage = None, error
        if stamps is not None:
            self._remember(Stored(base.partition, new.root, stamps[-1], *new[3:]), size)
        elif not self._landed(base, new.root, outage):
            raise RetryError(outage)
        objects.keep()

    def _prepare(
        self, base: Stored, root: Root, objects: Objects, notify: bool
    ) -> tuple[Stored, int, Op]:
        writes = base.root.writes[-_ID * (WINDOW - 1) :] + os.urandom(_ID)
        root = Root(base.root.version + 1, writes, *root[2:])
        packed = codec.pack(root)
        payload, overflow = _INLINE + codec.compress(packed), None
        if len(payload) > _MOST_BYTES:
            overflow = objects.add((packed,), 0, 0)
            payload = _OVERFLOW + codec.pack(overflow)
        if base.overflow is not None:
            objects.drop(base.overflow)
        last = put(Key(base.partition, keys.ROOT), payload, base.stamp, _doc(root), notify)
        return Stored(base.partition, root, None, last.data, overflow), len(packed), last

    def _landed(self, base: Stored, sent: Root, outage: UnavailableError | None) -> bool:
        """Find out whether a swap that failed, or went unanswered, took effect after all."""
        try:
            now = self.read(base.partition)
            if outage is not None:  # The request may still be on its way: shut it out.
                now = self.fence(now, base.root.version)
        except UnavailableError as error:
            raise UnavailableError(error.message, may_have_landed=outage is not None) from None
        since = now.root.version - sent.version
        if 0 <= since < len(now.root.writes) // _ID:
            return now.root.writes[-_ID * (since + 1) :][:_ID] == sent.writes[-_ID:]
        if since >= 0 and outage is not None:
            raise UnavailableError(
                f"{outage.message}, and the session has changed {since} times since", True
            )
        return False

    def fence(self, stored: Stored, version: int) -> Stored:
        """Move the root past `version`, so that no write that read that version can commit.

        Only one version is added: a root that is further behind was restored from a backup, and
        no writer has seen the later ones.
        """
        patience = Patience(self._link.timeout)
        version = min(version, stored.root.version)
        while stored.root.version == version:
            objects = self.objects(stored)
            *_, last = self._prepare(stored, stored.root, objects, notify=False)
            try:
                self._link.driver.write([*objects.puts(), last])
            except UnavailableError:
                if not patience.wait():
                    raise
            stored = self.read(stored.partition)
        return stored


def _doc(root: Root) -> str:
    if root.latest is None:
        return '{"deleted":true}'
    name = json.dumps(root.session_id[:200].encode("unicode_escape").decode())
    return f'{{"sessionId":{name},"snapshots":{root.snapshots},"status":"{root.latest.status}"}}'
