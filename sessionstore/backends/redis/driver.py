"""Redis and Valkey, alone or as a cluster: a hash for each partition, a script for each write."""

import itertools
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.resources import files
from typing import Any

import redis
from redis import exceptions
from redis.cluster import RedisCluster
from redis.utils import str_if_bytes

from sessionstore.backends.errors import other_shape
from sessionstore.backends.paging import PAGE
from sessionstore.backends.redis.url import URL_FORM, parse_url
from sessionstore.backends.redis.wire import Cluster, Single
from sessionstore.backends.remote.arguments import check_name, parsed, wrong_target
from sessionstore.backends.remote.server import ServerDriver
from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.batches import batches
from sessionstore.core.signals import Emit, Signals
from sessionstore.engine.driver import Expect, Key, Op, Put, Record

_WRITE = files(__package__).joinpath("write.lua").read_bytes()
_SCAN = files(__package__).joinpath("scan.lua").read_bytes()
_PARTITION = re.compile(r"[a-z0-9.]+")
_EXPECTED = {Expect.ABSENT: b"", Expect.ANYTHING: b"*"}
_BAD_URL = (ValueError, TypeError, AttributeError, redis.RedisError)
_DENIED = (exceptions.AuthenticationError, exceptions.AuthorizationError)
_CLUSTERED = (exceptions.AskError, exceptions.ClusterCrossSlotError)
_NOT_NOW = (
    exceptions.BusyLoadingError,
    exceptions.ClusterDownError,
    exceptions.ReadOnlyError,
    exceptions.SlotNotCoveredError,
)
_NOT_NOW_WORDS = ("BUSY ", "NOREPLICAS", "READONLY", "MASTERDOWN")
_INTERRUPTED = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.InvalidResponse,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    OSError,
)


class RedisDriver(ServerDriver):
    """A record is a field of its partition's hash: eight bytes of version, then the data."""

    sdk_errors = (redis.RedisError, exceptions.RedisClusterException, OSError)
    request_ops = 500

    def __init__(
        self,
        target: str | redis.Redis | redis.ConnectionPool | RedisCluster,
        key_prefix: str,
        max_connections: int,
        timeout: float,
    ) -> None:
        super().__init__(target)
        self._prefix = key_prefix and check_name("key_prefix", key_prefix, 1024)
        self._channel = f"{self._prefix}changes".encode()
        self._signals = Signals(self._listen)
        given: object = target.connection_pool if isinstance(target, redis.Redis) else target
        if isinstance(target, str):
            given = parsed(partial(parse_url, target, timeout), _BAD_URL, URL_FORM)
        self._wire: Single | Cluster
        if isinstance(given, redis.ConnectionPool):
            if not getattr(given, "is_master", True):
                raise InvalidArgumentError("a replica's reads may be stale: use master_for()")
            self._wire = Single(given, self._call, max_connections, timeout)
            self.atomic = True
        elif isinstance(given, RedisCluster | partial):
            self._wire = Cluster(given, self._call, timeout)
        else:
            raise wrong_target(target, "a synchronous redis-py client or pool")

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        records: list[Record | None] = []
        for page in batches(keys, PAGE):
            wanted: dict[bytes, list[bytes]] = {}
            hashes = [self._hash(key.partition) for key in page]
            for name, key in zip(hashes, page, strict=True):
                wanted.setdefault(name, []).append(key.name.encode())
            values = dict(zip(wanted, map(iter, self._call(self._wire.fetch, wanted)), strict=True))
            for value in (next(values[name]) for name in hashes):
                records.append(Record(value[8:], int.from_bytes(value[:8])) if value else None)
        return records

    def _split(self, ops: Sequence[Op]) -> list[list[Op]]:
        fit = super()._split
        if self.atomic:
            return fit(ops)
        # In a cluster a script may touch only one slot.
        runs = itertools.groupby(ops, lambda op: op.key.partition)
        return [batch for _, run in runs for batch in fit(list(run))]

    def _apply(self, ops: Sequence[Op]) -> bool:
        hashes = [self._hash(op.key.partition) for op in ops]
        command = [b"EVAL", _WRITE, b"%d" % len(ops), *hashes, self._channel]
        for op in ops:
            expect = op.expect
            expected = _EXPECTED[expect] if isinstance(expect, Expect) else expect.to_bytes(8)
            value = op.version.to_bytes(8) + op.data if isinstance(op, Put) else b""
            signal = op.key.partition.encode() if isinstance(op, Put) and op.notify else b""
            command += (op.key.name.encode(), expected, value, signal)
        return bool(self._wire.ask(hashes[0], command))

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        name = self._hash(partition)

        def page(cursor: bytes) -> Any:
            return self._wire.ask(name, (b"EVAL", _SCAN, b"1", name, cursor, start.encode()))

        return (Key(partition, field) for field in self._follow(page))

    def survey(self, start: str) -> Iterator[Key]:
        opening = self._hash(start)[:-1]
        pattern = re.sub(rb"[][*?\\]", rb"\\\g<0>", opening) + b"*}"
        options = (b"MATCH", pattern, b"COUNT", b"%d" % PAGE, b"TYPE", b"hash")
        for ask in self._call(self._wire.primaries):
            for name in self._follow(lambda cursor: ask((b"SCAN", cursor, *options))):  # noqa: B023
                if _PARTITION.fullmatch(partition := start + name[len(opening) : -1]):
                    yield from self.scan(partition)

    def _follow(self, page: Callable[[bytes], Any]) -> Iterator[str]:
        """Follow a cursor to its end. Names come as Latin-1: a stranger's may be any bytes."""
        cursor = 0
        while True:
            following, names = self._call(page, b"%d" % cursor)
            yield from (name.decode("latin1") for name in names)
            if not (cursor := int(following)):
                return

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None]:
        return self._signals.subscribe(key.partition, wake)

    def _listen(self, emit: Emit, stop: threading.Event) -> None:
        with self._wire.pubsub() as pubsub:
            pubsub.subscribe(self._channel)
            while not stop.is_set():
                if message := pubsub.get_message(timeout=0.5):
                    heard = str_if_bytes(message["data"])
                    emit(heard if message["type"] == "message" else None)

    def describe_schema(self) -> str:
        return f"Redis needs no schema. Each partition is a hash named {self._prefix}{{PARTITION}}."

    def after_fork(self) -> None:
        self._wire.after_fork()
        self._signals.after_fork()

    def close(self) -> None:
        self._wire.close()

    def _hash(self, partition: str) -> bytes:
        # The braces also keep apart two prefixes of which one begins the other.
        return f"{self._prefix}{{{partition}}}".encode()

    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        words = str(error)
        if "WRONGTYPE" in words:
            return other_shape("a Redis key under key_prefix", "it is no hash", "key_prefix")
        if isinstance(error, _CLUSTERED) and self.atomic:
            return FailedPreconditionError("Redis: this is a cluster, so use redis+cluster://")
        if isinstance(error, _NOT_NOW) or words.startswith(_NOT_NOW_WORDS):
            return UnavailableError(f"Redis: {text}")
        denied = isinstance(error, _DENIED) or isinstance(error.__cause__, _DENIED)
        misconfigured = "CERTIFICATE_VERIFY_FAILED" in words or "mode is not enabled" in words
        if isinstance(error, _INTERRUPTED) and not denied and not misconfigured:
            return UnavailableError(f"Redis: {text}", may_have_landed=sent)
        return FailedPreconditionError(f"Redis: {text}")
