"""MongoDB, standalone or replicated: one collection, and one command for most reads and writes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import pymongo
from bson.codec_options import DEFAULT_CODEC_OPTIONS
from bson.errors import BSONError
from pymongo import MongoClient, ReadPreference, errors
from pymongo.collection import Collection
from pymongo.read_concern import ReadConcern

from sessionstore.backends.errors import other_shape
from sessionstore.backends.mongo import wire
from sessionstore.backends.mongo.wire import Document
from sessionstore.backends.paging import PAGE
from sessionstore.backends.remote.arguments import check_name
from sessionstore.backends.remote.lazy import Lazy
from sessionstore.backends.remote.server import ServerDriver
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.batches import batches
from sessionstore.engine.driver import Key, Op, Put, Record, is_stamped

T = TypeVar("T")

_ONE_REPLY = 12  # Records of 1 MiB that surely fit in a reply of 16.
# An election, a shutdown, a time limit, a write conflict, or a cut between the servers.
_PASSING = {6, 7, 24, 50, 64, 89, 91, 112, 133, 134, 189, 262, 9001, 10107, 11600, 11601, 11602}
_PASSING |= {13435, 13436, 16500}


class MongoDriver(ServerDriver):
    """Records are documents. Writes are plain commands, which PyMongo never sends twice."""

    sdk_errors = (errors.PyMongoError, BSONError, OSError)
    request_ops = 1000
    request_bytes = 8 << 20

    def __init__(
        self,
        target: str | MongoClient[Any],
        database_name: str | None,
        collection_name: str,
        timeout: float,
    ) -> None:
        super().__init__(target)
        if database_name is not None:
            check_name("database_name", database_name, 63, '/\\. "$')
        self._database_name = database_name
        self._name = check_name("collection_name", collection_name, 190, "$")
        self._target, self._timeout = target, timeout
        self.after_fork()
        if not (isinstance(target, str) and target.startswith("mongodb+srv:")):  # That needs DNS.
            self._call(self._collection)

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        ids = list(map(wire.id_of, keys))
        found = {
            document["_id"]: self._record(document)
            for page in batches(ids, PAGE)
            for document in self._call(self._run, self._fetch, page)
        }
        return list(map(found.get, ids))

    def _fetch(self, collection: Collection[Document], ids: Sequence[str]) -> list[Document]:
        where = {"_id": ids[0] if len(ids) == 1 else {"$in": ids}}
        if len(ids) <= _ONE_REPLY:  # This saves building a cursor.
            cursor = collection.database.command({"find": self._name, "filter": where})["cursor"]
            if not cursor["id"]:
                return list(cursor["firstBatch"])
        return list(collection.find(where, batch_size=len(ids) + 1))

    def _record(self, document: Document) -> Record:
        if not isinstance(document.get("data"), bytes) or "version" not in document:
            raise other_shape(
                f"collection {self._name!r}", "a document lacks data or version", "collection_name"
            )
        return Record(bytes(document["data"]), int(document["version"]))

    def _split(self, ops: Sequence[Op]) -> list[list[Op]]:
        """A command has one verb. It stops at a duplicate key, but runs on past a stale stamp."""
        runs: list[list[Op]] = []
        for before, op in zip([None, *ops], ops, strict=False):
            if before is None or type(before) is not type(op) or is_stamped(before):
                runs.append([])
            elif is_stamped(op) and not isinstance(op, Put):
                runs.append([])  # Among other deletes, its count could not be told from theirs.
            runs[-1].append(op)
        fit = super()._split
        return [batch for run in runs for batch in fit(run)]

    def _apply(self, ops: Sequence[Op]) -> bool:
        return self._run(self._send, ops)

    def _send(self, collection: Collection[Document], ops: Sequence[Op]) -> bool:
        command: Document
        if puts := [op for op in ops if isinstance(op, Put)]:
            updates = [
                {"q": wire.filter_for(op), "u": wire.body_of(op), "upsert": not is_stamped(op)}
                for op in puts
            ]
            command = {"update": self._name, "updates": updates}
        else:
            command = {
                "delete": self._name,
                "deletes": [{"q": wire.filter_for(op), "limit": 1} for op in ops],
            }
        reply = collection.database.command(command, writeConcern=collection.write_concern.document)
        if doubt := reply.get("writeConcernError"):
            raise errors.WriteConcernError(doubt["errmsg"], doubt["code"])
        for failure in reply.get("writeErrors", ()):
            if not wire.is_lost_race(failure, ops[failure["index"]]):
                raise errors.WriteError(failure["errmsg"], failure["code"])
            return False
        return not is_stamped(ops[-1]) or bool(reply["n"] == len(ops))

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self.survey(wire.id_of(Key(partition, start)))

    def survey(self, start: str) -> Iterator[Key]:
        bounds = {"$gte": start, "$lt": start + "~"}
        while True:
            ids = self._call(self._run, wire.list_ids, bounds)
            yield from (Key(*name.partition("::")[::2]) for name in ids)
            if len(ids) < PAGE:
                return
            bounds = {"$gt": ids[-1], "$lt": start + "~"}

    def describe_schema(self) -> str:
        return f"MongoDB creates collection {self._name!r} at the first write. It needs no index."

    def after_fork(self) -> None:
        self._collection = Lazy(self._open, self._timeout)

    def close(self) -> None:
        if self._collection.made is not None and isinstance(self._target, str):
            self._collection.made.database.client.close()

    def _run(self, action: Callable[[Collection[Document], Any], T], argument: object) -> T:
        collection = self._call(self._collection)
        with self._limit():
            return action(collection, argument)

    def _limit(self) -> AbstractContextManager[object]:
        return nullcontext() if isinstance(self._target, str) else pymongo.timeout(self._timeout)

    def _open(self) -> Collection[Document]:
        client = self._target
        if isinstance(client, str):
            client = wire.connect(client, self._timeout)
        if self._database_name is None:
            database = client.get_default_database("genkit")
        else:
            database = client[self._database_name]
        concern = client.write_concern
        if concern.document.keys().isdisjoint(["w", "j"]) or not concern.acknowledged:
            concern = pymongo.WriteConcern("majority", int(self._timeout * 1000), j=True)
        return database.get_collection(
            self._name, DEFAULT_CODEC_OPTIONS, ReadPreference.PRIMARY, concern, ReadConcern()
        )

    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        unsent = (errors.ServerSelectionTimeoutError, errors.WaitQueueTimeoutError)
        passing = (
            isinstance(error, errors.ConnectionFailure | errors.WriteConcernError)
            or getattr(error, "code", None) in _PASSING
            or getattr(error, "timeout", False)
            or "DNS" in text
        )
        text = "MongoDB: " + text.partition(", full error:")[0].partition(", Topology Desc")[0]
        if passing and "CERTIFICATE_VERIFY_FAILED" not in text:
            return UnavailableError(text, sent and not isinstance(error, unsent))
        return FailedPreconditionError(text)
