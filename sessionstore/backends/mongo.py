"""MongoDB, standalone or replicated: one collection, and one command for most reads and writes."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias, TypeVar, Unpack
from urllib.parse import parse_qsl

import pymongo
from bson.codec_options import DEFAULT_CODEC_OPTIONS
from bson.errors import BSONError
from pymongo import MongoClient, ReadPreference, errors
from pymongo.collection import Collection
from pymongo.read_concern import ReadConcern

from sessionstore.backends import server
from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.core.options import DEFAULT_TIMEOUT, StoreOptions
from sessionstore.engine.driver import Expect, Key, Op, Put, Record
from sessionstore.engine.store import EngineStore

T = TypeVar("T")
Document: TypeAlias = dict[str, Any]

_DUPLICATE_KEY = 11000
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
        ids = list(map(_id, keys))
        found = {
            document["_id"]: self._record(document)
            for page in server.chunks(ids, server.PAGE)
            for document in self._call(self._run, self._fetch, page)
        }
        return list(map(found.get, ids))

    def _fetch(self, collection: Collection[Document], ids: Sequence[str]) -> list[Document]:
        where = {"_id": ids[0] if len(ids) == 1 else {"$in": ids}}
        if len(ids) > _ONE_REPLY:
            return list(collection.find(where, batch_size=len(ids) + 1))
        reply = collection.database.command({"find": self._name, "filter": where})
        documents: list[Document] = reply["cursor"]["firstBatch"]
        return documents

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
            if before is None or type(before) is not type(op) or _is_stamped(before):
                runs.append([])
            elif _is_stamped(op) and not isinstance(op, Put):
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
                {"q": _where(op), "u": _body(op), "upsert": not _is_stamped(op)} for op in puts
            ]
            command = {"update": self._name, "updates": updates}
        else:
            command = {
                "delete": self._name,
                "deletes": [{"q": _where(op), "limit": 1} for op in ops],
            }
        reply = collection.database.command(command, writeConcern=collection.write_concern.document)
        if doubt := reply.get("writeConcernError"):
            raise errors.WriteConcernError(doubt["errmsg"], doubt["code"])
        for failure in reply.get("writeErrors", ()):
            if not _is_lost_race(failure, ops[failure["index"]]):
                raise errors.WriteError(failure["errmsg"], failure["code"])
            return False
        return not _is_stamped(ops[-1]) or bool(reply["n"] == len(ops))

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self.survey(_id(Key(partition, start)))

    def survey(self, start: str) -> Iterator[Key]:
        bounds = {"$gte": start, "$lt": start + "~"}
        while True:
            ids = self._call(self._run, _list, bounds)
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
            client = _connect(client, self._timeout)
        if self._database_name is None:
            database = client.get_default_database("genkit")
        else:
            database = client[self._database_name]
        concern = client.write_concern
        if not concern.document or not concern.acknowledged:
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
                count = collection.delete_one(_where(op)).deleted_count
            elif op.expect is Expect.ABSENT and collection.find_one({"_id": _id(op.key)}):
                return False
            else:
                upsert = not _is_stamped(op)
                count = collection.replace_one(_where(op), _body(op), upsert).matched_count
            if _is_stamped(op) and not count:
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
        if type(url_or_client).__module__.startswith("mongomock."):
            driver: type[MongoDriver] = MongomockDriver
        elif isinstance(url_or_client, str | MongoClient):
            driver = MongoDriver
        else:
            raise server.wrong_target(url_or_client, "a synchronous pymongo.MongoClient")
        timeout = options.get("timeout", DEFAULT_TIMEOUT)
        super().__init__(driver(url_or_client, database_name, collection_name, timeout), **options)


def _connect(url: str, timeout: float) -> MongoClient[Document]:
    def build() -> MongoClient[Document]:
        address, _, query = url.partition("?")
        if not address.startswith("mongodb") or "@" in "".join(address.split("/")[3:]):
            raise ValueError
        given = {name.lower() for name, _ in parse_qsl(query)}
        limits = ["serverSelection", "connect", "socket", "waitQueue"]
        names = [f"{limit}TimeoutMS".lower() for limit in limits]
        defaults: Document = {name: max(1, int(timeout * 1000)) for name in names}
        defaults["retryreads"] = False  # The engine retries, within its own deadline.
        return MongoClient(
            url, connect=False, **{k: v for k, v in defaults.items() if k not in given}
        )

    form = "mongodb://USER:PASSWORD@HOST:PORT/DATABASE or mongodb+srv://"
    return server.parsed(build, (ValueError, TypeError, errors.InvalidURI), form)


def _list(collection: Collection[Document], bounds: Document) -> list[str]:
    ours = {"_id": bounds, "data": {"$type": "binData"}}
    cursor = collection.find(ours, {"_id": 1}, sort=[("_id", 1)], limit=server.PAGE)
    return [document["_id"] for document in cursor.batch_size(server.PAGE)]


def _id(key: Key) -> str:
    return f"{key.partition}::{key.name}"


def _is_stamped(op: Op) -> bool:
    return not isinstance(op.expect, Expect)


def _is_lost_race(failure: Document, op: Op) -> bool:
    """A duplicate in some other unique index is a fault in the set-up, not a failed condition."""
    on_id = list(failure.get("keyPattern", ["_id"])) == ["_id"]
    return failure["code"] == _DUPLICATE_KEY and on_id and op.expect is Expect.ABSENT


def _where(op: Op) -> Document:
    if op.expect is Expect.ANYTHING:
        return {"_id": _id(op.key)}
    # No record has version 0, so that upsert inserts, or fails on the duplicate id.
    return {"_id": _id(op.key), "version": 0 if op.expect is Expect.ABSENT else op.expect}


def _body(op: Put) -> Document:
    body: Document = {"version": op.version, "data": op.data}
    if doc := server.portable(op.doc):
        body["doc"] = json.loads(doc)
    return body
