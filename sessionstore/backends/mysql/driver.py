"""MySQL and MariaDB: one InnoDB table, and one request for each read or write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import pymysql
from pymysql.constants import ER

from sessionstore.backends.errors import missing, other_shape
from sessionstore.backends.mysql import wire
from sessionstore.backends.mysql.url import connect_arguments
from sessionstore.backends.mysql.wire import Connection
from sessionstore.backends.paging import PAGE, paged
from sessionstore.backends.remote import pools
from sessionstore.backends.remote.arguments import check_name, parsed, wrong_target
from sessionstore.backends.remote.server import ServerDriver
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.batches import batches
from sessionstore.engine.driver import Expect, Key, Op, Put, Record, is_stamped

T = TypeVar("T")

_SCHEMA = """\
CREATE TABLE IF NOT EXISTS {table} (
    pk VARBINARY(64) NOT NULL,
    id VARBINARY(240) NOT NULL,
    version BIGINT NOT NULL,
    doc JSON,
    data MEDIUMBLOB NOT NULL,
    PRIMARY KEY (pk, id)
) ENGINE = InnoDB;
"""
_COLUMNS = {
    "pk": "varbinary(64)",
    "id": "varbinary(240)",
    "version": "bigint",
    "data": "mediumblob",
}
_OTHER_SHAPE = {ER.BAD_FIELD_ERROR, ER.NO_DEFAULT_FOR_FIELD, ER.DATA_TOO_LONG, 3144}
# Too many connections, a lock timeout, a deadlock, or a primary that has become read-only.
_ROLLED_BACK = {1040, 1203, 1205, 1213, 1226, 1290, 1792, 1836}
# A shutdown, a killed or cut connection, a failed commit, or a cluster node that is not ready.
_INTERRUPTED = {0, 1047, 1053, 1152, *range(1158, 1162), 1180, 1317, 1927, 1969, 3024, 3101, 4031}
_INTERRUPTED |= {2002, 2003, 2006, 2013, 2014, 2055}


class MySqlDriver(ServerDriver):
    """Records are rows. Values travel as hex literals, which no character set or mode alters."""

    atomic = True
    sdk_errors = (pymysql.MySQLError, OSError, ValueError, RuntimeError)
    request_ops = 256
    request_bytes = 3 << 19  # Doubled by hex, and still under the least default packet, 4 MiB.

    def __init__(
        self,
        target: str | Connection | Callable[[], Connection],
        table_name: str,
        max_connections: int,
        timeout: float,
    ) -> None:
        super().__init__(target)
        self._table = "`" + check_name("table_name", table_name, 64).replace("`", "``") + "`"
        self._shape_checked = False
        self._source: pools.Source[Connection]
        if isinstance(target, str):
            form = "mysql://USER:PASSWORD@HOST:PORT/DATABASE"
            given = parsed(partial(connect_arguments, target), (ValueError, KeyError), form)
            timeouts = dict.fromkeys(["connect_timeout", "read_timeout", "write_timeout"], timeout)
            connect = partial(self._call, wire.connect, timeouts | given)
            self._source = pools.Pool(
                connect, wire.disconnect, wire.is_idle, max_connections, timeout
            )
        elif isinstance(target, pymysql.Connection):
            self._source = pools.Borrowed.single(target, timeout)
        elif callable(target):
            self._source = pools.Borrowed(partial(self._call, wire.lend, target), wire.disconnect)
        else:
            raise wrong_target(target, "a PyMySQL connection, or a function that lends one")

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        found = {}
        for page in batches(keys, 256):
            where = " OR ".join(map(_at, page))
            rows = self._select(f"SELECT pk, id, data, version FROM {self._table} WHERE {where}")
            for pk, name, data, version in rows:
                found[pk, name] = Record(data, int(version))
        return [found.get((key.partition.encode(), key.name.encode())) for key in keys]

    def _apply(self, ops: Sequence[Op]) -> bool:
        return self._run(self._transact, ops)

    def _transact(self, conn: Connection, ops: Sequence[Op]) -> bool:
        """A duplicate key stops a script by itself. A stale stamp does not, so it ends one."""
        single = len(ops) == 1 and conn.get_autocommit()
        script = [] if single else ["BEGIN"]
        try:
            for op in ops[:-1]:
                script.append(self._statement(op))
                if is_stamped(op):
                    if not wire.execute(conn, script)[-1]:
                        return False
                    script = []
            last = len(script)
            script += [self._statement(ops[-1])] + ([] if single else ["COMMIT"])
            changed = wire.execute(conn, script)[last]
        except pymysql.IntegrityError as error:
            if error.args[0] != ER.DUP_ENTRY:
                raise
            return False
        return changed > 0 or not is_stamped(ops[-1])

    def _statement(self, op: Op) -> str:
        where = _at(op.key)
        if is_stamped(op):
            where += f" AND version = {op.expect:d}"
        if not isinstance(op, Put):
            return f"DELETE FROM {self._table} WHERE {where}"
        json = f"CONVERT(X'{op.doc.encode().hex()}' USING utf8mb4)" if op.doc else "NULL"
        values = f"version = {op.version:d}, doc = {json}, data = X'{op.data.hex()}'"
        if is_stamped(op):
            return f"UPDATE {self._table} SET {values} WHERE {where}"
        verb = "INSERT" if op.expect is Expect.ABSENT else "REPLACE"
        pk, name = map(_literal, op.key)
        return f"{verb} INTO {self._table} SET pk = {pk}, id = {name}, {values}"

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        where = "pk = {0} AND id >= {1} AND id < {2}"
        return paged(partial(self._list, where, start), Key(partition, start))

    def survey(self, start: str) -> Iterator[Key]:
        where = "(pk > {0} OR pk = {0} AND id >= {1}) AND pk < {2}"
        return paged(partial(self._list, where, start), Key(start, ""))

    def _list(self, where: str, start: str, first: Key) -> list[Key]:
        where = where.format(*map(_literal, (*first, start + "~")))
        sql = f"SELECT pk, id FROM {self._table} WHERE {where} ORDER BY pk, id LIMIT {PAGE}"
        return [Key(pk.decode("latin1"), name.decode("latin1")) for pk, name in self._select(sql)]

    def create_schema(self) -> None:
        with suppress(FailedPreconditionError):  # If it is there, no right to create is needed.
            self.read([Key("0", "0")])
            return
        self._call(self._source.run, wire.session, wire.select, self.describe_schema())
        self._shape_checked = False
        self.read([Key("0", "0")])

    def describe_schema(self) -> str:
        return _SCHEMA.format(table=self._table)

    def after_fork(self) -> None:
        self._source.after_fork()

    def close(self) -> None:
        self._source.close()

    def _select(self, sql: str) -> Sequence[tuple[Any, ...]]:
        return self._call(self._run, wire.select, sql)

    def _run(self, action: Callable[..., T], argument: object) -> T:
        if not self._shape_checked:
            self._call(self._check_shape)
        result: T = self._source.run(wire.session, action, argument)
        return result

    def _check_shape(self) -> None:
        """Outside strict mode, MySQL would silently cut data to fit a column of another type."""
        rows = self._source.run(wire.session, wire.select, f"SHOW COLUMNS FROM {self._table}")
        types = {_text(row[0]): _text(row[1]) for row in rows}
        for column, wanted in _COLUMNS.items():
            if not types.get(column, "").startswith(wanted):
                raise self._other_shape(f"no {wanted} column named {column}")
        if {_text(row[0]) for row in rows if _text(row[3]) == "PRI"} != {"pk", "id"}:
            raise self._other_shape("its primary key is not (pk, id)")
        self._shape_checked = True

    def _other_shape(self, detail: str) -> FailedPreconditionError:
        return other_shape(f"table {self._table}", detail, "table_name")

    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        code = error.args[0] if error.args and isinstance(error.args[0], int) else 0
        if not isinstance(error, pymysql.MySQLError) or "CERTIFICATE_VERIFY_FAILED" in str(error):
            return FailedPreconditionError(f"MySQL: {text}")
        if code == ER.NO_SUCH_TABLE:
            return missing(f"table {self._table}")
        if code in _OTHER_SHAPE:
            return self._other_shape(text)
        if code in _ROLLED_BACK or code in _INTERRUPTED:
            return UnavailableError(f"MySQL: {text}", sent and code in _INTERRUPTED)
        return FailedPreconditionError(f"MySQL: {text}")


def _literal(text: str) -> str:
    return f"X'{text.encode('latin1').hex()}'"


def _at(key: Key) -> str:
    return f"pk = {_literal(key.partition)} AND id = {_literal(key.name)}"


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode()
