"""The save rules, applied to an open session."""

from collections.abc import Callable
from typing import Any

from sessionstore.contract import rules
from sessionstore.contract.errors import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from sessionstore.contract.models import SessionState, SnapshotInfo, SnapshotStatus
from sessionstore.contract.rules import N
from sessionstore.contract.values import shown
from sessionstore.core.options import Settings
from sessionstore.core.shapes import new_info
from sessionstore.core.storage import UNSET, Session, Unset


class IdInUseError(Exception):
    """The session already has a snapshot with the id of the one being created."""

    def __init__(self, snapshot_id: str) -> None:
        self.snapshot_id = snapshot_id


def require_latest(session: Session[Any], expected: str | Unset | None) -> None:
    """Enforce `if_latest`."""
    actual = session.latest.id if session.latest else None
    if expected is not UNSET and actual != expected:
        raise ConflictError(
            f"the latest snapshot of session {shown(session.id)} is {shown(actual)}, "
            f"not {shown(expected)}; nothing was written"
        )


def latest(session: Session[N], settings: Settings) -> N | None:
    """Look a session's latest snapshot up."""
    if settings.reject_branching_sessions and session.may_branch():
        count = len(rules.leaves(session.nodes()))
        if count > 1:
            raise FailedPreconditionError(
                f"session {shown(session.id)} has {count} branches and "
                "reject_branching_sessions is set: ask for a snapshot by its id"
            )
    return session.latest


def resume_point(session: Session[N], settings: Settings) -> N | None:
    """Look up the snapshot that the next turn builds on."""
    return rules.resume_point(latest(session, settings), session.find)


def create(
    session: Session[Any],
    settings: Settings,
    info: SnapshotInfo,
    add: Callable[[SnapshotInfo], Any],
    if_latest: str | Unset | None,
) -> SnapshotInfo:
    """Add a caller's snapshot, and give its metadata as stored. `add` stores it with its state."""
    require_latest(session, if_latest)
    before = session.latest
    if info.created_at is None:
        info = info.model_copy(update={"created_at": rules.creation_time(before)})
    is_leaf = _admit(session, settings, info)
    node = add(info)
    if if_latest is not UNSET or (is_leaf and rules.supersedes(node, before)):
        session.latest = node
    elif before is not None and node.parent == before.id:  # It filled a gap under the latest.
        session.latest = max(rules.leaves(session.nodes()), key=rules.instant)
    _prune_after(session, settings, node)
    return info


def _admit(session: Session[Any], settings: Settings, info: SnapshotInfo) -> bool:
    """Refuse a new snapshot that would corrupt the session's tree, and say whether it is a leaf."""
    assert info.snapshot_id is not None
    # The commit would refuse an id in use, but pruning walks the tree before that.
    find = session.find if settings.max_persisted_chain_length else session.find_cheaply
    if find(info.snapshot_id):
        raise IdInUseError(info.snapshot_id)
    is_leaf = not session.has_child(info.snapshot_id)
    if info.parent_id == info.snapshot_id or (not is_leaf and _closes_cycle(session, info)):
        raise InvalidArgumentError(
            f"snapshot {shown(info.snapshot_id)} would be its own ancestor (a parent cycle)"
        )
    return is_leaf


def _closes_cycle(session: Session[Any], info: SnapshotInfo) -> bool:
    find = {node.id: node for node in session.nodes()}.get
    ancestors = rules.lineage(find(info.parent_id), find)
    return any(node.parent == info.snapshot_id for node in ancestors)


def add_turn(
    session: Session[N],
    settings: Settings,
    snapshot_id: str,
    base: N | None,
    add: Callable[[SnapshotInfo], N],
) -> SnapshotInfo:
    """Make a completed child of `base` the latest. `add` stores it with its state."""
    now = rules.creation_time(session.latest)
    info = new_info(
        snapshot_id=snapshot_id,
        session_id=session.id,
        parent_id=base.id if base else None,
        created_at=now,
        updated_at=now,
        status=SnapshotStatus.COMPLETED,
    )
    _admit(session, settings, info)
    session.latest = node = add(info)
    _prune_after(session, settings, node)
    return info


def rewrite(
    session: Session[N],
    settings: Settings,
    node: N,
    info: SnapshotInfo,
    state: SessionState[Any] | Unset | None,
) -> None:
    """Replace a snapshot, settling `info` in place."""
    current = new_info(
        snapshot_id=node.id,
        session_id=session.id,
        parent_id=node.parent,
        created_at=rules.instant(node),
        status=node.status,
    )
    info.snapshot_id = node.id
    rules.settle_rewrite(current, info)
    node = session.replace(node, info, state)
    if session.latest is not None and session.latest.id == node.id:
        session.latest = node
    if state is not UNSET or node.status != current.status:
        _prune_after(session, settings, node)


def _prune_after(session: Session[N], settings: Settings, saved: N) -> None:
    if keep := settings.max_persisted_chain_length:
        assert session.latest is not None
        nodes = session.nodes()
        is_side_tip = saved.id != session.latest.id and saved in rules.leaves(nodes)
        if doomed := rules.prunable(nodes, session.latest, [saved] * is_side_tip, keep):
            session.remove(doomed)
