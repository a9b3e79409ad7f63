"""The seam between the store's methods and the two ways of keeping data: the engine and files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, Generic, NamedTuple

from sessionstore.contract.models import JsonObject, SessionState, SnapshotInfo
from sessionstore.contract.rules import N


class Unset(Enum):
    """Marks an argument that was left out, where None has a meaning."""

    UNSET = "unset"

    def __repr__(self) -> str:
        return "UNSET"


UNSET = Unset.UNSET


class SessionHealth(NamedTuple):
    """What `check()` found in one session. No problems means that it all reads."""

    session_id: str
    snapshots: int
    problems: list[str]


class Session(ABC, Generic[N]):
    """One session as of one moment. Changes stay here until `Storage.commit`.

    Any read may raise `RetryError`, if the session has moved on and taken old data with it.
    """

    id: str
    latest: N | None
    expires: float | None
    pinned_expiry: float | None = None
    """What a commit stores in place of what the TTL gives."""
    changed: bool = False
    fresh: bool = True
    """False if this is a guess from the cache, which a commit will check."""

    @abstractmethod
    def find(self, snapshot_id: str) -> N | None:
        """Give a snapshot of this session."""

    def find_cheaply(self, snapshot_id: str) -> N | None:
        """Like `find`, but it may miss a snapshot that would take a read."""
        return self.find(snapshot_id)

    def find_again(self, node: N) -> N | None:
        """Give a snapshot that was found at an earlier moment, as it is at this one."""
        return self.find(node.id)

    @abstractmethod
    def nodes(self) -> Sequence[N]:
        """Give every snapshot, in the order of their creation."""

    def may_branch(self) -> bool:
        """Say False only if there is surely no second leaf."""
        return True

    def has_child(self, snapshot_id: str) -> bool:
        """Whether any snapshot names this one, which does not exist yet, as its parent."""
        return any(node.parent == snapshot_id for node in self.nodes())

    @abstractmethod
    def info(self, node: N) -> SnapshotInfo:
        """Read a snapshot's metadata, into new objects."""

    @abstractmethod
    def state(self, node: N, last: int | None = None) -> SessionState[Any] | None:
        """Read a snapshot's state, or that with only its last messages, into new objects."""

    @abstractmethod
    def messages(self, node: N, last: int | None) -> list[JsonObject]:
        """Read a snapshot's messages alone, into new objects."""

    def growth(self, base: N, node: N) -> tuple[list[JsonObject], list[Any]] | None:
        """The reverse of `extend`: the added messages, and the new `custom` if there is one.

        None if the states differ in any other way, or only reading them would tell.
        """
        return None

    @abstractmethod
    def add(self, info: SnapshotInfo, state: SessionState[Any] | None) -> N:
        """Create a snapshot."""

    @abstractmethod
    def extend(
        self,
        info: SnapshotInfo,
        base: N | None,
        messages: list[JsonObject],
        update_custom: Callable[[Any], Any] | None,
    ) -> N:
        """Create a snapshot whose state is that of `base` with more messages."""

    @abstractmethod
    def replace(self, node: N, info: SnapshotInfo, state: SessionState[Any] | Unset | None) -> N:
        """Rewrite a snapshot. `UNSET` keeps its state."""

    @abstractmethod
    def remove(self, nodes: Sequence[N], *, scrub: bool = False) -> None:
        """Remove snapshots other than the latest. `scrub` frees their content at once."""


class Storage(ABC):
    """Keeps sessions, by tenant. Writers are optimistic: open, change, commit, and try again."""

    @abstractmethod
    def open(self, tenant: str, session_id: str, guess: bool = False) -> Session[Any]:
        """Open a session, which is empty if it does not exist. `guess` allows a cached one."""

    @abstractmethod
    def locate(
        self, tenant: str, snapshot_id: str, guess: bool = False
    ) -> tuple[Session[Any], Any] | None:
        """Give a snapshot's session and node. None is never a guess."""

    def confirm(self, session: Any) -> None:  # noqa: B027
        """Raise `RetryError` unless a guessed session is what is stored."""

    @abstractmethod
    def commit(self, session: Any, contended: bool) -> None:
        """Store a session's changes atomically, or raise `RetryError` with nothing written.

        `contended` says that an earlier attempt of this call failed.
        """

    @abstractmethod
    def delete(self, tenant: str, session_id: str, opened: Any | None) -> None:
        """Delete a session, even a damaged one; or, if `opened`, only while it is still that."""

    @abstractmethod
    def session_ids(self, tenant: str, starts_with: str) -> Iterator[str]:
        """Give a tenant's sessions, sorted."""

    @abstractmethod
    def tenants(self) -> Iterator[str]:
        """Give the prefixes that have sessions."""

    def strays(self, tenant: str | None) -> Iterator[tuple[str, str]]:
        """Give the tenant and id of the sessions that `session_ids` has lost, in one or in all."""
        return iter(())

    @abstractmethod
    def subscribe(
        self, tenant: str, session_id: str, wake: Callable[[], None]
    ) -> Callable[[], None] | None:
        """Call `wake` when a status in the session may have changed; give the way to stop."""

    @abstractmethod
    def sweep(self, tenant: str | None) -> int:
        """Free what is unreachable, for one tenant or all, and count the records or files."""

    @abstractmethod
    def check(self, tenant: str) -> Iterator[SessionHealth]:
        """Read everything that a tenant has, past any cache."""

    @abstractmethod
    def create_schema(self) -> None: ...

    @abstractmethod
    def describe_schema(self) -> str: ...

    @abstractmethod
    def after_fork(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...
