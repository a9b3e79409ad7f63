"""An append-only sequence of encoded items. Snapshots share items by naming spans of it."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from sessionstore.engine import tree
from sessionstore.engine.objects import Objects, Ref
from sessionstore.engine.tree import Span, Tree

Spans: TypeAlias = tuple[Span, ...]

_TAIL_BYTES = 6 * 1024
_BLOCK_BYTES = 64 * 1024
_BLANK = b""


class Log(NamedTuple):
    """Blocks of older items, then the newest items, from position `start`, kept in the root."""

    blocks: Tree = ()
    start: int = 0
    tail: tuple[bytes, ...] = ()

    @property
    def end(self) -> int:
        """The position that the next item gets. Positions are never used again."""
        return self.start + len(self.tail)


def read(objects: Objects, log: Log, spans: Sequence[Span]) -> list[bytes]:
    """Give the items of these spans, in order."""
    items: list[bytes] = []
    if not spans:
        return items
    refs = tree.leaves(objects, log.blocks, spans) if log.blocks else ()
    blocks = objects.load(refs) if refs else []
    for start, end in spans:
        if refs and (places := tree.overlapping(refs, start, end)):
            # A span's positions are all stored, so its blocks follow one another without a gap.
            first = refs[places.start][0]
            stored: list[bytes] = []
            for block in blocks[places.start : places.stop]:
                stored += block
            items += stored[start - first : end - first]
        if end > log.start:
            items += log.tail[max(start - log.start, 0) : end - log.start]
    return items


def extend(objects: Objects, log: Log, items: Sequence[bytes]) -> Log:
    """Add items. When the tail outgrows its budget, all of it moves into blocks."""
    tail = (*log.tail, *items)
    if sum(map(len, tail)) <= min(_TAIL_BYTES, objects.shard_size):
        return Log(log.blocks, log.start, tail)
    blocks, first, size = log.blocks, 0, 0
    for at, item in enumerate(tail, 1):
        size += len(item)
        # A large item gets a block to itself, so that its neighbours can be read without it.
        if at == len(tail) or size + len(tail[at]) > _BLOCK_BYTES:
            block = objects.add(tail[first:at], log.start + first, log.start + at)
            blocks, first, size = tree.grow(objects, blocks, block), at, 0
    return Log(blocks, log.start + len(tail), ())


def collect(objects: Objects, log: Log, live: Spans, scrub: bool) -> Log:
    """Drop the blocks that no span in `live` (sorted, disjoint) needs.

    Unneeded items are blanked in the tail and, with `scrub`, in the blocks that stay.
    """
    changes: dict[Ref, Ref | None] = {}
    for ref in tree.leaves(objects, log.blocks):
        needed = [live[at] for at in tree.overlapping(live, ref[0], ref[1])]
        if not needed:
            changes[ref] = None
        elif scrub and not (needed[0][0] <= ref[0] and ref[1] <= needed[0][1]):
            [items] = objects.load([ref])
            if (kept := _blanked(items, ref[0], needed)) != items:
                changes[ref] = objects.add(kept, ref[0], ref[1])
    blocks = tree.edit(objects, log.blocks, changes) if changes else log.blocks
    tail = _blanked(log.tail, log.start, live)
    if not any(tail):
        return Log(blocks, log.end, ())
    return Log(blocks, log.start, tail)


def _blanked(items: tuple[bytes, ...], first: int, live: Sequence[Span]) -> tuple[bytes, ...]:
    kept = [_BLANK] * len(items)
    for start, end in live:
        part = slice(max(start - first, 0), max(end - first, 0))
        kept[part] = items[part]
    return tuple(kept)
