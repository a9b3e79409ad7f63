"""Going through one session's snapshots, to move them, at the cost of what each one adds."""

from collections.abc import Callable, Set
from typing import Any, NamedTuple, TypeVar

from sessionstore.contract.models import JsonObject, SessionSnapshot, SnapshotInfo
from sessionstore.core import edits, saving
from sessionstore.core.intake import checked_info
from sessionstore.core.storage import Session, Unset
from sessionstore.core.store import BaseStore

T = TypeVar("T")


class Growth(NamedTuple):
    """A snapshot whose state is its parent's with more messages, and perhaps another `custom`."""

    info: SnapshotInfo
    messages: list[JsonObject]
    customs: list[Any]
    """The new `custom`, or nothing."""


class Cursor:
    """One session of a store, listed once. It needs neither the catalogue nor the locators.

    It remembers each snapshot as it last read or wrote it. A `Growth` is from that parent, so none
    is given or taken once the parent has been rewritten.
    """

    def __init__(self, store: BaseStore, session_id: str) -> None:
        self._runtime = store._runtime
        self._tenant = store._tenant(None)
        self._session_id = session_id
        self._seen: dict[str | None, Any] = {}
        session, self._listed, self.infos = self._runtime.read(self._tenant, session_id, _list)
        self.latest: str | None = session.latest.id if session.latest else None
        self.expires = session.expires

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any] | None:
        """Read a snapshot whole, unless it was not listed or has gone since."""
        return self._read(snapshot_id, self._runtime.snapshot)

    def growth(self, snapshot_id: str) -> Growth | None:
        """Read what a snapshot adds to its parent, if that is all, and the store can tell."""

        def read(session: Session[Any], node: Any) -> Growth | None:
            parent = self._unchanged(session, node.parent)
            if (added := parent and session.growth(parent, node)) is None:
                return None
            messages, customs = added
            load = self._runtime.states.load_custom
            return Growth(session.info(node), messages, list(map(load, customs)))

        return self._read(snapshot_id, read)

    def create(self, snapshot: SessionSnapshot[Any], if_latest: str | Unset | None) -> bool:
        """Save a snapshot whose id is new, as `save_snapshot` would."""
        info, state = self._runtime.states.split(snapshot)
        return self._add(info, if_latest, lambda session: lambda i: session.add(i, state))

    def grow(self, growth: Growth, if_latest: str | Unset | None) -> bool:
        """Like `create`. False means that the parent has changed, and nothing was written."""
        dump = self._runtime.states.dump_custom
        update = (lambda _: dump(growth.customs[0])) if growth.customs else None

        def adder(session: Session[Any]) -> Callable[[SnapshotInfo], Any] | None:
            parent = self._unchanged(session, growth.info.parent_id)
            return (
                (lambda i: session.extend(i, parent, growth.messages, update)) if parent else None
            )

        return self._add(checked_info(growth.info), if_latest, adder)

    def expire_at(self, expires: float, if_within: Set[str]) -> None:
        """Set when the session expires, if it has no other snapshots than these."""

        def edit(session: Session[Any]) -> None:
            ids = {node.id for node in session.nodes()}
            if ids and ids <= if_within and session.expires != expires:
                session.expires, session.changed = expires, True

        self._runtime.edit(self._tenant, self._session_id, edit)

    def _unchanged(self, session: Session[Any], snapshot_id: str | None) -> Any:
        node = self._seen.get(snapshot_id)
        return node if node and session.find_again(node) == node else None

    def _read(self, snapshot_id: str, read: Callable[[Session[Any], Any], T | None]) -> T | None:
        def attempt(session: Session[Any]) -> T | None:
            node = session.find_again(self._listed[snapshot_id])
            if found := read(session, node) if node else None:
                self._seen[snapshot_id] = node
            return found

        if snapshot_id not in self._listed:
            return None
        return self._runtime.read(self._tenant, self._session_id, attempt)

    def _add(
        self,
        info: SnapshotInfo,
        if_latest: str | Unset | None,
        adder: Callable[[Session[Any]], Callable[[SnapshotInfo], Any] | None],
    ) -> bool:
        def edit(session: Session[Any], snapshot_id: str) -> Any:
            if (add := adder(session)) is None:
                return None
            edits.create(session, self._runtime.settings, info, add, if_latest)
            return session.find_cheaply(snapshot_id)

        node = saving.save_turn(
            self._runtime, self._tenant, self._session_id, info.snapshot_id, edit
        )
        self._seen[info.snapshot_id] = node
        return node is not None


def _list(session: Session[Any]) -> tuple[Session[Any], dict[str, Any], list[SnapshotInfo]]:
    nodes = session.nodes()
    return session, {node.id: node for node in nodes}, list(map(session.info, nodes))
