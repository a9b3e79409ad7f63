"""Locators and catalogue entries: records that point at a session, and count only if it agrees.

A claim is written before the root's swap, and carries the root version that its writer read. It
may be removed or taken over only once the root is past that version, since until then its writer
may still commit.
"""

from collections.abc import Iterable
from typing import NamedTuple

from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.batches import batches
from sessionstore.engine import codec, keys
from sessionstore.engine.codec import put
from sessionstore.engine.driver import Delete, Expect, Key, Put, Record, Stamp
from sessionstore.engine.link import Link


class Claim(NamedTuple):
    """A locator or catalogue entry as read."""

    key: Key
    stamp: Stamp
    partition: str
    version: int
    names: tuple[str, ...]
    """A catalogue entry's tenant and session id."""


def parse(key: Key, record: Record) -> Claim:
    """Decode a claim's record."""
    version, digest, *names = codec.unpack(codec.unframe(key, record.data))
    return Claim(key, record.stamp, keys.session_beside(key.partition, digest), version, (*names,))


def stake(key: Key, expect: Expect | Stamp, partition: str, version: int, *names: str) -> Put:
    """Make the write that points `key` at a session."""
    return put(key, codec.pack((version, keys.digest_of(partition), *names)), expect)


def release(link: Link, partition: str, gone: Iterable[tuple[Key, int]]) -> None:
    """Remove a session's claims that were made before the version given with each.

    The caller knows that the root reached that version and disagreed. A damaged claim goes too.
    """
    for batch in batches(dict(gone).items()):
        deletes = []
        for (key, before), record in zip(batch, link.read([k for k, _ in batch]), strict=True):
            if record is None:
                continue
            try:
                claim = parse(key, record)
                stale = claim.partition == partition and claim.version < before
            except CorruptDataError:
                stale = True
            if stale:
                deletes.append(Delete(key, record.stamp))
        link.remove(deletes)
