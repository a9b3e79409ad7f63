"""The MongoDB driver on mongomock."""

import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager

from pymongo.collection import Collection

from sessionstore.backends.mongo import wire
from sessionstore.backends.mongo.driver import MongoDriver
from sessionstore.backends.mongo.wire import Document
from sessionstore.backends.remote.sending import (
    is_stamped,
)
from sessionstore.engine.driver import Expect, Op, Put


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
                upsert = not is_stamped(op)
                count = collection.replace_one(
                    wire.filter_for(op), wire.body_of(op), upsert
                ).matched_count
            if is_stamped(op) and not count:
                return False
        return True
