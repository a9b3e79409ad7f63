"""Copying the same objects many times, far faster than `copy.deepcopy` or building them anew."""

import sys
from collections.abc import Callable, Collection
from datetime import date, timedelta
from enum import Enum
from operator import call
from types import NoneType
from typing import Any

from pydantic import BaseModel

_IMMUTABLE = (str, int, float, NoneType, bytes, Enum, date, timedelta)
_MODEL_SLOTS = ("__dict__", "__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")


class NotCopyableError(Exception):
    """A value has a part that cannot be remembered exactly."""


class Recipe:
    """A deep copy as flat lists of steps: make every part, then put each in its place.

    A step is a few items of a list. An object for each would be much slower to fetch from memory.
    """

    def __init__(self, original: object, plain: Collection[type]) -> None:
        """It can copy Pydantic models, and the `plain` classes, which are all in `__dict__`."""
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
            for name in _MODEL_SLOTS if isinstance(value, BaseModel) else ("__dict__",):
                self._attributes += place, name, self._add(getattr(value, name), places)
        else:
            raise NotCopyableError
        return place
