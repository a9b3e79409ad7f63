"""A session's immutable objects: tuples, compressed and cut into shards."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, Protocol, TypeAlias

from sessionstore.core.cache import Cache
from sessionstore.engine import codec, keys
from sessionstore.engine.codec import put
from sessionstore.engine.driver import Expect, Key, Put
from sessionstore.engine.link import Link

Ref: TypeAlias = tuple[int, int, int, str, int]
"""The range `start, end` that an object covers, its level in a tree, its name, and its shards."""
Items: TypeAlias = tuple[Any, ...]


class OnMissing(Protocol):
    def __call__(self, key: Key) -> NoReturn:
        """Raise `RetryError` if the root has moved on, else `CorruptDataError`."""


def shard_keys(partition: str, refs: Iterable[Ref]) -> list[Key]:
    """The records that hold these objects."""
    return [Key(partition, f"{ref[3]}.{shard}") for ref in refs for shard in range(ref[4])]


def _weight(items: Items, packed_size: int) -> int:
    """Roughly, and generously, the memory that a decoded object takes."""
    if type(items[0]) is bytes:
        return packed_size + 56 * len(items)
    return 2 * packed_size + 1000 * len(items)


class Objects:
    """Reads the objects under one root, and gathers those to write and to drop with the next."""

    def __init__(
        self,
        link: Link,
        cache: Cache,
        partition: str,
        next_version: int,
        shard_size: int,
        on_missing: OnMissing,
    ) -> None:
        self._link = link
        self.cache = cache
        self.partition = partition
        self._next_version = next_version
        self.shard_size = shard_size
        self._on_missing = on_missing
        self._new: dict[str, tuple[Items, int, list[Put]]] = {}
        self.dropped: list[Ref] = []

    def load(self, refs: Sequence[Ref]) -> list[Items]:
        """Give these objects, fetching those that are not cached in one call."""
        partition = self.partition
        found: list[Any] = self.cache.get_many([partition + ref[3] for ref in refs])
        if None not in found:
            return found
        missing = []
        for at, ref in enumerate(refs):
            if found[at] is None:
                if new := self._new.get(ref[3]):
                    found[at] = new[0]
                else:
                    missing.append(at)
        wanted = shard_keys(partition, [refs[at] for at in missing])
        # Popped as they are used, so that a large state is not held twice.
        records = list(zip(wanted, self._link.read(wanted), strict=True))[::-1]
        for at in missing:
            shards = (records.pop() for _ in range(refs[at][4]))
            packed = codec.decompress(
                b"".join(
                    codec.unframe(key, record.data) if record else self._on_missing(key)
                    for key, record in shards
                )
            )
            found[at] = items = codec.unpack(packed)
            self.cache.put(partition + refs[at][3], items, _weight(items, len(packed)))
        return found

    def add(self, items: Items, start: int, end: int, level: int = 0) -> Ref:
        """Make an object, to be written with the next root."""
        name = keys.new_object_name(self._next_version)
        packed = codec.pack(items, sum(map(len, items)) + 256 * len(items))
        weight = _weight(items, len(packed))
        blob = memoryview(codec.compress(packed))
        del packed
        step = max(1, self.shard_size - codec.FRAME_OVERHEAD)
        ref = (start, end, level, name, -(-len(blob) // step))
        puts = [
            put(key, blob[at * step : (at + 1) * step], Expect.ANYTHING)
            for at, key in enumerate(shard_keys(self.partition, [ref]))
        ]
        self._new[name] = (items, weight, puts)
        return ref

    def drop(self, ref: Ref) -> None:
        """Note that the next root no longer refers to an object."""
        if self._new.pop(ref[3], None) is None:
            self.dropped.append(ref)

    def puts(self) -> list[Put]:
        """The records of the new objects."""
        return [shard for _, _, shards in self._new.values() for shard in shards]

    def keep(self) -> None:
        """Cache the new objects, now that they are committed."""
        for name, (items, weight, _) in self._new.items():
            self.cache.put(self.partition + name, items, weight)
