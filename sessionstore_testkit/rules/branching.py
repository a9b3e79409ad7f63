"""Which snapshot is a session's latest, and how snapshots keep apart."""

from datetime import datetime, timedelta, timezone
from itertools import product
from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    ABORTING,
    PENDING,
    TERMINAL,
    Snapshot,
    artifact,
    at,
    message,
    session_of,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.machine import Machine, explore_machine
from sessionstore_testkit.snapshots.sizing import save_large
from sessionstore_testkit.snapshots.store import Bench


@rule(cause="The latest is chosen by status, or by the order of the ids.")
def test_child_becomes_latest(kit: Bench) -> None:
    """A child of the latest becomes the latest, whatever its status and whatever its id."""
    tip = kit.store.add()
    for status, name in zip(SnapshotStatus, "zaybx", strict=True):
        tip = kit.store.add(tip, status=status, snapshot_id=kit.fresh(name))
        kit.store.expect_latest(tip, "The new child is not the latest")
    kit.store.expect_latest(kit.store.add(tip, state=None), "The new child is not the latest")


@rule(cause="The latest is the snapshot with the greatest time, even if it has a child.")
def test_clock_steps_back(kit: Bench) -> None:
    """A child of the latest becomes the latest even if its `created_at` is equal or earlier."""
    for step, names in kit.cases([(-60, "abc"), (0, "abc"), (0, "cba")]):
        tip = None
        for turn, name in enumerate(names):
            tip = kit.store.add(tip, created_at=at(turn * step), snapshot_id=kit.fresh(name))
            kit.store.expect_latest(tip, "The new child is not the latest")


@rule(cause="Only a child moves the pointer, times are cut to seconds, or `updated_at` counts.")
def test_later_leaf_becomes_latest(kit: Bench) -> None:
    """A new leaf with a later `created_at` becomes the latest, whatever its status, and however
    long the other branch is."""
    root = kit.store.add(created_at=at(0))
    busy: dict[str, Any] = {"updated_at": at(900), "heartbeat_at": at(900)}
    kit.store.add(kit.store.add(root, created_at=at(1)), created_at=at(2), **busy)
    for turn, (status, name) in enumerate(zip(SnapshotStatus, "zaybx", strict=True), 1):
        fields: dict[str, Any] = {
            "status": status,
            "snapshot_id": kit.fresh(name),
            "created_at": at(2 + turn / 500),
        }
        kit.store.expect_latest(kit.store.add(root, **fields), "The later leaf is not the latest")
    restart = kit.store.add(session_id=root.session_id, created_at=at(3))
    kit.store.expect_latest(restart, "A later leaf with no parent is not the latest")


@rule(cause="Some leaves are passed over, times are cut off at the present, or days are dropped.")
def test_any_later_leaf(kit: Bench) -> None:
    """A later leaf becomes the latest even if it has no state, its parent is missing, it is later
    by whole days, or both leaves are dated in the future."""
    future = at(0).replace(year=2039)
    cases: list[tuple[datetime, dict[str, Any]]] = [
        (at(0), {"state": None}),
        (at(0), {"parent_id": kit.fresh("absent")}),
        (future, {}),
    ]
    for time, fields in kit.cases(cases):
        first = kit.store.add(created_at=time)
        later = {"session_id": first.session_id, "created_at": time + timedelta(days=1)}
        leaf = kit.store.add(None, **later, **fields)
        kit.store.expect_latest(leaf, "The later leaf is not the latest")


@rule(cause="Whatever was written last is taken for the latest.")
def test_earlier_leaf_does_not(kit: Bench) -> None:
    """A new leaf that is earlier than the latest, and not its child, does not become the latest."""
    root = kit.store.add(created_at=at(0))
    latest = kit.store.add(root, created_at=at(60.5), updated_at=at(1))
    for parent, seconds in ((root, 30), (root, 60.498), (root, 60), (None, 40)):
        kit.store.add(parent, session_id=root.session_id, created_at=at(seconds))
        kit.store.expect_latest(latest, "An earlier leaf displaced the latest")


@rule(cause="Times are compared as text, or their zone is dropped.")
def test_instants_are_compared(kit: Bench) -> None:
    """Times are compared as instants, whatever their UTC offsets."""
    for hours, order in kit.cases([(2, 1), (2, -1), (-9, 1), (-9, -1)]):
        root, zone = kit.store.add(created_at=at(-86400)), timezone(timedelta(hours=hours))
        times = [at(0).astimezone(zone), at(3600 if hours > 0 else -3600)]
        siblings = {time: kit.store.add(root, created_at=time) for time in times[::order]}
        kit.store.expect_latest(siblings[max(times)], "The later instant is not the latest")


@rule(cause="Ties are broken at random, or by an order that a rewrite changes.")
def test_tie_is_stable(kit: Bench) -> None:
    """Of leaves with the same `created_at` any may be the latest, but it stays the same one."""
    machine, root = Machine(kit, [kit.store]), kit.store.draft(created_at=at(0))
    machine.create(kit.store, root)
    twins = [kit.store.draft(root, created_at=at(1), status=PENDING) for _ in range(3)]
    for twin in twins:
        machine.create(kit.store, twin)
    chosen = kit.store.latest(session_of(root))
    readers = [kit.store, kit.second() if kit.offers("shared") else kit.store]
    for twin in twins + twins[::-1]:
        kit.store.rewrite(twin, heartbeat_at=at(kit.tick()))
        for reader in readers:
            with kit.trace.aside():
                now = reader.latest(session_of(root))
                ids = [snapshot and snapshot.snapshot_id for snapshot in (chosen, now)]
                require(ids[0] == ids[1], f"The latest was {ids[0]!r}, and is now {ids[1]!r}.")


@rule(cause="A rewrite or an ending moves the session's pointer, or `updated_at` decides.")
def test_rewrite_does_not_become_latest(kit: Bench) -> None:
    """Rewriting a snapshot, be it an ancestor or another leaf, does not make it the latest."""
    busy: dict[str, Any] = {
        "heartbeat_at": at(900),
        "updated_at": at(900),
        "state": state("progress"),
    }
    for ending in kit.cases(TERMINAL):
        root = kit.store.add(status=PENDING, created_at=at(100))
        sibling, latest = kit.store.add(root, status=PENDING), kit.store.add(root)
        steps = [{"status": ABORTING}] if ending is ABORTED else [busy]
        for old, changes in product((root, sibling), [*steps, {"status": ending}]):
            kit.store.rewrite(old, **changes)
            kit.store.expect_latest(latest, "A rewrite changed which snapshot is the latest")


@rule(cause="A child is stored as a diff against its parent, or shares a record with it.")
def test_rewrite_alters_no_other(kit: Bench) -> None:
    """Rewriting a snapshot alters no other: not its children, not its parent."""
    family: list[Snapshot] = []
    for turn in range(3):
        said = [message(f"turn {earlier}") for earlier in range(turn + 1)]
        content = state({"kept": [1], "turn": turn}, messages=said, artifacts=[artifact("kept")])
        family.append(kit.store.add(family[-1] if family else None, state=content))
    family.append(kit.store.add(family[0], state=family[0].state))
    for index, content in {1: state({"kept": [2]}, messages=[message("x")]), 0: state()}.items():
        family[index] = kit.store.rewrite(family[index], state=content)
        for snapshot in family:
            kit.store.expect_stored(snapshot, "After a rewrite, a snapshot is not as last saved")
    kit.trace.restart()
    store, parent = save_large(kit)
    child = store.add(parent, state=parent.state)
    store.rewrite(parent, state=state())
    store.expect_stored(child, "A rewrite altered a child that has the same large state")


@rule(cause="Messages are kept in one list a session, or a child is taken to extend its parent.")
def test_branches_do_not_leak(kit: Bench) -> None:
    """Each snapshot holds its own state and nothing of a sibling's, whether it extends, trims,
    edits or reorders its parent's messages."""
    root = kit.store.chain(3)[-1]
    a, b, c = state_of(root).messages
    d, e = message("left"), message("right")
    family = [root]
    for number, said in enumerate(
        [[a, b, c, d], [a, b, c, e], [b, c], [a, e, c], [c, b, a], [a], []]
    ):
        content = state({f"key{number}": 1}, messages=said, artifacts=[artifact(str(number))])
        family.append(kit.store.add(root, state=content))
        kit.store.expect_stored(family[-1], "A branch is not as saved")
    family.append(kit.store.turn(family[1]))
    for snapshot in family:
        kit.store.expect_stored(snapshot, "A later branch altered an earlier snapshot")


@rule(cause="Leaves are worked out across the whole store, or a child takes its parent's session.")
def test_parent_in_another_session(kit: Bench) -> None:
    """A snapshot whose parent is in another session leaves that session as it was."""
    origin = kit.store.turn()
    fork = kit.store.turn(origin, session_id=kit.fresh("chat"))
    kit.store.expect_in_both_views(fork, "The fork is not the latest of its own session")
    kit.store.expect_in_both_views(origin, "The fork changed the session that it came from")


@rule(cause="Whatever was written last is taken for the latest, though it has a child.")
def test_parent_saved_after_its_child(kit: Bench) -> None:
    """A parent that arrives after its child does not displace it, or alter it."""
    parent = kit.store.draft()
    child = kit.store.turn(parent)
    kit.store.expect_stored(kit.store.put(parent), "The parent is not as saved")
    kit.store.expect_in_both_views(child, "The late parent displaced or altered its child")


@rule(cause="See the other rules that fail; if none does, the calls are the best guide.")
def test_state_machine(kit: Bench) -> None:
    """Long mixed sequences of new turns, branches, rewrites and refused saves, under a wandering
    clock, leave the store as they leave an independent model."""
    explore_machine(kit, [kit.store])
