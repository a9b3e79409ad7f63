"""Abort, remove, prune and check."""

from collections.abc import Generator, Iterable
from datetime import UTC, datetime, timedelta

from sessionstore.contract.errors import ConflictError, CorruptDataError, InvalidArgumentError
from sessionstore.contract.models import SnapshotInfo, SnapshotStatus
from sessionstore.contract.values import check_count
from sessionstore.core.store import BaseStore
from sessionstore.operations.history import read_history
from sessionstore.operations.inspection import (
    SessionSummary,
    is_idle,
    is_older,
    last_active,
    summarize_session,
)
from sessionstore.operations.reports import Problem, Progress, Report
from sessionstore.operations.walking import Session, overlap, sessions, tenants, total, view


def abort_snapshot(store: BaseStore, snapshot_id: str) -> SnapshotStatus:
    """Abort one snapshot, and give its status: a turn that had already ended keeps its own."""
    status = store.abort(snapshot_id)
    if status is None:
        latest = read_history(store, snapshot_id).latest
        hint = f": that is a session, whose latest snapshot is {latest!r}" if latest else ""
        raise InvalidArgumentError(f"there is no snapshot {snapshot_id!r}{hint}")
    return status


def abort_stale(
    store: BaseStore,
    older_than: timedelta,
    *,
    all_tenants: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Abort the unfinished snapshots that have had no write or heartbeat for that long."""

    def is_stale(info: SnapshotInfo) -> bool:
        unfinished = info.status is not None and not info.status.is_terminal
        return unfinished and is_older(last_active(info), older_than)

    def abort_if_stale(info: SnapshotInfo) -> SnapshotInfo | None:
        # Judged again inside the write, so that a heartbeat since the listing saves the turn.
        if not is_stale(info):
            return None
        return info.model_copy(
            update={"status": SnapshotStatus.ABORTED, "updated_at": datetime.now(UTC)}
        )

    def abort(session: Session) -> Report:
        report = Report(sessions=1)
        update = session.store.update_info
        with session.reporting(report):
            for info in filter(is_stale, session.store.list_snapshots(session.id)):
                after = None if dry_run else update(str(info.snapshot_id), abort_if_stale)
                if dry_run or (after and after.status == SnapshotStatus.ABORTED):
                    report.snapshots += 1
                    report.subject = session.tenant, session.id
        return report

    return total(overlap(abort, sessions(store, all_tenants)), progress)


def remove_sessions(
    store: BaseStore,
    chosen: Iterable[str | SessionSummary],
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Remove sessions, named by id or by what `summarize_sessions` gave.

    A session that no longer matches its summary has been written to since it was chosen, and is
    kept. That is a problem, and so is an id that names nothing.
    """

    def remove(choice: str | SessionSummary) -> Report:
        report = Report()
        if isinstance(choice, str):
            session = Session(store, None, choice)
            with session.reporting(report):
                report = _remove_named(session, dry_run)
        else:
            session = Session(view(store, choice.tenant), choice.tenant, choice.session_id)
            with session.reporting(report, "kept"):
                report = _remove_unchanged(session, choice, dry_run)
        return report

    return total(overlap(remove, chosen), progress)


def _remove_named(session: Session, dry_run: bool) -> Report:
    try:
        snapshots = sum(1 for _ in session.store.list_snapshots(session.id))
        if not snapshots:
            raise InvalidArgumentError("there is no such session")
    except CorruptDataError:
        snapshots = 0
    if not dry_run:
        session.store.delete_session(session.id)
    return session.changed(snapshots)


def _remove_unchanged(session: Session, chosen: SessionSummary, dry_run: bool) -> Report:
    current = summarize_session(session.store, session.id, tenant=session.tenant)
    if current is None:
        return Report()
    if current != chosen:
        raise ConflictError("it was written to after it was chosen")
    if not dry_run:
        session.store.delete_session(session.id, if_latest=chosen.latest_id)
    return session.changed(chosen.snapshots)


def prune_sessions(
    store: BaseStore,
    keep: int,
    *,
    session_ids: Iterable[str] | None = None,
    older_than: timedelta | None = None,
    all_tenants: bool = False,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Report:
    """Cut chains to their newest `keep` snapshots, in all sessions or those named or idle."""
    check_count(keep, "keep", least=1)
    if session_ids is not None and all_tenants:
        raise InvalidArgumentError("session ids name the sessions of one tenant, not of all")

    def prune(session: Session) -> Report:
        report = Report()
        with session.reporting(report):
            summary = summarize_session(session.store, session.id)
            if summary is None and session_ids is not None:
                raise InvalidArgumentError("there is no such session")
            if summary and is_idle(summary, older_than):
                pruned = session.store.prune(session.id, keep, dry_run=dry_run)
                return session.changed(len(pruned)) if pruned else report
        return report

    if session_ids is None:
        return total(overlap(prune, sessions(store, all_tenants)), progress)
    return total(overlap(prune, (Session(store, None, each) for each in session_ids)), progress)


def check_store(
    store: BaseStore, *, all_tenants: bool = False, progress: Progress | None = None
) -> Report:
    """Read every snapshot of every session, and report what is damaged."""

    def steps() -> Generator[Report, None, None]:
        for tenant in tenants(store, all_tenants):
            for health in view(store, tenant).check():
                problems = [Problem(tenant, health.session_id, each) for each in health.problems]
                yield Report(sessions=1, snapshots=health.snapshots, problems=problems)

    return total(steps(), progress)
