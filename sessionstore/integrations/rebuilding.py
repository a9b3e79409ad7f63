"""Between stored messages and a framework's objects, without converting a history on every turn.

A run of messages that recurs is converted once more, privately. From then on its objects are
copied: every object, dict, list and set anew, with only immutable values shared. A run is looked
up by the very bytes of all that it holds, so it is never out of date, and never another tenant's.
"""

import os
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, TypeVar

import msgpack

from sessionstore.contract.models import JsonObject
from sessionstore.core.cache import Cache
from sessionstore.integrations.recipes import NotCopyableError, Recipe

T = TypeVar("T")

RUN = 32
"""How many messages are remembered together."""
READS = 3
"""How often a run is converted before it is remembered, which costs about as much as that."""
_SAMPLE_STEP = 61
_OBJECT = msgpack.ExtType(0, b"")


class Memo:
    """Remembers conversions that recur, in about `capacity` bytes of memory.

    `classes` are those of the framework's messages: Pydantic models, or all in `__dict__`.
    """

    def __init__(self, capacity: int, classes: Collection[type] = ()) -> None:
        self._cache, self._pid = Cache(capacity), os.getpid()
        self._classes = {kind: number for number, kind in enumerate(classes)}

    def built(self, kind: Hashable, data: bytes | None, build: Callable[[], T]) -> T | None:
        """Give a new copy of what `build` gave for these very bytes, once they have recurred."""

        def make() -> tuple[Recipe, int]:
            recipe = Recipe(build(), self._classes)
            return recipe, recipe.weight

        recipe = self._recall(("built", kind), data, make)
        return recipe.follow() if recipe else None

    def dumped(self, run: list[Any], dump: Callable[[list[Any]], T]) -> T:
        """Give `dump(run)`, to be read only. Every field is looked at, so any edit is noticed."""
        data = self.describe(run)

        def make() -> tuple[T, int]:
            private = Recipe(run, self._classes).follow()
            if self.describe(private) != data:  # Another thread is editing the messages.
                raise NotCopyableError
            value = dump(private)
            return value, Recipe([value], ()).weight

        return self._recall("dumped", data, make) or dump(run)

    def describe(self, run: list[Any]) -> bytes | None:
        """Give bytes that only equal values of the same types have; None for an unknown type."""
        try:
            data: bytes = msgpack.packb(
                run, strict_types=True, default=self._fields, buf_size=2**16
            )
        except (KeyError, ValueError, OverflowError):
            return None
        return data

    def _fields(self, value: Any) -> list[Any]:
        number = self._classes[type(value)]
        return [_OBJECT, number, value.__dict__, getattr(value, "__pydantic_extra__", None)]

    def _recall(
        self, kind: Hashable, data: bytes | None, make: Callable[[], tuple[T, int]]
    ) -> T | None:
        """Give the value that `make` gave with its weight. Until then, count the sightings."""
        if data is None:
            return None
        if self._pid != os.getpid():  # A fork may have copied the cache's lock while it was held.
            self._cache, self._pid = Cache(self._cache.capacity), os.getpid()
        key = kind, len(data), hash(data[::_SAMPLE_STEP])  # Comparing is far cheaper than hashing.
        known: tuple[bytes, T] | int = self._cache.get(key) or 0
        if isinstance(known, tuple):
            if known[0] == data:
                return known[1]
            known = 0
        if known == READS:
            with suppress(NotCopyableError):
                value, weight = make()
                self._cache.put(key, (data, value), len(data) + weight)
                return value
        self._cache.put(key, known + 1, 0)
        return None


class Rebuilder(Generic[T]):
    """Does `[build(m) for m in messages]`, keeping about `cache_size` bytes to do it faster."""

    def __init__(
        self, build: Callable[[JsonObject], T], cache_size: int, classes: Collection[type] = ()
    ) -> None:
        self._build, self.memo = build, Memo(cache_size, classes)

    def __call__(self, messages: list[JsonObject]) -> list[T]:
        """Give new objects. The messages may be kept, so the caller must not use them again."""
        *whole, rest = runs(messages)
        built: list[T] = []
        for run in whole:
            build = partial(self._build_all, run)
            built += self.memo.built(None, self.memo.describe(run), build) or build()
        return built + self._build_all(rest)

    def _build_all(self, messages: list[JsonObject]) -> list[T]:
        return list(map(self._build, messages))


def runs(items: list[T]) -> list[list[T]]:
    """Cut a list into whole runs, and lastly the rest, which may be empty."""
    return [items[start : start + RUN] for start in range(0, len(items) + 1, RUN)]
