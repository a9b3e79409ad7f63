"""A session store and a history provider for Microsoft Agent Framework."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from datetime import UTC, datetime
from typing import Any

from sessionstore.contract.errors import MissingExtraError
from sessionstore.contract.models import Context, JsonObject, SessionSnapshot, SessionState
from sessionstore.conversations.stores import AnyStore, join_key, sync_store, untyped_store
from sessionstore.integrations.rebuilding import Memo, Rebuilder, runs

try:
    from agent_framework import AgentSession, Content, HistoryProvider, Message, SessionStore
except ImportError as error:
    raise MissingExtraError.of("agent-framework", error) from error

_CLASSES = (Message, Content)
_TYPE_KEY = re.compile("~*type")


class AgentFrameworkSessionStore(SessionStore):
    """Keeps whole `AgentSession`s. As the framework intends, the last writer wins.

    Each is one snapshot, rewritten in place. Its history is stored as that snapshot's messages,
    so a turn writes only the new ones.
    """

    def __init__(self, store: AnyStore, *, context: Context | None = None) -> None:
        super().__init__()
        self._store = untyped_store(store).aio
        self._history = Rebuilder(_load_message, self._store.sync.settings.cache_size, _CLASSES)
        self._context = context

    async def get(self, session_id: str) -> AgentSession | None:
        """Give a copy of the stored session, or None."""
        key = self._key(session_id)

        def read() -> AgentSession | None:
            snapshot = self._store.sync.get_snapshot(session_id=key, context=self._context)
            return _decode(snapshot.state, self._history) if snapshot and snapshot.state else None

        return await self._store.run(read)

    async def set(self, session_id: str, session: AgentSession) -> None:
        """Store a session, in place of any other with that id."""
        key, state = self._key(session_id), _encode(session, self._history.memo)
        snapshot = SessionSnapshot(session_id=key, updated_at=datetime.now(UTC), state=state)
        await self._store.save_snapshot(key, lambda _: snapshot, context=self._context)

    async def delete(self, session_id: str) -> None:
        """Remove a session, if it is there."""
        await self._store.delete_session(self._key(session_id), context=self._context)

    def _key(self, session_id: str) -> str:
        self.validate_session_id(session_id)
        return join_key("agent-framework-session", session_id=session_id)


class AgentFrameworkHistory(HistoryProvider):
    """Appends each turn's messages. Providers with different `source_id`s keep separate histories.

    `skip_excluded` leaves out the messages that compaction has marked. Other keywords are those
    of `HistoryProvider`.
    """

    def __init__(
        self,
        store: AnyStore,
        source_id: str = "sessionstore",
        *,
        skip_excluded: bool = False,
        context: Context | None = None,
        **options: Any,
    ) -> None:
        super().__init__(source_id, **options)
        self.skip_excluded = skip_excluded
        self._store = sync_store(store).aio
        cache_size = self._store.sync.settings.cache_size
        self._messages = Rebuilder(Message.from_dict, cache_size, _CLASSES)
        self._context = context

    async def get_messages(
        self, session_id: str | None, *, state: dict[str, Any] | None = None, **kwargs: Any
    ) -> list[Message]:
        """Give a session's messages, oldest first."""
        key, read = self._key(session_id), self._store.sync.get_messages
        messages = await self._store.run(lambda: self._messages(read(key, context=self._context)))
        if self.skip_excluded:
            return [m for m in messages if not m.additional_properties.get("_excluded")]
        return messages

    async def save_messages(
        self,
        session_id: str | None,
        messages: Sequence[Message],
        *,
        state: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        """Add all of the messages, or none. A turn that repeats an earlier one is still a turn."""
        if messages:
            stored = [message.to_dict() for message in messages]
            await self._store.append(self._key(session_id), stored, context=self._context)

    async def clear(self, session_id: str | None) -> None:
        """Remove a session's messages."""
        await self._store.delete_session(self._key(session_id), context=self._context)

    def _key(self, session_id: str | None) -> str:
        session = {} if session_id is None else {"session_id": session_id}
        return join_key("agent-framework-history", source_id=self.source_id, **session)


def _encode(session: AgentSession, memo: Memo) -> SessionState[Any]:
    """Give a session as JSON, with its longest history as the messages."""
    escaped = copy(session)
    if isinstance(session.service_session_id, Mapping):
        escaped.service_session_id = dict(session.service_session_id)
    escaped.state = state = _rename_types(dict(session.state), lambda key: "~" + key)
    sources = [name for name, value in state.items() if _has_history(value)]
    source = max(sources, key=lambda name: len(state[name]["messages"]), default=None)
    encoded = SessionState[Any]()
    if source is not None:
        *whole, rest = runs(state[source]["messages"])
        state[source]["messages"] = []
        for run in whole:
            encoded.messages += memo.dumped(run, _dump_values)
        encoded.messages += _dump_values(rest)
    encoded.custom = {"session": escaped.to_dict(), "history_of": source}
    return encoded


def _decode(state: SessionState[Any], history: Rebuilder[Any]) -> AgentSession:
    custom: JsonObject = state.custom or {}
    session, source = AgentSession.from_dict(custom["session"]), custom["history_of"]
    if source is not None:
        session.state[source]["messages"] = history(state.messages)
    session.state = _rename_types(session.state, lambda key: key.removeprefix("~"))
    return session


def _has_history(value: object) -> bool:
    messages = value.get("messages") if type(value) is dict else None
    return type(messages) is list and all(type(item) in (Message, dict) for item in messages)


def _dump_values(values: list[Any]) -> list[Any]:
    """The framework offers its state's serialiser only through a session."""
    carrier = AgentSession(session_id="history")
    carrier.state = {"messages": values}
    dumped: list[Any] = carrier.to_dict()["state"]["messages"]
    return dumped


def _load_message(message: JsonObject) -> Any:
    return AgentSession.from_dict({"session_id": "history", "state": {"": message}}).state[""]


def _rename_types(value: Any, rename: Callable[[str], str]) -> Any:
    """Rename plain dicts' `type` keys: the framework would read them as its own objects' tags."""
    if not _is_plain_container(value):
        return value
    if not isinstance(value, Mapping):
        return [_rename_types(item, rename) for item in value]
    return {
        rename(key) if _TYPE_KEY.fullmatch(str(key)) else key: _rename_types(item, rename)
        for key, item in value.items()
    }


def _is_plain_container(value: object) -> bool:
    """Whether the framework writes it as a bare list or dict. Its registry of types is private."""
    if type(value) in (dict, list, tuple):
        return True
    if hasattr(value, "to_dict") or not isinstance(value, list | tuple | Mapping):
        return False
    [dumped] = _dump_values([value])
    return isinstance(dumped, list) or dumped.keys() == set(map(str, value))
