"""PostgreSQL: one table, and one statement for each read or write."""

import math
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq.abc import PGresult
from psycopg_pool import ConnectionPool, PoolClosed

from sessionstore.backends.errors import missing, other_shape
from sessionstore.backends.paging import PAGE, paged
from sessionstore.backends.postgres import statements
from sessionstore.backends.postgres.wire import Connection, Wire, is_idle
from sessionstore.backends.remote.arguments import parsed, wrong_target
from sessionstore.backends.remote.pools import Borrowed, Pool, Source
from sessionstore.backends.remote.server import ServerDriver
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.signals import Emit, Signals
from sessionstore.engine.driver import Key, Op, Record

# A serialisation failure, a deadlock, a lack of resources, a lock timeout, or a demoted primary.
_ROLLED_BACK = ("40001", "40P01", "53", "55P03", "25006")
# A cut connection, an unknown outcome, a shutdown or cancellation, or an I/O error.
_INTERRUPTED = ("08", "40003", "57", "58")
# Errors in connecting carry no SQLSTATE, only the server's words.
_REFUSED = re.compile(
    r"authentication failed|no password|pg_hba|does not exist|no such (database|user)"
    r"|permission denied|not permitted|certificate|SSL was required|(invalid .*|bad) value"
)


class PostgresDriver(ServerDriver):
    """Records are rows. A write is one statement, whose steps each wait on the last condition."""

    atomic = True
    sdk_errors = (psycopg.Error, OSError, UnicodeError)

    def __init__(
        self,
        target: str | Connection | ConnectionPool[Any],
        table_name: str,
        schema_name: str | None,
        max_connections: int,
        timeout: float,
    ) -> None:
        super().__init__(target)
        self._table = statements.identifier("table_name", table_name)
        if schema_name is not None:
            self._table = f"{statements.identifier('schema_name', schema_name)}.{self._table}"
        self._timeout = timeout
        self._wire = Wire(timeout, borrowed=not isinstance(target, str))
        self._signals = Signals(self._listen)
        self._settings: dict[str, Any] = {}
        self._source: Source[Connection]
        if isinstance(target, str):
            url = re.sub(r"(?i)^postgres(ql)?(\+\w+)?://", "postgresql://", target)
            form = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            self._settings = parsed(partial(_settings, url), self.sdk_errors, form)
            connect = partial(self._call, self._connect, self._settings)
            self._source = Pool(
                connect, psycopg.Connection.close, is_idle, max_connections, timeout
            )
        elif isinstance(target, ConnectionPool):
            take = partial(self._call, _live_connection, target, timeout)
            self._source = Borrowed(take, target.putconn, lambda: not target.closed)
        elif isinstance(target, psycopg.Connection):
            self._source = Borrowed.single(target, timeout)
        else:
            raise wrong_target(target, "a synchronous psycopg 3 connection or pool")

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        records: list[Record | None] = [None] * len(keys)
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
            result = self._call(self._query, *statements.read(self._table, page))
            for row in range(result.ntuples):
                record = Record(_cell(result, row, 1), int.from_bytes(_cell(result, row, 2)))
                records[start + int.from_bytes(_cell(result, row, 0))] = record
        return records

    def _apply(self, ops: Sequence[Op]) -> bool:
        return self._query(*statements.write(self._table, ops)).ntuples == 1

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        where = "pk = $1 AND id >= $2 AND id < $3"
        return paged(partial(self._list, where, start), Key(partition, start))

    def survey(self, start: str) -> Iterator[Key]:
        where = "(pk, id) >= ($1, $2) AND pk < $3"
        return paged(partial(self._list, where, start), Key(start, ""))

    def _list(self, where: str, start: str, first: Key) -> list[Key]:
        sql = f"SELECT pk, id FROM {self._table} WHERE {where} ORDER BY pk, id LIMIT {PAGE}"
        result = self._call(self._query, sql, [s.encode() for s in (*first, start + "~")], False)
        return [
            Key(_cell(result, row, 0).decode(), _cell(result, row, 1).decode())
            for row in range(result.ntuples)
        ]

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None]:
        return self._signals.subscribe(key.partition, wake)

    def _listen(self, emit: Emit, stop: threading.Event) -> None:
        with self._connect(self._settings or self._source.run(_settings_of)) as conn:
            # A pooler invents the process id. Behind one, LISTEN would leak to other clients.
            pid = _cell(self._wire.query(conn, "SELECT pg_backend_pid()", (), False), 0, 0)
            if int(pid) == conn.info.backend_pid:
                self._wire.query(conn, f"LISTEN {statements.CHANNEL}", (), False)
                emit(None)
                while not stop.is_set():
                    for notice in conn.notifies(timeout=0.5):
                        emit(notice.payload)
        stop.wait()

    def create_schema(self) -> None:
        self._call(self._create)
        self.read([Key("0", "0")])  # Fails if the name was taken by a table of another shape.

    def _create(self) -> None:
        found = self._query(
            "SELECT WHERE to_regclass($1) IS NOT NULL", [self._table.encode()], False
        )
        if not found.ntuples:
            with suppress(errors.UniqueViolation, errors.DuplicateTable, errors.DuplicateObject):
                self._query(self.describe_schema(), (), False)

    def describe_schema(self) -> str:
        return statements.SCHEMA.format(table=self._table)

    def after_fork(self) -> None:
        self._source.after_fork()
        self._signals.after_fork()

    def close(self) -> None:
        self._source.close()

    def _connect(self, settings: dict[str, Any]) -> Connection:
        defaults: dict[str, Any] = {
            "connect_timeout": math.ceil(self._timeout),
            "target_session_attrs": "primary",
            "fallback_application_name": "sessionstore",
            "client_encoding": "UTF8",
        }
        return psycopg.connect(**defaults | settings, autocommit=True)

    def _query(self, sql: str, params: Sequence[bytes | None], prepare: bool) -> PGresult:
        return self._source.run(self._wire.query, sql, params, prepare)

    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        state = getattr(error, "sqlstate", None) or ""
        if state == "42P01":
            return missing(f"table {self._table}")
        if state.startswith(("42", "23")) and state != "42501":
            return other_shape(f"table {self._table}", text, "table_name")
        if state.startswith(_ROLLED_BACK):
            return UnavailableError(f"PostgreSQL: {text}")
        passing = state.startswith(_INTERRUPTED) if state else not _REFUSED.search(str(error))
        if passing and not isinstance(error, PoolClosed | UnicodeError):
            return UnavailableError(f"PostgreSQL: {text}", may_have_landed=sent)
        return FailedPreconditionError(f"PostgreSQL: {text}")


def _settings(url: str) -> dict[str, Any]:
    settings = conninfo_to_dict(url)
    # A stray "@" or "/" in the password makes part of it the host or port, which errors quote.
    if re.search(r".@", str(settings.get("host"))) or re.search(
        r"[^\d,]", str(settings.get("port", ""))
    ):
        raise psycopg.ProgrammingError
    return settings


def _settings_of(conn: Connection) -> dict[str, Any]:
    return {**conn.info.get_parameters(), "password": conn.info.password}


def _live_connection(pool: ConnectionPool[Any], timeout: float) -> Connection:
    """Take a connection, passing over those that the server has closed."""
    while True:
        conn: Connection = pool.getconn(timeout)
        with suppress(psycopg.OperationalError):
            conn.pgconn.consume_input()  # The server's farewell, if any,
            conn.pgconn.consume_input()  # and then the end of the stream.
        if not conn.closed:
            return conn
        pool.putconn(conn)


def _cell(result: PGresult, row: int, column: int) -> bytes:
    return result.get_value(row, column) or b""
