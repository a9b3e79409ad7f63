"""Decoding a list that was decoded before, by copying its dicts and lists and sharing the rest.

Strings and numbers cannot change, so sharing them aliases nothing, and they are most of the cost
of decoding. A template is used only for items whose bytes are the ones that it was made from.
"""

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

from sessionstore.core.cache import Cache
from sessionstore.engine import codec

_STEP = 12  # Fewer new items than this are cheaper to decode than to add to a template.
_ITEM_WEIGHT = 64
_LINK_WEIGHT = 140


class _Template(NamedTuple):
    """Decoded JSON objects, never handed out."""

    items: list[bytes]
    """What was read last. The first `len(tops)` of them are decoded here."""
    tops: list[dict[str, Any]]
    inner: list[Any]
    """Every dict and list within `tops`, parents first."""
    links: list[tuple[int, Any]]
    """Where each of `inner` goes: its parent (`~n` for one of `inner`), and its key there."""
    weight: int


def decode(cache: Cache, key: Hashable, items: list[bytes]) -> list[Any]:
    """Decode JSON objects into new ones, and remember them under `key` if they recur."""
    if len(items) < _STEP:
        return codec.decode_all(items)
    known: _Template | None = cache.get(key)
    if known is None or items[: len(known.items)] != known.items:
        cache.put(key, _Template(items, [], [], [], 0), _bytes_weight(items))
        return codec.decode_all(items)
    if len(items) - len(known.tops) >= _STEP:
        known = _extended(known, items)
        cache.put(key, known, known.weight)
    tops = list(map(dict.copy, known.tops))
    inner = [each.copy() for each in known.inner]
    for (parent, place), child in zip(known.links, inner, strict=True):
        (tops[parent] if parent >= 0 else inner[~parent])[place] = child
    if len(items) > len(tops):
        tops += codec.decode_all(items[len(tops) :])
    return tops


def _bytes_weight(items: list[bytes]) -> int:
    return sum(map(len, items)) + _ITEM_WEIGHT * len(items)


def _extended(known: _Template, items: list[bytes]) -> _Template:
    added = items[len(known.tops) :]
    tops = known.tops + codec.decode_all(added)
    inner, links = known.inner.copy(), known.links.copy()
    # Twice the bytes: the items themselves, and the UTF-8 that Python keeps once it has made it.
    weight = known.weight + 2 * _bytes_weight(added)
    pending: list[tuple[int, Any]] = list(enumerate(tops[len(known.tops) :], len(known.tops)))
    for position, container in pending:  # It grows as containers are found.
        weight += sys.getsizeof(container) + _LINK_WEIGHT
        for place, value in container.items() if type(container) is dict else enumerate(container):
            if type(value) is dict or type(value) is list:
                pending.append((~len(inner), value))
                inner.append(value)
                links.append((position, place))
            else:
                weight += sys.getsizeof(value)
    return _Template(items, tops, inner, links, weight)
