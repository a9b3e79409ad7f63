"""What a store implements. These are structural: no base class is needed."""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeAlias, runtime_checkable

from sessionstore.contract.models import Context, SessionSnapshot

Mutator: TypeAlias = Callable[[SessionSnapshot[Any] | None], SessionSnapshot[Any] | None]
"""Gets the stored snapshot, or None; gives the one to store, or None to change nothing."""


@runtime_checkable
class SessionStore(Protocol):
    """A synchronous store."""

    def get_snapshot(
        self,
        *,
        snapshot_id: str | None = None,
        session_id: str | None = None,
        context: Context | None = None,
    ) -> SessionSnapshot[Any] | None:
        """Give a snapshot by its id, or a session's latest; None if there is none."""

    def save_snapshot(
        self, snapshot_id: str | None, mutator: Mutator, *, context: Context | None = None
    ) -> SessionSnapshot[Any] | None:
        """Read, mutate and write one snapshot atomically, and give what was stored."""


@runtime_checkable
class AsyncSessionStore(Protocol):
    """An asynchronous store. Its mutators are still synchronous."""

    async def get_snapshot(
        self,
        *,
        snapshot_id: str | None = None,
        session_id: str | None = None,
        context: Context | None = None,
    ) -> SessionSnapshot[Any] | None:
        """Give a snapshot by its id, or a session's latest; None if there is none."""

    async def save_snapshot(
        self, snapshot_id: str | None, mutator: Mutator, *, context: Context | None = None
    ) -> SessionSnapshot[Any] | None:
        """Read, mutate and write one snapshot atomically, and give what was stored."""


class Subscription(Protocol):
    """What `on_snapshot_state_change` returns."""

    def close(self) -> None:
        """Stop watching. No callback starts after this returns."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *exc_info: object) -> None: ...
