"""What may and may not change in a stored snapshot."""

from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import Violation, refusal, require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    ABORTING,
    COMPLETED,
    PENDING,
    TERMINAL,
    at,
    id_of,
    session_of,
    state,
)
from sessionstore_testkit.snapshots.mutators import Edit, EditInPlace
from sessionstore_testkit.snapshots.store import Bench
from sessionstore_testkit.snapshots.watcher import Watcher


@rule(cause="A legal change of status is refused or ignored, or `aborting` counts as terminal.")
def test_unfinished_status_can_change(kit: Bench) -> None:
    """A pending or aborting snapshot can take any later status."""
    paths = [*product([PENDING], [ABORTING, *TERMINAL]), *product([ABORTING], TERMINAL)]
    for old, new in kit.cases(paths):
        saved = kit.store.rewrite(kit.store.add(status=old), status=new)
        kit.store.expect_in_both_views(saved, "The status did not change")


@rule(
    cause="The stored status is not compared with the new one, for every terminal status and "
    "after the default has been applied."
)
def test_terminal_status_never_changes(kit: Bench) -> None:
    """A terminal status never changes, even by way of the default for a missing status."""
    for old in TERMINAL:
        for new in kit.cases(status for status in (*SnapshotStatus, None) if status != old):
            saved = kit.store.add(status=old if new else PENDING)
            if not new:
                kit.store.rewrite(saved, status=old)
            refusal(partial(kit.store.rewrite, saved, status=new))
            for got in (kit.store.get(id_of(saved)), kit.store.latest(session_of(saved))):
                now = got and got.status
                require(now == old, f"The status was {show(old)}, and is now {show(now)}.")


@rule(cause="The checks are made against the session's latest, or only for that one.")
def test_earlier_snapshot_is_guarded_too(kit: Bench) -> None:
    """A snapshot that is no longer the latest still keeps its terminal status and its session."""
    changes = [("status", ABORTED), ("status", PENDING), ("session_id", kit.fresh("chat"))]
    for field, value in kit.cases(changes):
        kit.store.add(parent := kit.store.add(), status=PENDING)
        refusal(partial(kit.store.rewrite, parent, **{field: value}))
        kit.store.expect_stored(parent, "A forbidden change was stored")


@rule(cause="A finished snapshot is treated as immutable. Only its status is.")
def test_terminal_state_can_be_rewritten(kit: Bench) -> None:
    """The state of a snapshot with a terminal status may still be rewritten."""
    for status in kit.cases(TERMINAL):
        saved = kit.store.rewrite(kit.store.turn(status=status), state=state("corrected"))
        kit.store.expect_in_both_views(saved, "The rewrite did not take")


@rule(cause="A rewrite takes its session from the new snapshot, unchecked.")
def test_snapshot_never_moves(kit: Bench) -> None:
    """A snapshot never moves to another session. The store may refuse the move or ignore it."""
    # A protocol that lets a snapshot have no session says nothing of a rewrite that clears it.
    ways = [False, True] if kit.offers("session_required") else [False]
    for status, by_state, occupied in kit.cases(product([COMPLETED, PENDING], ways, [False, True])):
        saved, other = kit.store.add(status=status), kit.fresh("chat")
        resident = kit.store.add(session_id=other, created_at=at(0)) if occupied else None
        move = {"session_id": None if by_state else other, "state": state(session_id=other)}
        refusal(partial(kit.store.rewrite, saved, **move))
        for got in (kit.store.get(id_of(saved)), kit.store.latest(session_of(saved))):
            require(
                got and (got.snapshot_id, got.session_id) == (saved.snapshot_id, saved.session_id),
                f"The snapshot has left the session {show(saved.session_id)}.",
            )
        there = kit.store.latest(other)
        require(
            (there and there.snapshot_id) == (resident and resident.snapshot_id),
            f"The attempted move changed the latest of {show(other)}.",
        )


@rule(cause="Only a first save is checked for a session.", needs="session_required")
def test_snapshot_keeps_a_session(kit: Bench) -> None:
    """A rewrite that names no session at all is refused, or leaves the snapshot where it was."""
    saved = kit.store.add()
    refusal(partial(kit.store.rewrite, saved, session_id=None))
    kit.store.expect_in_both_views(saved, "The snapshot has lost its session")


@rule(cause="An upsert stamps `created_at` anew, or leaves the parent out.")
def test_rewrite_keeps_its_place(kit: Bench) -> None:
    """A rewrite that carries `parent_id` and `created_at` over keeps both."""
    child = kit.store.add(kit.store.add(), status=PENDING)
    kit.store.rewrite(child, status=COMPLETED, state=state("done"))
    got = kit.store.get(id_of(child))
    for field in ("parent_id", "created_at"):
        want, now = getattr(child, field), getattr(got, field, None)
        require(want == now, f"The rewrite changed {field} from {show(want)} to {show(now)}.")


def _abort_is_heard(kit: Bench, edit: type[Edit]) -> None:
    turn = kit.store.add(status=PENDING)
    watcher = Watcher(kit.store, id_of(turn))
    watcher.wait_for(PENDING, "The current snapshot did not come first")
    kit.store.insist(partial(kit.store.save, turn.snapshot_id, edit({"status": ABORTED})))
    watcher.wait_for(ABORTED, "The abort was missed")


@rule(cause="The result is compared with the object that the mutator was given. Give it a copy.")
def test_mutator_that_returns_its_argument_edited(kit: Bench) -> None:
    """It is an advisory if a mutator that edits its argument and returns it gets past the rules
    above, or is not heard of by a watcher. It is no failure, since such a mutator is not pure."""
    store = kit.store
    advising = partial(kit.advising, "A mutator that edits its argument and returns it can do harm")
    forbidden: dict[str, dict[str, Any]] = {
        "a changed terminal status": {"status": PENDING},
        "a moved snapshot": {"session_id": kit.fresh("chat")},
    }
    for harm, change in forbidden.items():
        turn = store.add()
        refusal(partial(store.save, turn.snapshot_id, EditInPlace(change)))
        with advising(harm):
            store.expect_in_both_views(turn, "The forbidden change was stored")
    if kit.offers("watch"):
        with suppress(Violation):  # A store that fails even with a pure one is for `watch` to tell.
            _abort_is_heard(kit, Edit)
            with advising("a missed abort"):
                _abort_is_heard(kit, EditInPlace)
