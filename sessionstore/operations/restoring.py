"""Bring one session into a store, so that doing it again, after any stop, finishes the job."""

from collections.abc import Callable
from functools import partial
from threading import Event
from typing import Any, Protocol

from sessionstore.contract.errors import ConflictError, FailedPreconditionError
from sessionstore.contract.models import SessionSnapshot
from sessionstore.core.cursor import Cursor, Growth
from sessionstore.core.storage import UNSET, Unset
from sessionstore.operations.history import History
from sessionstore.operations.reports import Report
from sessionstore.operations.strict_json import same_json
from sessionstore.operations.walking import Session


class Source(Protocol):
    """What a session should hold: a `StoredSession` or a `SpooledSession`."""

    history: History
    expires: float | None

    def snapshot(self, snapshot_id: str) -> SessionSnapshot[Any] | None: ...
    def growth(self, snapshot_id: str) -> Growth | None: ...
    def place(self, snapshot_id: str) -> str: ...


Transfer = tuple[Callable[[], Source], Session]
"""How to open a source, and the session of the target that it goes to."""


def restore(transfer: Transfer, *, overwrite: bool, stop: Event) -> Report:
    """Save the snapshots that the target lacks, parents first, and compare the others."""
    open_source, target = transfer
    report = Report(sessions=1, tenants={target.tenant} if target.tenant else set())
    with target.reporting(report):
        source = open_source()
        restoration = _Restoration(source, target, overwrite)
        for snapshot_id in source.history.in_order():
            if stop.is_set():
                return report
            with target.reporting(report, source.place(snapshot_id)):
                written = restoration.move(snapshot_id)
                report.snapshots += written is True
                report.unchanged += written is False
        restoration.cursor.renew()
        if not report.problems:
            restoration.confirm_latest()
    return report


class _Restoration:
    def __init__(self, source: Source, target: Session, overwrite: bool) -> None:
        self._source = source
        self._history = source.history
        self._store = target.store
        self._session_id = target.id
        self._overwrite = overwrite
        self.cursor = Cursor(target.store, target.id, source.expires)
        self._held = {info.snapshot_id for info in self.cursor.infos}
        self._alike: set[str] = set()
        """Snapshots that were last seen to be the same on both sides."""
        prunes = target.store.settings.max_persisted_chain_length
        self._pruned = self._history.ancestors(self._held) - self._held if prunes else set()
        # The store's own rule finds the end of a lone chain. It also decides when the target's
        # latest is a turn of its own, which the source's latest must not displace by force.
        self._force = len(self._history.leaves) > 1 and (
            not self._held or self.cursor.latest in self._history.infos
        )

    def move(self, snapshot_id: str) -> bool | None:
        """Say whether a snapshot had to be written; None if the source has lost it meanwhile."""
        if snapshot_id in self._pruned:
            return False
        follows = self._history.infos[snapshot_id].parent_id in self._alike
        growth = self._source.growth(snapshot_id) if follows else None
        if growth and self._follow(snapshot_id, growth):
            self._alike.add(snapshot_id)
            return snapshot_id not in self._held
        if (snapshot := self._source.snapshot(snapshot_id)) is None:
            return None
        snapshot_id = str(snapshot.snapshot_id)  # Another may stand in for the latest.
        create = partial(self.cursor.create, snapshot)
        if snapshot_id not in self._held and self._create(snapshot_id, create):
            self._alike.add(snapshot_id)
            return True
        return self._reconcile(snapshot_id, snapshot)

    def _follow(self, snapshot_id: str, growth: Growth) -> bool:
        """Save, or find, the same growth in the target. False means that it takes whole states."""
        if snapshot_id in self._held:
            return same_json(self.cursor.growth(snapshot_id), growth)
        return self._create(snapshot_id, partial(self.cursor.grow, growth))

    def _create(self, snapshot_id: str, save: Callable[[str | Unset | None], bool]) -> bool:
        """Save a new snapshot. False means that it was not, as when its id is taken."""
        history = self._history
        is_latest = snapshot_id == history.latest or snapshot_id not in history.infos
        try:
            return save(self.cursor.latest_now() if self._force and is_latest else UNSET)
        except (ConflictError, FailedPreconditionError):
            if self._store.get_info(snapshot_id=snapshot_id) is None:
                raise
            return False

    def _reconcile(self, snapshot_id: str, snapshot: SessionSnapshot[Any]) -> bool:
        """Compare with what the target holds under this id, and say whether it was replaced."""
        cursor = self.cursor
        if snapshot_id not in self._held:  # Another writer has made it since the listing.
            cursor = Cursor(self._store, self._session_id)
        if (held := cursor.snapshot(snapshot_id)) is None:
            owner = self._store.get_info(snapshot_id=snapshot_id)
            if owner and owner.session_id != self._session_id:
                raise FailedPreconditionError(f"the target has it in session {owner.session_id!r}")
            raise ConflictError("it was removed from the target meanwhile: run this again")
        snapshot.created_at = snapshot.created_at or held.created_at
        if same_json(held, snapshot):
            self._alike.add(snapshot_id)
            return False
        if not self._overwrite:
            raise FailedPreconditionError(
                f"the target's snapshot {snapshot_id!r} differs, and was kept "
                "(--overwrite replaces it)"
            )
        self.cursor.rewrite(snapshot)
        return True

    def confirm_latest(self) -> None:
        """Raise if the target's latest is another of the source's leaves."""
        history, latest = self._history, self.cursor.latest_now() if self._force else None
        if latest != history.latest and latest in history.infos:
            raise FailedPreconditionError(
                f"the target's latest is {latest!r} and the source's is {history.latest!r}: "
                "remove the session from the target, and run this again"
            )
