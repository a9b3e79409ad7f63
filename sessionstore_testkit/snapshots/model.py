"""The contract's snapshots and sessions in a few lines. It shares no code with any store."""

from datetime import datetime

from sessionstore_testkit.snapshots.data import Snapshot, at, id_of, session_of


def leaves(snapshots: list[Snapshot]) -> list[Snapshot]:
    """Those that no other names as its parent."""
    parents = {snapshot.parent_id for snapshot in snapshots}
    return [snapshot for snapshot in snapshots if snapshot.snapshot_id not in parents]


def _instant(snapshot: Snapshot) -> datetime:
    return snapshot.created_at or at(0)


class Model:
    """What a store should hold, and what it may call each session's latest."""

    def __init__(self) -> None:
        self.snapshots: dict[str, Snapshot] = {}
        self.latest: dict[str, str] = {}

    def session(self, session_id: str) -> list[Snapshot]:
        """A session's snapshots, in the order of their first save."""
        return [s for s in self.snapshots.values() if s.session_id == session_id]

    def create(self, new: Snapshot) -> set[str]:
        """Add a leaf, and give the ids that may now be the latest. Tell `settle` which is."""
        self.snapshots[id_of(new)] = new
        old = self.snapshots[self.latest.get(session_of(new), id_of(new))]
        follows = new.parent_id == old.snapshot_id or _instant(new) > _instant(old)
        tips = leaves(self.session(session_of(new)))
        greatest = max(map(_instant, tips))
        allowed = {id_of(tip) for tip in tips if _instant(tip) == greatest}
        allowed.add(id_of(new if follows else old))
        if _instant(new) == _instant(old):
            allowed.add(id_of(new))
        return allowed

    def settle(self, latest: Snapshot) -> None:
        """Hold the store to its choice, until the next new snapshot."""
        self.latest[session_of(latest)] = id_of(latest)

    def rewrite(self, snapshot: Snapshot) -> None:
        """Replace a snapshot. Nothing else changes."""
        self.snapshots[id_of(snapshot)] = snapshot
