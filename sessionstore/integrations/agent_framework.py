"""A session store and a history provider for Microsoft Agent Framework."""

import re
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Sequence
from copy import copy
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any

from sessionstore.contract.errors import MissingExtraError
from sessionstore.contract.models import Context, JsonObject, SessionSnapshot, SessionState
from sessionstore.conversations.stores import AnyStore, join_key, sync_store
from sessionstore.integrations.rebuilding import Rebuilder

try:
    from agent_framework import AgentSession, Content, HistoryProvider, Message, SessionStore
except ImportError as error:
    raise MissingExtraError.of("agent-framework", error) from error

_TYPE_KEY = re.compile("~*type")
_PLAIN_MAPPINGS = (dict, defaultdict, OrderedDict, Counter, MappingProxyType)


class AgentFrameworkSessionStore(SessionStore):
    """Keeps whole `AgentSession`s. As the framework intends, the last writer wins.

    Each is one snapshot, rewritten in place. Its history is stored as that snapshot's messages,
    so a turn writes only the new ones.
    """

    def __init__(self, store: AnyStore, *, context: Context | None = None) -> None:
        super().__init__()
        self._store = sync_store(store).aio
        self._context = context

    async def get(self, session_id: str) -> AgentSession | None:
        """Give a copy of the stored session, or None."""
        snapshot = await self._store.get_snapshot(
            session_id=self._key(session_id), context=self._context
        )
        return _decode(snapshot.state) if snapshot and snapshot.state else None

    async def set(self, session_id: str, session: AgentSession) -> None:
        """Store a session, in place of any other with that id."""
        key, state = self._key(session_id), _encode(session)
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
        self._messages = Rebuilder(Message.from_dict, cache_size, plain=(Message, Content))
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


def _encode(session: AgentSession) -> SessionState[Any]:
    escaped = copy(session)
    escaped.state = _rename_types(session.state, lambda key: "~" + key)
    data = escaped.to_dict()
    histories = {
        source: value["messages"]
        for source, value in data["state"].items()
        if isinstance(value, dict) and _is_history(value.get("messages"))
    }
    source = max(histories, key=lambda name: len(histories[name]), default=None)
    messages = [] if source is None else data["state"][source].pop("messages")
    return SessionState(messages=messages, custom={"session": data, "history_of": source})


def _decode(state: SessionState[Any]) -> AgentSession:
    custom: JsonObject = state.custom or {}
    data, source = custom["session"], custom["history_of"]
    if source is not None:
        data["state"][source]["messages"] = state.messages
    session = AgentSession.from_dict(data)
    session.state = _rename_types(session.state, lambda key: key.removeprefix("~"))
    return session


def _is_history(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _rename_types(value: Any, rename: Callable[[str], str]) -> Any:
    """Rename plain dicts' `type` keys: the framework would read them as its own objects' tags."""
    if type(value) in (list, tuple):
        return [_rename_types(item, rename) for item in value]
    if type(value) not in _PLAIN_MAPPINGS:
        return value
    return {
        rename(key) if _TYPE_KEY.fullmatch(str(key)) else key: _rename_types(item, rename)
        for key, item in value.items()
    }
