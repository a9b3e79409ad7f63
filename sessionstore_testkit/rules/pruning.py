"""`max_persisted_chain_length` bounds a chain, and never costs a session what it needs."""

from functools import partial
from typing import Any

from hypothesis import strategies as st

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    ABORTING,
    COMPLETED,
    FAILED,
    PENDING,
    TERMINAL,
    Snapshot,
    at,
    id_of,
)
from sessionstore_testkit.snapshots.machine import STATUSES
from sessionstore_testkit.snapshots.model import leaves
from sessionstore_testkit.snapshots.sizing import save_large
from sessionstore_testkit.snapshots.store import Bench, Store, expect


class _Tree:
    """Grows one session, and checks after each save what pruning has removed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.held: list[Snapshot] = []
        """What the store still holds. The last is the latest."""

    def grow(self, parent: Snapshot | None, status: SnapshotStatus = COMPLETED) -> Snapshot:
        new = self._store.turn(parent, status=status)
        self.held.append(new)
        self._check()
        return new

    def backdate(self, parent: Snapshot) -> None:
        """Add a branch that is too old to become the latest, whose child it must not be."""
        self.held.insert(-1, self._store.turn(parent, created_at=at(0)))
        self._check()

    def finish(self, turn: Snapshot) -> None:
        self.held[self.held.index(turn)] = self._store.rewrite(turn, status=COMPLETED)
        self._check()

    def _check(self) -> None:
        before, needed = self.held, self._needed()
        self.held = [snapshot for snapshot in before if self._remains(snapshot, needed)]
        for leaf in leaves(self.held):
            require(leaf in leaves(before), f"Pruning made a leaf of {show(leaf.snapshot_id)}.")
        self._store.expect_latest(before[-1], "Pruning changed the latest")

    def _remains(self, snapshot: Snapshot, needed: dict[str, str]) -> bool:
        with self._store.kit.trace.aside():
            got, why = self._store.get(id_of(snapshot)), needed.get(id_of(snapshot))
            require(got or not why, f"{show(snapshot.snapshot_id)} was pruned, but it is {why}.")
            return bool(got and expect(snapshot, got, "What remains does not read whole"))

    def _needed(self) -> dict[str, str]:
        needed = {id_of(leaf): "a leaf" for leaf in leaves(self.held)}
        by_id = {snapshot.snapshot_id: snapshot for snapshot in self.held}
        step: Snapshot | None = self.held[-1]
        while step:
            needed.setdefault(id_of(step), "on the path that the session resumes from")
            step = None if step.status is COMPLETED else by_id.get(step.parent_id)
        return needed | {id_of(s): "unfinished" for s in self.held if s.status not in TERMINAL}


def _limited(kit: Bench, limit: int) -> Store:
    return kit.open(max_persisted_chain_length=limit)


def _expect_newest(store: Store, chain: list[Snapshot], limit: int) -> None:
    for kept in chain[-limit:]:
        store.expect_stored(kept, f"One of the newest {limit} is not there, whole")
    if store.kit.offers("careful_pruning"):
        oldest = chain[-limit:][0]
        with store.kit.trace.aside():
            parent_id = getattr(store.get(id_of(oldest)), "parent_id", None)
            require(parent_id == oldest.parent_id, f"Pruning set a parent_id to {show(parent_id)}.")
    for gone in chain[:-limit]:
        store.expect_absent(gone, f"More than the newest {limit} remain")
    store.expect_latest(chain[-1], "Pruning changed the latest")


@rule(cause="The count is off by one, age is taken from `created_at`, or a base of diffs is lost.")
def test_newest_are_kept(kit: Bench) -> None:
    """After each save, a linear chain of completed snapshots holds exactly its newest N, whole."""
    for limit, clock in kit.cases([(3, 1), (1, 1), (2, -1), (2, 0)]):
        store = _limited(kit, limit)
        chain: list[Snapshot] = []
        for turn in range(limit + 3):
            chain.append(store.turn(chain[-1] if chain else None, created_at=at(turn * clock)))
            _expect_newest(store, chain, limit)
        store.expect_history(chain[-limit:], "After pruning, list_snapshots is wrong")


@rule(cause="Only a plain save of a new snapshot prunes.")
def test_every_kind_of_save_prunes(kit: Bench) -> None:
    """A chain is also cut to N by the rewrite that completes its latest turn, by a save with no
    id argument, and by a conditional save."""
    for limit in kit.cases([1, 2]):
        store = _limited(kit, limit)
        chain = store.chain(limit)
        chain.append(store.rewrite(store.turn(chain[-1], status=PENDING), status=COMPLETED))
        _expect_newest(store, chain, limit)
        if kit.offers("minting"):
            chain.append(store.create(store.draft(chain[-1])))
            _expect_newest(store, chain, limit)
        if kit.offers("conditional"):
            chain.append(store.put(store.draft(chain[-1]), if_latest=chain[-1].snapshot_id))
            _expect_newest(store, chain, limit)


@rule(cause="Equal shards are stored once, and removed with the first snapshot that goes.")
def test_large_states_remain_whole(kit: Bench) -> None:
    """Turns that have the same large state as a pruned one still read whole."""
    store, first = save_large(kit, partial(kit.open, max_persisted_chain_length=2))
    chain = [first]
    for _ in range(2):
        chain.append(store.add(chain[-1], state=first.state))
    _expect_newest(store, chain, 2)


@rule(cause="0 is taken as a length, and `chain[:-0]` or `chain[0:]` does the rest.")
def test_zero_keeps_all(kit: Bench) -> None:
    """A limit of 0 keeps everything."""
    store = _limited(kit, 0)
    for snapshot in store.chain(5):
        store.expect_stored(snapshot, "A limit of 0 removed a snapshot")


@rule(cause="Only the one snapshot just past the limit is removed.", needs="shared")
def test_limit_applies_to_an_old_chain(kit: Bench) -> None:
    """A chain that was written with no limit is cut to its newest N by the next save, and so is
    one that two instances write in turn."""
    chain = kit.store.chain(6)
    for store in [kit.second(max_persisted_chain_length=3), _limited(kit, 3)] * 3:
        chain.append(store.turn(chain[-1]))
        _expect_newest(store, chain, 3)


@rule(cause="The oldest snapshots of the session are removed, whichever branch they are on.")
def test_leaves_are_kept(kit: Bench) -> None:
    """The tip of an abandoned branch is never pruned, and still reads whole."""
    tree = _Tree(_limited(kit, 2))
    root = tip = tree.grow(None)
    tree.grow(root)
    for _ in range(4):
        tip = tree.grow(tip)


@rule(cause="Ancestors are removed whatever their status.", needs="careful_pruning")
def test_unfinished_are_kept(kit: Bench) -> None:
    """An unfinished snapshot is never pruned, and pruning never makes a leaf of it."""
    for status in kit.cases([PENDING, ABORTING]):
        tree = _Tree(_limited(kit, 2))
        tip = tree.grow(tree.grow(None), status)
        for _ in range(4):
            tip = tree.grow(tip)


@rule(cause="Only one snapshot is removed for each save.", needs="careful_pruning")
def test_backlog_is_cleared(kit: Bench) -> None:
    """Once the unfinished snapshot that held a chain back completes, the next save cuts it to N."""
    store = _limited(kit, 2)
    chain = [store.turn(status=PENDING)]
    chain += store.chain(6, chain[0])
    store.rewrite(chain[0], status=COMPLETED)
    chain.append(store.turn(chain[-1]))
    _expect_newest(store, chain, 2)


@rule(cause="Failed and aborted turns count towards the limit, and push out the last good one.")
def test_resume_point_is_kept(kit: Bench) -> None:
    """The path from the latest back to its nearest completed ancestor is never pruned."""
    for limit in kit.cases([1, 2]):
        tree = _Tree(_limited(kit, limit))
        tip = tree.grow(None)
        for status in (ABORTED, FAILED, PENDING):
            tip = tree.grow(tip, status)


@rule(
    cause="Pruning protects the path from the snapshot that was saved, not from the latest.",
    needs="careful_pruning",
)
def test_save_on_a_side_branch(kit: Bench) -> None:
    """A save that does not become the latest prunes nothing that the latest resumes from."""
    for limit, status in kit.cases([(1, PENDING), (1, FAILED), (2, ABORTED)]):
        tree = _Tree(_limited(kit, limit))
        root = tree.grow(None)
        side = tree.grow(root, PENDING)
        tree.grow(root, status)
        tree.finish(side)
        tree.backdate(side)
        tree.backdate(root)


@rule(cause="The limit is applied to the whole store, or follows a parent out of the session.")
def test_other_conversations_are_kept(kit: Bench) -> None:
    """Pruning one session removes nothing from another, even one that it was forked from."""
    store = _limited(kit, 2)
    others = store.chain(2)
    store.chain(4)
    if kit.offers("careful_pruning"):
        store.chain(3, store.turn(others[-1], session_id=kit.fresh("chat")))
    for snapshot in others:
        store.expect_stored(snapshot, "Pruning reached another session")
    store.expect_latest(others[-1], "Pruning reached another session")


@rule(cause="Pruning walks one branch, and forgets what the others need.", needs="careful_pruning")
def test_any_tree(kit: Bench) -> None:
    """In any tree, whatever remains reads whole, nothing that is needed goes, and pruning neither
    creates a leaf nor changes the latest."""
    stores = {limit: _limited(kit, limit) for limit in (1, 2, 3)}

    def grow(case: tuple[int, list[tuple[int, Any]]]) -> None:
        tree = _Tree(stores[case[0]])
        tree.grow(None)
        for back, status in case[1]:
            chosen = tree.held[-1 - back % len(tree.held)]
            if status is None and chosen.status not in TERMINAL:
                tree.finish(chosen)
            else:
                tree.grow(chosen, status or COMPLETED)

    # Two long branches from one root, the first of which is then pruned towards the fork.
    for case in kit.cases([(2, [(0, None), (1, None), (0, None), (0, None), (2, None)])]):
        grow(case)
    moves = st.tuples(st.sampled_from([0, 0, 0, 1, 2, 3]), st.none() | STATUSES)
    explore(kit, st.tuples(st.integers(1, 3), st.lists(moves, min_size=2, max_size=10)), grow)
