"""Genkit's `SessionStore` and `SnapshotSubscriber`, over a reference store."""

import asyncio
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Generic, Self, TypeAlias

from genkit import GenkitError
from genkit.exp import agent
from pydantic import BaseModel
from typing_extensions import TypeVar

from sessionstore.contract import errors
from sessionstore.contract.models import Context, SessionSnapshot, SnapshotInfo
from sessionstore.contract.protocols import Subscription
from sessionstore.conversations.stores import AnyStore, sync_store
from sessionstore.integrations.genkit.snapshots import (
    from_genkit,
    info_to_genkit,
    message_to_genkit,
    to_genkit,
)
from sessionstore.integrations.rebuilding import Rebuilder

StateT = TypeVar("StateT", bound=BaseModel, default=Any)
GenkitMutator: TypeAlias = Callable[[agent.SessionSnapshot | None], agent.SessionSnapshot | None]
_Events: TypeAlias = asyncio.Queue[SessionSnapshot[Any] | errors.SessionStoreError | None]

_STATUSES: dict[type[Exception], Any] = {
    errors.InvalidArgumentError: "INVALID_ARGUMENT",
    errors.FailedPreconditionError: "FAILED_PRECONDITION",
    errors.ConflictError: "ABORTED",
    errors.UnavailableError: "UNAVAILABLE",
    errors.CorruptDataError: "DATA_LOSS",
    errors.LimitExceededError: "RESOURCE_EXHAUSTED",
    errors.SessionStoreError: "INTERNAL",
}

# The runtime's heartbeat and abort read no state and drop what the save returns, so they need not
# load it. Were either renamed, it would take the general path, which is slower and no less right.
_STATELESS_MUTATORS = {
    ("genkit._ai._agents._runtime", "AgentRuntime.refresh_heartbeat.<locals>.beat"),
    ("genkit._ai._agents._snapshot", "_AbortRecorder"),
}


class GenkitSessionStore(Generic[StateT]):
    """A store for `define_agent(store=...)`, with detached turns that any process can abort."""

    def __init__(self, store: AnyStore) -> None:
        self.store = sync_store(store)
        self._messages = Rebuilder(message_to_genkit, self.store.settings.cache_size)

    async def get_snapshot(
        self,
        *,
        snapshot_id: str | None = None,
        session_id: str | None = None,
        context: dict[str, Any] | None = None,
    ) -> agent.SessionSnapshot | None:
        """Give a snapshot by its id, or a session's latest; None if there is none."""

        def read() -> agent.SessionSnapshot | None:
            snapshot = self.store.get_snapshot(
                snapshot_id=snapshot_id, session_id=session_id, context=context
            )
            return to_genkit(snapshot, self._messages) if snapshot else None

        with _as_genkit_errors():
            return await self.store.aio.run(read)

    async def save_snapshot(
        self, snapshot_id: str | None, fn: GenkitMutator, *, context: dict[str, Any] | None = None
    ) -> agent.SessionSnapshot | None:
        """Read, mutate and write one snapshot atomically. `fn` runs on a worker thread."""
        name = getattr(fn, "__module__", None), getattr(fn, "__qualname__", type(fn).__qualname__)
        raised_by_fn: list[Exception] = []

        def noting(current: agent.SessionSnapshot | None) -> agent.SessionSnapshot | None:
            try:
                return fn(current)
            except errors.SessionStoreError as error:
                raised_by_fn.append(error)
                raise

        with _as_genkit_errors(but=raised_by_fn):
            if snapshot_id and name in _STATELESS_MUTATORS:
                mutate = partial(_mutate_info, fn)
                await self.store.aio.update_info(snapshot_id, mutate, context=context)
                return None
            return await self.store.aio.run(self._save, snapshot_id or None, noting, context)

    async def on_snapshot_status_change(
        self, snapshot_id: str, *, context: dict[str, Any] | None = None
    ) -> agent.SnapshotStatusStream:
        """Give the snapshot's status once it exists, then each change, up to a terminal one."""
        events: _Events = asyncio.Queue()
        with _as_genkit_errors():
            subscription = await self.store.aio.on_snapshot_state_change(
                snapshot_id, events.put_nowait, on_error=events.put_nowait, context=context
            )
        return _StatusStream(events, subscription)

    def _save(
        self, snapshot_id: str | None, fn: GenkitMutator, context: Context | None
    ) -> agent.SessionSnapshot | None:
        state = None

        def mutate(current: SessionSnapshot[Any] | None) -> SessionSnapshot[Any] | None:
            nonlocal state
            changed = fn(to_genkit(current, self._messages) if current else None)
            if changed is None:
                return None
            converted = from_genkit(changed)
            state = changed.state
            return converted

        stored = self.store.save_snapshot(snapshot_id, mutate, context=context)
        if stored is None:
            return None
        saved = info_to_genkit(stored)
        saved.state = state  # The caller's own object: nothing stored refers to it.
        return saved


class _StatusStream:
    """Unlike a generator, it is subscribed before its first item, and any task may close it."""

    def __init__(self, events: _Events, subscription: Subscription) -> None:
        self._events, self._subscription, self._closed = events, subscription, False

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> agent.SnapshotStatus:
        event = None if self._closed else await self._events.get()
        if isinstance(event, SessionSnapshot) and event.status:
            if event.status.is_terminal:
                await self.aclose()
            return agent.SnapshotStatus(event.status)
        await self.aclose()
        # A failed precondition says that the store was closed, or the snapshot deleted.
        if isinstance(event, Exception) and not isinstance(event, errors.FailedPreconditionError):
            with _as_genkit_errors():
                raise event
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """Unsubscribe, and end the iteration."""
        self._closed = True
        self._subscription.close()
        self._events.put_nowait(None)


def _mutate_info(fn: GenkitMutator, current: SnapshotInfo) -> SnapshotInfo | None:
    changed = fn(info_to_genkit(current))
    if changed is None:
        return None
    converted = from_genkit(changed)
    return current.model_copy(
        update={"status": converted.status, "heartbeat_at": converted.heartbeat_at}
    )


@contextmanager
def _as_genkit_errors(but: Container[Exception] = ()) -> Iterator[None]:
    try:
        yield
    except errors.SessionStoreError as error:
        if error in but:
            raise
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        raise GenkitError(status=status, message=str(error)) from error
