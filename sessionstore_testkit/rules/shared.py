"""Instances that are built with the same arguments are one store."""

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.failures import refusal
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import ABORTED, COMPLETED, PENDING, at, state
from sessionstore_testkit.snapshots.machine import explore_machine
from sessionstore_testkit.snapshots.mutators import Put
from sessionstore_testkit.snapshots.store import Bench, Store

_CACHE = "An instance answers from its own cache, or from an index that it loaded at start-up."


def _take_turns(one: Store, other: Store) -> None:
    for writer, reader in one.kit.cases([(one, other), (other, one)]):
        turn = writer.draft(status=PENDING, state=state("a"))
        reader.expect_no_session([turn], "Before it is saved")
        reader.expect_in_both_views(writer.put(turn), "A new snapshot is not seen")
        turn = writer.rewrite(turn, state=state("b"))
        reader.expect_in_both_views(turn, "A rewrite is not seen")
        turn = writer.rewrite(turn, status=ABORTED)
        refusal(lambda: reader.rewrite(turn, status=COMPLETED))  # noqa: B023
        writer.expect_stored(turn, "A rewrite was based on a stale copy")
        reader.expect_in_both_views(turn, "A change of status is not seen")
        turn = writer.rewrite(turn, state=state("c"))
        reader.expect_in_both_views(turn, "A rewrite of a finished snapshot is not seen")
        turn = writer.rewrite(turn, state=state("d"))
        turn = reader.rewrite(turn, heartbeat_at=at(1))
        writer.expect_stored(turn, "A rewrite was based on a stale copy")
        child = writer.turn(turn)
        reader.expect_latest(child, "A new turn is not seen")
        last = reader.turn(child, created_at=at(-60))
        writer.expect_latest(last, "A child of the other's latest is not the latest")
        writer.expect_history([turn, child, last], "list_snapshots misses the other's writes")


@rule(cause=_CACHE)
def test_instances_see_each_other(kit: Bench) -> None:
    """An instance sees another's writes at once, even of what it has read before."""
    _take_turns(kit.store, kit.second())


@rule(cause=_CACHE + " `hash()` differs from one process to the next.", needs="processes")
def test_processes_see_each_other(kit: Bench) -> None:
    """An instance sees another process's writes at once, even of what it has read before."""
    _take_turns(kit.store, kit.remote())


@rule(cause="Ids come from a counter or a seed that each instance restarts.", needs="minting")
def test_instances_mint_apart(kit: Bench) -> None:
    """Instances and processes never mint the same id."""
    stores = [kit.store, kit.second(), *([kit.remote()] if kit.offers("processes") else [])]
    drafts = [store.draft(snapshot_id=None) for store in stores]
    saved = [store.save(None, Put(draft)) for store, draft in zip(stores, drafts, strict=True)]
    for draft, result in zip(drafts, saved, strict=True):
        want = draft.model_copy(update={"snapshot_id": result and result.snapshot_id})
        kit.store.expect_stored(want, "Two instances minted the same id")


@rule(cause="Something is kept only in memory, and rebuilt wrongly or not at all on opening.")
def test_reopening(kit: Bench) -> None:
    """After closing and reopening, every snapshot is whole and the same one is the latest."""
    store = kit.open()
    root = store.turn(created_at=at(50), status=PENDING)
    older = store.turn(root, created_at=at(10))
    latest = store.turn(root, created_at=at(30))
    late = store.turn(root, created_at=at(20))
    root = store.rewrite(root, status=ABORTED, state=state({"a": [1, 1.0, True, None, "é\u2028"]}))
    others = [store.turn(status=status) for status in SnapshotStatus]
    store.close()
    reopened = kit.open("reopened")
    for snapshot in (root, older, latest, late, *others):
        reopened.expect_stored(snapshot, "After reopening, a snapshot is not as saved")
    reopened.expect_latest(latest, "After reopening, the latest has changed")
    reopened.expect_history([root, older, latest, late], "After reopening, list_snapshots is wrong")
    reopened.expect_latest(
        reopened.turn(latest, created_at=at(60)), "After reopening, a new turn is not the latest"
    )


@rule(cause="Instances share a connection or a table, and closing one takes it from the others.")
def test_closing_one_instance(kit: Bench) -> None:
    """Closing one instance leaves the others working."""
    first, second = kit.store.add(), kit.second()
    child = second.add(first)
    second.close()
    kit.store.expect_in_both_views(child, "A write is lost when its instance is closed")
    kit.store.add(child)


@rule(cause=_CACHE)
def test_state_machine_on_two_instances(kit: Bench) -> None:
    """Long mixed sequences of calls, spread over two instances, agree with the model."""
    explore_machine(kit, [kit.store, kit.second()])
