"""Reaching a DynamoDB table: the client, the table's shape, and the SDK's errors."""

import json
import shlex
import time
from typing import Any

import botocore.loaders
import botocore.session
from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore import exceptions as aws
from botocore.client import BaseClient
from botocore.config import Config

from sessionstore.backends.errors import ThrottledError, missing, other_shape
from sessionstore.backends.remote.arguments import Url, choose_name, wrong_target
from sessionstore.backends.remote.lazy import Lazy
from sessionstore.backends.remote.redaction import Redactor
from sessionstore.backends.remote.sending import unthrottled
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.retry import Patience

_URL_PARAMS = ("region", "endpoint_url", "aws_access_key_id", "aws_secret_access_key")
_CREATION_TIMEOUT = 300.0
_WRITES = ("put_item", "delete_item", "batch_write_item")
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


class Table:
    """Makes requests to one table, with a client of its own or the caller's."""

    def __init__(self, source: Any, table_name: str | None, timeout: float) -> None:
        self._timeout = timeout
        self._redactor = Redactor(source)
        self._given: Any = None
        url = Url("", [], {})
        if isinstance(source, str):
            url = Url.parse(source, "dynamodb://TABLE", _URL_PARAMS)
        else:
            self._given = getattr(getattr(source, "meta", None), "client", source)
            if not isinstance(self._given, BaseClient) or not hasattr(self._given, "put_item"):
                raise wrong_target(source, "a boto3 DynamoDB client, resource or table")
            url = url._replace(host=getattr(source, "table_name", ""))
        self.name = choose_name("table_name", table_name, [url.host], "genkit-sessions")
        self._params = url.params
        self._client = Lazy(self._connect, self._timeout)
        self._shape_checked = False
        # A resource's client converts attribute values by itself.
        self._converts = self._given is not None and (
            "dynamodb-attr-value-input" in self._given.meta.events._emitter._unique_id_handlers
        )

    def call(self, method: str, expected: str = "", **request: Any) -> Any:
        """Make one request. Give None if it is refused with the `expected` error code."""
        if not self._shape_checked and not method.endswith("_table"):
            # A table keyed by `pk` alone would take writes, and let them overwrite each other.
            self._check_shape(self._describe("AccessDeniedException"))
        return unthrottled(lambda: self._attempt(method, expected, request), self._timeout)

    def _attempt(self, method: str, expected: str, request: dict[str, Any]) -> Any:
        writes = method in _WRITES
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
            reason = self._redactor.describe(error)
            failure = FailedPreconditionError(f"the DynamoDB client is not set up: {reason}")
        raise failure  # Out here, the SDK's error is not chained: it may quote a session token.

    def _refusal(self, error: aws.ClientError, writes: bool, resent: bool) -> SessionStoreError:
        code = error.response["Error"].get("Code")
        message = error.response["Error"].get("Message", "")
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 0)
        if code in _THROTTLED:
            return ThrottledError(f"DynamoDB is throttling: {code}", resent)
        if status >= 500 or status in (408, 429):
            return UnavailableError(f"DynamoDB failed: {code}", writes)
        if code == "ResourceNotFoundException":
            return missing(f"DynamoDB table {self.name!r}")
        detail = f": {message}" if code in ("ValidationException", "AccessDeniedException") else ""
        return FailedPreconditionError(f"DynamoDB refused {error.operation_name} ({code}){detail}")

    def _describe(self, expected: str) -> Any:
        return self.call("describe_table", expected, TableName=self.name)

    def _check_shape(self, described: Any) -> None:
        for part in ("KeySchema", "AttributeDefinitions") if described else ():
            if any(
                entry not in described.get("Table", {}).get(part, ()) for entry in _SCHEMA[part]
            ):
                raise other_shape(
                    f"DynamoDB table {self.name!r}",
                    "it needs a string partition key `pk` and a string sort key `sk`",
                    "table_name",
                )
        self._shape_checked = True

    def drain(self, method: str, request: Any, leftover: str) -> list[Any]:
        """Send a batch, and then whatever DynamoDB left unprocessed, backing off."""
        replies: list[Any] = []
        patience = Patience(self._timeout)
        while True:
            try:
                replies.append(self.call(method, RequestItems={self.name: request}))
            except UnavailableError as error:
                partly_written = bool(replies) and method in _WRITES
                raise UnavailableError(
                    error.message, error.may_have_landed or partly_written
                ) from None
            sent, request = request, replies[-1].get(leftover, {}).get(self.name)
            if not request:
                return replies
            if _count(request) < _count(sent):
                patience = Patience(self._timeout)
            if not patience.wait():
                raise UnavailableError("DynamoDB is throttling", method in _WRITES)

    def encode(self, values: dict[str, Any]) -> dict[str, Any]:
        """Put attribute values in the form that the client takes."""
        return values if self._converts else dict(TypeSerializer().serialize(values)["M"])

    def decode(self, item: Any) -> Any:
        """Undo `encode`."""
        return item if self._converts else TypeDeserializer().deserialize({"M": item})

    def create(self) -> None:
        """Create the table if it is missing, and wait until it is active."""
        deadline = time.monotonic() + _CREATION_TIMEOUT
        while True:
            found = self._describe("ResourceNotFoundException")
            if found is None:
                self.call("create_table", "ResourceInUseException", TableName=self.name, **_SCHEMA)
            elif found["Table"]["TableStatus"] in ("ACTIVE", "UPDATING"):
                break
            if time.monotonic() > deadline:
                raise UnavailableError(f"DynamoDB table {self.name!r} did not become active")
            time.sleep(0.05 if found is None else 1)
        self._check_shape(found)

    def script(self) -> str:
        """The command that creates the table."""
        definition = json.dumps({"TableName": self.name, **_SCHEMA}, indent=2)
        return f"aws dynamodb create-table --cli-input-json {shlex.quote(definition)}\n"

    def after_fork(self) -> None:
        """Stop sharing connections with the parent."""
        self._client = Lazy(self._connect, self._timeout)
        if self._given is not None:
            # Empties only this process's copy of the pool; the client opens new connections.
            self._given._endpoint.http_session.close()

    def close(self) -> None:
        """Close the client, unless it is the caller's."""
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
            parameter_validation=False,
        )
        return session.create_client(
            "dynamodb", params.pop("region", None), config=config, **params
        )


def _count(batch: Any) -> int:
    return len(batch["Keys"] if isinstance(batch, dict) else batch)
