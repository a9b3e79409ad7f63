"""A session service for Google's Agent Development Kit, and for VeADK."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sessionstore.contract.errors import ConflictError, InvalidArgumentError, MissingExtraError
from sessionstore.contract.models import Context, JsonObject
from sessionstore.contract.values import check_json
from sessionstore.conversations import (
    SessionExistsError,
    SessionMissingError,
    ShortTermMemory,
    ShortTermSession,
)
from sessionstore.conversations.stores import AnyStore
from sessionstore.integrations.rebuilding import Rebuilder

try:
    from google.adk.errors import StaleSessionError
    from google.adk.errors.already_exists_error import AlreadyExistsError
    from google.adk.errors.session_not_found_error import SessionNotFoundError
    from google.adk.events.event import Event
    from google.adk.events.event_actions import EventActions
    from google.adk.platform import time as adk_time
    from google.adk.platform import uuid as adk_uuid
    from google.adk.sessions.base_session_service import (
        BaseSessionService,
        GetSessionConfig,
        ListSessionsResponse,
    )
    from google.adk.sessions.session import Session
    from google.adk.sessions.state import State
except ImportError as error:
    raise MissingExtraError.of("adk", error) from error

_NO_ACTIONS = EventActions().model_dump(exclude_none=True)


class AdkSessionService(BaseSessionService):
    """Keeps ADK's sessions in a store, in the store at a URL, or in that at `SESSIONSTORE_URL`."""

    def __init__(
        self, store: AnyStore | str | None = None, *, context: Context | None = None
    ) -> None:
        self._memory = ShortTermMemory(store).aio
        self._store = self._memory.sync.store
        self._events = Rebuilder(Event.model_validate, self._store.settings.cache_size)
        self._context = context
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def create_session(
        self,
        *,
        app_name: str,
        user_id: str,
        state: dict[str, Any] | None = None,
        session_id: str | None = None,
    ) -> Session:
        """Start a session. Raises `AlreadyExistsError`."""
        try:
            created = await self._memory.create(
                app_name,
                user_id,
                session_id or adk_uuid.new_uuid(),
                state=_dump_state(state or {}),
                timestamp=adk_time.get_time(),
                context=self._context,
            )
        except SessionExistsError as error:
            raise AlreadyExistsError(str(error)) from None
        return self._load(created)

    async def get_session(
        self,
        *,
        app_name: str,
        user_id: str,
        session_id: str,
        config: GetSessionConfig | None = None,
    ) -> Session | None:
        """Give a session with its events, in the order in which they were appended."""
        last, after = (config.num_recent_events, config.after_timestamp) if config else (None, None)

        def read() -> Session | None:
            found = self._memory.sync.get(
                app_name, user_id, session_id, last=last, context=self._context
            )
            if found and after is not None:
                found.events = [event for event in found.events if event["timestamp"] >= after]
            return self._load(found) if found else None

        return await self._store.aio.run(read)

    async def list_sessions(
        self, *, app_name: str, user_id: str | None = None
    ) -> ListSessionsResponse:
        """Give a user's sessions, or every user's, without events, least recently updated first."""
        found = await self._memory.list(app_name, user_id, context=self._context)
        return ListSessionsResponse(sessions=[self._load(session) for session in found])

    async def delete_session(self, *, app_name: str, user_id: str, session_id: str) -> None:
        """Remove a session, if it is there."""
        await self._memory.delete(app_name, user_id, session_id, context=self._context)

    async def get_user_state(self, *, app_name: str, user_id: str) -> dict[str, Any]:
        """Give a user's `user:` keys, without that prefix."""
        return await self._memory.user_state(app_name, user_id, context=self._context)

    async def append_event(self, session: Session, event: Event) -> Event:
        """Store an event and add it to `session`. Raises `StaleSessionError` if outdated."""
        await self._append(session, [event])
        return event

    async def append_events(self, session: Session, events: list[Event]) -> list[Event]:
        """Do as `append_event` for all of the events, or none."""
        await self._append(session, events)
        return list(events)

    async def close(self) -> None:
        """Close the store, if it was opened here from a URL."""
        await asyncio.to_thread(self._memory.sync.close)

    async def _append(self, session: Session, events: list[Event]) -> None:
        if whole := [event for event in events if not event.partial]:
            # If the caller is cancelled and the write lands, `session` must still learn of it.
            await asyncio.shield(self._commit(session, whole))

    async def _commit(self, session: Session, events: list[Event]) -> None:
        stored = [_dump_event(event) for event in events]
        delta: JsonObject = {}
        for each in stored:
            delta.update(each.get("actions", {}).get("state_delta", {}))
        # Appends through one object take turns, so that each starts from the last one's version.
        async with self._turns.setdefault(id(session), asyncio.Lock()):
            try:
                session._storage_update_marker = await self._memory.append(
                    session.app_name,
                    session.user_id,
                    session.id,
                    *stored,
                    state_delta=delta,
                    if_version=session._storage_update_marker or await self._version_of(session),
                    timestamp=events[-1].timestamp,
                    context=self._context,
                )
            except SessionMissingError as error:
                raise SessionNotFoundError(str(error)) from None
            except ConflictError as error:
                raise StaleSessionError(f"{error}: get the session again") from None
            session.last_update_time = events[-1].timestamp
            for event in events:
                await super().append_event(session, event)

    async def _version_of(self, session: Session) -> str:
        """Give the version of a session that was rebuilt, from JSON say, and so carries none."""
        stored = await self._memory.get(
            session.app_name, session.user_id, session.id, last=1, context=self._context
        )
        if stored is None:
            raise SessionMissingError(f"session {session.id!r} does not exist")
        if stored.events and not (
            any(event.id == stored.events[0]["id"] for event in session.events)
            if session.events
            else session.last_update_time == stored.updated_at
        ):
            raise ConflictError(f"session {session.id!r} lacks the newest stored event")
        return stored.version

    def _load(self, stored: ShortTermSession) -> Session:
        session = Session(
            id=stored.session_id,
            app_name=stored.app_name,
            user_id=stored.user_id,
            state=stored.state,
            last_update_time=stored.updated_at,
        )
        session.events = self._events(stored.events)
        session._storage_update_marker = stored.version
        return session


def _dump_state(state: dict[str, Any]) -> JsonObject:
    """Give state as JSON, converted as ADK converts it in an event, and without `temp:` keys."""
    kept = {key: value for key, value in state.items() if not key.startswith(State.TEMP_PREFIX)}
    return _dump(EventActions(state_delta=kept), "actions")["state_delta"] if kept else {}


def _dump_event(event: Event) -> JsonObject:
    """Give an event as JSON, without the empty parts that would be most of its cost to read."""
    dumped = _dump(event, "event", exclude_none=True, exclude={"actions": {"state_delta"}})
    dumped["actions"]["state_delta"] = _dump_state(event.actions.state_delta)
    dumped["actions"] = _without(_NO_ACTIONS, dumped["actions"])
    return _without({"actions": {}, "node_info": {"path": ""}}, dumped)


def _without(defaults: JsonObject, fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if (name, value) not in defaults.items()}


def _dump(model: BaseModel, name: str, **options: Any) -> JsonObject:
    """Give a model as JSON, refusing the NaN and infinities that Pydantic would write as null."""
    try:
        plain = model.model_dump(**options)
        check_json(to_jsonable_python(plain, bytes_mode="base64", serialize_unknown=True), name)
        return model.model_dump(mode="json", **options)
    except ValueError as error:
        raise InvalidArgumentError(f"{name} cannot be written as JSON: {error}") from None
