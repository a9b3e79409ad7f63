"""Sessions in MySQL or MariaDB."""

from collections.abc import Callable
from typing import Unpack

from sessionstore.backends.mysql.driver import MySqlDriver
from sessionstore.backends.mysql.wire import Connection
from sessionstore.backends.remote.pools import DEFAULT_CONNECTIONS
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class MySqlSessionStore(EngineStore):
    """Sessions in MySQL or MariaDB, from a URL, a PyMySQL connection or a pool's `connect`."""

    def __init__(
        self,
        url_or_client: str | Connection | Callable[[], Connection],
        *,
        table_name: str = "genkit_sessions",
        max_connections: int = DEFAULT_CONNECTIONS,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        driver = MySqlDriver(url_or_client, table_name, max_connections, timeout)
        super().__init__(driver, **options)
