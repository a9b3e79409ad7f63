"""Redis and Valkey URLs, for one server or a cluster."""

import re
from collections.abc import Callable
from functools import partial

import redis
from redis.cluster import RedisCluster

from sessionstore.backends.remote.arguments import split_url
from sessionstore.contract.errors import InvalidArgumentError

URL_FORM = "redis://USER:PASSWORD@HOST:PORT/DB, rediss://, redis+cluster:// or unix:///PATH"
_SCHEME = re.compile(r"(?i)(?:redis|valkey)(s?)(\+cluster|\+unix|\+socket)?(?=://)")


def parse_url(url: str, timeout: float) -> redis.ConnectionPool | Callable[[], RedisCluster]:
    """Give a pool that has not connected, or a function that connects to a cluster."""
    kind = ""
    if match := _SCHEME.match(url):
        kind = (match[2] or "").lower()
        scheme = "unix" if kind in ("+unix", "+socket") else "redis" + match[1].lower()
        url = scheme + url[match.end() :]
    if not url.startswith("unix:") and not re.fullmatch(r"/?\d*/?", split_url(url).path):
        raise ValueError  # redis-py would silently use database 0.
    pool: redis.ConnectionPool = redis.ConnectionPool.from_url(url)
    pool.connection_class(**pool.connection_kwargs)  # Refuses unknown parameters.
    if kind != "+cluster":
        return pool
    if pool.connection_kwargs.get("db"):
        raise InvalidArgumentError("a Redis cluster has only database 0")
    return partial(
        RedisCluster.from_url, url, socket_timeout=timeout, socket_connect_timeout=timeout
    )
