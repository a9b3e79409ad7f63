"""Agent Framework's history providers: `get_messages`, and `save_messages`, which appends.

Each session has a `state` of its own, as under an agent. A provider may share `Message` objects
with its caller, but not lists of them. `clear(session_id)` is checked if there is one.
"""

from collections import defaultdict
from typing import Any

from sessionstore_testkit import transcripts
from sessionstore_testkit.bridges.agent_framework import messages as message_rules
from sessionstore_testkit.bridges.agent_framework.samples import session_with, through_json
from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.transcripts.client import Transcripts
from sessionstore_testkit.transcripts.port import Entry, Port, takes_an_id


class _Port(Port):
    copies_messages = False  # The framework's own provider shares the `Message`s, to mark them.

    def __init__(self, store: Any) -> None:
        super().__init__(store)
        self._states: dict[str, dict[str, Any]] = defaultdict(dict)

    @property
    def can_delete(self) -> bool:
        return takes_an_id(self.store, "clear")

    def fetch(self, key: str, last: int | None) -> Any:
        return self.store.get_messages(key, state=self._states[key])

    def put(self, key: str, messages: list[Any]) -> Any:
        return self.store.save_messages(key, messages, state=self._states[key])

    def delete(self, key: str) -> Any:
        self._states.pop(key, None)
        return self.store.clear(key)

    def encode(self, entry: Entry) -> Any:
        from agent_framework import Message

        more = {"data": entry["data"]} if "data" in entry else {}
        return Message(entry["role"], [entry["content"]], additional_properties=more)

    def decode(self, message: Any) -> Entry:
        more = {key: value for key, value in message.additional_properties.items() if key == "data"}
        return {"role": message.role, "content": message.text, **more}

    def restore_state(self, key: str) -> None:
        """Put the session through what a session store does with it between two runs."""
        self._states[key] = through_json(session_with({"own": self._states[key]})).state["own"]

    def serialise(self, message: Any) -> Any:
        return through_json(message)


class _Histories(Transcripts):
    reading = "get_messages({id})"
    writing = "save_messages({id}, {messages})"
    deleting = "clear({id})"
    editing = "the caller then empties the list that it {}, and adds a message"


BRIDGE = Bridge(
    title="Agent Framework history",
    suite=transcripts.suite(_Histories, (message_rules,)),
    methods=("get_messages", "save_messages"),
    recognises=lambda store_class: transcripts.has(store_class, "get_messages", "save_messages"),
    adapt=_Port,
    defaults={"source_id": "sessionstore-kit"},
    lacks={
        **transcripts.APPENDS,
        "batches": "save_messages need not be all or nothing",
        "free_form": "messages are typed",
        "limit": "get_messages gives the whole history",
        "idempotent_delete": "clear is not part of the protocol",
    },
)
