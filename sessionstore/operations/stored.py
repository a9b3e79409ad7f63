"""Read all of a session that may be in use, or damaged."""

from typing import Any

from sessionstore.contract.models import SessionSnapshot
from sessionstore.contract.values import shown
from sessionstore.core.cursor import Cursor, Growth
from sessionstore.operations.history import History
from sessionstore.operations.walking import Session


class StoredSession:
    """A session as it was listed when this was made."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._cursor = Cursor(session.store, session.id)
        self.history = History(self._cursor.infos, self._cursor.latest)
        self.expires = self._cursor.expires

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any] | None:
        """Read a listed snapshot; None if it has been removed since.

        If that was the latest, newer turns have pruned it. The latest of now stands in for it, or
        a busy session would be left out.
        """
        snapshot = self._cursor.snapshot(snapshot_id)
        if snapshot is None and snapshot_id == self.history.latest:
            now = Cursor(self.session.store, self.session.id)
            return now.snapshot(now.latest) if now.latest else None
        return snapshot

    def growth(self, snapshot_id: str) -> Growth | None:
        """Read only what a snapshot adds to its parent as that was last read, if possible."""
        return self._cursor.growth(snapshot_id)

    def place(self, snapshot_id: str) -> str:
        """Name a snapshot in a problem."""
        return f"snapshot {shown(snapshot_id)}"
