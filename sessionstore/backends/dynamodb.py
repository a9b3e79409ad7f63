"""Sessions in Amazon DynamoDB."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any, Unpack

from boto3.dynamodb.types import Binary

from sessionstore.backends import cloud
from sessionstore.backends.dynamodb_client import Table
from sessionstore.contract.errors import CorruptDataError
from sessionstore.core.options import DEFAULT_TIMEOUT, StoreOptions
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp
from sessionstore.engine.store import EngineStore

_KEYS_A_READ, _OPS_A_WRITE, _REQUEST_BYTES = 100, 25, 4 << 20


class DynamoDbDriver(Driver):
    """One item a record. No transactions: they cost double, and one swap is all that is needed."""

    shard_size = 350 << 10

    def __init__(self, source: Any, table_name: str | None, timeout: float) -> None:
        self._table = Table(source, table_name, timeout)

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        found: dict[Key, Record] = {}
        for chunk in cloud.chunks(keys, _KEYS_A_READ):
            request = {"Keys": [self._address(key) for key in chunk], "ConsistentRead": True}
            for reply in self._table.drain("batch_get_item", request, "UnprocessedKeys"):
                for item in map(self._table.decode, reply["Responses"].get(self._table.name, [])):
                    found[_key(item)] = _record(item)
        return [found.get(key) for key in keys]

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        requests = (
            batch
            for conditional, run in groupby(ops, cloud.is_conditional)
            for batch in cloud.batches(run, 1 if conditional else _OPS_A_WRITE, _REQUEST_BYTES)
        )
        return cloud.write_in_order(requests, self._send)

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        condition, values = "pk = :pk", {":pk": cloud.NAMESPACE + partition}
        if start:
            condition += " AND begins_with(sk, :start)"
            values[":start"] = start
        return self._keys("query", values, KeyConditionExpression=condition)

    def survey(self, start: str) -> Iterator[Key]:
        values = {":start": cloud.NAMESPACE + start}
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
        if not cloud.is_conditional(op):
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
        return self._table.encode(
            {"pk": cloud.NAMESPACE + key.partition, "sk": key.name, **attributes}
        )

    def _subject(self, op: Op) -> dict[str, Any]:
        if not isinstance(op, Put):
            return {"Key": self._address(op.key)}
        doc = {"doc": op.doc} if op.doc else {}
        return {"Item": self._address(op.key, data=op.data, version=op.version, **doc)}


def _key(item: dict[str, Any]) -> Key:
    return Key(item["pk"].removeprefix(cloud.NAMESPACE), item["sk"])


def _record(item: dict[str, Any]) -> Record:
    if not isinstance(item.get("data"), Binary) or not isinstance(item.get("version"), Decimal):
        raise CorruptDataError(f"item {item['pk']} {item['sk']} is damaged")
    return Record(bytes(item["data"]), int(item["version"]))


class DynamoDbSessionStore(EngineStore):
    """Sessions in a DynamoDB table, `genkit-sessions` unless another is named.

    Takes `dynamodb://TABLE?region=&endpoint_url=`, or a boto3 client, resource or table.
    """

    def __init__(
        self,
        url_or_client: Any = "dynamodb://",
        *,
        table_name: str | None = None,
        **options: Unpack[StoreOptions],
    ) -> None:
        timeout = options.get("timeout", DEFAULT_TIMEOUT)
        super().__init__(DynamoDbDriver(url_or_client, table_name, timeout), **options)
