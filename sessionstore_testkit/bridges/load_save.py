"""Stores with `load(conversation_id)` and `save(conversation_id, messages)`, sync or async.

A save replaces the conversation, and the last writer wins. An absent conversation loads as `[]`
or None. A `delete(conversation_id)` is checked if there is one.
"""

from typing import Any

from sessionstore_testkit import transcripts
from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.transcripts.client import Transcripts
from sessionstore_testkit.transcripts.port import Port, takes_an_id, then


class _Port(Port):
    @property
    def can_delete(self) -> bool:
        return takes_an_id(self.store, "delete")

    def fetch(self, key: str, last: int | None) -> Any:
        return then(self.store.load(key), lambda messages: [] if messages is None else messages)

    def put(self, key: str, messages: list[Any]) -> Any:
        return self.store.save(key, messages)

    def delete(self, key: str) -> Any:
        return self.store.delete(key)


class _Conversations(Transcripts):
    reading = "load({id})"
    writing = "save({id}, {messages})"
    deleting = "delete({id})"


BRIDGE = Bridge(
    title="load/save",
    suite=transcripts.suite(_Conversations),
    methods=("load", "save"),
    recognises=lambda store_class: transcripts.has(store_class, "load", "save"),
    adapt=_Port,
    lacks={
        **transcripts.REPLACES,
        "limit": "load gives the whole conversation",
        "idempotent_delete": "delete is not part of the protocol",
    },
)
