"""A serialised value stored as an edit of an earlier one.

Comparing bytes, and not a list's items, takes one serialiser call a channel, suits any serialiser
and a list at any depth, and notices an item that was changed in place.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

_PROBE = 1024
"""How many bytes to search for: enough to tell one message from its look-alikes."""


class Splice(NamedTuple):
    """The bytes `head + base[start:stop] + tail`, where `base` is another splice's id."""

    channel: str
    head: bytes
    base: int | None = None
    start: int = 0
    stop: int = 0
    tail: bytes = b""

    @property
    def size(self) -> int:
        """The length of the whole value."""
        return len(self.head) + self.stop - self.start + len(self.tail)


def splice(channel: str, new: bytes, base: int, old: bytes) -> Splice:
    """Describe `new` by the run of bytes around its middle that `old` has too."""
    middle = min(len(old), len(new)) // 2
    found = middle
    before, after = _shared_around(old, found, new, middle)
    if before + after < middle and (moved := old.find(new[middle : middle + _PROBE])) >= 0:
        found = moved
        before, after = _shared_around(old, found, new, middle)
    if before + after < middle // 2:
        return Splice(channel, new)
    head, tail = new[: middle - before], new[middle + after :]
    return Splice(channel, head, base, found - before, found + after, tail)


def join(splices: Mapping[int, Splice], splice_id: int) -> bytes:
    """Rebuild a value, copying each of its bytes once however long its chain of edits."""
    heads, tails = [], []
    current: int | None = splice_id
    low, high = 0, splices[splice_id].size
    while current is not None and low < high:
        _, head, current, start, stop, tail = splices[current]
        copied_from = len(head)
        copied_to = copied_from + stop - start
        if low < copied_from:
            heads.append(head[low:high])
            low = copied_from
        if high > copied_to:
            tails.append(tail[max(low - copied_to, 0) : high - copied_to])
            high = copied_to
        low += start - copied_from
        high += start - copied_from
    return b"".join(heads + tails[::-1])


def _shared_around(old: bytes, old_at: int, new: bytes, new_at: int) -> tuple[int, int]:
    """Count the equal bytes before, and from, a place in each."""
    view = memoryview(old)
    before = _longest(
        min(old_at, new_at),
        lambda near, far: new.startswith(view[old_at - far : old_at - near], new_at - far),
    )
    after = _longest(
        min(len(old) - old_at, len(new) - new_at),
        lambda near, far: new.startswith(view[old_at + near : old_at + far], new_at + near),
    )
    return before, after


def _longest(limit: int, equal_between: Callable[[int, int], bool]) -> int:
    """Bisect for the first difference, never looking again at what was found equal."""
    low, high = 0, limit
    while low < high:
        middle = (low + high + 1) // 2
        if equal_between(low, middle):
            low = middle
        else:
            high = middle - 1
    return low
