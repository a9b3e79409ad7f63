"""Commands to one Redis server or a cluster: sent once, to a primary, and answered in bytes."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import redis
from redis.backoff import NoBackoff
from redis.client import NEVER_DECODE, PubSub
from redis.cluster import RedisCluster
from redis.retry import Retry

from sessionstore.backends.remote.lazy import Lazy
from sessionstore.backends.remote.pools import Pool

Command: TypeAlias = Sequence[bytes]
Guard: TypeAlias = Callable[..., Any]
"""Calls a function with arguments, and turns its errors into ours, as having sent nothing."""


class Single:
    """One server, on connections made with a redis-py pool's settings.

    Going round the client avoids its retries, its cache and its bookkeeping.
    """

    def __init__(self, pool: redis.ConnectionPool, guard: Guard, size: int, timeout: float) -> None:
        self._template, self._timeout = pool, timeout
        self._pool = Pool(partial(guard, self._connect), _Link.close, _Link.is_sound, size, timeout)

    def ask(self, key: bytes, command: Command) -> Any:
        """Run a command on the server that holds `key`."""
        return self._pool.run(_Link.exchange, [command])[0]

    def fetch(self, wanted: dict[bytes, list[bytes]]) -> list[list[bytes | None]]:
        """Give the values of some fields of each of some hashes."""
        commands = [(b"HMGET", key, *fields) for key, fields in wanted.items()]
        return self._pool.run(_Link.exchange, commands)

    def primaries(self) -> list[Callable[[Command], Any]]:
        """Give, for each primary, a function that runs a command there."""
        return [partial(self.ask, b"")]

    def pubsub(self) -> PubSub:
        """Give a subscriber, on a pool of its own."""
        pool = redis.ConnectionPool(self._template.connection_class, **self._settings())
        return PubSub(pool)

    def after_fork(self) -> None:
        self._pool.after_fork()

    def close(self) -> None:
        self._pool.close()

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = dict(self._template.connection_kwargs)
        for name in ("socket_timeout", "socket_connect_timeout"):
            settings[name] = min(settings.get(name) or self._timeout, self._timeout)
        return settings | {"retry": Retry(NoBackoff(), 0), "health_check_interval": 0}

    def _connect(self) -> "_Link":
        connection = self._template.connection_class(**self._settings())
        connection.connect()
        return _Link(connection)


class Cluster:
    """A cluster, through redis-py's client, which does not resend a command given its node."""

    # As a script, a read can be neither redirected to a replica nor served from a cache.
    _HMGET = b"return redis.call('HMGET', KEYS[1], unpack(ARGV))"

    def __init__(
        self, target: RedisCluster | Callable[[], RedisCluster], guard: Guard, timeout: float
    ) -> None:
        self._target, self._guard, self._timeout = target, guard, timeout
        self.after_fork()

    def ask(self, key: bytes, command: Command) -> Any:
        """Run a command on the server that holds `key`."""
        return self._ask(self._guard(self._primary_for, key), command)

    def fetch(self, wanted: dict[bytes, list[bytes]]) -> list[list[bytes | None]]:
        """Give the values of some fields of each of some hashes."""
        return [
            self.ask(key, (b"EVAL", self._HMGET, b"1", key, *fields))
            for key, fields in wanted.items()
        ]

    def primaries(self) -> list[Callable[[Command], Any]]:
        """Give, for each primary, a function that runs a command there."""
        client = self._client()
        client.nodes_manager.initialize()
        return [partial(self._ask_node, node) for node in client.get_primaries()]

    def pubsub(self) -> PubSub:
        """Give a subscriber. Any node will do, since all hear what one publishes."""
        client = self._client()
        return PubSub(client.get_redis_connection(client.get_random_node()).connection_pool)

    def after_fork(self) -> None:
        self._client = Lazy(self._connect, self._timeout)

    def close(self) -> None:
        if self._client.made not in (None, self._target):
            self._client().close()

    def _connect(self) -> Any:  # Most of its methods are untyped.
        return self._target if isinstance(self._target, RedisCluster) else self._target()

    def _primary_for(self, key: bytes) -> Any:
        client = self._client()
        try:
            return client.get_node_from_key(key)
        except redis.exceptions.SlotNotCoveredError:
            client.nodes_manager.initialize()
            raise

    def _ask(self, node: Any, command: Command) -> Any:
        name, *args = command
        options = {NEVER_DECODE: True, "target_nodes": node}
        return self._client().execute_command(name.decode(), *args, **options)

    def _ask_node(self, node: Any, command: Command) -> Any:
        name, *args = command
        client = self._client().get_redis_connection(node)
        return client.execute_command(name.decode(), *args, **{NEVER_DECODE: True})


class _Link:
    """A connection that is dropped after any error.

    Answers may have been left unread, or the server may no longer be the primary.
    """

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._sound = True

    def exchange(self, commands: list[Command]) -> list[Any]:
        self._sound = False
        self._connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
        answers = [self._connection.read_response(disable_decoding=True) for _ in commands]
        self._sound = True
        return answers

    def is_sound(self) -> bool:
        return self._sound

    def close(self) -> None:
        self._connection.disconnect()


def _pack(command: Command) -> bytes:
    return b"*%d\r\n%b" % (
        len(command),
        b"".join([b"$%d\r\n%b\r\n" % (len(a), a) for a in command]),
    )
