"""Stored messages as a framework's objects, without validating the same history on every turn.

A run of messages that recurs is built once more, privately, and from then on copied: every object,
dict, list and set anew, with only immutable values shared. It is looked up by the very bytes of
what was just read from the store, so it is never out of date, and never another tenant's.
"""

import os
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, timedelta
from enum import Enum
from functools import cache, partial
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
_STEP_WEIGHT = 120


class Rebuilder(Generic[T]):
    """Does `[build(m) for m in messages]`, keeping about `cache_size` bytes to do it faster.

    It can copy Pydantic models, and the `plain` classes, whose instances are all in `__dict__`.
    """

    def __init__(
        self, build: Callable[[JsonObject], T], cache_size: int, plain: Collection[type] = ()
    ) -> None:
        self._build, self._plain = build, plain
        self._cache, self._pid = Cache(cache_size), os.getpid()

    def __call__(self, messages: list[JsonObject]) -> list[T]:
        """Give new objects. The messages may be kept, so the caller must not use them again."""
        if len(messages) < RUN:
            return list(map(self._build, messages))
        if self._pid != os.getpid():  # A fork may have copied the cache's lock while it was held.
            self._cache, self._pid = Cache(self._cache.capacity), os.getpid()
        built: list[T] = []
        runs = [messages[start : start + RUN] for start in range(0, len(messages), RUN)]
        for run, key in zip(runs, codec.encode_each(runs), strict=True):
            recipe = self._recipe(run, key) if len(run) == RUN else None
            built += recipe.follow() if recipe else map(self._build, run)
        return built

    def _recipe(self, run: list[JsonObject], key: bytes) -> "_Recipe | None":
        """Give a run's recipe. Until it has one, the cache holds how often it was read."""
        known: _Recipe | int = self._cache.get(key) or 0
        if isinstance(known, _Recipe):
            return known
        if known == READS:
            with suppress(_NotCopyableError):
                recipe = _Recipe(list(map(self._build, run)), self._plain)
                self._cache.put(key, recipe, len(key) + recipe.weight)
                return recipe
        self._cache.put(key, known + 1, len(key))
        return None


class _NotCopyableError(Exception):
    pass


class _Recipe:
    """A deep copy as flat lists of steps: make every part, then put each in its place."""

    def __init__(self, originals: list[Any], plain: Collection[type]) -> None:
        self.weight = 0
        self._plain = plain
        self._makers: list[Callable[[], Any]] = [NoneType]
        self._items: list[tuple[int, Any, int]] = []
        self._attributes: list[tuple[int, str, int]] = []
        self._add(originals, {id(None): 0})
        self.weight += _STEP_WEIGHT * (len(self._makers) + len(self._attributes))

    def follow(self) -> Any:
        """Give a new copy of the originals."""
        parts, assign = list(map(call, self._makers)), object.__setattr__
        for owner, key, part in self._items:
            parts[owner][key] = parts[part]
        for owner, name, part in self._attributes:
            assign(parts[owner], name, parts[part])
        return parts[1]

    def _add(self, value: Any, places: dict[int, int]) -> int:
        """Add the steps that copy a value, and give its place among the parts."""
        if id(value) in places:
            return places[id(value)]
        place = places[id(value)] = len(self._makers)
        self.weight += sys.getsizeof(value)
        kind: type = type(value)
        if kind in (dict, list, set):
            self._makers.append(value.copy)
            for key, item in value.items() if kind is dict else enumerate(value):
                if isinstance(item, _IMMUTABLE):
                    self.weight += 0 if item is None else sys.getsizeof(item)
                elif kind is set:
                    raise _NotCopyableError
                else:
                    self._items.append((place, key, self._add(item, places)))
        elif kind in self._plain or isinstance(value, BaseModel):
            self._makers.append(_blank(kind))
            for name in ("__dict__",) if kind in self._plain else _MODEL_SLOTS:
                self._attributes.append((place, name, self._add(getattr(value, name), places)))
        else:
            raise _NotCopyableError
        return place


@cache
def _blank(kind: Any) -> Callable[[], Any]:
    return partial(object.__new__, kind)
