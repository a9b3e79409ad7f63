"""A stand-in for Firestore that Google's client can talk to. Usage: python -m ...firestore PORT.

It offers atomic commits with preconditions, reads, simple queries and listening to documents. It
answers UNIMPLEMENTED to the rest, transactions included, rather than get it wrong.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

import grpc
from google.cloud.firestore_v1 import types
from google.protobuf.timestamp_pb2 import Timestamp

from .firestore_queries import Message, project, run_query

_MAX_DOCUMENT_BYTES = 1 << 20
_MAX_REQUEST_BYTES = 10 << 20
_Change = types.TargetChange.TargetChangeType


class RefusedError(Exception):
    """A request that Firestore would refuse. The arguments are a status code and a message."""


class _Listener:
    """One Listen stream: the documents that each of its targets names, and what it is owed."""

    def __init__(self) -> None:
        self.outbox: asyncio.Queue[Message] = asyncio.Queue()
        self._targets: dict[int, set[str]] = {}

    def add(self, target: Message, documents: Mapping[str, Message], now: Timestamp) -> None:
        number = target.target_id
        if not target.HasField("documents"):
            code, message = (
                grpc.StatusCode.UNIMPLEMENTED.value[0],
                "The stand-in lacks queries here.",
            )
            self._announce(_Change.REMOVE, [number], cause={"code": code, "message": message})
            return
        self._targets[number] = set(target.documents.documents)
        self._announce(_Change.ADD, [number])
        for name in self._targets[number]:
            self._show(name, documents.get(name), [number])
        self._announce(_Change.CURRENT, [number], read_time=now)
        self._announce(_Change.NO_CHANGE, [], read_time=now)

    def remove(self, number: int) -> None:
        self._targets.pop(number, None)
        self._announce(_Change.REMOVE, [number])

    def tell(self, changed: Mapping[str, Message | None], now: Timestamp) -> None:
        owed = self.outbox.qsize()
        for name, document in changed.items():
            if numbers := [number for number, names in self._targets.items() if name in names]:
                self._show(name, document, numbers)
        if self.outbox.qsize() > owed:
            self._announce(_Change.NO_CHANGE, [], read_time=now)

    def _show(self, name: str, document: Message | None, numbers: list[int]) -> None:
        if document:
            self._send(document_change={"document": document, "target_ids": numbers})
        else:
            self._send(document_delete={"document": name, "removed_target_ids": numbers})

    def _announce(self, kind: int, numbers: list[int], **fields: object) -> None:
        self._send(target_change={"target_change_type": kind, "target_ids": numbers, **fields})

    def _send(self, **fields: object) -> None:
        self.outbox.put_nowait(types.ListenResponse.pb()(**fields))


class Firestore:
    """The documents, and the calls on them. One event loop runs them all, so each is atomic."""

    def __init__(self) -> None:
        self._documents: dict[str, Message] = {}
        self._listeners: set[_Listener] = set()
        self._microseconds = 0

    def commit(self, request: Message) -> Iterator[Message]:
        _refuse_fields(request, "transaction")
        now = self._now()
        staged: dict[str, Message | None] = {}
        results = []
        for write in request.writes:
            name = write.delete or write.update.name
            old = staged.get(name, self._documents.get(name))
            _check_precondition(write.current_document, old, name)
            new = staged[name] = _apply(write, old, now)
            results.append({"update_time": new.update_time} if new else {})
        changed = {
            name: new for name, new in staged.items() if new is not self._documents.get(name)
        }
        for name, document in changed.items():
            if document:
                self._documents[name] = document
            else:
                del self._documents[name]
        for listener in self._listeners:
            listener.tell(changed, now)
        yield types.CommitResponse.pb()(write_results=results, commit_time=now)

    def batch_get(self, request: Message) -> Iterator[Message]:
        _refuse_fields(request, "transaction", "new_transaction", "read_time")
        response, now = types.BatchGetDocumentsResponse.pb(), self._now()
        for name in request.documents:
            document = self._documents.get(name)
            if document and request.HasField("mask"):
                document = project(document, request.mask.field_paths)
            yield response(read_time=now, **{"found": document} if document else {"missing": name})

    def query(self, request: Message) -> Iterator[Message]:
        _refuse_fields(request, "transaction", "new_transaction", "read_time")
        response, now = types.RunQueryResponse.pb(), self._now()
        found = run_query(request.parent, request.structured_query, self._documents.values())
        for document in found or [None]:
            yield response(document=document, read_time=now)

    async def listen(self, requests: AsyncIterator[Message], _: object) -> AsyncIterator[Message]:
        listener = _Listener()

        async def follow() -> None:
            async for request in requests:
                if request.HasField("add_target"):
                    listener.add(request.add_target, self._documents, self._now())
                else:
                    listener.remove(request.remove_target)

        following = asyncio.create_task(follow())
        self._listeners.add(listener)
        try:
            while True:
                yield await listener.outbox.get()
        finally:
            self._listeners.remove(listener)
            following.cancel()

    def _now(self) -> Timestamp:
        """Give a time later than any given before, since update times serve as versions."""
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        now = Timestamp()
        now.FromMicroseconds(self._microseconds)
        return now


def _refuse_fields(message: Message, *names: str) -> None:
    for field, _ in message.ListFields():
        if field.name in names:
            raise NotImplementedError(field.name)


def _check_precondition(condition: Message, old: Message | None, name: str) -> None:
    if condition.HasField("update_time"):
        if old is None or old.update_time != condition.update_time:
            raise RefusedError(grpc.StatusCode.FAILED_PRECONDITION, f"Another version: {name}")
    elif condition.HasField("exists"):
        if old and not condition.exists:
            raise RefusedError(grpc.StatusCode.ALREADY_EXISTS, f"Document already exists: {name}")
        if condition.exists and not old:
            raise RefusedError(grpc.StatusCode.NOT_FOUND, f"No document to update: {name}")


def _apply(write: Message, old: Message | None, now: Timestamp) -> Message | None:
    """Give a document as a write leaves it. Stored documents are never changed in place."""
    _refuse_fields(write, "transform", "update_transforms")
    if write.delete:
        return None
    fields = dict(write.update.fields)
    if write.HasField("update_mask"):
        paths = write.update_mask.field_paths
        fields = dict(project(write.update, paths).fields)
        if old:
            replaced = project(old, paths).fields
            fields |= {name: value for name, value in old.fields.items() if name not in replaced}
    if old and fields == dict(old.fields):
        return old  # As in Firestore, a write that changes nothing keeps the update time.
    created = old.create_time if old else now
    new = types.Document.pb()(
        name=write.update.name, fields=fields, create_time=created, update_time=now
    )
    if new.ByteSize() > _MAX_DOCUMENT_BYTES:
        raise RefusedError(grpc.StatusCode.INVALID_ARGUMENT, "The document is larger than 1 MiB.")
    return new


def _handlers(firestore: Firestore) -> dict[str, Any]:
    def answer(call: Callable[[Message], Iterator[Message]]) -> Callable[..., Any]:
        async def stream(request: Message, context: Any) -> AsyncIterator[Message]:
            try:
                for response in list(call(request)):
                    yield response
            except RefusedError as error:
                await context.abort(*error.args)
            except NotImplementedError as error:
                await context.abort(grpc.StatusCode.UNIMPLEMENTED, f"The stand-in lacks {error}.")

        return stream

    def codecs(request: Any) -> tuple[Any, Any]:
        return request.pb().FromString, lambda response: response.SerializeToString()

    # On the wire, a single response is a stream of one.
    unary, duplex = grpc.unary_stream_rpc_method_handler, grpc.stream_stream_rpc_method_handler
    return {
        "Commit": unary(answer(firestore.commit), *codecs(types.CommitRequest)),
        "BatchGetDocuments": unary(
            answer(firestore.batch_get), *codecs(types.BatchGetDocumentsRequest)
        ),
        "RunQuery": unary(answer(firestore.query), *codecs(types.RunQueryRequest)),
        "Listen": duplex(firestore.listen, *codecs(types.ListenRequest)),
    }


async def serve(port: int) -> None:
    options = [("grpc.max_receive_message_length", _MAX_REQUEST_BYTES), ("grpc.so_reuseport", 0)]
    name, handlers = "google.firestore.v1.Firestore", _handlers(Firestore())
    server = grpc.aio.server(
        handlers=[grpc.method_handlers_generic_handler(name, handlers)], options=options
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    await server.start()
    print("The Firestore stand-in is ready", flush=True)
    await server.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
