"""Look at sessions without changing them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from sessionstore.contract.models import JsonObject, SessionSnapshot, SnapshotInfo, SnapshotStatus
from sessionstore.core.store import BaseStore
from sessionstore.operations.history import read_history
from sessionstore.operations.reports import Problem, Report
from sessionstore.operations.walking import Session, overlap, sessions, view


class SessionSummary(NamedTuple):
    """One session in a listing. `tenant` is None for the store's own."""

    tenant: str | None
    session_id: str
    latest_id: str
    status: SnapshotStatus | None
    snapshots: int
    branches: int
    last_active: datetime
    shared: bool
    """It holds state that other sessions read, so its age does not show that it is unused."""


class Conversation(NamedTuple):
    """A snapshot, and the messages to show for it."""

    snapshot: SessionSnapshot[Any]
    messages: list[JsonObject]


def last_active(info: SnapshotInfo) -> datetime:
    """Give the last time at which a snapshot was created, updated or known to be running."""
    return max(filter(None, (info.created_at, info.updated_at, info.heartbeat_at)))


def is_older(moment: datetime, age: timedelta) -> bool:
    """Say whether more than `age` has passed since then."""
    return datetime.now(UTC) - moment > age


def is_idle(summary: SessionSummary, age: timedelta | None) -> bool:
    """Say whether a session has been unused for that long. Without an age, any has."""
    return age is None or (not summary.shared and is_older(summary.last_active, age))


def summarize_session(
    store: BaseStore, session_id: str, *, tenant: str | None = None
) -> SessionSummary | None:
    """Summarize one session from its metadata; None if it is absent."""
    history = read_history(view(store, tenant), session_id)
    if history.latest is None:
        return None
    latest = history.infos[history.latest]
    return SessionSummary(
        tenant=tenant,
        session_id=session_id,
        latest_id=history.latest,
        status=latest.status,
        snapshots=len(history.infos),
        branches=len(history.leaves),
        last_active=max(map(last_active, history.infos.values())),
        shared=(latest.model_extra or {}).get("$shared") is True,
    )


def summarize_sessions(
    store: BaseStore,
    *,
    all_tenants: bool = False,
    starts_with: str = "",
    older_than: timedelta | None = None,
) -> Iterator[SessionSummary | Problem]:
    """Summarize sessions in order, or only those idle that long. A damaged one is a `Problem`."""

    def summarize(session: Session) -> SessionSummary | Problem | None:
        report = Report()
        with session.reporting(report):
            summary = summarize_session(store, session.id, tenant=session.tenant)
            return summary if summary and is_idle(summary, older_than) else None
        return report.problems[0]

    return filter(None, overlap(summarize, sessions(store, all_tenants, starts_with)))


def read_conversation(
    store: BaseStore, session_id: str, *, snapshot_id: str | None = None, last: int | None = None
) -> Conversation | None:
    """Read a session at its latest snapshot, or at another of its own; None if there is none.

    A latest turn that has not completed often has no messages. Then they are those that the
    next turn would build on.
    """
    if snapshot_id is None:
        snapshot = store.get_snapshot(session_id=session_id, last=last)
    else:
        snapshot = store.get_snapshot(snapshot_id=snapshot_id, last=last)
    if snapshot is None or snapshot.session_id != session_id:
        return None
    messages = snapshot.state.messages if snapshot.state else []
    if not messages and snapshot_id is None and snapshot.status != SnapshotStatus.COMPLETED:
        messages = store.get_messages(session_id, last=last)
    return Conversation(snapshot, messages)
