"""Cosmos DB: one container, and one request for each record written."""

import base64
import contextlib
import copy
import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from azure.core import MatchConditions
from azure.cosmos import ContainerProxy, CosmosClient, PartitionKey

from sessionstore.backends.cosmos.client import (
    RefusedError,
    Request,
    client_factory,
    needs_session_tokens,
    parse_url,
)
from sessionstore.backends.errors import MissingSchemaError, missing, other_shape
from sessionstore.backends.remote import NAMESPACE
from sessionstore.backends.remote.arguments import choose_name, wrong_target
from sessionstore.backends.remote.lazy import Lazy
from sessionstore.backends.remote.sending import write_in_order
from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from sessionstore.core.batches import batches
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp, is_conditional

_KEYS_A_QUERY, _PAGE = 250, 1000
_NO_ITEMS_ETAG = '"00000000-0000-0000-0000-000000000000"'
_INDEXING = {
    "indexingMode": "consistent",
    "includedPaths": [{"path": "/pk/?"}],
    "excludedPaths": [{"path": "/*"}],
}


class _Container(NamedTuple):
    items: ContainerProxy
    needs_tokens: bool


class CosmosDriver(Driver):
    """One item a record, swapped by ETag.

    Below Strong consistency, a replica may not have another client's write yet. Writes go to the
    primary, though, and even a refused one is answered with the primary's session token. So each
    read first sends a write that must be refused, and then asks for data as new as that token.
    """

    def __init__(
        self,
        source: Any,
        credential: Any,
        database_name: str | None,
        container_name: str | None,
        timeout: float,
    ) -> None:
        self._timeout = timeout
        self._given: Any = None
        path: list[str] = []
        if isinstance(source, str):
            url = parse_url(source)
            path, self._connect = url.path, client_factory(url, credential, timeout)
        elif not isinstance(source, CosmosClient):
            raise wrong_target(source, "a synchronous CosmosClient")
        elif credential is not None:
            raise InvalidArgumentError("a CosmosClient has its own credential: give no other")
        else:
            self._given, self._connect = source, lambda: source
        self._database = choose_name("database_name", database_name, path[:1], "genkit")
        self._name = choose_name("container_name", container_name, path[1:], "genkit-sessions")
        self._title = f"Cosmos DB container '{self._database}/{self._name}'"
        self._start()

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        partitions: dict[str, list[Key]] = defaultdict(list)
        for key in keys:
            partitions[key.partition].append(key)
        found = {
            _key(item): _record(item)
            for group in partitions.values()
            for item in self._fetch(group)
        }
        return [found.get(key) for key in keys]

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        return write_in_order(ops, self._send)

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        _, fresh = self._catch_up(Key(partition, "-"))
        yield from map(
            _key,
            self._query(
                "SELECT c.pk, c.id FROM c WHERE c.pk = @pk AND STARTSWITH(c.id, @start)",
                {"@pk": NAMESPACE + partition, "@start": start},
                partition_key=NAMESPACE + partition,
                **fresh,
            ),
        )

    def survey(self, start: str) -> Iterator[Key]:
        query = "SELECT c.pk, c.id FROM c WHERE STARTSWITH(c.pk, @start)"
        values = {"@start": NAMESPACE + start}
        return map(_key, self._query(query, values, enable_cross_partition_query=True))

    def create_schema(self) -> None:
        client = self._client()
        database = client.get_database_client(self._database)
        if self._properties(database.get_container_client(self._name)) is None:
            with contextlib.suppress(RefusedError):  # It exists.
                self._request().run(client.create_database, self._database)
            with contextlib.suppress(RefusedError):
                self._request().run(
                    database.create_container,
                    self._name,
                    PartitionKey("/pk"),
                    indexing_policy=_INDEXING,
                )
        self._container()

    def describe_schema(self) -> str:
        account = '--account-name "$ACCOUNT" --resource-group "$GROUP"'
        database, name, index = map(
            shlex.quote, (self._database, self._name, json.dumps(_INDEXING))
        )
        return (
            f"az cosmosdb sql database create {account} --name {database}\n"
            f"az cosmosdb sql container create {account} --database-name {database} "
            f"--name {name} --partition-key-path /pk --idx {index}\n"
        )

    def after_fork(self) -> None:
        self._start()
        if self._given is not None:
            # Empties only this process's copy of the pool; the client opens new connections.
            transport = self._given.client_connection.pipeline_client._pipeline._transport
            if session := getattr(transport, "session", None):
                session.close()

    def close(self) -> None:
        if self._given is None and self._client.made is not None:
            self._client.made.__exit__(None, None, None)  # type: ignore[no-untyped-call]

    def _start(self) -> None:
        self._client = Lazy(lambda: self._request().guard(self._connect), self._timeout)
        self._container = Lazy(self._open, self._timeout)

    def _request(self, *, writes: bool = False) -> Request:
        return Request(self._title, self._timeout, writes=writes)

    def _open(self) -> _Container:
        client = self._client()
        needs_tokens = self._request().run(needs_session_tokens, client)
        items = client.get_database_client(self._database).get_container_client(self._name)
        found = self._properties(items)
        if found is None:
            raise missing(self._title)
        if (
            found.get("partitionKey", {}).get("paths") != ["/pk"]
            or found.get("uniqueKeyPolicy", {}).get("uniqueKeys")
            or found.get("indexingPolicy", {}).get("indexingMode", "").lower() in ("lazy", "none")
        ):
            raise other_shape(
                self._title,
                "it needs the partition key /pk, consistent indexing and no unique keys",
                "container_name",
            )
        return _Container(items, needs_tokens)

    def _properties(self, items: ContainerProxy) -> dict[str, Any] | None:
        with contextlib.suppress(RefusedError, MissingSchemaError):
            return self._request().run(items.read)
        return None

    def _catch_up(self, key: Key) -> tuple[bool, dict[str, Any]]:
        """Say whether `key` may exist, and give the options for a fresh read of its partition."""
        items, needs_tokens = self._container()
        if not needs_tokens:
            return True, {"request_options": {"consistencyLevel": "Strong"}}
        try:
            self._request().run(
                items.replace_item, key.name, _address(key), **_unchanged(_NO_ITEMS_ETAG)
            )
        except RefusedError as refusal:
            return refusal.status != 404, {
                "request_options": {"consistencyLevel": "Session"},
                "session_token": refusal.session_token,
            }
        raise FailedPreconditionError("this server ignores ETags, so it cannot hold sessions")

    def _fetch(self, keys: list[Key]) -> Iterator[dict[str, Any]]:
        """Give those that exist of one partition's items."""
        pk = NAMESPACE + keys[0].partition
        may_exist, fresh = self._catch_up(keys[0])
        keys = keys if may_exist else keys[1:]
        if len(keys) == 1:
            with contextlib.suppress(RefusedError):
                yield self._request().run(
                    self._container().items.read_item, keys[0].name, pk, **fresh
                )
            return
        for chunk in batches(keys, _KEYS_A_QUERY):
            ids = {f"@i{index}": key.name for index, key in enumerate(chunk)}
            query = f"SELECT * FROM c WHERE c.pk = @pk AND c.id IN ({', '.join(ids)})"
            yield from self._query(query, {"@pk": pk, **ids}, partition_key=pk, **fresh)

    def _query(self, query: str, values: dict[str, str], **options: Any) -> Iterator[Any]:
        request = self._request()
        found = request.run(
            self._container().items.query_items,
            query,
            parameters=[{"name": name, "value": value} for name, value in values.items()],
            max_item_count=_PAGE,
            **copy.deepcopy(options),  # The SDK adds to `request_options`.
        )
        try:
            yield from iter(lambda: request.guard(lambda: next(found, None)), None)
        except RefusedError:
            raise missing(self._title) from None

    def _send(self, op: Op) -> list[Stamp] | None:
        items = self._container().items
        pk, run = NAMESPACE + op.key.partition, self._request(writes=True).run
        try:
            if not isinstance(op, Put):
                condition = _unchanged(op.expect) if is_conditional(op) else {}
                run(items.delete_item, op.key.name, pk, **condition)
            elif op.expect is Expect.ABSENT:
                return [run(items.create_item, _item(op))["_etag"]]
            elif op.expect is not Expect.ANYTHING:
                replaced = run(items.replace_item, op.key.name, _item(op), **_unchanged(op.expect))
                return [replaced["_etag"]]
            else:
                run(items.upsert_item, _item(op), no_response=True)
        except RefusedError:
            if is_conditional(op):
                return None
            if isinstance(op, Put):
                raise missing(self._title) from None
        return [None]


def _unchanged(etag: Stamp) -> dict[str, Any]:
    return {"etag": etag, "match_condition": MatchConditions.IfNotModified}


def _address(key: Key) -> dict[str, Any]:
    return {"pk": NAMESPACE + key.partition, "id": key.name}


def _item(op: Put) -> dict[str, Any]:
    # A `ttl` of -1 exempts the item from the container's own expiry, which would tear sessions.
    item = {**_address(op.key), "data": base64.b64encode(op.data).decode(), "ttl": -1}
    return {**item, "doc": op.doc} if op.doc else item


def _key(item: dict[str, Any]) -> Key:
    return Key(item["pk"].removeprefix(NAMESPACE), item["id"])


def _record(item: dict[str, Any]) -> Record:
    try:
        return Record(base64.b64decode(item["data"], validate=True), item["_etag"])
    except (KeyError, TypeError, ValueError):
        raise CorruptDataError(f"item {item['pk']} {item['id']} is damaged") from None
