"""Sessions in Redis or Valkey."""

from typing import Unpack

import redis
from redis.cluster import RedisCluster

from sessionstore.backends.redis.driver import RedisDriver
from sessionstore.backends.remote.pools import DEFAULT_CONNECTIONS
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class RedisSessionStore(EngineStore):
    """Sessions in Redis or Valkey, from a URL, or a redis-py client, pool or cluster client."""

    def __init__(
        self,
        url_or_client: str | redis.Redis | redis.ConnectionPool | RedisCluster,
        *,
        key_prefix: str = "sessionstore:",
        max_connections: int = DEFAULT_CONNECTIONS,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        driver = RedisDriver(url_or_client, key_prefix, max_connections, timeout)
        super().__init__(driver, **options)
