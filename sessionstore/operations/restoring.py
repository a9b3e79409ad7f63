"""Bring one session into a store, so that doing it again, after any stop, finishes the job."""

from collections.abc import Callable
from threading import Event
from typing import Any, NamedTuple

from sessionstore.contract.errors import ConflictError, FailedPreconditionError
from sessionstore.contract.models import SessionSnapshot
from sessionstore.operations.documents import same_json
from sessionstore.operations.history import History, latest_id
from sessionstore.operations.reports import Report
from sessionstore.operations.walking import Session


class Transfer(NamedTuple):
    """A session of the target, and how to read what it should hold."""

    target: Session
    history: Callable[[], History]
    snapshot: Callable[[str], SessionSnapshot[Any] | None]
    place: Callable[[str], str]


def restore(transfer: Transfer, *, overwrite: bool, stop: Event) -> Report:
    """Save the snapshots that the target lacks, parents first, and compare the others."""
    target = transfer.target
    report = Report(sessions=1, tenants={target.tenant} if target.tenant else set())
    with target.reporting(report):
        history = transfer.history()
        held = {info.snapshot_id for info in target.store.list_snapshots(target.id)}
        # The store's own rule finds the end of a lone chain. It also decides when the target's
        # latest is a turn of its own, which the source's latest must not displace by force.
        force = len(history.leaves) > 1 and (
            not held or latest_id(target.store, target.id) in history.infos
        )
        for snapshot_id in history.in_order():
            if stop.is_set():
                return report
            with target.reporting(report, transfer.place(snapshot_id)):
                snapshot = transfer.snapshot(snapshot_id)
                if snapshot is None:  # Removed from the source since it was listed.
                    continue
                as_latest = force and snapshot_id == history.latest
                created = snapshot.snapshot_id not in held and _create(target, snapshot, as_latest)
                if created or _reconcile(target, snapshot, overwrite):
                    report.snapshots += 1
                else:
                    report.unchanged += 1
        if force and not report.problems:
            _confirm_latest(target, history)
    return report


def _create(target: Session, snapshot: SessionSnapshot[Any], as_latest: bool) -> bool:
    """Save a new snapshot. False means that its id turned out to be taken."""
    store = target.store
    try:
        if as_latest:
            store.save_snapshot(None, lambda _: snapshot, if_latest=latest_id(store, target.id))
        else:
            store.save_snapshot(None, lambda _: snapshot)
    except (ConflictError, FailedPreconditionError):
        if store.get_info(snapshot_id=snapshot.snapshot_id) is None:
            raise
        return False
    return True


def _reconcile(target: Session, snapshot: SessionSnapshot[Any], overwrite: bool) -> bool:
    """Compare with what the target holds under this id, and say whether it was replaced."""
    held = target.store.get_snapshot(snapshot_id=snapshot.snapshot_id)
    if held is not None:
        if held.session_id != snapshot.session_id:
            raise FailedPreconditionError(f"the target has it in session {held.session_id!r}")
        snapshot.created_at = snapshot.created_at or held.created_at
        if same_json(held, snapshot):
            return False
        if not overwrite:
            raise FailedPreconditionError(
                f"the target's snapshot {held.snapshot_id!r} differs, and was kept "
                "(--overwrite replaces it)"
            )
    target.store.save_snapshot(snapshot.snapshot_id, lambda _: snapshot)
    return True


def _confirm_latest(target: Session, history: History) -> None:
    latest = latest_id(target.store, target.id)
    if latest != history.latest and latest in history.infos:
        raise FailedPreconditionError(
            f"the target's latest is {latest!r} and the source's is {history.latest!r}: "
            "remove the session from the target, and run this again"
        )
