"""MongoDB, standalone or replicated: one collection, and one command for most reads and writes."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar, Unpack

import pymongo
from bson.codec_options import DEFAULT_CODEC_OPTIONS
from bson.errors import BSONError
from pymongo import MongoClient, ReadPreference, errors
from pymongo.collection import Collection
from pymongo.read_concern import ReadConcern

from sessionstore.backends import mongo_wire as wire
from sessionstore.backends import server
from sessionstore.backends.mongo_wire import Document
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.options import DEFAULT_TIMEOUT, StoreOptions
from sessionstore.engine.driver import Expect, Key, Op, Put, Record
from sessionstore.engine.link import batches
from sessionstore.engine.store import EngineStore

T = TypeVar("T")

_ONE_REPLY = 12  # Records of 1 MiB that surely fit in a reply of 16.
# An election, a shutdown, a time limit, a write conflict, or a cut between the servers.
_PASSING = {6, 7, 24, 50, 64, 89, 91, 112, 133, 134, 189, 262, 9001, 10107, 11600, 11601, 11602}
_PASSING |= {13435, 13436, 16500}


class MongoDriver(server.ServerDriver):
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
            server.check_name("database_name", database_name, 63, '/\\. "$')
        self._database_name = database_name
        self._name = server.check_name("collection_name", collection_name, 190, "$")
        self._target, self._timeout = target, timeout
        self.after_fork()
        if not (isinstance(target, str) and target.startswith("mongodb+srv:")):  # That needs DNS.
            self._call(self._collection)

    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        ids = list(map(wire.id_of, keys))
        found = {
            document["_id"]: self._record(document)
            for page in batches(ids, server.PAGE)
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
            raise FailedPreconditionError(
                f"collection {self._name!r} has documents of another shape under sessionstore's "
                "ids: choose another collection_name"
            )
        return Record(bytes(document["data"]), int(document["version"]))

    def _split(self, ops: Sequence[Op]) -> list[list[Op]]:
        """A command has one verb. It stops at a duplicate key, but runs on past a stale stamp."""
        runs: list[list[Op]] = []
        for before, op in zip([None, *ops], ops, strict=False):
            if before is None or type(before) is not type(op) or wire.is_stamped(before):
                runs.append([])
            elif wire.is_stamped(op) and not isinstance(op, Put):
                runs.append([])  # Among other deletes, its count could not be told from theirs.
            runs[-1].append(op)
        split = super()._split
        return [batch for run in runs for batch in split(run)]

    def _apply(self, ops: Sequence[Op]) -> bool:
        return self._run(self._send, ops)

    def _send(self, collection: Collection[Document], ops: Sequence[Op]) -> bool:
        command: Document
        if puts := [op for op in ops if isinstance(op, Put)]:
            updates = [
                {"q": wire.filter_for(op), "u": wire.body_of(op), "upsert": not wire.is_stamped(op)}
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
        return not wire.is_stamped(ops[-1]) or bool(reply["n"] == len(ops))

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self.survey(wire.id_of(Key(partition, start)))

    def survey(self, start: str) -> Iterator[Key]:
        bounds = {"$gte": start, "$lt": start + "~"}
        while True:
            ids = self._call(self._run, wire.list_ids, bounds)
            keys = (Key(*name.partition("::")[::2]) for name in ids)
            yield from filter(server.is_ours, keys)
            if len(ids) < server.PAGE:
                return
            bounds = {"$gt": ids[-1], "$lt": start + "~"}

    def describe_schema(self) -> str:
        return f"MongoDB creates collection {self._name!r} at the first write. It needs no index."

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._opened: Collection[Document] | None = None

    def close(self) -> None:
        if self._opened is not None and isinstance(self._target, str):
            self._opened.database.client.close()

    def _run(self, action: Callable[[Collection[Document], Any], T], argument: object) -> T:
        collection = self._opened if self._opened is not None else self._call(self._collection)
        with self._limit():
            return action(collection, argument)

    def _limit(self) -> AbstractContextManager[object]:
        return nullcontext() if isinstance(self._target, str) else pymongo.timeout(self._timeout)

    def _collection(self) -> Collection[Document]:
        with self._lock:
            if self._opened is None:
                self._opened = self._open()
            return self._opened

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


class MongomockDriver(MongoDriver):
    """For mongomock, which takes no commands and has no lock of its own."""

    _turn = threading.Lock()

    def _limit(self) -> AbstractContextManager[object]:
        return self._turn

    def _open(self) -> Collection[Document]:
        assert not isinstance(self._target, str)
        return self._target[self._database_name or "genkit"][self._name]

    def _fetch(self, collection: Collection[Document], ids: Sequence[str]) -> list[Document]:
        return list(collection.find({"_id": {"$in": ids}}))

    def _send(self, collection: Collection[Document], ops: Sequence[Op]) -> bool:
        for op in ops:
            if not isinstance(op, Put):
                count = collection.delete_one(wire.filter_for(op)).deleted_count
            elif op.expect is Expect.ABSENT and collection.find_one({"_id": wire.id_of(op.key)}):
                return False
            else:
                upsert = not wire.is_stamped(op)
                count = collection.replace_one(
                    wire.filter_for(op), wire.body_of(op), upsert
                ).matched_count
            if wire.is_stamped(op) and not count:
                return False
        return True


class MongoSessionStore(EngineStore):
    """Sessions in MongoDB, from a URL or a PyMongo client.

    The database is `database_name`, else the one in the URL, else `genkit`.
    """

    def __init__(
        self,
        url_or_client: str | MongoClient[Any],
        *,
        database_name: str | None = None,
        collection_name: str = "genkit_sessions",
        **options: Unpack[StoreOptions],
    ) -> None:
        if any(kind.__module__.startswith("mongomock.") for kind in type(url_or_client).__mro__):
            driver: type[MongoDriver] = MongomockDriver
        elif isinstance(url_or_client, str | MongoClient):
            driver = MongoDriver
        else:
            raise server.wrong_target(url_or_client, "a synchronous pymongo.MongoClient")
        timeout = options.get("timeout", DEFAULT_TIMEOUT)
        super().__init__(driver(url_or_client, database_name, collection_name, timeout), **options)
