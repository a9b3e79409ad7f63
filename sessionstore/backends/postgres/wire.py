"""PostgreSQL statements on psycopg's libpq layer.

A cursor depends on the connection's autocommit mode, row factory and adapters, and cannot time out
when the server goes silent. This layer has neither drawback, and is a little faster.
"""

import hashlib
import selectors
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import psycopg
from psycopg import errors, pq
from psycopg.pq.abc import PGconn, PGresult

from sessionstore.backends.remote.pools import closed_connection, in_transaction
from sessionstore.contract.errors import FailedPreconditionError

Connection: TypeAlias = psycopg.Connection[Any]

_BINARY = pq.Format.BINARY
_IDLE = pq.TransactionStatus.IDLE
_FAILED = pq.ExecStatus.FATAL_ERROR
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_CANCEL_TIMEOUT = 1.0
_TOLERATED_LOSSES = 3

_prepared: WeakKeyDictionary[Connection, set[str]] = WeakKeyDictionary()


class Wire:
    """Runs statements, each in its own transaction, with binary parameters and results."""

    def __init__(self, timeout: float, borrowed: bool) -> None:
        self._timeout = timeout
        self._borrowed = borrowed
        self._losses = 0

    def query(
        self, conn: Connection, sql: str, params: Sequence[bytes | None], prepare: bool = True
    ) -> PGresult:
        """Run one statement, or without `params`, a script."""
        with conn.lock:
            if self._borrowed:
                _check_usable(conn)
            try:
                return self._query(conn, sql, params, prepare)
            except BaseException:
                if conn.pgconn.transaction_status == pq.TransactionStatus.ACTIVE:
                    self._abandon(conn)
                raise

    def _query(
        self, conn: Connection, sql: str, params: Sequence[bytes | None], prepare: bool
    ) -> PGresult:
        pgconn, formats = conn.pgconn, [_BINARY] * len(params)
        if prepare and self._losses < _TOLERATED_LOSSES and conn.prepare_threshold is not None:
            known = _prepared.setdefault(conn, set())
            try:
                if sql not in known:
                    pgconn.send_prepare(_name(sql), sql.encode(conn.info.encoding))
                    with suppress(errors.DuplicatePreparedStatement):
                        _result(pgconn, self._timeout)
                    known.add(sql)
                pgconn.send_query_prepared(_name(sql), params, formats, _BINARY)
                return _result(pgconn, self._timeout)
            except errors.InvalidSqlStatementName:
                # Nothing ran. If it keeps happening, a pooler is moving us between sessions.
                known.clear()
                self._losses += 1
        if params:
            pgconn.send_query_params(sql.encode(conn.info.encoding), params, None, formats, _BINARY)
        else:
            pgconn.send_query(sql.encode(conn.info.encoding))
        return _result(pgconn, self._timeout)

    def _abandon(self, conn: Connection) -> None:
        """After a timeout or an interrupt: leave the connection usable, or plainly broken."""
        if self._borrowed:
            with suppress(psycopg.Error):
                conn.cancel_safe(timeout=_CANCEL_TIMEOUT)
                _result(conn.pgconn, _CANCEL_TIMEOUT)
        if not is_idle(conn):
            conn.pgconn.finish()


def _check_usable(conn: Connection) -> None:
    if conn.closed:
        raise closed_connection()
    if not is_idle(conn) or conn.pgconn.pipeline_status:
        raise in_transaction()
    if conn.pgconn.parameter_status(b"in_hot_standby") == b"on":
        raise FailedPreconditionError("a standby's reads may be stale: connect to the primary")


def is_idle(conn: Connection) -> bool:
    """Whether a connection is open and outside any transaction."""
    return conn.pgconn.transaction_status == _IDLE


@lru_cache(maxsize=1024)
def _name(sql: str) -> bytes:
    """Named by its text, so that clients who share a server session agree on what it means."""
    return b"sessionstore_" + hashlib.sha256(sql.encode()).hexdigest()[:24].encode()


def _result(pgconn: PGconn, timeout: float) -> PGresult:
    """Finish the exchange and give its last result, which may be the commit's error."""
    while pgconn.flush():
        _wait(pgconn, selectors.EVENT_READ | selectors.EVENT_WRITE, timeout)
    results = []
    while True:
        while pgconn.is_busy():
            _wait(pgconn, selectors.EVENT_READ, timeout)
        if (result := pgconn.get_result()) is None:
            break
        results.append(result)
    for result in results:
        if result.status == _FAILED:
            raise errors.error_from_result(result)
    return results[-1]


def _wait(pgconn: PGconn, events: int, timeout: float) -> None:
    selector = _Selector()
    selector.register(pgconn.socket, events)
    if not selector.select(timeout):
        raise errors.ConnectionTimeout(f"no answer within {timeout:g} s")
    pgconn.consume_input()
