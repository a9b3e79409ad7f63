"""Read all of a session that may be in use, or damaged."""

from typing import Any

from sessionstore.contract.errors import CorruptDataError
from sessionstore.contract.models import SessionSnapshot
from sessionstore.contract.values import shown
from sessionstore.operations.history import History, read_history
from sessionstore.operations.walking import Session


class StoredSession:
    """A session as it was first listed."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._history: History | None = None

    def history(self) -> History:
        """List the snapshots, once."""
        if self._history is None:
            self._history = read_history(self.session.store, self.session.id)
        return self._history

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any] | None:
        """Read a listed snapshot; None if it has been removed since.

        If that was the latest, newer turns have pruned it. The latest of now stands in for it, or
        a busy session would be left out.
        """
        store, session_id = self.session.store, self.session.id
        if snapshot := store.get_snapshot(snapshot_id=snapshot_id):
            return snapshot
        if any(info.snapshot_id == snapshot_id for info in store.list_snapshots(session_id)):
            raise CorruptDataError("the session lists it, but it cannot be found")
        if snapshot_id == self.history().latest:
            return store.get_snapshot(session_id=session_id)
        return None

    def place(self, snapshot_id: str) -> str:
        """Name a snapshot in a problem."""
        return f"snapshot {shown(snapshot_id)}"
