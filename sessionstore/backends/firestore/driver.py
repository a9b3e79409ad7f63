"""Firestore: one collection, and one commit for most writes."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlencode

import grpc
from google.auth.exceptions import GoogleAuthError
from google.cloud.firestore_v1 import Client, types
from google.cloud.firestore_v1.services.firestore.transports import FirestoreGrpcTransport

from sessionstore.backends.errors import ThrottledError
from sessionstore.backends.firestore.fork import using_grpc
from sessionstore.backends.firestore.listener import Listener
from sessionstore.backends.remote import NAMESPACE
from sessionstore.backends.remote.arguments import Url, choose_name, wrong_target
from sessionstore.backends.remote.lazy import Lazy
from sessionstore.backends.remote.sending import split, unthrottled, write_in_order
from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.batches import batches
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Record, Stamp, is_conditional

_Code = grpc.StatusCode
_FORM = "firestore://PROJECT/COLLECTION"
# The service takes 10 MiB a request, and its emulator 4.
_KEYS_A_READ, _OPS_A_COMMIT, _REQUEST_BYTES, _PAGE = 100, 500, 3 << 20, 1000
_CONDITION_FAILED = {_Code.ALREADY_EXISTS, _Code.FAILED_PRECONDITION, _Code.NOT_FOUND}
_THROTTLED = {_Code.ABORTED, _Code.RESOURCE_EXHAUSTED}
_PERMANENT = {
    *_CONDITION_FAILED,
    _Code.INVALID_ARGUMENT,
    _Code.PERMISSION_DENIED,
    _Code.UNAUTHENTICATED,
    _Code.UNIMPLEMENTED,
}
_NO_DATABASE = re.compile(r"database \S+ does not exist|datastore mode", re.IGNORECASE)
_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.max_receive_message_length", -1),
    # By default, a channel that has seen an outage may wait two minutes to connect again.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Otherwise a forked child's new channel would be handed its parent's connection.
    ("grpc.use_local_subchannel_pool", 1),
]


class FirestoreDriver(Driver):
    """One document a record, written under preconditions: transactions stall when contended.

    It calls the SDK's gRPC transport, which neither retries nor converts values.
    """

    shard_size = 512 << 10

    def __init__(self, source: Any, collection_name: str | None, timeout: float) -> None:
        self._timeout = timeout
        self._given: Any = None
        if isinstance(source, str):
            url = Url.parse(source, _FORM, ("database", "emulator_host"))
            if not url.host:
                raise InvalidArgumentError(f"the URL names no project: it must look like {_FORM}")
            self._database = (
                f"projects/{url.host}/databases/{url.params.get('database', '(default)')}"
            )
            self._emulator = url.params.get("emulator_host", os.getenv("FIRESTORE_EMULATOR_HOST"))
        elif isinstance(source, Client):
            url, self._given = Url("", [], {}), source
            self._database, self._emulator = source._database_string, source._emulator_host
        else:
            raise wrong_target(source, "a synchronous firestore.Client")
        self._collection = choose_name(
            "collection_name", collection_name, url.path, "genkit-sessions"
        )
        self._stem = f"{self._database}/documents/{self._collection}/{NAMESPACE}"
        self._metadata = [("google-cloud-resource-prefix", self._database)]
        if self._emulator:
            self._metadata.append(("authorization", "Bearer owner"))
        self._borrowed = self._given is not None
        self._start()

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        found: dict[str, Record | None] = {}
        for chunk in batches(keys, _KEYS_A_READ):
            # Up to 50 MB come in one stream. If time runs out part-way, ask for the rest.
            while names := [name for name in map(self._name, chunk) if name not in found]:
                request = types.BatchGetDocumentsRequest(database=self._database, documents=names)
                for reply in self._call("batch_get_documents", request):
                    name = reply.missing or reply.found.name
                    found[name] = None if reply.missing else _record(reply.found)
                if found.keys().isdisjoint(names):
                    raise UnavailableError("Firestore's answer was empty")
        return [found[self._name(key)] for key in keys]

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        return write_in_order(split(ops, _OPS_A_COMMIT, _REQUEST_BYTES), self._commit)

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self._keys(self._name(Key(partition, start)))

    def survey(self, start: str) -> Iterator[Key]:
        return self._keys(self._stem + start)

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None]:
        return self._listener.subscribe(key, wake)

    def describe_schema(self) -> str:
        database = self._database.rpartition("/")[2]
        return "# Nothing has to be created. These optional exemptions save storage.\n" + "".join(
            f"gcloud firestore indexes fields update {field} --disable-indexes "
            f"--collection-group={shlex.quote(self._collection)} "
            f"--database={shlex.quote(database)}\n"
            for field in ("data", "doc", "version")
        )

    def after_fork(self) -> None:
        self._borrowed = False  # The caller's channel stays with the parent.
        self._start()

    def close(self) -> None:
        if not self._borrowed and self._transport.made is not None:
            self._transport.made.close()

    def _start(self) -> None:
        self._transport = Lazy(self._connect, self._timeout)
        self._listener = Listener(
            lambda requests: self._transport().listen(requests, metadata=self._metadata),
            self._database,
            self._name,
        )

    def _connect(self) -> Any:
        if self._borrowed:
            return self._given._firestore_api.transport
        if self._emulator:
            channel = grpc.insecure_channel(self._emulator, options=_CHANNEL_OPTIONS)
        else:
            channel = FirestoreGrpcTransport.create_channel(
                self._given._target if self._given else FirestoreGrpcTransport.DEFAULT_HOST,
                credentials=self._given._credentials if self._given else None,
                options=_CHANNEL_OPTIONS,
            )
        return FirestoreGrpcTransport(channel=channel)

    def _name(self, key: Key) -> str:
        return f"{self._stem}{key.partition}:{key.name}"

    def _commit(self, ops: list[Op]) -> list[Stamp] | None:
        request = types.CommitRequest(database=self._database)
        for op in ops:
            write = types.CommitRequest.pb(request).writes.add()
            if isinstance(op, Put):
                write.update.name = self._name(op.key)
                write.update.fields["data"].bytes_value = op.data
                # A write that changed nothing would keep its update time, which is the stamp.
                write.update.fields["version"].integer_value = op.version
                if op.doc:
                    write.update.fields["doc"].string_value = op.doc
            else:
                write.delete = self._name(op.key)
            if op.expect is Expect.ABSENT:
                write.current_document.exists = False
            elif op.expect is not Expect.ANYTHING:
                write.current_document.update_time.FromNanoseconds(op.expect)
        replies = self._call("commit", request, any(map(is_conditional, ops)))
        if not replies:
            return None
        return [result.update_time.ToNanoseconds() for result in replies[0].write_results]

    def _keys(self, start: str) -> Iterator[Key]:
        """Page through a range of document names, which needs no index."""
        name = {"field_path": "__name__"}
        lower = {"field": name, "op": "GREATER_THAN_OR_EQUAL", "value": {"reference_value": start}}
        upper = {"field": name, "op": "LESS_THAN", "value": {"reference_value": start + "~"}}
        while True:
            filters = [{"field_filter": lower}, {"field_filter": upper}]
            query = types.StructuredQuery(
                select={"fields": [name]},
                from_=[{"collection_id": self._collection}],
                where={"composite_filter": {"op": "AND", "filters": filters}},
                order_by=[{"field": name, "direction": "ASCENDING"}],
                limit=_PAGE,
            )
            request = types.RunQueryRequest(
                parent=f"{self._database}/documents", structured_query=query
            )
            replies = self._call("run_query", request)
            names = [reply.document.name for reply in replies if reply.HasField("document")]
            for found in names:
                partition, _, rest = found.removeprefix(self._stem).partition(":")
                yield Key(partition, rest)
            if len(names) < _PAGE:
                return
            lower.update(op="GREATER_THAN", value={"reference_value": names[-1]})

    def _call(self, method: str, request: Any, conditional: bool = False) -> list[Any]:
        """Make one request, and give its replies as plain protobufs: none if a condition fails."""
        return unthrottled(lambda: self._attempt(method, request, conditional), self._timeout)

    def _attempt(self, method: str, request: Any, conditional: bool) -> list[Any]:
        writes = method == "commit"
        field = "parent" if method == "run_query" else "database"
        route = urlencode({field: getattr(request, field)}, safe="/")
        metadata = [*self._metadata, ("x-goog-request-params", route)]
        replies: list[Any] = []
        try:
            with using_grpc():
                send = getattr(self._transport(), method)
                answer = send(request, timeout=self._timeout, metadata=metadata)
                for reply in [answer] if writes else answer:
                    replies.append(type(reply).pb(reply))
            return replies
        except grpc.RpcError as error:
            code, details = error.code(), error.details() or ""
            if replies and method == "batch_get_documents":
                return replies
            if conditional and code in _CONDITION_FAILED and not _NO_DATABASE.search(details):
                return []
            failure = _translate(code, details, writes)
        except GoogleAuthError as error:
            failure = FailedPreconditionError(
                f"no usable Google credentials ({type(error).__name__}): set up Application "
                "Default Credentials, or give a client"
            )
        except ValueError:
            failure = FailedPreconditionError("the Firestore client has been closed")
        raise failure  # Out here, the SDK's error is not chained.


def _translate(code: grpc.StatusCode, details: str, writes: bool) -> SessionStoreError:
    if code in _PERMANENT:
        return FailedPreconditionError(f"Firestore refused ({code.name}): {details}")
    if code in _THROTTLED:
        return ThrottledError(f"Firestore is throttling: {code.name}")
    return UnavailableError(f"no answer from Firestore: {code.name}", writes)


def _record(document: Any) -> Record:
    if "data" not in document.fields:
        raise CorruptDataError(f"document {document.name} is damaged")
    return Record(document.fields["data"].bytes_value, document.update_time.ToNanoseconds())
