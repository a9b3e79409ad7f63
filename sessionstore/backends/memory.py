"""A store in this process's memory."""

import threading
from collections.abc import Iterator, Sequence
from typing import Unpack

from sessionstore.core.options import StoreOptions
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp
from sessionstore.engine.store import EngineStore


class InMemorySessionStore(EngineStore):
    """Keeps sessions until the object goes away. For tests and for trying things out."""

    def __init__(self, **options: Unpack[StoreOptions]) -> None:
        super().__init__(MemoryDriver(), **options)


class MemoryDriver(Driver):
    """Records in dictionaries, by partition and name."""

    atomic = True

    def __init__(self) -> None:
        self._partitions: dict[str, dict[str, Record]] = {}
        self._lock = threading.Lock()

    def _get(self, key: Key) -> Record | None:
        partition = self._partitions.get(key.partition)
        return partition.get(key.name) if partition else None

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        with self._lock:
            return list(map(self._get, keys))

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        with self._lock:
            for op in ops:
                if op.expect is not Expect.ANYTHING:
                    record = self._get(op.key)
                    if op.expect != (record.stamp if record else Expect.ABSENT):
                        return None
            return [self._apply(op) for op in ops]

    def _apply(self, op: Op) -> Stamp:
        partition = self._partitions.setdefault(op.key.partition, {})
        if isinstance(op, Put):
            partition[op.key.name] = Record(op.data, op.version)
            return op.version
        partition.pop(op.key.name, None)
        if not partition:
            del self._partitions[op.key.partition]
        return None

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        with self._lock:
            names = list(self._partitions.get(partition, ()))
        return (Key(partition, name) for name in names if name.startswith(start))

    def survey(self, start: str) -> Iterator[Key]:
        with self._lock:
            partitions = [each for each in self._partitions if each.startswith(start)]
        return (key for partition in partitions for key in self.scan(partition))

    def after_fork(self) -> None:
        self._lock = threading.Lock()
