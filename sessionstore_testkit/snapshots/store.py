"""A snapshot store as the rules use it."""

import itertools
import time
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass
from operator import methodcaller
from typing import Any, Self, TypeAlias

from sessionstore import (
    ConflictError,
    Context,
    Mutator,
    SessionSnapshot,
    SessionState,
    SnapshotInfo,
)
from sessionstore_testkit.harness.client import Client
from sessionstore_testkit.harness.compare import require_same, show
from sessionstore_testkit.harness.failures import StoreRaised, Violation, require
from sessionstore_testkit.harness.instance import Call, Midway
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.snapshots.data import (
    COMPLETED,
    Snapshot,
    at,
    essence,
    id_of,
    message,
    session_of,
    show_briefly,
    show_fields,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.mutators import DECLINE, Append, Edit, Put, Spied, tokens_of


class Store(Client):
    """The contract's methods, then shorthands for writing, then assertions."""

    context: Context | None = None

    def within(self, context: Context) -> Self:
        """The same instance, with `context` passed to every call."""
        view = copy(self)
        view.context = context
        return view

    def method(self, name: str, *args: Any, **keywords: Any) -> tuple[str, Callable[[Any], Any]]:
        """A call of one of the store's methods, as text and as a function of the store."""
        if self.context is not None:
            keywords["context"] = self.context
        shown = [str(arg) if callable(arg) else show(arg) for arg in args]
        text = ", ".join(filter(None, [*shown, show_fields(keywords)]))
        return f"{name}({text})", methodcaller(name, *args, **keywords)

    def lookup(
        self, cancellation: Cancellation | None = None, /, **selectors: str
    ) -> Snapshot | None:
        """`get_snapshot`."""
        text, action = self.method("get_snapshot", **selectors)
        return _checked(self.call(text, "read", Call(action, False, cancellation), show_briefly))

    def get(self, snapshot_id: str) -> Snapshot | None:
        """A snapshot by its id."""
        return self.lookup(snapshot_id=snapshot_id)

    def latest(self, session_id: str) -> Snapshot | None:
        """A session's latest snapshot."""
        return self.lookup(session_id=session_id)

    def save(
        self,
        snapshot_id: str | None,
        mutator: Mutator,
        cancellation: Cancellation | None = None,
        **condition: str | None,
    ) -> Snapshot | None:
        """`save_snapshot`."""
        text, action = self.method("save_snapshot", snapshot_id, mutator, **condition)
        shown = _saved if isinstance(mutator, Put) and not mutator.show_id else show_briefly
        return _checked(self.call(text, "write", Call(action, False, cancellation), shown))

    def history(self, session_id: str, midway: Midway | None = None) -> list[SnapshotInfo]:
        """`list_snapshots`."""
        text, action = self.method("list_snapshots", session_id)
        call = Call(action, listing=True, midway=midway)
        infos: list[SnapshotInfo] = self.call(text, "read", call, _ids)
        require(
            all(isinstance(info, SnapshotInfo) for info in infos),
            "list_snapshots must give SnapshotInfo objects.",
        )
        return infos

    def sessions(self, midway: Midway | None = None, **starts_with: str) -> list[str]:
        """`list_sessions`."""
        text, action = self.method("list_sessions", **starts_with)
        return list(self.call(text, "read", Call(action, listing=True, midway=midway)))

    def delete(self, session_id: str) -> None:
        """`delete_session`."""
        text, action = self.method("delete_session", session_id)
        self.call(text, "write", Call(action), lambda _: "done")

    def draft(self, parent: Snapshot | None = None, **fields: Any) -> Snapshot:
        """A completed snapshot with a fresh id, later than any before it, not yet saved.

        It is in its parent's session, or else a fresh one.
        """
        turn = self.kit.tick()
        session_id = fields.get("session_id", parent and parent.session_id)
        defaults = {
            "snapshot_id": self.kit.fresh("snap"),
            "session_id": session_id or self.kit.fresh("chat"),
            "parent_id": parent and parent.snapshot_id,
            "created_at": at(turn),
            "status": COMPLETED,
            "state": state({"turn": turn}),
        }
        return SessionSnapshot().model_copy(update=defaults | fields)

    def put(self, snapshot: Snapshot, **condition: str | None) -> Snapshot:
        """Save a snapshot as it is, and give it back."""
        self.insist(lambda: self.save(snapshot.snapshot_id, Put(snapshot), None, **condition))
        return snapshot

    def create(self, snapshot: Snapshot, **condition: str | None) -> Snapshot:
        """Like `put`, with no id argument."""
        self.insist(lambda: self.save(None, Put(snapshot, show_id=True), None, **condition))
        return snapshot

    def start(self, snapshot: Snapshot) -> Snapshot:
        """Like `put`, on the condition that the session is empty if the store can check that."""
        empty = {"if_latest": None} if self.kit.offers("conditional") else {}
        return self.put(snapshot, **empty)

    def add(self, parent: Snapshot | None = None, **fields: Any) -> Snapshot:
        """Save a new `draft`."""
        return self.put(self.draft(parent, **fields))

    def turn(self, parent: Snapshot | None = None, **fields: Any) -> Snapshot:
        """Save a new `draft` whose messages are its parent's and one more."""
        draft = self.draft(parent, **fields)
        earlier = state_of(parent).messages
        state_of(draft).messages = [*earlier, message(f"turn {len(earlier) + 1}")]
        return self.put(draft)

    def chain(self, length: int, parent: Snapshot | None = None) -> list[Snapshot]:
        """Save turns, each the child of the one before."""
        return [parent := self.turn(parent) for _ in range(length)]

    def rewrite(self, snapshot: Snapshot, **changes: Any) -> Snapshot:
        """Change fields of a stored snapshot, and give what should now be stored."""
        self.insist(lambda: self.save(snapshot.snapshot_id, Edit(changes)))
        return snapshot.model_copy(update=changes)

    def insist(self, write: Callable[[], object]) -> None:
        """Repeat a write that may have lost a race with the store's own background work."""
        for _ in range(10 if self.kit.is_busy else 0):
            try:
                write()
                return
            except StoreRaised as raised:
                if not isinstance(raised.error, ConflictError):
                    raise
            time.sleep(self.kit.pace.moment / 2)
        write()

    def shown_to_mutator(self, snapshot_id: str) -> Snapshot | None:
        """What a mutator is given for this id. Nothing is written."""
        seen: list[Snapshot | None] = []
        self.save(snapshot_id, Spied(DECLINE, lambda current: seen.append(deepcopy(current))))
        require(seen, "save_snapshot did not call its mutator.")
        return _checked(seen[-1])

    def expect_stored(self, snapshot: Snapshot, happened: str) -> None:
        """A lookup by id must give this snapshot."""
        with self.kit.trace.aside():
            expect(snapshot, self.get(id_of(snapshot)), happened)

    def expect_latest(self, snapshot: Snapshot, happened: str) -> None:
        """A lookup by session must give this snapshot."""
        with self.kit.trace.aside():
            got = self.latest(session_of(snapshot))
            if got and got.snapshot_id == snapshot.snapshot_id:
                happened = "A lookup by session gives the right snapshot, but not as last saved"
            expect(snapshot, got, happened)

    def expect_in_both_views(self, snapshot: Snapshot, happened: str) -> None:
        """Lookups by id and by session must both give this snapshot."""
        self.expect_stored(snapshot, happened)
        self.expect_latest(snapshot, happened)

    def expect_absent(self, snapshot: Snapshot, happened: str) -> None:
        """A lookup by id must give nothing."""
        with self.kit.trace.aside():
            found = self.get(id_of(snapshot))
            require(found is None, f"{happened}: {show(snapshot.snapshot_id)} can be read.")

    def expect_no_session(self, snapshots: Sequence[Snapshot], happened: str) -> None:
        """No view that the store offers may show these snapshots or their session."""
        session_id = session_of(snapshots[0])
        for snapshot in snapshots:
            self.expect_absent(snapshot, happened)
        with self.kit.trace.aside():
            require(self.latest(session_id) is None, f"{happened}: the session has a latest.")
        with self.kit.trace.aside():
            if self.kit.offers("history"):
                require(not self.history(session_id), f"{happened}: list_snapshots is not empty.")
            if self.kit.offers("sessions"):
                listed = session_id in self.sessions(starts_with=session_id)
                require(not listed, f"{happened}: list_sessions names the session.")

    def expect_history(self, snapshots: Sequence[Snapshot], happened: str) -> None:
        """If the store lists snapshots, it must list just these, once each, in any order."""
        if self.kit.offers("history"):
            with self.kit.trace.aside():
                listed = self.history(session_of(snapshots[0]))
                expect_listing(list(map(id_of, snapshots)), list(map(id_of, listed)), happened)


Bench: TypeAlias = Kit[Store]


@dataclass(frozen=True)
class SnapshotLog:
    """The tokens in one snapshot's `custom`, as a log for checked histories."""

    store: Store
    first: Snapshot
    by_session: bool = False

    def append(self, token: str) -> None:
        """Add a token, creating the snapshot if need be."""
        self.store.save(self.first.snapshot_id, Append(token, self.first))

    def read(self) -> list[str]:
        """All the tokens."""
        if self.by_session:
            return tokens_of(self.store.latest(session_of(self.first)))
        return tokens_of(self.store.get(id_of(self.first)))


def expect(want: Snapshot, got: Snapshot | None, happened: str) -> Snapshot:
    """Fail unless the store gave this snapshot, in essence."""
    if got is None:
        raise Violation(f"{happened}: the store gave None, not {show(want.snapshot_id)}.")
    if got.snapshot_id != want.snapshot_id:
        gave = f"the store gave {show(got.snapshot_id)}, not {show(want.snapshot_id)}"
        raise Violation(f"{happened}: {gave}.")
    require_same(essence(want), essence(got), happened)
    return got


def expect_listing(want: Sequence[str], got: Sequence[str], happened: str) -> None:
    """Fail unless a listing holds just these ids, once each."""
    listed = set(got)
    missing, extra = [item for item in want if item not in listed], listed.difference(want)
    require(not missing, f"{happened}: {len(missing)} of {len(want)} are missing: {show(missing)}.")
    require(not extra, f"{happened}: it should not hold {show(sorted(extra, key=str))}.")
    repeats = [item for item, group in itertools.groupby(sorted(got)) if len(list(group)) > 1]
    require(not repeats, f"{happened}: it repeats {show(repeats)}.")


def _checked(result: object) -> Snapshot | None:
    if result is None or (
        isinstance(result, SessionSnapshot) and isinstance(result.state, SessionState | None)
    ):
        return result
    raise Violation(f"The store gave {show(result)}, which is neither a SessionSnapshot nor None.")


def _saved(result: object) -> str:
    return "None" if result is None else "saved"


def _ids(infos: list[object]) -> str:
    return show([getattr(info, "snapshot_id", info) for info in infos])
