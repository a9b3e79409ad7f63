"""Stored messages as a framework's objects, without validating the same history on every turn.

A run of messages that recurs is built once more, privately, and from then on copied: every object,
dict, list and set anew, with only immutable values shared. It is looked up by the very bytes of
what was just read from the store, so it is never out of date, and never another tenant's.
"""

import os
import sys
from collections.abc import Callable, Collection, Hashable
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import partial
from operator import call
from types import NoneType
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from sessionstore.contract.models import JsonObject
from sessionstore.core.cache import Cache
from sessionstore.engine import codec

T = TypeVar("T")

RUN = 32
"""How many messages are remembered together."""
READS = 3
"""How often a run is built before it gets a recipe, which costs about as much as that."""
_IMMUTABLE = (str, int, float, NoneType, bytes, Enum, date, timedelta)
_MODEL_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
_SAMPLE_STEP = 61


class Memo:
    """Keeps what is made from bytes that recur, in about `capacity` bytes of memory."""

    def __init__(self, capacity: int) -> None:
        self._cache, self._pid = Cache(capacity), os.getpid()

    def recall(self, kind: Hashable, data: bytes, make: Callable[[], tuple[T, int]]) -> T | None:
        """Give what `make` gave for these very bytes, or None until they have recurred.

        `make` gives a value and its weight, or raises `NotCopyableError`.
        """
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

    def copy(
        self, kind: Hashable, data: bytes, build: Callable[[], T], plain: Collection[type] = ()
    ) -> T | None:
        """Give a new copy of what `build` gave for these very bytes, once they have recurred.

        It can copy Pydantic models, and the `plain` classes, whose instances are all in `__dict__`.
        """

        def make() -> tuple[_Recipe, int]:
            recipe = _Recipe(build(), plain)
            return recipe, recipe.weight

        recipe = self.recall(kind, data, make)
        return recipe.follow() if recipe else None


class Rebuilder(Generic[T]):
    """Does `[build(m) for m in messages]`, keeping about `cache_size` bytes to do it faster."""

    def __init__(
        self, build: Callable[[JsonObject], T], cache_size: int, plain: Collection[type] = ()
    ) -> None:
        self._build, self._plain, self._memo = build, plain, Memo(cache_size)

    def __call__(self, messages: list[JsonObject]) -> list[T]:
        """Give new objects. The messages may be kept, so the caller must not use them again."""
        if len(messages) < RUN:
            return self._build_all(messages)
        *whole, rest = runs(messages)
        built: list[T] = []
        for run, data in zip(whole, codec.encode_each(whole), strict=True):
            build = partial(self._build_all, run)
            built += self._memo.copy(None, data, build, self._plain) or build()
        return built + self._build_all(rest)

    def _build_all(self, messages: list[JsonObject]) -> list[T]:
        return list(map(self._build, messages))


def runs(items: list[T]) -> list[list[T]]:
    """Cut a list into whole runs, and lastly the rest, which may be empty."""
    return [items[start : start + RUN] for start in range(0, len(items) + 1, RUN)]


class NotCopyableError(Exception):
    """A value has a part that cannot be remembered exactly."""


class _Recipe:
    """A deep copy as flat lists of steps: make every part, then put each in its place.

    A step is a few items of a list. An object for each would be much slower to fetch from memory.
    """

    def __init__(self, original: object, plain: Collection[type]) -> None:
        self.weight = 0
        self._plain = plain
        self._makers: list[Callable[[Any], Any]] = []
        self._sources: list[Any] = []
        self._items: list[Any] = []
        self._attributes: list[Any] = []
        self._add(original, {id(None): -1})
        self.weight += sum(map(sys.getsizeof, vars(self).values()))

    def follow(self) -> Any:
        """Give a new copy of the original."""
        parts, assign = [*map(call, self._makers, self._sources), None], object.__setattr__
        steps = iter(self._items)
        for owner, key, part in zip(steps, steps, steps, strict=True):
            parts[owner][key] = parts[part]
        steps = iter(self._attributes)
        for owner, name, part in zip(steps, steps, steps, strict=True):
            assign(parts[owner], name, parts[part])
        return parts[0]

    def _add(self, value: Any, places: dict[int, int]) -> int:
        """Add the steps that copy a value, and give its place among the parts."""
        if id(value) in places:
            return places[id(value)]
        place = places[id(value)] = len(self._makers)
        self.weight += sys.getsizeof(value) + sys.getsizeof(place)
        kind: Any = type(value)
        if kind in (dict, list, set):
            self._makers.append(kind.copy)
            self._sources.append(value)
            for key, item in value.items() if kind is dict else enumerate(value):
                if isinstance(item, _IMMUTABLE):
                    self.weight += 0 if item is None else sys.getsizeof(item)
                elif kind is set:
                    raise NotCopyableError
                else:
                    self._items += place, key, self._add(item, places)
        elif kind in self._plain or isinstance(value, BaseModel):
            self._makers.append(object.__new__)
            self._sources.append(kind)
            for name in ("__dict__",) if kind in self._plain else _MODEL_SLOTS:
                self._attributes += place, name, self._add(getattr(value, name), places)
        else:
            raise NotCopyableError
        return place
