"""`reject_branching_sessions` makes an ambiguous lookup fail."""

from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.failures import refusal, require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import COMPLETED, PENDING, Snapshot, at, session_of
from sessionstore_testkit.snapshots.long_chains import save_chain
from sessionstore_testkit.snapshots.store import Bench, Store


def _strict(kit: Bench) -> Store:
    return kit.open(reject_branching_sessions=True)


def _expect_ambiguous(store: Store, member: Snapshot) -> None:
    refused = refusal(lambda: store.latest(session_of(member)))
    require(refused, "The session has several leaves, yet a lookup by session did not fail.")


@rule(cause="Snapshots or saves are counted instead of leaves, or across the whole store.")
def test_one_leaf_is_served(kit: Bench) -> None:
    """A session with one leaf is served as usual, rewrites and other sessions notwithstanding."""
    store = _strict(kit)
    branched = store.add()
    store.add(branched)
    store.add(branched)
    root = store.add(status=PENDING, parent_id=kit.fresh("absent"))
    tip = store.add(store.add(root), status=PENDING, created_at=at(-60))
    store.rewrite(root, status=COMPLETED)
    store.expect_latest(store.rewrite(tip, status=COMPLETED), "A linear session is not served")


@rule(cause="Only siblings of the latest, or only completed leaves, are counted.")
def test_several_leaves_are_refused(kit: Bench) -> None:
    """A lookup by session fails while the session has several leaves. Lookups by id work."""
    store = _strict(kit)
    forks: list[dict[str, Any]] = [
        *({"status": status} for status in SnapshotStatus),
        {"created_at": at(-60)},
        {"parent_id": None},
    ]
    for number, fields in kit.cases(enumerate(forks)):
        chain = store.chain(2 + number % 2)
        chain.append(store.add(chain[0], **fields))
        _expect_ambiguous(store, chain[0])
        chain.append(store.add(chain[-1]))
        _expect_ambiguous(store, chain[0])
        for snapshot in chain:
            store.expect_stored(snapshot, "A lookup by id must still work")


@rule(
    cause="A session is marked as branched for good, a leaf whose parent is missing is not "
    "counted, or leaves are sought in one page of the session."
)
def test_refusal_ends_with_the_branch(kit: Bench) -> None:
    """The lookup works again once the session has one leaf, as when a missing link arrives.
    That holds too when the other leaf lies more than a page back."""
    store = _strict(kit)
    for is_long in kit.cases([False, True]):
        link = store.draft(store.add(created_at=at(-60)), created_at=at(-30))
        tip = save_chain(store, link)[-1] if is_long else store.add(link)
        _expect_ambiguous(store, tip)
        store.put(link)
        store.expect_latest(tip, "The session has one leaf again, but is not served")


@rule(cause="Branches are noted only by an instance that has the option set.", needs="shared")
def test_branch_made_elsewhere(kit: Bench) -> None:
    """The lookup also fails if another instance, without the option, made the branch."""
    store, lenient = _strict(kit), kit.second()
    root, tip = store.chain(2)
    store.expect_latest(tip, "A linear session is not served")
    lenient.add(root)
    _expect_ambiguous(store, root)


@rule(
    cause="Branches are found from the snapshot where they part, which pruning removes.",
    needs="pruning",
)
def test_branch_outlives_its_fork(kit: Bench) -> None:
    """A pruned chain is still served, and a branched one is still refused."""
    store = kit.open(reject_branching_sessions=True, max_persisted_chain_length=2)
    fork = store.chain(4)[-1]
    store.expect_latest(fork, "A linear session is not served once it has been pruned")
    store.add(fork)
    _expect_ambiguous(store, store.chain(4, fork)[-1])
