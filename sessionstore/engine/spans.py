"""Arithmetic on spans of a log, and finding the items that a new list shares with an old one."""

from collections.abc import Iterable, Sequence

from sessionstore.engine.log import Spans
from sessionstore.engine.tree import Span

MOST_SPANS = 64


def count(spans: Iterable[Span]) -> int:
    """How many items the spans hold."""
    return sum(end - start for start, end in spans)


def chain(spans: Iterable[Span]) -> Spans:
    """Join each span to the one before where it continues it, and leave out empty ones."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end)
        elif start < end:
            joined.append((start, end))
    return tuple(joined)


def union(spans: Iterable[Span]) -> Spans:
    """Every position that any span covers, as sorted, disjoint spans."""
    pieces, reached = [], 0
    for start, end in sorted(spans):
        if end > reached:
            pieces.append((max(start, reached), end))
            reached = end
    return chain(pieces)


def last(spans: Spans, wanted: int | None) -> Spans:
    """The spans of the last so many items."""
    if wanted is None:
        return spans
    kept = []
    for start, end in reversed(spans):
        if wanted <= 0:
            break
        kept.append((max(start, end - wanted), end))
        wanted -= end - start
    return tuple(reversed(kept))


def share(
    new: Sequence[bytes], old: Sequence[bytes], old_spans: Spans, next_position: int
) -> tuple[Spans, Sequence[int]]:
    """Express `new` through `old` where it can be, and say which of its items are not in `old`.

    Those take the positions from `next_position` on.
    """
    if new[: len(old)] == old:
        added = (next_position, next_position + len(new) - len(old))
        return chain([*old_spans, added]), range(len(old), len(new))
    positions = [position for span in old_spans for position in range(*span)]
    first_place = {item: at for at, item in reversed(list(enumerate(old)))}
    spans: list[Span] = []
    fresh: list[int] = []
    follow = 0  # Where the current run goes on in `old`. Following it keeps repeats in one span.
    for index, item in enumerate(new):
        at = follow if follow < len(old) and old[follow] == item else first_place.get(item)
        if at is None:
            position = next_position + len(fresh)
            fresh.append(index)
            follow += 1
        else:
            position, follow = positions[at], at + 1
        spans.append((position, position + 1))
    return chain(spans), fresh


def cheapest_merge(spans: Spans) -> slice:
    """The neighbouring spans to copy into one, so that half of `MOST_SPANS` remain."""
    width = len(spans) - MOST_SPANS // 2 + 1
    starts = range(len(spans) - width + 1)
    first = min(starts, key=lambda at: count(spans[at : at + width]))
    return slice(first, first + width)
