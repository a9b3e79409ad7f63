"""DynamoDB: one table, an item for each record, and no transactions."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any

from boto3.dynamodb.types import Binary

from sessionstore.backends.dynamodb.table import Table
from sessionstore.backends.remote import NAMESPACE
from sessionstore.backends.remote.sending import split, write_in_order
from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.batches import batches
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp, is_conditional

_KEYS_A_READ, _OPS_A_WRITE, _REQUEST_BYTES = 100, 25, 4 << 20


class DynamoDbDriver(Driver):
    """Conditional writes go one by one: transactions cost double, and one swap is enough."""

    shard_size = 350 << 10

    def __init__(self, source: Any, table_name: str | None, timeout: float) -> None:
        self._table = Table(source, table_name, timeout)

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        found: dict[Key, Record] = {}
        for chunk in batches(keys, _KEYS_A_READ):
            request = {"Keys": [self._address(key) for key in chunk], "ConsistentRead": True}
            for reply in self._table.drain("batch_get_item", request, "UnprocessedKeys"):
                for item in map(self._table.decode, reply["Responses"].get(self._table.name, [])):
                    found[_key(item)] = _record(item)
        return [found.get(key) for key in keys]

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        requests = (
            batch
            for conditional, run in groupby(ops, is_conditional)
            for batch in split(run, 1 if conditional else _OPS_A_WRITE, _REQUEST_BYTES)
        )
        return write_in_order(requests, self._send)

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        condition, values = "pk = :pk", {":pk": NAMESPACE + partition}
        if start:
            condition += " AND begins_with(sk, :start)"
            values[":start"] = start
        return self._keys("query", values, KeyConditionExpression=condition)

    def survey(self, start: str) -> Iterator[Key]:
        values = {":start": NAMESPACE + start}
        return self._keys("scan", values, FilterExpression="begins_with(pk, :start)")

    def create_schema(self) -> None:
        self._table.create()

    def describe_schema(self) -> str:
        return self._table.script()

    def after_fork(self) -> None:
        self._table.after_fork()

    def close(self) -> None:
        self._table.close()

    def _send(self, ops: list[Op]) -> list[Stamp] | None:
        op = ops[0]
        if not is_conditional(op):
            request = [
                {"PutRequest" if isinstance(op, Put) else "DeleteRequest": self._subject(op)}
                for op in ops
            ]
            self._table.drain("batch_write_item", request, "UnprocessedItems")
            return [None] * len(ops)
        condition: dict[str, Any] = {"ConditionExpression": "attribute_not_exists(pk)"}
        if op.expect is not Expect.ABSENT:
            condition = {
                "ConditionExpression": "version = :seen",
                "ExpressionAttributeValues": self._table.encode({":seen": op.expect}),
            }
        reply = self._table.call(
            "put_item" if isinstance(op, Put) else "delete_item",
            "ConditionalCheckFailedException",
            TableName=self._table.name,
            **self._subject(op),
            **condition,
        )
        return None if reply is None else [op.version if isinstance(op, Put) else None]

    def _keys(self, method: str, values: dict[str, str], **request: Any) -> Iterator[Key]:
        request.update(
            TableName=self._table.name, ProjectionExpression="pk, sk", ConsistentRead=True
        )
        while True:
            page = self._table.call(
                method, ExpressionAttributeValues=self._table.encode(values), **request
            )
            yield from (_key(self._table.decode(item)) for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _address(self, key: Key, **attributes: Any) -> dict[str, Any]:
        return self._table.encode({"pk": NAMESPACE + key.partition, "sk": key.name, **attributes})

    def _subject(self, op: Op) -> dict[str, Any]:
        if not isinstance(op, Put):
            return {"Key": self._address(op.key)}
        doc = {"doc": op.doc} if op.doc else {}
        return {"Item": self._address(op.key, data=op.data, version=op.version, **doc)}


def _key(item: dict[str, Any]) -> Key:
    return Key(item["pk"].removeprefix(NAMESPACE), item["sk"])


def _record(item: dict[str, Any]) -> Record:
    if not isinstance(item.get("data"), Binary) or not isinstance(item.get("version"), Decimal):
        raise CorruptDataError(f"item {item['pk']} {item['sk']} is damaged")
    return Record(bytes(item["data"]), int(item["version"]))
