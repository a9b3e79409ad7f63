"""Agent Framework's session stores: `get`, `set` and `delete` of whole sessions.

The last writer wins, by design. The shared rules keep their messages in the session's state.
"""

import inspect
from typing import Any

from sessionstore_testkit import transcripts
from sessionstore_testkit.bridges.agent_framework import state
from sessionstore_testkit.bridges.agent_framework.samples import session_with, through_json
from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.transcripts.client import Transcripts
from sessionstore_testkit.transcripts.port import Port

_METHODS = ("get", "set", "delete")


def _session(key: str, messages: list[Any]) -> Any:
    return session_with({"messages": messages}, session_id=key)


class _Port(Port):
    async def fetch(self, key: str, last: int | None) -> Any:
        session = await self.store.get(key)
        return [] if session is None else session.state.get("messages")

    def put(self, key: str, messages: list[Any]) -> Any:
        return self.store.set(key, _session(key, messages))

    def delete(self, key: str) -> Any:
        return self.store.delete(key)

    def serialise(self, message: Any) -> Any:
        return through_json(_session("any", [message])).state["messages"][0]


class _Sessions(Transcripts):
    reading = "get({id}).state['messages']"
    writing = "set({id}, <a session whose state['messages'] is {messages}>)"
    deleting = "delete({id})"


def _recognises(store_class: Any) -> bool:
    return all(inspect.iscoroutinefunction(getattr(store_class, name, None)) for name in _METHODS)


BRIDGE = Bridge(
    title="Agent Framework session store",
    suite=transcripts.suite(_Sessions, (state,)),
    methods=_METHODS,
    recognises=_recognises,
    adapt=_Port,
    lacks={**transcripts.REPLACES, "limit": "get gives the whole session"},
)
