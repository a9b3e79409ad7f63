"""The PostgreSQL driver's statements."""

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sessionstore.backends.remote.arguments import check_name
from sessionstore.engine.driver import Expect, Key, Op, Put

# The data is compressed already, and a record that stays in its page is cheap to read and swap.
SCHEMA = """\
CREATE TABLE IF NOT EXISTS {table} (
    version bigint NOT NULL,
    pk text COLLATE "C" NOT NULL,
    id text COLLATE "C" NOT NULL,
    doc jsonb,
    data bytea NOT NULL,
    PRIMARY KEY (pk, id)
) WITH (toast_tuple_target = 8160);
ALTER TABLE {table} ALTER data SET STORAGE EXTERNAL;
"""
CHANNEL = "sessionstore"

# Longer statements are rare, and come in too many shapes to be worth preparing.
_PREPARED_KEYS = 4
_PREPARED_OPS = 6
_OVERWRITE = "UPDATE SET version = excluded.version, doc = excluded.doc, data = excluded.data"


class Statement(NamedTuple):
    """SQL with its parameters in binary format."""

    sql: str
    params: Sequence[bytes | None]
    prepare: bool


class _Step(NamedTuple):
    put: bool
    expect: Expect | None  # None stands for any stamp.
    notify: bool


def identifier(option: str, name: str) -> str:
    """Quote a name."""
    return '"' + check_name(option, name, 63).replace('"', '""') + '"'


def read(table: str, keys: Sequence[Key]) -> Statement:
    """Select the position, data and version of each key that exists."""
    if len(keys) <= _PREPARED_KEYS:
        params = [part.encode() for key in keys for part in key]
        return Statement(_read_sql(table, len(keys)), params, True)
    sql = (
        "SELECT n - 1, data::bytea, version::bigint "
        "FROM unnest(string_to_array($1, ','), string_to_array($2, ',')) "
        f"WITH ORDINALITY AS wanted (pk, id, n) JOIN {table} AS stored USING (pk, id)"
    )
    return Statement(sql, [",".join(part).encode() for part in zip(*keys, strict=True)], False)


def write(table: str, ops: Sequence[Op]) -> Statement:
    """Apply `ops` up to the first failed condition, and select one row if none failed."""
    steps = []
    params: list[bytes | None] = []
    for op in ops:
        params += (op.key.partition.encode(), op.key.name.encode())
        expect = op.expect if isinstance(op.expect, Expect) else None
        if isinstance(op, Put):
            params += (op.version.to_bytes(8), op.doc.encode() if op.doc else None, op.data)
            steps.append(_Step(True, expect, op.notify))
        else:
            steps.append(_Step(False, expect, False))
        if not isinstance(op.expect, Expect):
            params.append(op.expect.to_bytes(8))
    return Statement(_write_sql(table, tuple(steps)), params, len(ops) <= _PREPARED_OPS)


@lru_cache(maxsize=256)
def _read_sql(table: str, count: int) -> str:
    return " UNION ALL ".join(
        f"SELECT {n}, data::bytea, version::bigint FROM {table} "
        f"WHERE pk = ${2 * n + 1} AND id = ${2 * n + 2}"
        for n in range(count)
    )


@lru_cache(maxsize=256)
def _write_sql(table: str, steps: tuple[_Step, ...]) -> str:
    param = map("${}".format, itertools.count(1)).__next__
    clauses, gate = [], "true"
    for n, step in enumerate(steps):
        pk, name = f"{param()}::text", f"{param()}::text"
        where = f"WHERE {gate} AND pk = {pk} AND id = {name}"
        if step.put:
            values = f"{param()}::bigint, {param()}::text::jsonb, {param()}::bytea"
        if not step.put:
            sql = f"DELETE FROM {table} {where}"
        elif step.expect is None:
            sql = f"UPDATE {table} SET (version, doc, data) = ({values}) {where}"
        else:
            sql = (
                f"INSERT INTO {table} (pk, id, version, doc, data) "
                f"SELECT {pk}, {name}, {values} WHERE {gate} ON CONFLICT (pk, id) DO "
            )
            sql += "NOTHING" if step.expect is Expect.ABSENT else _OVERWRITE
        if step.expect is None:
            sql += f" AND version = {param()}::bigint"
        signal = f"pg_notify('{CHANNEL}', pk)" if step.notify else "1"
        clauses.append(f'"step {n}" AS ({sql} RETURNING {signal})')
        if step.expect is not Expect.ANYTHING:
            gate = f'EXISTS (SELECT FROM "step {n}")'
    return f"WITH {', '.join(clauses)} SELECT WHERE {gate}"
