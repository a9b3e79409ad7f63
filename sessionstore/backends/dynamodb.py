"""Sessions in Amazon DynamoDB."""

import json
import random
import time
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby
from typing import Any, Unpack

import botocore.loaders
import botocore.session
from boto3.dynamodb.types import Binary, TypeDeserializer, TypeSerializer
from botocore import exceptions as aws
from botocore.client import BaseClient
from botocore.config import Config

from sessionstore.backends import cloud
from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.options import DEFAULT_TIMEOUT, StoreOptions
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp
from sessionstore.engine.store import EngineStore

_URL_PARAMS = ("region", "endpoint_url", "aws_access_key_id", "aws_secret_access_key")
_KEYS_A_READ, _OPS_A_WRITE, _REQUEST_BYTES = 100, 25, 4 << 20
_CREATION_TIMEOUT = 300.0
_THROTTLED = {
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "ThrottlingException",
    "LimitExceededException",
    "TransactionConflictException",
}
_SCHEMA = {
    "KeySchema": [
        {"AttributeName": "pk", "KeyType": "HASH"},
        {"AttributeName": "sk", "KeyType": "RANGE"},
    ],
    "AttributeDefinitions": [
        {"AttributeName": "pk", "AttributeType": "S"},
        {"AttributeName": "sk", "AttributeType": "S"},
    ],
    "BillingMode": "PAY_PER_REQUEST",
}
# Shared, since parsing the service's description is most of the cost of a new client.
_LOADER = botocore.loaders.create_loader()


class DynamoDbDriver(Driver):
    """One item a record. No transactions: they cost double, and one swap is all that is needed."""

    shard_size = 350 << 10

    def __init__(self, source: Any, table_name: str | None, timeout: float) -> None:
        self._timeout = timeout
        self._given: Any = None
        url = cloud.Url("", [], {})
        if isinstance(source, str):
            url = cloud.Url.parse(source, "dynamodb://TABLE", _URL_PARAMS)
        else:
            self._given = getattr(getattr(source, "meta", None), "client", source)
            if not isinstance(self._given, BaseClient) or not hasattr(self._given, "put_item"):
                raise InvalidArgumentError("give a dynamodb:// URL, or a boto3 client or resource")
            url = url._replace(host=getattr(source, "table_name", ""))
        self._table = cloud.choose_name("table_name", table_name, [url.host], "genkit-sessions")
        self._params = url.params
        self._client = cloud.Lazy(self._connect, self._timeout)
        self._shape_checked = False
        # A resource's client converts attribute values by itself.
        self._converts = self._given is not None and (
            "dynamodb-attr-value-input" in self._given.meta.events._emitter._unique_id_handlers
        )

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        found: dict[Key, Record] = {}
        for chunk in cloud.chunks(keys, _KEYS_A_READ):
            request = {"Keys": [self._address(key) for key in chunk], "ConsistentRead": True}
            for reply in self._drain("batch_get_item", request, "UnprocessedKeys"):
                for item in map(self._decode, reply["Responses"].get(self._table, [])):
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
        deadline = time.monotonic() + _CREATION_TIMEOUT
        while True:
            found = self._describe("ResourceNotFoundException")
            if found is None:
                self._call(
                    "create_table", "ResourceInUseException", TableName=self._table, **_SCHEMA
                )
            elif found["Table"]["TableStatus"] in ("ACTIVE", "UPDATING"):
                break
            if time.monotonic() > deadline:
                raise UnavailableError(f"DynamoDB table {self._table!r} did not become active")
            time.sleep(0.05 if found is None else 1)
        self._check_shape(found)

    def describe_schema(self) -> str:
        definition = json.dumps({"TableName": self._table, **_SCHEMA}, indent=2)
        return f"aws dynamodb create-table --cli-input-json '{definition}'\n"

    def after_fork(self) -> None:
        self._client = cloud.Lazy(self._connect, self._timeout)
        if self._given is not None:
            # Empties only this process's copy of the pool; the client opens new connections.
            self._given._endpoint.http_session.close()

    def close(self) -> None:
        if self._given is None and self._client.made is not None:
            self._client.made.close()

    def _connect(self) -> Any:
        if self._given is not None:
            return self._given
        session = botocore.session.get_session()
        session.register_component("data_loader", _LOADER)
        params: dict[str, Any] = dict(self._params)
        config = Config(
            connect_timeout=self._timeout,
            read_timeout=self._timeout,
            retries={"mode": "standard", "total_max_attempts": 1},
            max_pool_connections=64,
            tcp_keepalive=True,
        )
        return session.create_client(
            "dynamodb", params.pop("region", None), config=config, **params
        )

    def _send(self, ops: list[Op]) -> list[Stamp] | None:
        op = ops[0]
        if not cloud.is_conditional(op):
            request = [
                {"PutRequest" if isinstance(op, Put) else "DeleteRequest": self._subject(op)}
                for op in ops
            ]
            self._drain("batch_write_item", request, "UnprocessedItems")
            return [None] * len(ops)
        condition: dict[str, Any] = {"ConditionExpression": "attribute_not_exists(pk)"}
        if op.expect is not Expect.ABSENT:
            condition = {
                "ConditionExpression": "version = :seen",
                "ExpressionAttributeValues": self._encode({":seen": op.expect}),
            }
        reply = self._call(
            "put_item" if isinstance(op, Put) else "delete_item",
            "ConditionalCheckFailedException",
            TableName=self._table,
            **self._subject(op),
            **condition,
        )
        return None if reply is None else [op.version if isinstance(op, Put) else None]

    def _drain(self, method: str, request: Any, leftover: str) -> list[Any]:
        """Send a batch, and then whatever DynamoDB left unprocessed, backing off."""
        replies: list[Any] = []
        pause, deadline = 0.01, time.monotonic() + self._timeout
        while True:
            replies.append(self._call(method, RequestItems={self._table: request}))
            sent, request = request, replies[-1].get(leftover, {}).get(self._table)
            if not request:
                return replies
            if _count(request) < _count(sent):
                deadline = time.monotonic() + self._timeout
            elif time.monotonic() > deadline:
                raise UnavailableError("DynamoDB is throttling", method == "batch_write_item")
            time.sleep(random.uniform(0, pause))
            pause = min(pause * 2, 0.5)

    def _keys(self, method: str, values: dict[str, str], **request: Any) -> Iterator[Key]:
        request.update(TableName=self._table, ProjectionExpression="pk, sk", ConsistentRead=True)
        while True:
            page = self._call(method, ExpressionAttributeValues=self._encode(values), **request)
            yield from (_key(self._decode(item)) for item in page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            request["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def _address(self, key: Key, **attributes: Any) -> dict[str, Any]:
        return self._encode({"pk": cloud.NAMESPACE + key.partition, "sk": key.name, **attributes})

    def _subject(self, op: Op) -> dict[str, Any]:
        if not isinstance(op, Put):
            return {"Key": self._address(op.key)}
        doc = {"doc": op.doc} if op.doc else {}
        return {"Item": self._address(op.key, data=op.data, version=op.version, **doc)}

    def _encode(self, values: dict[str, Any]) -> dict[str, Any]:
        return values if self._converts else dict(TypeSerializer().serialize(values)["M"])

    def _decode(self, item: Any) -> Any:
        return item if self._converts else TypeDeserializer().deserialize({"M": item})

    def _call(self, method: str, expected: str = "", **request: Any) -> Any:
        """Make one request. Give None if it is refused with the `expected` error code."""
        if not self._shape_checked and not method.endswith("_table"):
            # A table keyed by `pk` alone would take writes, and let them overwrite each other.
            self._check_shape(self._describe("AccessDeniedException"))
        writes = method in ("put_item", "delete_item", "batch_write_item")
        try:
            return getattr(self._client(), method)(**request)
        except aws.ClientError as error:
            resent = writes and error.response["ResponseMetadata"].get("RetryAttempts", 0) > 0
            if error.response["Error"].get("Code") != expected:
                failure = self._refusal(error, writes, resent)
            elif resent:
                failure = UnavailableError("boto3 sent a conditional write to DynamoDB twice", True)
            else:
                return None
        except (aws.ConnectionError, aws.HTTPClientError, aws.ChecksumError) as error:
            # A caller's client may have made an earlier attempt that got through.
            unsent = self._given is None and isinstance(
                error, aws.EndpointConnectionError | aws.ConnectTimeoutError
            )
            reason = f"no answer from DynamoDB: {type(error).__name__}"
            failure = UnavailableError(reason, writes and not unsent)
        except aws.CredentialRetrievalError:
            resent = writes and self._given is not None
            failure = UnavailableError("could not fetch AWS credentials", resent)
        except (aws.BotoCoreError, ValueError) as error:
            failure = FailedPreconditionError(f"the DynamoDB client is not set up: {error}")
        raise failure  # Out here, the SDK's error is not chained: it may quote a session token.

    def _refusal(self, error: aws.ClientError, writes: bool, resent: bool) -> SessionStoreError:
        code = error.response["Error"].get("Code")
        message = error.response["Error"].get("Message", "")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 0)
        if code in _THROTTLED:
            # A batch may be the rest of one that was partly applied.
            partial = error.operation_name == "BatchWriteItem"
            return UnavailableError(f"DynamoDB is throttling: {code}", resent or partial)
        if status >= 500 or status in (408, 429):
            return UnavailableError(f"DynamoDB failed: {code}", writes)
        if code == "ResourceNotFoundException":
            return cloud.missing(f"DynamoDB table {self._table!r}")
        detail = f": {message}" if code in ("ValidationException", "AccessDeniedException") else ""
        return FailedPreconditionError(f"DynamoDB refused {error.operation_name} ({code}){detail}")

    def _describe(self, expected: str) -> Any:
        return self._call("describe_table", expected, TableName=self._table)

    def _check_shape(self, described: Any) -> None:
        for part in ("KeySchema", "AttributeDefinitions") if described else ():
            if any(
                entry not in described.get("Table", {}).get(part, ()) for entry in _SCHEMA[part]
            ):
                raise FailedPreconditionError(
                    f"DynamoDB table {self._table!r} has another shape: it needs a string "
                    "partition key `pk` and a string sort key `sk`"
                )
        self._shape_checked = True


def _count(batch: Any) -> int:
    return len(batch["Keys"] if isinstance(batch, dict) else batch)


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
