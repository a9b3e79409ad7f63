"""A Genkit store behind the contract's methods."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from sessionstore import Context, Mutator, SessionSnapshot, SnapshotStatus
from sessionstore_testkit.snapshots.data import Snapshot, fields_of

_TIMES = ("created_at", "updated_at", "heartbeat_at")


def _to_genkit(snapshot: Snapshot, snapshot_id: str) -> Any:
    from genkit.exp import agent

    fields = fields_of(snapshot)
    fields |= {name: fields[name].isoformat() for name in _TIMES if fields[name]}
    fields["snapshot_id"] = fields["snapshot_id"] or snapshot_id
    fields["created_at"] = fields["created_at"] or ""
    return agent.SessionSnapshot.model_validate(fields)


def _from_genkit(theirs: Any) -> Snapshot | None:
    if theirs is None:
        return None
    fields = dict(theirs)
    fields |= {
        name: (fields[name] and datetime.fromisoformat(fields[name])) or None for name in _TIMES
    }
    fields["error"] = theirs.error and plain(theirs.error)
    if state := theirs.state:
        fields["state"] = {
            "session_id": state.session_id,
            "custom": state.custom,  # Not a copy, so that the rules on aliasing reach through.
            "messages": list(map(plain, state.messages or [])),
            "artifacts": list(map(plain, state.artifacts or [])),
        }
    return SessionSnapshot.model_validate(fields)


def plain(model: BaseModel) -> dict[str, Any]:
    """One of Genkit's objects as the contract holds it."""
    return model.model_dump(by_alias=True, exclude_none=True)


class _Store:
    """A Genkit store with the contract's methods."""

    def __init__(self, store: Any) -> None:
        self._store = store

    async def get_snapshot(self, **arguments: Any) -> Snapshot | None:
        return _from_genkit(await self._store.get_snapshot(**arguments))

    async def save_snapshot(
        self, snapshot_id: str, mutator: Mutator, **context: Context
    ) -> Snapshot | None:
        def mutate(current: Any) -> Any:
            result = mutator(_from_genkit(current))
            return result and _to_genkit(result, snapshot_id)

        return _from_genkit(await self._store.save_snapshot(snapshot_id, mutate, **context))


class _WatchableStore(_Store):
    """One that also streams statuses."""

    async def on_snapshot_state_change(
        self, snapshot_id: str, callback: Callable[[Snapshot], object], **context: Context
    ) -> "_Subscription":
        stream = await self._store.on_snapshot_status_change(snapshot_id, **context)
        return _Subscription(stream, snapshot_id, callback)


class _Subscription:
    """Passes a stream of statuses to a callback."""

    def __init__(
        self, stream: Any, snapshot_id: str, callback: Callable[[Snapshot], object]
    ) -> None:
        async def pump() -> None:
            async for status in stream:
                with suppress(Exception):
                    callback(
                        SessionSnapshot(snapshot_id=snapshot_id, status=SnapshotStatus(status))
                    )
            self.ended.set()

        self.ended = threading.Event()
        """Set if the stream ends by itself."""
        self._stream = stream
        self._pump = asyncio.create_task(pump())

    async def close(self) -> None:
        self._pump.cancel()
        await asyncio.wait([self._pump])
        await self._stream.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()


def adapt(store: Any) -> _Store:
    """The store with the contract's methods, and with `watch` if it streams statuses."""
    return (_WatchableStore if hasattr(store, "on_snapshot_status_change") else _Store)(store)
