"""`save_snapshot(..., if_latest=...)` writes only if the session has not moved on."""

from collections.abc import Callable
from functools import partial

from sessionstore import ConflictError
from sessionstore_testkit.harness.failures import StoreRaised, describe, refusal, require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import PENDING, Snapshot, at, state
from sessionstore_testkit.snapshots.duels import duels, saving
from sessionstore_testkit.snapshots.store import Bench, Store


def _expect_conflict(save: Callable[..., object], new: Snapshot, if_latest: str | None) -> None:
    refused = refusal(partial(save, new, if_latest=if_latest))
    require(refused, "if_latest is not the session's latest, yet the save did not raise.")
    assert refused
    error = refused.error
    is_own_type = type(error).__module__.partition(".")[0] not in ("builtins", "sessionstore")
    require(
        isinstance(error, ConflictError) or is_own_type,
        f"A failed condition must raise ConflictError, not {describe(error)}.",
    )


def _one_wins(kit: Bench, rival: Store) -> None:
    for empty in (False, True):
        for duel in duels(kit):
            tip = None if empty else kit.store.add()
            ours = kit.store.draft(tip)
            theirs = kit.store.draft(tip, session_id=ours.session_id)
            condition = tip.snapshot_id if tip else None
            results = duel(
                saving(kit.store, ours, if_latest=condition),
                saving(rival, theirs, if_latest=condition),
            )
            won = [not isinstance(result, StoreRaised) for result in results]
            if not any(won):
                won[0] = bool(kit.store.put(ours, if_latest=condition))
            require(not all(won), "Both saves went through, on the same condition.")
            winner, loser = (ours, theirs) if won[0] else (theirs, ours)
            kit.store.expect_in_both_views(winner, "The winner is not the latest")
            kit.store.expect_absent(loser, "The loser was written")


@rule(cause="The new snapshot is left to the usual rule for the latest, which goes by time.")
def test_matching_condition_writes(kit: Bench) -> None:
    """If `if_latest` is the session's latest, or `None` for an empty session, the save goes
    through, and a new snapshot becomes the latest whatever its parent and time."""
    store = kit.store
    root = store.put(store.draft(), if_latest=None)
    store.expect_in_both_views(root, "A first save with if_latest=None did not take")
    child = store.put(store.draft(root, status=PENDING), if_latest=root.snapshot_id)
    store.expect_in_both_views(child, "A save on the right condition did not take")
    earlier = store.put(store.draft(root, created_at=at(-60)), if_latest=child.snapshot_id)
    store.expect_latest(earlier, "A snapshot that was saved on a condition is not the latest")
    child = store.put(child.model_copy(update={"state": state(2)}), if_latest=earlier.snapshot_id)
    store.expect_stored(child, "A rewrite on the right condition did not take")
    store.expect_latest(earlier, "A rewrite on a condition changed the latest")


@rule(cause="`None` is taken for no condition, or the check comes after part of the write.")
def test_stale_condition_conflicts(kit: Bench) -> None:
    """If `if_latest` is not the session's latest, the save raises `ConflictError` and writes
    nothing, be it a new snapshot or a rewrite."""
    store = kit.store
    foreign = store.add()
    root, leaf = store.chain(2)
    tip = store.turn(root)
    for stale in (
        root.snapshot_id,
        leaf.snapshot_id,
        None,
        foreign.snapshot_id,
        kit.fresh("absent"),
    ):
        new = store.draft(tip, parent_id=stale or tip.snapshot_id)
        _expect_conflict(store.put, new, stale)
        store.expect_absent(new, "The save was refused, yet")
        _expect_conflict(store.put, root.model_copy(update={"state": state("refused")}), stale)
        store.expect_stored(root, "A refused rewrite was written")
        store.expect_latest(tip, "A refused save changed the latest")
    orphan = store.draft()
    _expect_conflict(store.put, orphan, tip.snapshot_id)
    store.expect_no_session([orphan], "The save was refused, yet")


@rule(cause="The condition is checked on one path only, or before the session is filled in.")
def test_condition_on_any_kind_of_save(kit: Bench) -> None:
    """The condition also holds with no id argument, and for a session named only in the state."""
    store = kit.store
    for save in kit.cases([store.put, store.create]):
        tip = store.add()
        new = store.draft(tip, state=state(session_id=tip.session_id))
        unnamed = new.model_copy(update={"session_id": None})
        _expect_conflict(save, unnamed, None)
        store.expect_absent(new, "The save was refused, yet")
        save(unnamed, if_latest=tip.snapshot_id)
        store.expect_in_both_views(new, "A save on the right condition did not take")


@rule(cause="The condition is checked outside the lock or transaction that covers the write.")
def test_one_of_two_wins(kit: Bench) -> None:
    """Of two saves at once on the same condition, exactly one wins, on one instance or two."""
    _one_wins(kit, kit.store)
    if kit.offers("shared"):
        _one_wins(kit, kit.second())


@rule(cause="Only conditional saves take the session's lock, or change its version.")
def test_plain_save_is_noticed(kit: Bench) -> None:
    """A conditional save that races a plain one conflicts, unless it came first."""
    for duel in duels(kit):
        tip = kit.store.add()
        ours, later = kit.store.draft(tip), kit.store.draft(tip)
        conditional = saving(kit.store, ours, if_latest=tip.snapshot_id)
        if isinstance(duel(conditional, saving(kit.store, later))[1], StoreRaised):
            kit.store.put(later)
        kit.store.expect_latest(later, "The conditional save went through after the other")
