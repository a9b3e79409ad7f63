"""A save happens whole or not at all, and nothing else changes what is stored."""

import threading
import time
from collections.abc import Callable
from functools import partial

from sessionstore import ConflictError, UnavailableError
from sessionstore_testkit.harness import crashes
from sessionstore_testkit.harness.compare import difference, require_same
from sessionstore_testkit.harness.failures import Violation, describe, refusal, require
from sessionstore_testkit.harness.histories import keep_reading
from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.harness.racing import contended, dawdle, together
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.cancelling import cancelled
from sessionstore_testkit.snapshots.contests import empty_log
from sessionstore_testkit.snapshots.data import (
    COMPLETED,
    PENDING,
    Snapshot,
    artifact,
    essence,
    id_of,
    message,
    session_of,
    state,
)
from sessionstore_testkit.snapshots.mutators import (
    DECLINE,
    Append,
    Described,
    Edit,
    Put,
    deface,
    tokens_of,
)
from sessionstore_testkit.snapshots.sizing import open_finely_sharded
from sessionstore_testkit.snapshots.store import Bench, SnapshotLog, Store, expect


class MutatorError(Exception):
    """Raised by a mutator on purpose."""


def _version(store: Store, number: int, parent: Snapshot | None = None) -> Snapshot:
    """A snapshot that has `number` in every part, and a length that varies with it."""
    text = f"v{number} " * (40 + 50 * (number % 3))
    content = state({"v": [number]}, messages=[message(text)], artifacts=[artifact(f"v{number}")])
    unknown = {"trace": {"v": [number]}} if store.kit.offers("free_form") else {}
    error = {"message": f"v{number}"}
    return store.draft(parent, status=PENDING, state=content, error=error, **unknown)


def _expect_untouched(store: Store, snapshot: Snapshot, happened: str) -> None:
    store.expect_in_both_views(snapshot, happened)
    with store.kit.trace.aside():
        got = expect(snapshot, store.get(id_of(snapshot)), happened)
        require_same(snapshot.error, got.error, happened)
        if got.model_extra:  # That they are kept at all is a rule of `basics`.
            require_same(snapshot.model_extra, got.model_extra, happened)


class _Change:
    """One save that takes a session from `old` to `new`, and how to tell which a store shows."""

    def __init__(self, store: Store, kind: str) -> None:
        self.old = None if kind == "first" else store.put(_version(store, 1))
        self.new = _version(store, 2, self.old)
        if self.old and kind == "rewrite":
            changes = {"state": self.new.state, "error": self.new.error, "status": COMPLETED}
            self.new = self.old.model_copy(update=changes)
        self._old_by_id = self.old if kind == "rewrite" else None

    def make(self, store: Store, cancellation: Cancellation | None = None) -> None:
        store.save(self.new.snapshot_id, Put(self.new), cancellation)

    def by_id(self, store: Store) -> bool:
        return self._is_new(store.get(id_of(self.new)), self._old_by_id)

    def by_session(self, store: Store) -> bool:
        return self._is_new(store.latest(session_of(self.new)), self.old)

    def views_agree(self, store: Store) -> bool:
        views = [self.by_id(store), self.by_session(store)]
        if store.kit.offers("history") and not self._old_by_id:
            views.append(id_of(self.new) in map(id_of, store.history(session_of(self.new))))
        return len(set(views)) == 1

    def _is_new(self, got: Snapshot | None, old: Snapshot | None) -> bool:
        seen = got and essence(got)
        if not (found := difference(essence(self.new), seen)):
            return True
        if difference(old and essence(old), seen):
            raise Violation(f"A reader got neither the old snapshot nor the new one: {found}.")
        return False


_KINDS = ("rewrite", "child", "first")
_DISAGREE = "The views disagree: one shows the interrupted save, and another does not."


@rule(cause="The mutator is handed the stored object itself, or None is taken for a deletion.")
def test_declined_save_changes_nothing(kit: Bench) -> None:
    """A mutator that returns `None` changes nothing, even if it edited its argument, and the
    save returns `None`."""
    saved, absent = kit.store.put(_version(kit.store, 1)), kit.store.draft()
    vandal = Described(
        "edit the argument in place, return None", lambda s: deface(s) if s else None
    )
    for target, mutator in ((saved, DECLINE), (saved, vandal), (absent, DECLINE)):
        returned = kit.store.save(target.snapshot_id, mutator)
        require(returned is None, "Nothing was stored, so save_snapshot must return None.")
        _expect_untouched(kit.store, saved, "A declined save changed the snapshot")
    kit.store.expect_absent(absent, "A declined save created a snapshot")
    if kit.offers("minting"):
        require(kit.store.save(None, DECLINE) is None, "A declined save must return None.")
    kit.store.rewrite(saved, status=COMPLETED)


@rule(
    cause='The exception is swallowed, wrapped or taken for the store\'s own "not found", or the '
    "lock or transaction is left open."
)
def test_raising_mutator_changes_nothing(kit: Bench) -> None:
    """A mutator that raises changes nothing, even if it edited its argument. Its exception
    reaches the caller, and the store goes on working."""

    def vandal(error: type[Exception], if_absent: Put | None, current: Snapshot | None) -> Snapshot:
        if current:
            deface(current)
        elif if_absent:
            return if_absent(None)
        raise error("from the mutator")

    errors = [MutatorError, KeyError, ValueError, TypeError, FileNotFoundError, TimeoutError]
    for error in kit.cases([*errors, ConflictError, UnavailableError]):
        saved, absent = kit.store.put(_version(kit.store, 1)), kit.store.draft()
        words = f"edit the argument in place, raise {error.__name__}"
        for target in (saved, absent):
            mutator = Described(words, partial(vandal, error, None))
            raised = refusal(partial(kit.store.save, target.snapshot_id, mutator))
            require(
                raised and isinstance(raised.error, error),
                f"The mutator raised {error.__name__}, but the caller got "
                f"{describe(raised.error) if raised else 'no exception'}.",
            )
        words = f"if there is a snapshot, raise {error.__name__}, else give a new one"
        blank = Put(saved.model_copy(update={"state": state("new")}))
        mutator = Described(words, partial(vandal, error, blank))
        refusal(partial(kit.store.save, saved.snapshot_id, mutator))
        _expect_untouched(kit.store, saved, "A mutator that raised changed the snapshot")
        kit.store.expect_absent(absent, "A mutator that raised created a snapshot")
        kit.store.rewrite(saved, status=COMPLETED)
        kit.store.put(absent)


@rule(cause="Part of the write (a pointer, a truncated file) is done before the value is encoded.")
def test_refused_save_changes_nothing(kit: Bench) -> None:
    """A save that the store refuses leaves the old snapshot or the new one, in every view."""
    for value in (float("nan"), "\x00\ud800", 10**40):
        for kind in kit.cases(_KINDS):
            change = _Change(kit.store, kind)
            change.new = change.new.model_copy(update={"state": state([value])})
            if refusal(partial(change.make, kit.store)):
                require(change.views_agree(kit.store), _DISAGREE)
                if kind == "first" and not change.by_id(kit.store):
                    kit.store.expect_no_session([change.new], "The save was refused, yet")
    for field, forbidden in kit.cases([("status", PENDING), ("session_id", kit.fresh("chat"))]):
        saved = kit.store.turn()
        edit = Edit({field: forbidden, "state": state("refused")})
        if refusal(partial(kit.store.save, saved.snapshot_id, edit)):
            kit.store.expect_in_both_views(saved, "A refused save changed the snapshot")


@rule(cause="The store keeps the caller's object, or a shallow copy of it.")
def test_saved_object_is_copied(kit: Bench) -> None:
    """Editing a snapshot after it was passed in does not change what is stored."""
    want = _version(kit.store, 1)
    passed: list[Snapshot] = []

    def give(current: Snapshot | None) -> Snapshot:
        passed.append(current or Put(want)(None))
        return passed[-1]

    for words in (f"return {Put(want)}".replace("lambda _: ", ""), "return the argument"):
        kit.store.save(want.snapshot_id, Described(words, give))
        kit.trace.remark("the caller edits, in place, the object that its mutator returned")
        deface(passed[-1])
        _expect_untouched(kit.store, want, "Editing the saved object changed the store")


@rule(cause="The store, or its cache, hands out its own object or a shallow copy of it.")
def test_returned_object_is_a_copy(kit: Bench) -> None:
    """Editing a snapshot that a save or a lookup returned does not change what is stored."""
    store = kit.store
    ways: list[Callable[[Snapshot], Snapshot | None]] = [
        lambda want: store.save(want.snapshot_id, Put(want)),
        lambda want: store.put(want) and store.save(want.snapshot_id, Put(want)),
        lambda want: store.get(id_of(store.put(want))),
        lambda want: store.latest(session_of(store.put(want))),
        lambda want: store.get(id_of(store.put(want))) and store.get(id_of(want)),
    ]
    for obtain in kit.cases(ways):
        want = _version(store, 1)
        deface(expect(want, obtain(want), "A saved snapshot does not come back"))
        kit.trace.remark("the caller edits that result in place")
        _expect_untouched(store, want, "Editing a returned object changed the store")


@rule(cause="A save is several writes (fields, shards, a pointer), and readers take no lock.")
def test_readers_see_no_mixture(kit: Bench) -> None:
    """While a save is under way, a reader gets the old snapshot or the new one, never a mixture,
    and once one view has shown the new one, so does the other."""
    store = open_finely_sharded(kit, 256)[0]
    readers = [
        store,
        open_finely_sharded(kit, 256, kit.second)[0] if kit.offers("shared") else store,
    ]

    def race(change: _Change, stagger: int, slowly: bool) -> None:
        save = partial(contended, partial(change.make, store))
        done = threading.Event()

        def write() -> None:
            try:
                dawdle(save, done) if slowly else save()
            finally:
                done.set()

        def look(reader: Store, order: int) -> None:
            with kit.trace.aside():
                # A save that the kit slows down is held only to showing no mixture.
                first, second = (change.by_id, change.by_session)[::order]
                require(
                    not first(reader) or second(reader) or slowly,
                    "One view showed the new snapshot, and the other then showed the old one.",
                )

        def read(reader: Store, order: int) -> None:
            look(reader, order)
            keep_reading(kit, done, lambda: look(reader, order))

        racers: dict[str, Callable[[], None]] = {
            "reader 1": partial(read, readers[0], 1),
            "reader 2": partial(read, readers[1], -1),
        }
        together(kit, {"A": write, **racers}, stagger)

    for turn in kit.cases(kit.while_time_lasts(range(30 * kit.profile.rounds), at_least=6)):
        readers.reverse()
        race(_Change(store, _KINDS[turn % 3]), stagger=turn // 3 % 5, slowly=turn % 15 < 3)


@rule(
    cause="There is an await between two writes, or a lock is not released in `finally`.",
    needs="async",
)
def test_cancelled_save(kit: Bench) -> None:
    """A save that is cancelled at any await leaves the old snapshot or the new one, the views
    agree, and the store goes on working."""
    store = open_finely_sharded(kit, 256)[0]
    for kind in _KINDS:
        for change in cancelled(
            kit, partial(_Change, store, kind), lambda c, at: c.make(store, at)
        ):
            stop = time.monotonic() + 10 * kit.pace.moment
            while not change.views_agree(store):
                require(time.monotonic() < stop, _DISAGREE)
                time.sleep(4 * kit.pace.moment)
            contended(partial(change.make, store))
    for log in cancelled(
        kit,
        partial(empty_log, kit, exists=True),
        lambda log, at: contended(partial(kit.store.save, id_of(log), Append("x", log), at)),
    ):
        tokens = tokens_of(kit.store.get(id_of(log)))
        require(len(tokens) < 2, f"The cancelled save was applied {len(tokens)} times.")


@rule(cause="The connection is used again with the cancelled call's reply unread.", needs="async")
def test_cancelled_lookup(kit: Bench) -> None:
    """A lookup that is cancelled at any await does not disturb the next one."""
    store = kit.store
    for _, other in cancelled(
        kit,
        lambda: (store.add(), store.add()),
        lambda pair, at: store.lookup(at, snapshot_id=id_of(pair[0])),
    ):
        store.expect_in_both_views(other, "The lookup after a cancelled one is wrong")


@rule(
    cause="A file is written in place, or the snapshot and its session's pointer are two commits. "
    "Write aside and rename, or use one transaction. A lock must end with its process.",
    needs="processes",
)
def test_killed_save(kit: Bench) -> None:
    """A save whose process is killed at any step leaves the old snapshot or the new one, the
    views agree, and the store goes on working."""

    def scenario(kind: str) -> crashes.Scenario[Store]:
        change = _Change(kit.store, kind)

        def check(survivor: Store) -> None:
            require(change.views_agree(survivor), _DISAGREE)
            change.make(survivor)
            survivor.expect_in_both_views(change.new, "Repeating the save did not mend matters")

        return change.make, check

    for kind in ("child", "rewrite"):
        crashes.kill_at_each_step(kit, partial(scenario, kind))


@rule(cause="A save returns before its write has left the process.", needs="processes")
def test_acknowledged_writes_survive_a_kill(kit: Bench) -> None:
    """When a writer is killed mid-stream, every write that was acknowledged is there, once."""
    crashes.kill_mid_stream(kit, lambda: partial(SnapshotLog, first=kit.store.draft()))
