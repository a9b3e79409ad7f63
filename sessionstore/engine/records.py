"""The shapes of stored data, format version 1. docs/format.md describes them."""

from typing import Any, NamedTuple, TypeAlias

from sessionstore.engine.log import Log, Spans
from sessionstore.engine.tree import Tree

Pairs: TypeAlias = tuple[bytes, ...] | Spans
"""A JSON object as encoded `[key, value]` items: the items if they are small, else their spans."""


class Body(NamedTuple):
    """A snapshot's state."""

    messages: Spans = ()
    artifacts: Spans = ()
    custom: Pairs = ()
    """A value that is not a JSON object with keys is one pair, whose key is null."""
    unknown: Pairs = ()
    session_id: str | bool | None = True
    """True stands for the snapshot's own."""
    size: int = 0
    """Encoded bytes, without `custom`."""
    custom_size: int = 0


class Entry(NamedTuple):
    """A snapshot. Times are ISO 8601."""

    id: str
    parent: str | None
    created: str
    status: str
    born: int
    """The root version that created it, by which the index is sorted."""
    updated: str | None
    heartbeat: str | None
    finish_reason: str | None
    details: Pairs
    """Unknown fields, and `error`."""
    body: tuple[Any, ...] | None
    """The fields of a `Body`."""


class Root(NamedTuple):
    """A session's one mutable record. With no latest snapshot it is a tombstone."""

    version: int = 0
    writes: bytes = b""
    """The random ids of the writes that made the last versions, oldest first."""
    tenant: str = ""
    session_id: str = ""
    expires: float | None = None
    latest: Entry | None = None
    recent: tuple[Entry, ...] = ()
    pages: Tree = ()
    logs: tuple[Log, Log, Log] = (Log(), Log(), Log())
    """Messages, artifacts, and pairs."""
    snapshots: int = 0
    may_branch: bool = False
    awaited: tuple[int, ...] | None = ()
    """CRC-32s of the parent ids that name no snapshot; None if there are too many to list."""
    litter: tuple[tuple[bytes, int], ...] = ()
    """The digest and birth of each pruned snapshot whose locator is still there."""
    debt: int = 0
    """Grows from the first removal on, until looking for unneeded blocks is worth its cost."""


def root_of(fields: tuple[Any, ...]) -> Root:
    """Give decoded tuples their names."""
    root = Root(*fields)
    messages, artifacts, pairs = map(Log._make, root.logs)
    return root._replace(
        latest=root.latest and Entry._make(root.latest),
        recent=tuple(map(Entry._make, root.recent)),
        logs=(messages, artifacts, pairs),
    )
