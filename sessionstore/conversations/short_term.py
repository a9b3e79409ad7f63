"""Sessions of events and state, addressed by app, user and session id."""

import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from sessionstore.backends.urls import open_store
from sessionstore.contract.models import Context, JsonObject
from sessionstore.conversations.short_term_record import (
    USER,
    SessionExistsError,
    SessionRecord,
    ShortTermSession,
    list_records,
    shared_states,
)
from sessionstore.conversations.stores import AnyStore, Twin, untyped_store
from sessionstore.core.twins import awaited


class ShortTermMemory:
    """Keeps sessions in a store, in the store at a URL, or in the one at `SESSIONSTORE_URL`.

    State keys that start with `app:` are shared by an app's sessions, those with `user:` by one
    user's sessions in an app, and those with `temp:` are not stored. With `auto_create`, `get`
    and `append` create a session that is missing.
    """

    def __init__(self, store: AnyStore | str | None = None, *, auto_create: bool = False) -> None:
        self._owns_store = store is None or isinstance(store, str)
        self.store = untyped_store(
            open_store(store) if store is None or isinstance(store, str) else store
        )
        self._auto_create = auto_create

    @property
    def aio(self) -> "AsyncShortTermMemory":
        """The same memory with asynchronous methods."""
        return AsyncShortTermMemory(self, self.store)

    def create(
        self,
        app_name: str,
        user_id: str,
        session_id: str | None = None,
        *,
        state: Mapping[str, Any] | None = None,
        timestamp: float | None = None,
        context: Context | None = None,
    ) -> ShortTermSession:
        """Start a session, under a new id if none is given. Raises `SessionExistsError`."""
        session_id = str(uuid.uuid4()) if session_id is None else session_id
        session = SessionRecord(self.store, app_name, user_id, session_id, context)
        return session.create(state or {}, timestamp)

    def get(
        self,
        app_name: str,
        user_id: str,
        session_id: str,
        *,
        last: int | None = None,
        context: Context | None = None,
    ) -> ShortTermSession | None:
        """Give a session with its events, or only the `last` few of them."""
        session = SessionRecord(self.store, app_name, user_id, session_id, context)
        while (found := session.read(last, {})) is None and self._auto_create:
            with suppress(SessionExistsError):
                return session.create({}, None)
        return found

    def append(
        self,
        app_name: str,
        user_id: str,
        session_id: str,
        *events: JsonObject,
        state_delta: Mapping[str, Any] | None = None,
        if_version: str | None = None,
        timestamp: float | None = None,
        context: Context | None = None,
    ) -> str:
        """Add events and set state keys, all or nothing, and give the session's new version.

        Raises `SessionMissingError`, or `ConflictError` if the version is not `if_version`.
        """
        session = SessionRecord(self.store, app_name, user_id, session_id, context)
        return session.append(events, state_delta or {}, timestamp, if_version, self._auto_create)

    def delete(
        self, app_name: str, user_id: str, session_id: str, *, context: Context | None = None
    ) -> None:
        """Remove a session, if it is there. Its app's and user's state stay."""
        SessionRecord(self.store, app_name, user_id, session_id, context).delete()

    def user_state(
        self, app_name: str, user_id: str, *, context: Context | None = None
    ) -> JsonObject:
        """Give a user's `user:` keys, without that prefix."""
        return shared_states(self.store, app_name, user_id, context)[USER].read()

    def list(
        self, app_name: str, user_id: str | None = None, *, context: Context | None = None
    ) -> Sequence[ShortTermSession]:
        """Give a user's sessions, or every user's, without events, least recently updated first."""
        shared: dict[str, JsonObject] = {}
        records = list_records(self.store, app_name, user_id, context)
        found = [session for record in records if (session := record.read(0, shared))]
        return sorted(found, key=lambda s: (s.updated_at, s.user_id, s.session_id))

    def close(self) -> None:
        """Close the store, if it was opened here from a URL."""
        if self._owns_store:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()


class AsyncShortTermMemory(Twin[ShortTermMemory]):
    """A `ShortTermMemory` with asynchronous methods."""

    create = awaited(ShortTermMemory.create)
    get = awaited(ShortTermMemory.get)
    append = awaited(ShortTermMemory.append)
    delete = awaited(ShortTermMemory.delete)
    user_state = awaited(ShortTermMemory.user_state)
    list = awaited(ShortTermMemory.list)
