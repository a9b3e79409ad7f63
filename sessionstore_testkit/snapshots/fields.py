"""Assertions on every field of a snapshot, where `expect` looks only at its essence."""

from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.snapshots.data import Snapshot, fields_of, id_of, session_of
from sessionstore_testkit.snapshots.store import Bench, expect


def same_fields(want: Snapshot, got: Snapshot | None, happened: str) -> None:
    """Fail unless the store gave exactly this snapshot."""
    require_same(fields_of(want), fields_of(expect(want, got, happened)), happened)


def expect_every_field(kit: Bench, want: Snapshot) -> None:
    """Lookups by id and by session must both give exactly this snapshot."""
    with kit.trace.aside():
        same_fields(want, kit.store.get(id_of(want)), "Read by id, it is not as saved")
    with kit.trace.aside():
        same_fields(want, kit.store.latest(session_of(want)), "Read by session, it is not as saved")
