"""Stores written to Genkit's Python protocol, seen through the contract.

The two protocols share their design, so the contract's rules apply, less those in `lacks`.
"""

import asyncio
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel

from sessionstore import Context, Mutator, SessionSnapshot, SnapshotStatus
from sessionstore_testkit.harness.suite import Bridge
from sessionstore_testkit.rules import SUITE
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
    fields["error"] = theirs.error and _plain(theirs.error)
    if state := theirs.state:
        fields["state"] = {
            "session_id": state.session_id,
            "custom": state.custom,  # Not a copy, so that the rules on aliasing reach through.
            "messages": list(map(_plain, state.messages or [])),
            "artifacts": list(map(_plain, state.artifacts or [])),
        }
    return SessionSnapshot.model_validate(fields)


def _plain(model: BaseModel) -> dict[str, Any]:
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


def _adapt(store: Any) -> _Store:
    return (_WatchableStore if hasattr(store, "on_snapshot_status_change") else _Store)(store)


def _package(value: object) -> str:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]


def _recognises(store_class: Any) -> bool:
    """By its ancestry or its watch method, or else by whose snapshots its module works with."""
    save = getattr(store_class, "save_snapshot", None)
    if not inspect.iscoroutinefunction(save) or hasattr(store_class, "on_snapshot_state_change"):
        return False
    if "genkit" in map(_package, store_class.__mro__):
        return True
    if hasattr(store_class, "on_snapshot_status_change"):
        return True
    module = vars(sys.modules[save.__module__]) if save.__module__ in sys.modules else {}
    imported = set(map(_package, module.values()))
    return "genkit" in imported and (
        "sessionstore" not in imported or "fn" in inspect.signature(save).parameters
    )


BRIDGE = Bridge(
    title="Genkit",
    suite=SUITE,
    methods=("get_snapshot", "save_snapshot"),
    recognises=_recognises,
    adapt=_adapt,
    parameters={"reject_branching_sessions": "reject_ambiguous_session"},
    lacks={
        "minting": "Genkit's callers always choose the id",
        "session_required": "Genkit does not require a session",
        "free_form": "Genkit's messages and snapshots are typed, and refuse unknown fields",
        "watched_snapshots": "Genkit streams statuses, not snapshots",
        "careful_pruning": "Genkit promises only to trim a chain's ancestors",
    },
)
