"""MongoDB's clients, documents and filters."""

import json
from typing import Any, TypeAlias

from pymongo import MongoClient, errors
from pymongo.collection import Collection
from pymongo.uri_parser import split_options

from sessionstore.backends.paging import PAGE
from sessionstore.backends.remote.arguments import parsed
from sessionstore.engine.driver import Expect, Key, Op, Put

Document: TypeAlias = dict[str, Any]

_DUPLICATE_KEY = 11000


def connect(url: str, timeout: float) -> MongoClient[Document]:
    """Make a client that has not connected yet. Timeouts in the URL win over `timeout`."""

    def build() -> MongoClient[Document]:
        address, _, query = url.partition("?")
        if not address.startswith("mongodb") or "@" in "".join(address.split("/")[3:]):
            raise ValueError
        # The client itself would only warn of an option that it cannot use.
        given = {name.lower() for name in split_options(query)} if query else set()
        limits = ["serverSelection", "connect", "socket", "waitQueue"]
        names = [f"{limit}TimeoutMS".lower() for limit in limits]
        defaults: Document = {name: max(1, int(timeout * 1000)) for name in names}
        defaults["retryreads"] = False  # The engine retries, within its own deadline.
        return MongoClient(
            url, connect=False, **{k: v for k, v in defaults.items() if k not in given}
        )

    form = "mongodb://USER:PASSWORD@HOST:PORT/DATABASE or mongodb+srv://"
    return parsed(build, (ValueError, TypeError, errors.ConfigurationError, OSError), form)


def list_ids(collection: Collection[Document], bounds: Document) -> list[str]:
    """Give a page of the ids within `bounds`, passing over other programs' documents."""
    ours = {"_id": bounds, "data": {"$type": "binData"}}
    cursor = collection.find(ours, {"_id": 1}, sort=[("_id", 1)], limit=PAGE)
    return [document["_id"] for document in cursor.batch_size(PAGE)]


def id_of(key: Key) -> str:
    """A record's `_id`."""
    return f"{key.partition}::{key.name}"


def is_lost_race(failure: Document, op: Op) -> bool:
    """A duplicate in some other unique index is a fault in the set-up, not a failed condition."""
    on_id = list(failure.get("keyPattern", ["_id"])) == ["_id"]
    return failure["code"] == _DUPLICATE_KEY and on_id and op.expect is Expect.ABSENT


def filter_for(op: Op) -> Document:
    """Match the record, if it is as the operation expects."""
    if op.expect is Expect.ANYTHING:
        return {"_id": id_of(op.key)}
    # No record has version 0, so that upsert inserts, or fails on the duplicate id.
    return {"_id": id_of(op.key), "version": 0 if op.expect is Expect.ABSENT else op.expect}


def body_of(op: Put) -> Document:
    """The document to store, without its `_id`."""
    body: Document = {"version": op.version, "data": op.data}
    if op.doc:
        body["doc"] = json.loads(op.doc)
    return body
