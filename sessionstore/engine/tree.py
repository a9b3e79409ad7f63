"""A sorted list of objects that stays short: older references fold into directory objects."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import TypeAlias

from sessionstore.engine.objects import Objects, Ref

Tree: TypeAlias = tuple[Ref, ...]
Span: TypeAlias = tuple[int, int]

_LEAVES_A_DIRECTORY = 32
_DIRECTORIES_A_DIRECTORY = 128  # Wide, so that a cold read seldom needs a second level.
_UNFOLDED = 8  # The newest stay in the root, so that recent turns are one read away.
_end = itemgetter(1)


def overlapping(refs: Sequence[Ref] | Sequence[Span], start: int, end: int) -> range:
    """The places of the references that cover any of `start` to `end`."""
    first = bisect_right(refs, start, key=_end)
    last = bisect_right(refs, end - 1, first, key=_end)
    return range(first, last + (last < len(refs) and refs[last][0] < end))


def touched(refs: Sequence[Ref], spans: Sequence[Span]) -> Sequence[Ref]:
    """The references that cover any part of these spans, in order."""
    if len(spans) == 1:
        places = overlapping(refs, *spans[0])
        return refs[places.start : places.stop]
    return [refs[at] for at in sorted({at for s in spans for at in overlapping(refs, *s)})]


def leaves(objects: Objects, tree: Tree, spans: Sequence[Span] | None = None) -> Sequence[Ref]:
    """The leaves that cover these spans, or all, in order. Each level costs at most one read."""
    refs: Sequence[Ref] = tree
    while True:
        if spans is not None:
            refs = touched(refs, spans)
        if not refs or not refs[0][2]:  # Levels only fall from left to right.
            return refs
        directories = [ref for ref in refs if ref[2]]
        below = [ref for directory in objects.load(directories) for ref in directory]
        refs = [*below, *refs[len(directories) :]]


def walk(objects: Objects, tree: Sequence[Ref]) -> Iterator[Ref]:
    """Every reference, directories included."""
    yield from tree
    for directory in objects.load([ref for ref in tree if ref[2]]):
        yield from walk(objects, directory)


def grow(objects: Objects, tree: Tree, leaf: Ref) -> Tree:
    """Add a leaf that covers a later range than all the others."""
    refs = [*tree, leaf]
    level, width = 0, _LEAVES_A_DIRECTORY
    while len(places := [at for at, ref in enumerate(refs) if ref[2] == level]) > width + _UNFOLDED:
        fold = slice(places[0], places[0] + width)
        level += 1
        refs[fold] = [_directory(objects, tuple(refs[fold]), level)]
        width = _DIRECTORIES_A_DIRECTORY
    return tuple(refs)


def edit(objects: Objects, tree: Tree, changes: Mapping[Ref, Ref | None]) -> Tree:
    """Replace or remove leaves, writing the directories above them anew."""
    affected = set(touched(tree, [ref[:2] for ref in changes]))
    result = []
    for ref in tree:
        new: Ref | None = ref
        if ref in affected:
            if ref[2]:
                below = edit(objects, objects.load([ref])[0], changes)
                new = _directory(objects, below, ref[2]) if below else None
            else:
                new = changes[ref]
            objects.drop(ref)
        if new is not None:
            result.append(new)
    return tuple(result)


def _directory(objects: Objects, refs: Tree, level: int) -> Ref:
    return objects.add(refs, refs[0][0], refs[-1][1], level)
