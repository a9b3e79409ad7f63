"""Snapshots as the rules make, compare and show them."""

from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from pydantic import BaseModel

from sessionstore import SessionSnapshot, SessionState, SnapshotInfo, SnapshotStatus
from sessionstore_testkit.harness.compare import show

Snapshot: TypeAlias = SessionSnapshot[Any]
State: TypeAlias = SessionState[Any]

PENDING, ABORTING = SnapshotStatus.PENDING, SnapshotStatus.ABORTING
COMPLETED, FAILED, ABORTED = SnapshotStatus.COMPLETED, SnapshotStatus.FAILED, SnapshotStatus.ABORTED
TERMINAL = (COMPLETED, FAILED, ABORTED)


def at(seconds: float) -> datetime:
    """A time, in seconds after one particular noon."""
    return datetime(2025, 3, 14, 12, tzinfo=UTC) + timedelta(seconds=seconds)


def message(text: str, role: str = "user") -> dict[str, Any]:
    """A message in Genkit's shape, which every snapshot store takes."""
    return {"role": role, "content": [{"text": text}]}


def artifact(text: str) -> dict[str, Any]:
    """An artifact in Genkit's shape."""
    return {"name": "notes", "parts": [{"text": text}]}


def state(custom: Any = None, **fields: Any) -> State:
    """A session's state."""
    return SessionState(custom=custom, **fields)


def state_of(snapshot: Snapshot | None) -> State:
    """A snapshot's state, or an empty one."""
    return snapshot.state if snapshot and snapshot.state else state()


def id_of(snapshot: SnapshotInfo) -> str:
    """The id of a snapshot that has one."""
    return snapshot.snapshot_id or ""


def session_of(snapshot: SnapshotInfo) -> str:
    """The session of a snapshot that has one."""
    return snapshot.session_id or ""


def fields_of(model: BaseModel) -> dict[str, Any]:
    """A model's fields, unknown ones included, untouched by any serialiser."""
    return {
        name: fields_of(value) if isinstance(value, BaseModel) else value for name, value in model
    }


def essence(snapshot: Snapshot) -> dict[str, Any]:
    """What most rules compare. The other fields have rules of their own."""
    content = state_of(snapshot)
    return {
        "snapshot_id": snapshot.snapshot_id,
        "session_id": snapshot.session_id,
        "status": snapshot.status,
        "custom": content.custom,
        "messages": content.messages,
        "artifacts": content.artifacts,
    }


def show_fields(fields: dict[str, Any]) -> str:
    """Fields as keyword arguments, with those of a state in line."""
    parts = []
    for name, value in fields.items():
        if isinstance(value, SessionState):
            inner = {k: v for k, v in value if (v is not None if k == "custom" else v)}
            if "session_id" in inner:
                inner["state.session_id"] = inner.pop("session_id")
            parts.append(show_fields(inner) or "state=SessionState()")
        elif isinstance(value, datetime):
            parts.append(f"{name}={value.isoformat().removeprefix('2025-03-14T')}")
        else:
            parts.append(f"{name}={show(value, depth=5)}")
    return ", ".join(parts)


def show_snapshot(snapshot: object, *leaving_out: str) -> str:
    """A snapshot on one line."""
    if not isinstance(snapshot, SnapshotInfo):
        return show(snapshot)
    fields = {name: v for name, v in snapshot if v is not None and name not in leaving_out}
    return f"Snapshot({show_fields(fields)})"


def show_briefly(snapshot: object) -> str:
    """A snapshot without its place in the session."""
    return show_snapshot(snapshot, "session_id", "parent_id", "created_at")
