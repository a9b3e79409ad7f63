"""A byte-bounded cache, which drops what was used least recently."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Any

_ENTRY_OVERHEAD = 400


class Cache:
    """Holds values whose weights, in bytes of memory, add up to at most `capacity`.

    No one value takes more than `share` of that, or it would push out most of the others.
    """

    def __init__(self, capacity: int, share: float = 0.5) -> None:
        self.capacity = capacity
        self._heaviest = capacity * share
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._weight = 0

    def get(self, key: Hashable) -> Any:
        """Give a value, or None."""
        with self._lock:
            if entry := self._entries.get(key):
                self._entries.move_to_end(key)
        return entry and entry[0]

    def get_many(self, keys: Iterable[Hashable]) -> list[Any]:
        """Give each key's value, or None."""
        entries, values = self._entries, []
        with self._lock:
            for key in keys:
                if entry := entries.get(key):
                    entries.move_to_end(key)
                values.append(entry and entry[0])
        return values

    def put(self, key: Hashable, value: object, weight: int) -> None:
        """Keep a value, unless it is too heavy."""
        weight += _ENTRY_OVERHEAD
        with self._lock:
            if old := self._entries.pop(key, None):
                self._weight -= old[1]
            if weight <= self._heaviest:
                self._entries[key] = (value, weight)
                self._weight += weight
                while self._weight > self.capacity:
                    self._weight -= self._entries.popitem(last=False)[1][1]
