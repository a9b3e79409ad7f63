"""`delete_session` removes a session, whole, and nothing else."""

import threading
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.identifiers import accepted, tagged
from sessionstore_testkit.harness.racing import acting_as, contended, dawdle, spawn
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    PENDING,
    Snapshot,
    at,
    id_of,
    session_of,
    state,
)
from sessionstore_testkit.snapshots.duels import Duel, Writer, duels, forced, saving, unchanged
from sessionstore_testkit.snapshots.long_chains import check_deleting, on_a_long_chain
from sessionstore_testkit.snapshots.mutators import Append, Edit, tokens_of
from sessionstore_testkit.snapshots.sizing import holding, open_finely_sharded, save_large
from sessionstore_testkit.snapshots.store import Bench

_LEFT = "The session was deleted, but"


@rule(cause="Only the pointer or the latest's ancestors are removed, or a cache is not cleared.")
def test_gone_from_every_view(kit: Bench) -> None:
    """Every snapshot of the session, on any branch, is gone from every view and every instance."""
    stores = [kit.store, kit.second()] if kit.offers("shared") else [kit.store]
    root = kit.store.add()
    family = [root, *(kit.store.add(root, status=status) for status in SnapshotStatus)]
    for store in stores:
        store.expect_in_both_views(family[-1], "A saved snapshot does not come back")
    kit.store.delete(session_of(root))
    for store in stores:
        store.expect_no_session(family, _LEFT)
        require(store.shown_to_mutator(id_of(family[-1])) is None, f"{_LEFT} a mutator gets it.")


@rule(cause="A missing record or file raises.")
def test_idempotent(kit: Bench) -> None:
    """Deleting a session twice, or one that never existed, is no error."""
    kit.store.delete(kit.fresh("absent"))
    saved = kit.store.add()
    kit.store.delete(session_of(saved))
    kit.store.delete(session_of(saved))
    kit.store.expect_no_session([saved], _LEFT)


@rule(cause="The id is matched as a prefix or a pattern, or shared content goes with the session.")
def test_nothing_else_goes(kit: Bench) -> None:
    """Other sessions stay whole: those with similar ids, and those forked from this one."""
    store = kit.store
    names = tagged(
        ["@@a", "@@a_c", "@@a%", "@@a*", "@@a.c", "@@abc", "@@A", "@@a:c", "@@a/c", "@@a-c"]
    )
    drafts = {name: store.draft(session_id=name, state=holding("the same", 1)) for name in names}
    kept = [d for n, d in drafts.items() if accepted(kit, "session id", n, partial(store.put, d))]
    kept.append(store.turn(kept[0], session_id=kit.fresh("fork")))
    kept.append(store.add(snapshot_id=names[0]))
    for name in names[:5]:
        if drafts[name] in kept:
            kept.remove(drafts[name])
            store.delete(name)
            for snapshot in kept:
                store.expect_in_both_views(snapshot, "Deleting one session harmed another")


@rule(cause="Equal shards are stored once, and removed with the first snapshot that goes.")
def test_large_fork_stays_whole(kit: Bench) -> None:
    """A fork with the same large state as a deleted session still reads whole."""
    store, origin = save_large(kit)
    fork = store.add(origin, session_id=kit.fresh("fork"), state=origin.state)
    store.delete(session_of(origin))
    store.expect_stored(fork, "Deleting one session harmed another")


@rule(cause="A tombstone, a pointer, an index entry or a shard outlives the session.")
def test_names_can_be_used_again(kit: Bench) -> None:
    """The ids of the session and its snapshots can be used again, and nothing old comes back."""
    store = open_finely_sharded(kit, 256)[0]
    first = store.add(state=holding("old " * 300), status=ABORTED)
    second, third = store.add(first), store.add(first)
    store.delete(session_of(first))
    again = first.model_copy(update={"status": PENDING, "created_at": at(-60), "state": state(1)})
    store.expect_in_both_views(store.start(again), "A deleted id cannot be used afresh")
    store.expect_absent(third, "Using the session again brought its past back")
    moved = store.add(snapshot_id=second.snapshot_id)
    store.expect_history([again], "Using the session again brought its past back")
    store.delete(session_of(first))
    store.expect_in_both_views(moved, "An id is still tied to the session that was deleted")
    former_root = store.add(store.add(session_id=first.session_id), snapshot_id=first.snapshot_id)
    store.expect_latest(former_root, "An id that once had children cannot be the latest")


@rule(cause="The record of a session's leaves outlives it.", needs="single_branch")
def test_branches_are_forgotten(kit: Bench) -> None:
    """A deleted session no longer counts as branched, even if its id is used again."""
    store = kit.open(reject_branching_sessions=True)
    root = store.add()
    leaves = [store.add(root), store.add(root)]
    store.delete(session_of(root))
    store.expect_no_session([root, *leaves], _LEFT)
    store.expect_latest(store.add(session_id=root.session_id), "The new session is not served")


@rule(cause="Only the first page or batch of snapshots is removed.")
def test_long_session(kit: Bench) -> None:
    """A session with more than a page of snapshots is removed whole."""
    on_a_long_chain(kit, check_deleting)


@rule(cause="Deleting takes no lock, or a write does not notice that its snapshot has gone.")
def test_rewrite_does_not_resurrect(kit: Bench) -> None:
    """A heartbeat that races the deletion does not bring the snapshot back."""
    for duel in duels(kit):
        turn = kit.store.add(status=PENDING)
        remove = partial(kit.store.delete, session_of(turn))
        beat = saving(kit.store, turn, Edit({"heartbeat_at": at(9)}))
        if isinstance(duel(beat, lambda _: contended(remove))[1], StoreRaised):  # noqa: B023
            remove()
        kit.store.expect_no_session([turn], _LEFT)


@rule(cause="The snapshots are listed in one step, and removed with the pointer in another.")
def test_new_turn_goes_or_stays_whole(kit: Bench) -> None:
    """A new turn that races the deletion goes with the session, or is all that is left of it."""
    store = kit.store

    def after(delay: float, a: Writer[Any], b: Writer[Any]) -> list[Any]:
        deleting = spawn("B", partial(dawdle, partial(b, unchanged), threading.Event()))
        time.sleep(delay)
        with acting_as("A"):
            return [a(unchanged), deleting.result()]

    delayed: Iterator[Duel] = (partial(after, delay) for delay in (0.0005, 0.003, 0.01))
    for duel in chain(duels(kit), kit.cases(delayed)):
        old = store.add()
        new, remove = store.draft(old), partial(store.delete, session_of(old))
        if isinstance(duel(saving(store, new), lambda _: contended(remove))[1], StoreRaised):  # noqa: B023
            remove()
        store.expect_absent(old, _LEFT)
        if store.get(id_of(new)):
            store.expect_latest(new, "The new turn outlived the deletion, but not in its session")
            store.expect_history([new], "The new turn outlived the deletion")
        else:
            store.expect_no_session([new], _LEFT)


@rule(cause="Versions start again after a deletion, so the new snapshot passes for the old one.")
def test_rewrite_against_a_fresh_start(kit: Bench) -> None:
    """A rewrite that read a snapshot before it was deleted and made anew brings nothing back."""
    old = kit.store.add(status=PENDING, state=state(["old"]))
    new = old.model_copy(update={"state": state(["new"])})

    def start_afresh() -> Snapshot:
        kit.store.delete(session_of(old))
        return kit.store.put(new)

    rewrite = saving(kit.store, old, Append("A", new))
    if not isinstance(forced(kit, rewrite, lambda _: contended(start_afresh))[1], StoreRaised):
        require("old" not in tokens_of(kit.store.get(id_of(old))), f"{_LEFT} its state is back.")
