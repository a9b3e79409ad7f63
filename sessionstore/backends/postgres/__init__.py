"""Sessions in PostgreSQL."""

from typing import Any, Unpack

from psycopg_pool import ConnectionPool

from sessionstore.backends.postgres.driver import PostgresDriver
from sessionstore.backends.postgres.wire import Connection
from sessionstore.backends.remote.pools import DEFAULT_CONNECTIONS
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class PostgresSessionStore(EngineStore):
    """Sessions in PostgreSQL, from a URL, a psycopg connection or a psycopg pool."""

    def __init__(
        self,
        url_or_client: str | Connection | ConnectionPool[Any],
        *,
        table_name: str = "genkit_sessions",
        schema_name: str | None = None,
        max_connections: int = DEFAULT_CONNECTIONS,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = Settings.of(options).timeout
        driver = PostgresDriver(url_or_client, table_name, schema_name, max_connections, timeout)
        super().__init__(driver, **options)
