"""Read, mutate and write are one atomic step, whoever else is writing."""

from functools import partial

from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.histories import History, run_apart, run_freely
from sessionstore_testkit.harness.racing import spawn
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    COMPLETED,
    PENDING,
    Snapshot,
    id_of,
    session_of,
    state,
)
from sessionstore_testkit.snapshots.duels import (
    Duel,
    Hook,
    Saved,
    duels,
    forced,
    hooked,
    land_both,
    saving,
)
from sessionstore_testkit.snapshots.mutators import Append, Edit, Finish, tokens_of
from sessionstore_testkit.snapshots.store import Bench, SnapshotLog, Store

_NO_LOCK = (
    "The snapshot is read, mutated and written with nothing to stop another write in between. "
    "Hold a lock or a write transaction across all three, or compare a version when writing."
)
_LOCAL_LOCK = (
    "The lock belongs to one {0}, so it does not keep out another. Lock in the storage itself "
    "(a file lock, a write transaction), or compare a version when writing."
)


def _append_race(kit: Bench, duel: Duel[None], rival: Store, exists: bool) -> None:
    first = kit.store.draft(status=PENDING, state=state([]))
    if exists:
        kit.store.put(first)
    history = History(kit)

    def write(store: Store, hook: Hook) -> None:
        def append(token: str) -> None:
            saved = store.save(first.snapshot_id, hooked(store, hook, Append(token, first)))
            require(
                token in tokens_of(saved),
                f"The save of {show(token)} returned as if all were well, but without its write.",
            )

        history.append(append)

    duel(partial(write, kit.store), partial(write, rival))
    history.check(SnapshotLog(kit.store, first), whole_story=True)
    history.check(SnapshotLog(rival, first, by_session=True), whole_story=True)


def _no_lost_update(kit: Bench, rival: Store, exists: bool) -> None:
    duel: Duel[None]
    for duel in duels(kit):
        _append_race(kit, duel, rival, exists)


def _one_ending_wins(kit: Bench, rival: Store) -> None:
    duel: Duel[Saved]
    for duel in duels(kit):
        turn = kit.store.add(status=PENDING)
        results = duel(
            saving(kit.store, turn, Finish(COMPLETED)), saving(rival, turn, Finish(ABORTED))
        )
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


def _neighbours_both_land(kit: Bench, rival: Store) -> None:
    store = kit.store
    duel: Duel[Saved]
    for related in (True, False):
        for duel in duels(kit):
            root = store.add() if related else None
            older, newer = store.draft(root), store.draft(root)
            land_both(duel, store, older, rival, newer)
            store.expect_stored(older, "A's new snapshot was acknowledged and then lost")
            store.expect_stored(newer, "B's new snapshot was acknowledged and then lost")
            store.expect_latest(newer, "The later of the two snapshots is not the latest")
            if root:
                store.expect_history([root, older, newer], "list_snapshots lost track of a write")
            else:
                store.expect_latest(older, "A's new session was acknowledged and then lost")


def _everything(kit: Bench, rival: Store) -> None:
    _no_lost_update(kit, rival, exists=True)
    _no_lost_update(kit, rival, exists=False)
    _one_ending_wins(kit, rival)
    _neighbours_both_land(kit, rival)


def _run_freely(kit: Bench, writers: list[Store], readers: list[Store]) -> None:
    first = kit.store.draft(status=PENDING)
    run_freely(
        kit,
        [SnapshotLog(store, first) for store in writers],
        [SnapshotLog(store, first, by_session=bool(n % 2)) for n, store in enumerate(readers)],
    )


@rule(cause="A connection, or an event loop, is tied to the thread that made it.")
def test_call_from_another_thread(kit: Bench) -> None:
    """A store that was built in one thread or task can be used from another."""
    first = kit.store.add()
    child = spawn("A", partial(kit.store.add, first)).result()
    spawn("B", partial(kit.store.expect_in_both_views, child, "A's write is not seen")).result()


@rule(cause=_NO_LOCK)
def test_lost_update(kit: Bench) -> None:
    """When two threads or tasks rewrite one snapshot, no acknowledged write is lost or applied
    twice, and one that raised `ConflictError` wrote nothing."""
    _no_lost_update(kit, kit.store, exists=True)


@rule(cause="A row lock or a version check does nothing while there is no row, so both insert.")
def test_lost_first_write(kit: Bench) -> None:
    """When two writers both find a snapshot absent and create it, neither write is lost."""
    _no_lost_update(kit, kit.store, exists=False)


@rule(
    cause="When its retries run out, the store writes anyway or returns as if it had written. "
    "It must raise ConflictError. A retry must also read afresh, and check again."
)
def test_interference_on_every_retry(kit: Bench) -> None:
    """A writer that is overtaken on every attempt lands once in the end, or raises having
    written nothing."""
    rival = kit.second() if kit.subject.is_async and kit.offers("processes") else kit.store
    relentless = partial(forced, kit, times=110 * kit.profile.rounds)
    _append_race(kit, relentless, rival, exists=True)


@rule(cause=_NO_LOCK + " A version must change with every write, not only with the status or time.")
def test_abort_against_completion(kit: Bench) -> None:
    """Of a racing abort and completion, exactly one wins, and its status is the one stored."""
    _one_ending_wins(kit, kit.store)


@rule(cause="The version check compares only part of the snapshot, such as its state or status.")
def test_different_fields_both_land(kit: Bench) -> None:
    """A heartbeat that races a change of another field undoes nothing, and is not undone."""
    duel: Duel[Saved]
    for duel in duels(kit):
        turn = kit.store.add(status=PENDING)
        changes = [{"state": state("progress")}, {"heartbeat_at": turn.created_at}]
        a, b = (saving(kit.store, turn, Edit(dict(change))) for change in changes)
        results, stored = duel(a, b), kit.store.get(id_of(turn))
        for (field,), result in zip(changes, results, strict=True):
            require(
                isinstance(result, StoreRaised) or getattr(stored, field) != getattr(turn, field),
                f"The change of {field} was acknowledged and then lost.",
            )


@rule(
    cause="The lock covers one snapshot, but the session's pointer, an index or the whole file "
    "is also read and written back."
)
def test_writers_of_different_snapshots(kit: Bench) -> None:
    """New snapshots that are saved at once all land, in one session or in two, and the latest is
    the same as if they had come one after the other."""
    _neighbours_both_land(kit, kit.store)


@rule(cause="A rewrite writes back the session's pointer as it found it before the mutator ran.")
def test_rewrite_against_new_turn(kit: Bench) -> None:
    """A rewrite that races the next turn does not take the session back."""
    duel: Duel[Saved]
    for duel in duels(kit):
        parent = kit.store.add(status=PENDING)
        finished, child = parent.model_copy(update={"status": COMPLETED}), kit.store.draft(parent)
        land_both(duel, kit.store, finished, kit.store, child)
        kit.store.expect_stored(finished, "The rewrite was acknowledged and then lost")
        kit.store.expect_in_both_views(child, "The new turn is not the latest")


@rule(cause="The lock is taken by session, so it does not cover an id that two sessions claim.")
def test_one_id_claimed_twice(kit: Bench) -> None:
    """When two writers create one id in different places, it ends up in one session only."""
    duel: Duel[Saved]
    for duel in duels(kit):
        ours = kit.store.draft()
        claims: list[Snapshot] = [ours, kit.store.draft(snapshot_id=ours.snapshot_id)]
        duel(*(saving(kit.store, claim, Append("x", claim)) for claim in claims))
        owners = [claim for claim in claims if kit.store.latest(session_of(claim))]
        stored = kit.store.get(id_of(ours))
        require(
            [owner.session_id for owner in owners] == [stored and stored.session_id],
            f"The id shows in {len(owners)} sessions; it must show in its own and no other.",
        )


@rule(
    cause="Checking the version and writing are two steps, a cache is filled outside the lock, "
    "or the store is not safe to call from several threads."
)
def test_free_running_writers(kit: Bench) -> None:
    """With writers and readers running freely, no acknowledged write is lost or applied twice,
    and a read that begins after an acknowledged write sees it."""
    _run_freely(kit, [kit.store] * 4, [kit.store] * 2)


@rule(cause="Writers of unrelated snapshots share a temporary file, a connection or a buffer.")
def test_unrelated_writers(kit: Bench) -> None:
    """Writers that each keep to a session of their own do not disturb one another."""
    run_apart(kit, [SnapshotLog(kit.store, kit.store.draft(), by_session=True) for _ in range(4)])


@rule(cause=_LOCAL_LOCK.format("instance"), needs="shared")
def test_lost_update_across_instances(kit: Bench) -> None:
    """With writers on two instances, no write is lost, and of an abort and a completion one wins."""
    _everything(kit, kit.second())


@rule(cause=_LOCAL_LOCK.format("instance") + " No cache may answer unchecked.", needs="shared")
def test_free_running_instances(kit: Bench) -> None:
    """Free-running writers and readers on two instances see one order of writes."""
    stores = [kit.store, kit.second()]
    _run_freely(kit, stores * 2, stores)


@rule(cause=_LOCAL_LOCK.format("process"), needs="processes")
def test_lost_update_across_processes(kit: Bench) -> None:
    """With writers in two processes, no write is lost, and of an abort and a completion one wins."""
    _everything(kit, kit.remote())


@rule(cause=_LOCAL_LOCK.format("process") + " No cache may answer unchecked.", needs="processes")
def test_free_running_processes(kit: Bench) -> None:
    """Free-running writers in two processes see one order of writes."""
    _run_freely(kit, [kit.store, kit.remote(), kit.store], [kit.store] * 2)
