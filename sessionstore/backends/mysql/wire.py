"""Statements on a PyMySQL connection, which is left as it was found."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import pymysql
from pymysql.constants import CLIENT, ER, SERVER_STATUS
from pymysql.cursors import Cursor

from sessionstore.backends.remote.arguments import wrong_target
from sessionstore.backends.remote.pools import closed_connection, in_transaction

if TYPE_CHECKING:
    Connection: TypeAlias = pymysql.Connection[Any]
else:
    Connection = pymysql.Connection

T = TypeVar("T")

_READ_ONLY = {ER.OPTION_PREVENTS_STATEMENT, 1792, 1836}


class _Own(Connection):
    """A connection that the driver opened, and so may close."""


def connect(arguments: dict[str, Any]) -> Connection:
    """Open a connection that takes a whole transaction in one request."""
    return _Own(**arguments, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS)


def disconnect(conn: Connection) -> None:
    """Close a connection, if it is not closed yet."""
    with suppress(pymysql.Error):
        conn.close()


def is_idle(conn: Connection) -> bool:
    """Whether a connection is open and, as of its last command, outside any transaction."""
    status: int = conn.server_status  # type: ignore[attr-defined]
    return conn.open and not status & SERVER_STATUS.SERVER_STATUS_IN_TRANS


def lend(pool: Callable[[], Connection]) -> Connection:
    """Take a connection from the caller's pool, whose errors are of no class that we know."""
    try:
        conn = pool()
    except pymysql.MySQLError:
        raise
    except Exception as error:
        raise pymysql.OperationalError(0, f"the pool raised {type(error).__name__}") from None
    if not hasattr(conn, "server_status"):
        conn.close()
        raise wrong_target(conn, "a function that lends PyMySQL connections")
    return conn


def session(conn: Connection, action: Callable[..., T], *args: object) -> T:
    """Call `action(conn, *args)` outside any transaction, and leave none open."""
    if not conn.open:
        raise closed_connection()
    manual = not conn.get_autocommit()
    if manual:
        conn.ping(reconnect=False)  # PyMySQL does not notice a transaction that a SELECT began.
    if not is_idle(conn):
        raise in_transaction()
    try:
        return action(conn, *args)
    except pymysql.OperationalError as error:
        if isinstance(conn, _Own) and error.args[0] in _READ_ONLY:
            conn.close()  # After a failover, a new connection finds the new primary.
        raise
    finally:
        if conn.open and (manual or not is_idle(conn)):
            conn.rollback()


def select(conn: Connection, sql: str) -> Sequence[tuple[Any, ...]]:
    """Run one statement, and give its rows."""
    cursor = conn.cursor(Cursor)
    cursor.execute(sql)
    return cursor.fetchall()


def execute(conn: Connection, script: list[str]) -> list[int]:
    """Run statements up to the first error, and give the number of rows that each changed."""
    cursor = conn.cursor(Cursor)
    if not conn.client_flag & CLIENT.MULTI_STATEMENTS:
        return [cursor.execute(statement) for statement in script]
    counts = [cursor.execute(";".join(script))]
    while cursor.nextset():
        counts.append(cursor.rowcount)
    return counts
