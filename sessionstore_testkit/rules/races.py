"""Read, mutate and write are one atomic step, whoever else is writing."""

from functools import partial
from typing import Any

from sessionstore import SessionSnapshot
from sessionstore_testkit.harness.failures import StoreRaised, require
from sessionstore_testkit.harness.histories import run_apart
from sessionstore_testkit.harness.racing import contended, spawn
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.contests import (
    append_race,
    empty_log,
    every_contest,
    free_for_all,
    neighbours_both_land,
    no_lost_update,
    one_ending_wins,
    unblocked_rival,
)
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    ABORTING,
    COMPLETED,
    PENDING,
    TERMINAL,
    Snapshot,
    at,
    id_of,
    session_of,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.duels import (
    Duel,
    Hook,
    Saved,
    duels,
    forced,
    land_both,
    relayed,
    saving,
)
from sessionstore_testkit.snapshots.mutators import Append, Described, Edit, Finish, Put
from sessionstore_testkit.snapshots.sizing import save_large
from sessionstore_testkit.snapshots.store import Bench, SnapshotLog

_NO_LOCK = (
    "The snapshot is read, mutated and written with nothing to stop another write in between. "
    "Hold a lock or a write transaction across all three, or compare a version when writing."
)
_LOCAL_LOCK = (
    "The lock belongs to one {0}, so it does not keep out another. Lock in the storage itself "
    "(a file lock, a write transaction), or compare a version when writing."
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
    no_lost_update(kit, kit.store, exists=True)


@rule(cause="A row lock or a version check does nothing while there is no row, so both insert.")
def test_lost_first_write(kit: Bench) -> None:
    """When two writers both find a snapshot absent and create it, neither write is lost."""
    no_lost_update(kit, kit.store, exists=False)


@rule(
    cause="A lock for each id is dropped from its table on release, while another writer still "
    "waits for it, so the next one makes a new lock. If other rules of this group fail, mend "
    "those first."
)
def test_third_writer(kit: Bench) -> None:
    """No write is lost when one writer has waited for another, and a third then arrives."""
    for _ in kit.cases(range(2)):
        append_race(kit, partial(relayed, kit), kit.store, kit.store, empty_log(kit, exists=True))


@rule(
    cause="When its retries run out, the store writes anyway or returns as if it had written. "
    "It must raise ConflictError. A retry must also read afresh, and check again. "
    "If other rules of this group fail, mend those first."
)
def test_interference_on_every_retry(kit: Bench) -> None:
    """A writer that is overtaken on every attempt lands once in the end, or raises having
    written nothing."""
    relentless = partial(forced, kit, times=110 * kit.profile.rounds)
    append_race(kit, relentless, kit.store, unblocked_rival(kit), empty_log(kit, exists=True))


@rule(cause=_NO_LOCK + " A version must change with every write, not only with the status or time.")
def test_abort_against_completion(kit: Bench) -> None:
    """Of a racing abort and completion, exactly one wins, and its status is the one stored, even
    if their mutators do not look at the status that they are given."""
    one_ending_wins(kit, kit.store)
    one_ending_wins(kit, unblocked_rival(kit), lambda status: Edit({"status": status}))


@rule(cause="A retry reuses what an earlier attempt's mutator returned.")
def test_retry_that_declines(kit: Bench) -> None:
    """If a mutator is called again and then declines or raises, nothing that it returned before
    is written."""

    def finish(complain: bool, current: Snapshot) -> Snapshot | None:
        if current.status == PENDING:
            return current.model_copy(update={"status": COMPLETED, "state": state("A's answer")})
        if complain:
            raise ValueError("it has been aborted")
        return None

    rival = unblocked_rival(kit)
    for complain in kit.cases([False, True]):
        turn = kit.store.add(status=PENDING)
        words = f"if pending, complete it, else {'raise' if complain else 'return None'}"
        ours = saving(kit.store, turn, Described(words, partial(finish, complain)))
        result = forced(kit, ours, saving(rival, turn, Finish(ABORTED)))[0]
        stored = kit.store.get(id_of(turn))
        written = state_of(stored).custom == "A's answer"
        require(
            written == (stored is not None and stored.status == COMPLETED),
            "A's first attempt was written in part, over the abort.",
        )
        acknowledged = isinstance(result, SessionSnapshot)
        require(written == acknowledged, "What A was told does not match what is stored.")


@rule(cause="The check that the id is free is made outside the lock.", needs="minting")
def test_two_creations_of_one_id(kit: Bench) -> None:
    """When two saves with no id argument bring the same id of their own, neither overwrites the
    other."""

    def create(draft: Snapshot, hook: Hook) -> Saved:
        return contended(lambda: kit.store.save(None, hook(Put(draft, show_id=True))))

    for duel in duels(kit):
        ours = kit.store.draft()
        drafts = [ours, ours.model_copy(update={"state": state("B's")})]
        for result in duel(*(partial(create, draft) for draft in drafts)):
            if isinstance(result, SessionSnapshot):
                kit.store.expect_stored(result, "An acknowledged creation was overwritten")


@rule(cause="A state that takes several records is written by a path with no lock or check.")
def test_lost_update_of_a_large_state(kit: Bench) -> None:
    """No write is lost when the state takes several records."""
    store, first = save_large(kit)
    append_race(kit, partial(forced, kit), store, store, first)


@rule(cause="A snapshot that has ended, or has a child, is taken to have no rival writers.")
def test_lost_update_of_an_earlier_turn(kit: Bench) -> None:
    """No write is lost when the snapshot has ended, and is no longer the latest."""
    kit.store.add(first := kit.store.add(state=state([])))
    append_race(kit, partial(forced, kit), kit.store, unblocked_rival(kit), first, is_latest=False)


@rule(
    cause="The version check compares only part of the snapshot, such as its state or status, or "
    "one kind of write skips it."
)
def test_different_fields_both_land(kit: Bench) -> None:
    """A heartbeat or a change of status that races a change of another field undoes nothing, and
    is not undone."""

    def race(duel: Duel, *changes: dict[str, Any]) -> None:
        turn = kit.store.add(status=PENDING)
        a, b = (saving(kit.store, turn, Edit(change)) for change in changes)
        results, stored = duel(a, b), kit.store.get(id_of(turn))
        for (field,), result in zip(changes, results, strict=True):
            require(
                isinstance(result, StoreRaised) or getattr(stored, field) != getattr(turn, field),
                f"The change of {field} was acknowledged and then lost.",
            )

    progress: dict[str, Any] = {"state": state("progress")}
    beat: dict[str, Any] = {"heartbeat_at": at(1)}
    for duel in duels(kit):
        race(duel, progress, beat)
    for change in kit.cases([beat, *({"status": status} for status in (ABORTING, *TERMINAL))]):
        race(partial(forced, kit), change, progress)


@rule(
    cause="The lock covers one snapshot, but the session's pointer, an index or the whole file "
    "is also read and written back."
)
def test_writers_of_different_snapshots(kit: Bench) -> None:
    """New snapshots that are saved at once all land, in one session or in two, and the latest is
    the same as if they had come one after the other."""
    neighbours_both_land(kit, kit.store)


@rule(cause="A rewrite writes back the session's pointer as it found it before the mutator ran.")
def test_rewrite_against_new_turn(kit: Bench) -> None:
    """A rewrite that races the next turn does not take the session back."""
    for duel in duels(kit):
        parent = kit.store.add(status=PENDING)
        finished, child = parent.model_copy(update={"status": COMPLETED}), kit.store.draft(parent)
        land_both(duel, kit.store, finished, kit.store, child)
        kit.store.expect_stored(finished, "The rewrite was acknowledged and then lost")
        kit.store.expect_in_both_views(child, "The new turn is not the latest")


@rule(cause="The lock is taken by session, so it does not cover an id that two sessions claim.")
def test_one_id_claimed_twice(kit: Bench) -> None:
    """When two writers create one id in different places, it ends up in one session only."""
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
    free_for_all(kit, [kit.store] * 4, [kit.store] * 2)


@rule(cause="A read joins one that is already under way, or a cache that such a read has filled.")
def test_writer_reads_its_own_write(kit: Bench) -> None:
    """A writer sees its acknowledged write, even while reads that began before it are under way."""
    free_for_all(kit, [kit.store], [kit.store] * 2, reading_back=True)


@rule(cause="Writers of unrelated snapshots share a temporary file, a connection or a buffer.")
def test_unrelated_writers(kit: Bench) -> None:
    """Writers that each keep to a session of their own do not disturb one another."""
    run_apart(kit, [SnapshotLog(kit.store, kit.store.draft(), by_session=True) for _ in range(4)])


@rule(cause=_LOCAL_LOCK.format("instance"), needs="shared")
def test_lost_update_across_instances(kit: Bench) -> None:
    """With writers on two instances, no write is lost, and of two endings just one wins."""
    every_contest(kit, kit.second())


@rule(cause=_LOCAL_LOCK.format("instance") + " No cache may answer unchecked.", needs="shared")
def test_free_running_instances(kit: Bench) -> None:
    """Free-running writers and readers on two instances see one order of writes."""
    stores = [kit.store, kit.second()]
    free_for_all(kit, stores * 2, stores)


@rule(cause=_LOCAL_LOCK.format("process"), needs="processes")
def test_lost_update_across_processes(kit: Bench) -> None:
    """With writers in two processes, no write is lost, and of two endings just one wins."""
    every_contest(kit, kit.remote())


@rule(cause=_LOCAL_LOCK.format("process") + " No cache may answer unchecked.", needs="processes")
def test_free_running_processes(kit: Bench) -> None:
    """Free-running writers in two processes see one order of writes."""
    free_for_all(kit, [kit.store, kit.remote(), kit.store], [kit.store] * 2)
