"""A state machine: random mixed sequences of calls, checked against the model after each."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta, timezone
from typing import Any

from hypothesis import strategies as st

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import Violation, refusal
from sessionstore_testkit.snapshots.data import (
    COMPLETED,
    FAILED,
    TERMINAL,
    Snapshot,
    at,
    message,
    session_of,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.model import Model
from sessionstore_testkit.snapshots.mutators import DECLINE, Edit
from sessionstore_testkit.snapshots.store import Bench, Store, expect

STATUSES = st.sampled_from([COMPLETED, *(s for s in SnapshotStatus if s is not COMPLETED)])


@dataclass(frozen=True)
class Move:
    """One call. Its numbers are taken modulo whatever exists, so any sequence is valid."""

    kind: str
    back: int
    """Which snapshot it builds on or rewrites, counting back from the newest."""
    status: SnapshotStatus
    clock: int
    """How far the clock has moved, in quarters of a second."""
    offset: int
    keep: int
    """How many of the old messages it drops from the end."""
    instance: int


_KINDS = ["child"] * 4 + ["rewrite"] * 3 + ["root", "session", "decline", "reopen turn"]
_MOVES = st.builds(
    Move,
    st.sampled_from(_KINDS),
    st.integers(0, 4),
    STATUSES,
    st.sampled_from([4, 1, 0, -1, -9, 4000]),
    st.sampled_from([0, 0, 2, -7]),
    st.sampled_from([0, 0, 1, 9]),
    st.integers(0, 1),
)


class Machine:
    """Plays moves on a store and on the model."""

    def __init__(self, kit: Bench, stores: Sequence[Store]) -> None:
        self._kit = kit
        self._stores = stores
        self._model = Model()
        self._clock = 0.0

    def create(self, store: Store, snapshot: Snapshot) -> None:
        """Save a new leaf, and check which snapshot is then the latest."""
        store.put(snapshot)
        allowed = self._model.create(snapshot)
        with self._kit.trace.aside():
            latest = store.latest(session_of(snapshot))
            if latest is None or latest.snapshot_id not in allowed:
                raise Violation(
                    f"The session's latest is {show(latest and latest.snapshot_id)}; "
                    f"it must be {' or '.join(map(show, sorted(allowed)))}."
                )
        self._model.settle(latest)

    def play(self, move: Move) -> None:
        """Make one move, and check the session that it touched through every instance."""
        store = self._stores[move.instance % len(self._stores)]
        known = list(self._model.snapshots.values())
        if not known or move.kind == "session":
            touched = self._grow(store, move, None)
        else:
            touched = known[-1 - move.back % len(known)]
            if move.kind == "child":
                self._grow(store, move, touched)
            elif move.kind == "root":
                self._grow(store, move, None, session_id=touched.session_id)
            elif move.kind == "decline":
                store.save(touched.snapshot_id, DECLINE)
            elif move.kind == "reopen turn" and touched.status in (COMPLETED, FAILED):
                other = FAILED if touched.status is COMPLETED else COMPLETED
                refusal(lambda: store.save(touched.snapshot_id, Edit({"status": other})))
            else:
                status = touched.status if touched.status in TERMINAL else move.status
                changes = {"status": status, "state": self._next_state(move, touched)}
                self._model.rewrite(store.rewrite(touched, **changes))
        for reader in self._stores:
            self._check_latest(reader, session_of(touched))

    def check_everything(self) -> None:
        """Every snapshot and session must be as in the model."""
        for number, snapshot in enumerate(self._model.snapshots.values()):
            reader = self._stores[number % len(self._stores)]
            reader.expect_stored(snapshot, "A snapshot is not as it was last saved")
        for session_id in self._model.latest:
            self._check_latest(self._stores[0], session_id)

    def _grow(self, store: Store, move: Move, parent: Snapshot | None, **fields: Any) -> Snapshot:
        self._clock += move.clock / 4
        created_at = at(self._clock).astimezone(timezone(timedelta(hours=move.offset)))
        content = self._next_state(move, parent)
        new = store.draft(
            parent, created_at=created_at, status=move.status, state=content, **fields
        )
        self.create(store, new)
        return new

    def _next_state(self, move: Move, old: Snapshot | None) -> Any:
        messages = state_of(old).messages
        kept = messages[: max(len(messages) - move.keep, 0)]
        return state(messages=[*kept, message(f"m{self._kit.tick('message')}")])

    def _check_latest(self, store: Store, session_id: str) -> None:
        with self._kit.trace.aside():
            want = self._model.snapshots[self._model.latest[session_id]]
            expect(want, store.latest(session_id), "The session's latest is wrong")


def explore_machine(kit: Bench, stores: Sequence[Store]) -> None:
    """Play random sequences through these instances of one store."""

    def play(moves: list[Move]) -> None:
        machine = Machine(kit, stores)
        for move in moves:
            machine.play(move)
        machine.check_everything()

    explore(kit, st.lists(_MOVES, min_size=2, max_size=30), play)
