"""`save_snapshot`: find out whether it creates or rewrites, run the mutator, and commit."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import uuid4

from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from sessionstore.contract.models import SessionSnapshot, SessionState, SnapshotInfo
from sessionstore.contract.protocols import Mutator
from sessionstore.contract.values import check_id, shown
from sessionstore.core import edits
from sessionstore.core.intake import checked_info
from sessionstore.core.retry import RetryError
from sessionstore.core.runtime import Runtime
from sessionstore.core.shapes import join
from sessionstore.core.storage import UNSET, Session, Unset

T = TypeVar("T")


def save_new(
    runtime: Runtime, tenant: str, mutator: Mutator, if_latest: str | Unset | None
) -> SessionSnapshot[Any] | None:
    """Save without an id, which only ever creates."""
    runtime.require_open()
    if (proposed := mutator(None)) is None:
        return None
    info, state = runtime.states.split(proposed)

    def create(snapshot_id: str, contended: bool) -> SessionSnapshot[Any]:
        info.snapshot_id = snapshot_id
        return _create(runtime, tenant, info, state, if_latest, contended)

    return _under_new_id(runtime, tenant, info.snapshot_id or None, create)


def save_turn(
    runtime: Runtime,
    tenant: str,
    session_id: str,
    own_id: str | None,
    edit: Callable[[Session[Any], str], T],
) -> T:
    """Run `edit(session, snapshot_id)`, which adds a snapshot to a session."""
    check_id(session_id, "session_id")

    def create(snapshot_id: str, contended: bool) -> T:
        return _add(runtime, tenant, session_id, lambda s: edit(s, snapshot_id), contended)

    result = _under_new_id(runtime, tenant, own_id, create)
    if own_id is not None:
        runtime.watcher.poke(own_id)
    return result


def _under_new_id(
    runtime: Runtime, tenant: str, own_id: str | None, create: Callable[[str, bool], T]
) -> T:
    """Create under the caller's id or a minted one. An id in use fails the first commit."""
    snapshot_id = str(uuid4()) if own_id is None else check_id(own_id, "snapshot_id")

    def attempt(contended: bool) -> T:
        if own_id and contended and runtime.storage.locate(tenant, own_id):
            raise FailedPreconditionError(
                f"snapshot {shown(own_id)} already exists; to rewrite it, pass its id as the "
                "first argument of save_snapshot"
            )
        return create(snapshot_id, contended)

    return runtime.retry(attempt)


def save_named(
    runtime: Runtime, tenant: str, snapshot_id: str, mutator: Mutator, if_latest: str | Unset | None
) -> SessionSnapshot[Any] | None:
    """Save under an id, which creates or rewrites."""

    def rewrite(session: Session[Any], node: Any) -> SessionSnapshot[Any] | None:
        if (proposed := mutator(runtime.snapshot(session, node))) is None:
            return None
        edits.require_latest(session, if_latest)
        info, state = runtime.states.split(proposed)
        edits.rewrite(session, runtime.settings, node, info, state)
        return join(info, runtime.states.load(state))

    def create(contended: bool) -> SessionSnapshot[Any] | None:
        if (proposed := mutator(None)) is None:
            return None
        info, state = runtime.states.split(proposed)
        info.snapshot_id = snapshot_id
        return _create(runtime, tenant, info, state, if_latest, contended)

    return _edit_snapshot(runtime, tenant, snapshot_id, rewrite, create)


def _create(
    runtime: Runtime,
    tenant: str,
    info: SnapshotInfo,
    state: SessionState[Any] | None,
    if_latest: str | Unset | None,
    contended: bool,
) -> SessionSnapshot[Any]:
    if not info.session_id:
        raise InvalidArgumentError("a new snapshot needs a session_id, on itself or on its state")
    stored = _add(
        runtime,
        tenant,
        check_id(info.session_id, "session_id"),
        lambda session: edits.create(
            session, runtime.settings, info, lambda i: session.add(i, state), if_latest
        ),
        contended,
    )
    return join(stored, runtime.states.load(state))


def save_info(
    runtime: Runtime,
    tenant: str,
    snapshot_id: str,
    fn: Callable[[SnapshotInfo], SnapshotInfo | None],
) -> SnapshotInfo | None:
    """Rewrite only the metadata, and give it as it then stands."""

    def rewrite(session: Session[Any], node: Any) -> SnapshotInfo:
        if (proposed := fn(session.info(node))) is None:
            return session.info(node)
        info = checked_info(proposed)
        edits.rewrite(session, runtime.settings, node, info, UNSET)
        return info

    return _edit_snapshot(runtime, tenant, snapshot_id, rewrite, lambda _: None)


def _edit_snapshot(
    runtime: Runtime,
    tenant: str,
    snapshot_id: str,
    rewrite: Callable[[Session[Any], Any], T],
    if_absent: Callable[[bool], T | None],
) -> T | None:
    def attempt(contended: bool) -> T | None:
        if found := runtime.storage.locate(tenant, snapshot_id, not contended):
            return runtime.apply(found[0], lambda session: rewrite(session, found[1]), contended)
        return if_absent(contended)

    return runtime.retry(attempt)


def _add(
    runtime: Runtime,
    tenant: str,
    session_id: str,
    add: Callable[[Session[Any]], T],
    contended: bool,
) -> T:
    """Make one attempt at adding a snapshot."""
    storage = runtime.storage
    try:
        return runtime.apply(storage.open(tenant, session_id, not contended), add, contended)
    except edits.IdInUseError as error:
        taken = error.snapshot_id
    if storage.open(tenant, session_id).find(taken) and not storage.locate(tenant, taken):
        raise CorruptDataError(f"session {shown(session_id)} lists {shown(taken)}, which is lost")
    raise RetryError
