"""How a short-term session is stored: its events as messages, and the rest in `custom`."""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, cast

from sessionstore.contract.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from sessionstore.contract.models import Context, JsonObject, SessionSnapshot
from sessionstore.conversations.shared_state import (
    ABANDONED_AFTER,
    SharedState,
    custom_of,
    pack,
    proposing,
    unpack,
)
from sessionstore.conversations.stores import join_key, split_key
from sessionstore.core.store import BaseStore

APP, USER, TEMP = "app:", "user:", "temp:"
_SESSION = "short-term"
_DECIDED = "decided"


class SessionExistsError(FailedPreconditionError):
    """That user already has a session with that id in that app."""


class SessionMissingError(FailedPreconditionError):
    """That user has no session with that id in that app."""


@dataclass
class ShortTermSession:
    """A session as it was read. Changing it changes nothing stored."""

    app_name: str
    user_id: str
    session_id: str
    state: JsonObject
    """The session's own keys, with its app's `app:` keys and its user's `user:` keys."""
    events: list[JsonObject]
    updated_at: float
    version: str
    """Changes with every append, and never comes back."""


def shared_states(
    store: BaseStore, app_name: str, user_id: str, context: Context | None
) -> dict[str, SharedState]:
    """Give the app's and the user's state, by the prefix of their keys."""

    def decided_in(session_key: str) -> list[str]:
        return _tokens(
            custom_of(store.get_snapshot(session_id=session_key, last=0, context=context))
        )

    keys = {
        APP: join_key(f"{_SESSION}-app", app_name=app_name),
        USER: join_key(f"{_SESSION}-user", app_name=app_name, user_id=user_id),
    }
    return {prefix: SharedState(store, key, context, decided_in) for prefix, key in keys.items()}


def list_records(
    store: BaseStore, app_name: str, user_id: str | None, context: Context | None
) -> Iterator["SessionRecord"]:
    """Give the records of one user's sessions in an app, or of every user's."""
    user = {} if user_id is None else {"user_id": user_id}
    start = join_key(_SESSION, app_name=app_name, **user) + "/"
    for key in store.list_sessions(starts_with=start, context=context):
        _, owner, session_id = split_key(key)
        yield SessionRecord(store, app_name, owner, session_id, context)


class SessionRecord:
    """One session's place in a store."""

    def __init__(
        self,
        store: BaseStore,
        app_name: str,
        user_id: str,
        session_id: str,
        context: Context | None,
    ) -> None:
        self._store = store
        self._context = context
        self._address = (app_name, user_id, session_id)
        self._key = join_key(_SESSION, app_name=app_name, user_id=user_id, session_id=session_id)
        self._shared = shared_states(store, app_name, user_id, context)

    def __str__(self) -> str:
        return "session {2!r} of user {1!r} in app {0!r}".format(*self._address)

    def read(self, last: int | None, seen: dict[str, JsonObject]) -> ShortTermSession | None:
        """Give the session. `seen` holds the shared state that this call has already read."""
        snapshot = self._load(last)
        if snapshot is None or snapshot.state is None:
            return None
        custom = custom_of(snapshot)
        state = unpack(custom)
        for prefix, shared in self._shared.items():
            if shared.key not in seen:
                seen[shared.key] = values = shared.read()
            else:
                values = deepcopy(seen[shared.key])
            state.update({prefix + key: value for key, value in values.items()})
        events, version = snapshot.state.messages, cast(str, snapshot.snapshot_id)
        return ShortTermSession(*self._address, state, events, custom["updated_at"], version)

    def create(self, state: Mapping[str, Any], timestamp: float | None) -> ShortTermSession:
        """Start the session."""
        try:
            self._write((), state, timestamp, may_create=True, if_latest=None)
        except ConflictError:
            if self._load(0) is None:
                raise
            raise SessionExistsError(f"{self} already exists") from None
        if created := self.read(None, {}):
            return created
        raise SessionMissingError(f"{self} was deleted as soon as it was created")

    def append(
        self,
        events: Sequence[JsonObject],
        delta: Mapping[str, Any],
        timestamp: float | None,
        if_version: str | None,
        may_create: bool,
    ) -> str:
        """Add events and change state. Gives the new version."""
        if if_version is None:
            return self._write(events, delta, timestamp, may_create=may_create)
        try:
            return self._write(events, delta, timestamp, may_create=False, if_latest=if_version)
        except ConflictError:
            if (latest := self._load(0)) is None:
                raise self._missing() from None
            if latest.snapshot_id == if_version:
                raise
            raise ConflictError(f"{self} has changed since it was read") from None

    def delete(self) -> None:
        """Remove the session."""
        self._settle()
        self._store.delete_session(self._key, context=self._context)

    def _load(self, last: int | None) -> SessionSnapshot[Any] | None:
        return self._store.get_snapshot(session_id=self._key, last=last, context=self._context)

    def _missing(self) -> SessionMissingError:
        return SessionMissingError(f"{self} does not exist")

    def _settle(self) -> list[str]:
        """Fold what this session has decided. Gives the tokens, which it need keep no longer."""
        tokens = _tokens(custom_of(self._load(0)))
        for shared in self._shared.values():
            shared.read()
        return tokens

    def _write(
        self,
        events: Sequence[JsonObject],
        delta: Mapping[str, Any],
        timestamp: float | None,
        *,
        may_create: bool,
        **condition: Any,
    ) -> str:
        if isinstance(timestamp, bool) or not isinstance(timestamp, int | float | None):
            raise InvalidArgumentError("timestamp must be in seconds, as time.time() gives")
        own, by_prefix = _split(delta)
        changes = {self._shared[prefix]: change for prefix, change in by_prefix.items()}
        fields = {**pack(own), "updated_at": time.time() if timestamp is None else timestamp}
        token, settled, started = uuid.uuid4().hex, self._settle() if changes else [], time.time()

        def update(old: JsonObject | None) -> JsonObject:
            if not old and not may_create:
                raise self._missing()
            new = {**(old or {}), **fields}
            if changes:
                if time.time() - started > ABANDONED_AFTER / 2:
                    raise UnavailableError(f"the write to {self} was held up for too long")
                new[_DECIDED] = [t for t in _tokens(new) if t not in settled] + [token]
            return new

        self._outlive_session()
        with proposing(changes, token, self._key):
            info = self._store.append(
                self._key, list(events), update_custom=update, context=self._context, **condition
            )
        return cast(str, info.snapshot_id)

    def _outlive_session(self) -> None:
        """Keep shared state from expiring under a live session. An app's is rewritten seldom."""
        if ttl := self._store.settings.ttl:
            self._shared[USER].renew(older_than=0)
            self._shared[APP].renew(older_than=ttl / 100)


def _tokens(custom: JsonObject) -> list[str]:
    return list(custom.get(_DECIDED, ()))


def _split(delta: Mapping[str, Any]) -> tuple[JsonObject, dict[str, JsonObject]]:
    """Give a change's own keys, and its shared keys by prefix."""
    if not isinstance(delta, Mapping) or not all(isinstance(key, str) for key in delta):
        raise InvalidArgumentError("state must be a mapping with string keys")
    own = {key: value for key, value in delta.items() if not key.startswith((APP, USER, TEMP))}
    shared = {
        prefix: {k.removeprefix(prefix): v for k, v in delta.items() if k.startswith(prefix)}
        for prefix in (APP, USER)
    }
    return own, {prefix: change for prefix, change in shared.items() if change}
