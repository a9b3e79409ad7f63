"""The contests that the rules on races stage, on one instance, two, or two processes."""

from collections.abc import Callable
from functools import partial

from sessionstore import Mutator, SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.histories import History, run_freely
from sessionstore_testkit.snapshots.data import ABORTED, COMPLETED, PENDING, Snapshot, state
from sessionstore_testkit.snapshots.duels import Duel, Hook, duels, hooked, land_both, saving
from sessionstore_testkit.snapshots.mutators import Append, Finish, tokens_of
from sessionstore_testkit.snapshots.store import Bench, SnapshotLog, Store


def unblocked_rival(kit: Bench) -> Store:
    """An instance that can write while a mutator is held, which on an async store blocks a loop."""
    return kit.second() if kit.subject.is_async and kit.offers("processes") else kit.store


def empty_log(kit: Bench, exists: bool) -> Snapshot:
    """A snapshot with no tokens yet, saved or not."""
    first = kit.store.draft(status=PENDING, state=state([]))
    return kit.store.put(first) if exists else first


def append_race(
    kit: Bench, duel: Duel, ours: Store, rival: Store, first: Snapshot, is_latest: bool = True
) -> None:
    """Two writers append a token each, and neither may be lost or doubled."""
    history = History(kit)

    def write(store: Store, hook: Hook) -> None:
        def append(token: str) -> None:
            saved = store.save(first.snapshot_id, hooked(store, hook, Append(token, first)))
            require(
                token in tokens_of(saved),
                f"The save of {show(token)} returned as if all were well, but without its write.",
            )

        history.append(append)

    duel(partial(write, ours), partial(write, rival))
    history.check(SnapshotLog(ours, first), whole_story=True)
    history.check(SnapshotLog(rival, first, by_session=is_latest), whole_story=True)


def no_lost_update(kit: Bench, rival: Store, exists: bool) -> None:
    """`append_race`, in each way of making writers meet."""
    for duel in duels(kit):
        append_race(kit, duel, kit.store, rival, empty_log(kit, exists))


def one_ending_wins(
    kit: Bench, rival: Store, end: Callable[[SnapshotStatus], Mutator] = Finish
) -> None:
    """A completion races an abort."""
    for duel in duels(kit):
        turn = kit.store.add(status=PENDING)
        results = duel(saving(kit.store, turn, end(COMPLETED)), saving(rival, turn, end(ABORTED)))
        if all(isinstance(result, StoreRaised) for result in results):
            results[0] = kit.store.save(turn.snapshot_id, Finish(COMPLETED))
        told = zip((COMPLETED, ABORTED), results, strict=True)
        winners = [
            status
            for status, result in told
            if not isinstance(result, StoreRaised) and result and result.status == status
        ]
        require(len(winners) < 2, "The completion and the abort were both told that they won.")
        require(winners, "Neither the completion nor the abort won.")
        want = turn.model_copy(update={"status": winners[0]})
        kit.store.expect_in_both_views(want, f"{show(winners[0])} won, but is not what is stored")


def neighbours_both_land(kit: Bench, rival: Store) -> None:
    """Two new snapshots are saved at once, as siblings and in two sessions."""
    store = kit.store
    for related, order in ((True, 1), (True, -1), (False, 1)):
        for duel in duels(kit):
            root = store.add() if related else None
            older, newer = store.draft(root), store.draft(root)
            ours, theirs = (older, newer)[::order]
            land_both(duel, store, ours, rival, theirs)
            store.expect_stored(ours, "A's new snapshot was acknowledged and then lost")
            store.expect_stored(theirs, "B's new snapshot was acknowledged and then lost")
            store.expect_latest(newer, "The later of the two snapshots is not the latest")
            if root:
                store.expect_history([root, older, newer], "list_snapshots lost track of a write")
            else:
                store.expect_latest(older, "A's new session was acknowledged and then lost")


def every_contest(kit: Bench, rival: Store) -> None:
    """All the contests of two writers, against this rival."""
    no_lost_update(kit, rival, exists=True)
    no_lost_update(kit, rival, exists=False)
    one_ending_wins(kit, rival)
    neighbours_both_land(kit, rival)


def free_for_all(
    kit: Bench, writers: list[Store], readers: list[Store], reading_back: bool = False
) -> None:
    """Writers and readers run freely on one snapshot."""
    first = kit.store.draft(status=PENDING)
    run_freely(
        kit,
        [SnapshotLog(store, first) for store in writers],
        [SnapshotLog(store, first, by_session=bool(n % 2)) for n, store in enumerate(readers)],
        reading_back,
    )
