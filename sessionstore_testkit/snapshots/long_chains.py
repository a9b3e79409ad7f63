"""Checks on a chain that is longer than a page of results.

Saving one is slow, so all the checks are first tried on a single chain. Only if that fails does
each rule save its own, to show whether the fault is in its group.
"""

from collections.abc import Callable

from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.racing import meanwhile
from sessionstore_testkit.snapshots.data import Snapshot, at, id_of, session_of
from sessionstore_testkit.snapshots.store import Bench, Store, expect_listing


def check_reading(kit: Bench, chain: list[Snapshot]) -> None:
    """The latest is right, and every turn is there."""
    kit.store.expect_latest(chain[-1], "The end of a long chain is not the latest")
    for snapshot in chain[:2] + chain[9 :: len(chain) // 12] + chain[-2:]:
        kit.store.expect_stored(snapshot, "A snapshot in a long chain is not as saved")
    kit.store.expect_history(chain, "list_snapshots is wrong for a long chain")


def check_listing(kit: Bench, chain: list[Snapshot]) -> None:
    """The listing is complete and newest first, and a new turn does not shift its pages."""
    kit.store.expect_history(chain, "list_snapshots is wrong")
    times = [info.created_at or at(0) for info in kit.store.history(session_of(chain[0]))]
    require(times == sorted(times, reverse=True), "A long listing is not newest first.")
    new = kit.store.draft(chain[-1], created_at=at(len(chain)))
    with meanwhile(kit, lambda _: kit.store.put(new)) as write:
        listed = map(id_of, kit.store.history(session_of(new), write))
    older = [name for name in listed if name != new.snapshot_id]
    expect_listing(
        list(map(id_of, chain)), older, "With a write meanwhile, list_snapshots is wrong"
    )


def check_deleting(kit: Bench, chain: list[Snapshot]) -> None:
    """The whole session goes."""
    kit.allowance += 10
    kit.store.delete(session_of(chain[0]))
    sample = [*chain[:: len(chain) // 20], chain[-1]]
    kit.store.expect_no_session(sample, "The session was deleted, but")


def check_everything(kit: Bench) -> None:
    """Every check that applies, on one chain."""
    chain = save_chain(kit.store)
    check_reading(kit, chain)
    if kit.offers("history"):
        check_listing(kit, chain)
    if kit.offers("delete"):
        check_deleting(kit, chain)


def on_a_long_chain(kit: Bench, check: Callable[[Bench, list[Snapshot]], None]) -> None:
    """Make one of the checks, unless it has passed together with the others."""
    if not kit.offers("sound_long_chains"):
        check(kit, save_chain(kit.store))


def save_chain(store: Store, parent: Snapshot | None = None) -> list[Snapshot]:
    """Save a long chain. Times repeat, so that a page can end in the middle of a tie."""
    chain = [parent := store.add(parent, created_at=at(n // 7)) for n in store.kit.past_a_page()]
    store.kit.trace.remark(f"that was the last of a chain of {len(chain):,} snapshots")
    return chain
