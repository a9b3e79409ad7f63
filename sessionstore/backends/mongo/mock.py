"""The MongoDB driver on mongomock."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

from pymongo.collection import Collection
from pymongo.errors import DuplicateKeyError

from sessionstore.backends.mongo import wire
from sessionstore.backends.mongo.driver import MongoDriver
from sessionstore.backends.mongo.wire import Document
from sessionstore.engine.driver import Expect, Op, Put, is_stamped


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
        return all(_apply(collection, op) for op in ops)


def is_stand_in(client: object) -> bool:
    """Whether this is mongomock's client, or a test's wrapper round it, such as one that locks."""
    package = type(client).__module__.partition(".")[0]
    return package not in ("pymongo", "motor") and hasattr(client, "get_database")


def _apply(collection: Collection[Document], op: Op) -> bool:
    where, stamped = wire.filter_for(op), is_stamped(op)
    if not isinstance(op, Put):
        return collection.delete_one(where).deleted_count > 0 or not stamped
    if op.expect is not Expect.ABSENT:
        result = collection.replace_one(where, wire.body_of(op), upsert=not stamped)
        return result.matched_count > 0 or not stamped
    try:
        collection.insert_one({"_id": wire.id_of(op.key), **wire.body_of(op)})
    except DuplicateKeyError:
        return False
    return True
