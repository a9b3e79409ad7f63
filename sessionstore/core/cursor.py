"""Going through one session's snapshots, to move them, at the cost of what each one adds."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

from sessionstore.contract.models import JsonObject, SessionSnapshot, SnapshotInfo
from sessionstore.core import edits, saving
from sessionstore.core.intake import UNTYPED, checked_info
from sessionstore.core.shapes import join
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

    States pass as they are stored, whatever the `state_type`. It remembers each snapshot as it
    last read or created it. A `Growth` is from that parent, so none is given or taken once the
    parent has been rewritten.

    A session that it starts expires at `carried`, and one that would expire sooner lasts till then.
    """

    def __init__(self, store: BaseStore, session_id: str, carried: float | None = None) -> None:
        self._runtime = store._runtime
        self._place = store._tenant(None), session_id
        self._carried = carried
        self._seen: dict[str | None, Any] = {}
        session, self._listed, self.infos = self._runtime.read(*self._place, _list)
        self.latest = _latest(session)
        self.expires = session.expires

    # Reading

    def latest_now(self) -> str | None:
        """Look the latest's id up again, however many branches there are."""
        return self._runtime.read(*self._place, _latest)

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any] | None:
        """Read a snapshot whole, unless it was not listed or has gone since."""
        return self._read(snapshot_id, lambda s, node: join(s.info(node), s.state(node)))

    def growth(self, snapshot_id: str) -> Growth | None:
        """Read what a snapshot adds to its parent, if that is all, and the store can tell."""

        def read(session: Session[Any], node: Any) -> Growth | None:
            parent = self._unchanged(session, node.parent)
            added = parent and session.growth(parent, node)
            return Growth(session.info(node), *added) if added else None

        return self._read(snapshot_id, read)

    def _read(self, snapshot_id: str, read: Callable[[Session[Any], Any], T | None]) -> T | None:
        def attempt(session: Session[Any]) -> T | None:
            node = session.find_again(self._listed[snapshot_id])
            if found := read(session, node) if node else None:
                self._seen[snapshot_id] = node
            return found

        return self._runtime.read(*self._place, attempt) if snapshot_id in self._listed else None

    def _unchanged(self, session: Session[Any], snapshot_id: str | None) -> Any:
        node = self._seen.get(snapshot_id)
        return node if node and session.find_again(node) == node else None

    # Writing

    def create(self, snapshot: SessionSnapshot[Any], if_latest: str | Unset | None) -> bool:
        """Save a snapshot whose id is new, as `save_snapshot` would."""
        info, state = UNTYPED.split(snapshot)
        return self._add(info, if_latest, lambda session, final: session.add(final, state))

    def grow(self, growth: Growth, if_latest: str | Unset | None) -> bool:
        """Like `create`. False means that the parent has changed, and nothing was written."""
        update = (lambda _: growth.customs[0]) if growth.customs else None

        def add(session: Session[Any], final: SnapshotInfo) -> Any:
            return session.extend(final, self._seen[final.parent_id], growth.messages, update)

        return self._add(checked_info(growth.info), if_latest, add, on_parent=True)

    def _add(
        self,
        info: SnapshotInfo,
        if_latest: str | Unset | None,
        add: Callable[[Session[Any], SnapshotInfo], Any],
        on_parent: bool = False,
    ) -> bool:
        def edit(session: Session[Any], snapshot_id: str) -> Any:
            if on_parent and not self._unchanged(session, info.parent_id):
                return None
            self._pin_expiry(session)
            edits.create(session, self._runtime.settings, info, partial(add, session), if_latest)
            return session.find_cheaply(snapshot_id)

        node = saving.save_turn(self._runtime, *self._place, info.snapshot_id, edit)
        self._seen[info.snapshot_id] = node
        return node is not None

    def rewrite(self, snapshot: SessionSnapshot[Any]) -> None:
        """Replace a snapshot, if it is still there."""
        info, state = UNTYPED.split(snapshot)

        def edit(session: Session[Any]) -> None:
            if node := session.find(str(info.snapshot_id)):
                self._pin_expiry(session)
                edits.rewrite(session, self._runtime.settings, node, info, state)

        self._runtime.edit(*self._place, edit)
        self._runtime.watcher.poke(info.snapshot_id)

    def renew(self) -> None:
        """Carry the expiry over, although no snapshot was written."""

        def edit(session: Session[Any]) -> None:
            self._pin_expiry(session)
            session.changed = bool(session.expires) and session.pinned_expiry != session.expires

        if self._carried and self.expires and self._carried > self.expires:
            self._runtime.edit(*self._place, edit)

    def _pin_expiry(self, session: Session[Any]) -> None:
        if self._carried and (session.latest is None or session.expires):
            session.pinned_expiry = max(self._carried, session.expires or 0)


def _latest(session: Session[Any]) -> str | None:
    return session.latest.id if session.latest else None


def _list(session: Session[Any]) -> tuple[Session[Any], dict[str, Any], list[SnapshotInfo]]:
    nodes = session.nodes()
    return session, {node.id: node for node in nodes}, list(map(session.info, nodes))
