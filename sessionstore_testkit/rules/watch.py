"""`on_snapshot_state_change` tells a running turn that it has been aborted."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.corpus import noise
from sessionstore_testkit.harness.failures import Violation, refusal, require
from sessionstore_testkit.harness.identifiers import accepted, tagged
from sessionstore_testkit.harness.leaks import check_threads_end
from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.harness.racing import contended, spawn, together
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.cancelling import cancelled
from sessionstore_testkit.snapshots.data import (
    ABORTED,
    ABORTING,
    COMPLETED,
    PENDING,
    TERMINAL,
    Snapshot,
    at,
    id_of,
    state,
)
from sessionstore_testkit.snapshots.mutators import Described, Finish, deface
from sessionstore_testkit.snapshots.store import Bench, Store, expect
from sessionstore_testkit.snapshots.watcher import Watcher

_FIRST = "The current snapshot did not come first"
_MISSED = "The final status was missed"
_LOCAL = "Only the writing {0}'s own watchers are told. Poll the storage, or listen to it."


def _watching(kit: Bench, turn: Snapshot) -> Watcher:
    watcher = Watcher(kit.store, id_of(turn))
    watcher.wait_for(turn.status or PENDING, _FIRST)
    return watcher


def _abort_is_seen(kit: Bench, writer: Store) -> None:
    turn = kit.store.add(status=PENDING)
    watcher = _watching(kit, turn)
    writer.rewrite(turn, status=ABORTED)
    watcher.wait_for(ABORTED, "An abort from elsewhere was missed")
    kit.trace.restart()
    turn = writer.draft(status=PENDING)
    watcher = Watcher(kit.store, id_of(turn))
    writer.put(turn)
    for status in (ABORTING, ABORTED):
        writer.rewrite(turn, status=status)
    watcher.wait_for(ABORTED, "A turn that began and ended elsewhere was missed")


@rule(cause="Only later changes are reported.")
def test_current_comes_first(kit: Bench) -> None:
    """The callback first gets the current snapshot, even if it has already ended."""
    turns = [kit.store.add(status=status) for status in SnapshotStatus]
    for turn, watcher in [(turn, Watcher(kit.store, id_of(turn))) for turn in turns]:
        watcher.wait_for(turn.status or PENDING, _FIRST)
        require(watcher.statuses[0] == turn.status, f"{_FIRST}: {show(watcher.statuses)}.")


@rule(cause="The subscription is dropped, or the callback is given None, if the id is absent.")
def test_snapshot_that_comes_later(kit: Bench) -> None:
    """For an id that is absent, the callback gets the first snapshot once it exists. A save with
    no id argument, or with a condition, is heard of like any other."""
    turns = [kit.store.draft(status=status) for status in (PENDING, COMPLETED, PENDING)]
    watchers = [Watcher(kit.store, id_of(turn)) for turn in turns]
    watchers[0].linger()
    for turn, watcher in zip(turns, watchers, strict=True):
        require(not watcher.seen, f"The id is absent, yet the callback got {show(watcher.seen)}.")
        if turn is turns[-1] and kit.offers("minting"):
            kit.store.create(turn)
        else:
            kit.store.put(turn)
        watcher.wait_for(turn.status or PENDING, "The snapshot's creation was missed")
    condition = {"if_latest": id_of(turns[0])} if kit.offers("conditional") else {}
    kit.store.put(turns[0].model_copy(update={"status": ABORTED}), **condition)
    watchers[0].wait_for(ABORTED, _MISSED)


@rule(
    cause="Changes are detected by a time or a size that need not change, events are throttled "
    "or each sent from its own thread, or `aborting` is taken for the end."
)
def test_statuses_in_order(kit: Bench) -> None:
    """Status changes arrive in order. Some may be skipped or repeated, but never the final one."""
    turns = [(kit.store.add(status=PENDING, updated_at=at(1)), final) for final in TERMINAL]
    watchers = []
    for turn, final in turns:
        watchers.append(watcher := Watcher(kit.store, id_of(turn)))
        if final is not COMPLETED:  # That one ends before its first event need have arrived.
            watcher.wait_for(PENDING, _FIRST)
        for beat in range(0 if final is COMPLETED else 3):
            kit.store.rewrite(turn, heartbeat_at=at(beat))
        kit.store.rewrite(turn, status=ABORTING)
        if final is ABORTED:
            watcher.linger()
        kit.store.rewrite(turn, status=final)
    for (_, final), watcher in zip(turns, watchers, strict=True):
        watcher.wait_for(final, _MISSED)
    watchers[0].linger()
    watchers[0].linger()
    for (_, final), watcher in zip(turns, watchers, strict=True):
        seen, written = watcher.statuses, [PENDING, ABORTING, final]
        require(
            seen == [status for status in written for _ in range(seen.count(status))],
            f"The statuses were written as {show(written)}, but arrived as {show(seen)}.",
        )


@rule(
    cause="The callback gets metadata only, or the stored object itself.", needs="watched_snapshots"
)
def test_callback_gets_a_whole_copy(kit: Bench) -> None:
    """The callback gets the whole snapshot, and editing it does not change what is stored."""

    def edit(snapshot: Snapshot) -> None:
        was_pending = snapshot.status == PENDING
        deface(snapshot)
        if was_pending:  # A poller may look at this copy again, to see whether the turn has ended.
            snapshot.status = ABORTING

    turn = kit.store.turn(status=PENDING)
    watcher = Watcher(kit.store, id_of(turn), react=edit)
    expect(turn, watcher.wait_for(PENDING, _FIRST), "The callback's snapshot is not the stored one")
    kit.trace.remark("its callback edits each snapshot in place", watcher.name)
    kit.store.expect_stored(turn, "The callback's edit changed the store")
    turn = kit.store.rewrite(turn, status=COMPLETED, state=state({"answer": ["done"]}))
    expect(turn, watcher.wait_for(COMPLETED, _MISSED), "The callback's snapshot is not the new one")
    watcher.linger()
    kit.store.expect_stored(turn, "The callback's edit changed the store")


@rule(
    cause="The snapshot is read first and the listener added afterwards, so a write falls between."
)
def test_change_while_subscribing(kit: Bench) -> None:
    """A final status that is written while the subscription is being set up is not missed."""
    turn = kit.store.add(status=PENDING)
    aborts: list[Future[Snapshot]] = []

    def abort_now(_: Snapshot) -> None:
        if not aborts:
            aborts.append(spawn("B", partial(kit.store.rewrite, turn, status=ABORTED)))
            wait(aborts, kit.pace.moment)

    watchers = [Watcher(kit.store, id_of(turn), react=abort_now)]
    watchers[0].wait_for(ABORTED, _MISSED)
    wait(aborts)
    kit.trace.restart()
    for number in kit.while_time_lasts(range(8 * kit.profile.rounds)):
        turn = kit.store.add(status=PENDING)
        racers: list[tuple[str, Callable[[], object]]] = [
            ("A", partial(lambda turn: watchers.append(Watcher(kit.store, id_of(turn))), turn)),
            ("B", partial(kit.store.rewrite, turn, status=ABORTED)),
        ]
        together(kit, dict(racers[:: 1 if number % 2 else -1]), stagger=number // 2 % 4)
    for watcher in watchers:
        watcher.wait_for(ABORTED, _MISSED)


@rule(cause="The snapshot is sent in the notification, which has a limit on its size.")
def test_large_snapshot(kit: Bench) -> None:
    """The final status of a large snapshot is not missed."""
    turn = kit.store.add(status=PENDING)
    watcher = _watching(kit, turn)
    kit.allowance += 5
    kit.store.rewrite(turn, status=COMPLETED, state=state(noise(kit.random, 1_100_000)))
    watcher.wait_for(COMPLETED, _MISSED)


@rule(cause="There is an await between the commit and telling the watchers.", needs="async")
def test_cancelled_abort(kit: Bench) -> None:
    """An abort that lands although its save was cancelled is not missed."""

    def watched_turn() -> tuple[Snapshot, Watcher]:
        turn = kit.store.add(status=PENDING)
        return turn, _watching(kit, turn)

    def abort(case: tuple[Snapshot, Watcher], cancellation: Cancellation) -> None:
        contended(partial(kit.store.save, id_of(case[0]), Finish(ABORTED), cancellation))

    for turn, watcher in cancelled(kit, watched_turn, abort):
        if (stored := kit.store.get(id_of(turn))) and stored.status == ABORTED:
            watcher.wait_for(ABORTED, _MISSED)
        watcher.close()


@rule(cause=_LOCAL.format("instance"), needs="shared")
def test_abort_from_another_instance(kit: Bench) -> None:
    """The final status is not missed when another instance writes it."""
    _abort_is_seen(kit, kit.second())


@rule(cause=_LOCAL.format("process"), needs="processes")
def test_abort_from_another_process(kit: Bench) -> None:
    """The final status is not missed when another process writes it."""
    _abort_is_seen(kit, kit.remote())


@rule(cause="Closing leaves the listener in place, or removes every listener of that id.")
def test_nothing_after_close(kit: Bench) -> None:
    """Nothing arrives after `close()`, or after leaving the subscription as a context manager.
    Other subscriptions go on."""
    turn = kit.store.add(status=PENDING)
    closed, kept, left = (_watching(kit, turn) for _ in range(3))
    closed.close()
    left.leave()
    kit.store.rewrite(turn, status=ABORTED)
    kept.wait_for(ABORTED, "Closing one subscription silenced another")
    kept.linger()
    for watcher in (closed, left):
        require(ABORTED not in watcher.statuses, f"{watcher} was called after it was closed.")
    kept.close()
    turn = kit.store.add(status=PENDING)
    again = _watching(kit, turn)
    kit.store.rewrite(turn, status=ABORTED)
    again.wait_for(ABORTED, "A subscription that was made after all others had closed is deaf")


@rule(cause="Events wait in a queue or a timer, and nothing checks on delivery for `close()`.")
def test_close_drops_what_is_under_way(kit: Bench) -> None:
    """A change that was written just before `close()` arrives before that returns, or never."""
    late: list[bool] = []
    for _ in kit.cases(range(5)):  # The scheduler may make one event late, or one punctual.
        turn = kit.store.add(status=PENDING)
        watcher = _watching(kit, turn)
        kit.store.rewrite(turn, status=ABORTED)
        watcher.close()
        watcher.linger()
        late.append(watcher.was_called_late)
        if late.count(False) == 2:
            return
    raise Violation(f"{watcher} was called after close() had returned.")


@rule(cause="The list of listeners is changed while it is being gone through. Go through a copy.")
def test_close_during_delivery(kit: Bench) -> None:
    """A subscription that closes while the final status is being handed round costs no other
    watcher that status."""
    closings: list[Future[None]] = []

    def close_now(snapshot: Snapshot) -> None:
        if snapshot.status == ABORTED and not closings:
            closings.append(spawn("B", first.close))
            wait(closings, kit.pace.blocked)

    turn = kit.store.add(status=PENDING)
    first = _watching(kit, turn)
    watchers = [Watcher(kit.store, id_of(turn), react=close_now), _watching(kit, turn)]
    kit.store.rewrite(turn, status=ABORTED)
    for watcher in watchers:
        watcher.wait_for(ABORTED, _MISSED)
    wait(closings)


@rule(cause="Listeners are kept by session, or by no more than the start of the id.")
def test_nothing_for_another_id(kit: Bench) -> None:
    """Nothing arrives for another id, not even a child's or one that starts the same way."""
    turn = kit.store.add(status=PENDING, snapshot_id=kit.fresh("long").ljust(120, "x"))
    watcher = _watching(kit, turn)
    kit.store.add(turn)
    for similar in (id_of(turn) + "0", id_of(turn).upper()):
        kit.store.add(snapshot_id=similar)
    watcher.linger()
    kit.store.rewrite(turn, status=ABORTED)
    watcher.wait_for(ABORTED, _MISSED)
    require(COMPLETED not in watcher.statuses, "The callback was told of another snapshot.")


@rule(cause="The id is trimmed, cut short or read as a pattern on its way into a channel's name.")
def test_any_id_can_be_watched(kit: Bench) -> None:
    """Any id that the store takes can be watched."""
    watchers = []
    for name in tagged(["@@" + "X" * 100, " @@ ", "@@[a]*:'\xe9.", "@@a/b"]):
        turn = kit.store.draft(snapshot_id=name, status=PENDING)
        if accepted(kit, "snapshot id", name, partial(kit.store.put, turn)):
            watchers.append(_watching(kit, turn))
            kit.store.rewrite(turn, status=ABORTED)
    for watcher in watchers:
        watcher.wait_for(ABORTED, _MISSED)


@rule(cause="Watchers are told before the save is checked and committed.")
def test_nothing_for_a_failed_save(kit: Bench) -> None:
    """A status that was never stored never arrives."""
    turn = kit.store.add(status=PENDING)
    watcher = _watching(kit, turn)
    kit.store.save(id_of(turn), Described("edit the argument in place, return None", deface))
    refused: list[SnapshotStatus] = []
    if refusal(lambda: kit.store.rewrite(turn, status=ABORTING, state=state(float("nan")))):
        refused.append(ABORTING)
    kit.store.rewrite(turn, status=ABORTED)
    watcher.wait_for(ABORTED, _MISSED)
    refusal(lambda: kit.store.rewrite(turn, status=COMPLETED))
    watcher.linger()
    phantoms = [
        s for s in watcher.statuses if s in refused or s not in (PENDING, ABORTING, ABORTED)
    ]
    require(not phantoms, f"The callback was told {show(phantoms)}, which was never stored.")


@rule(cause="Callbacks are not each called inside `try`, so one ends the save or the poller.")
def test_raising_callback_harms_nobody(kit: Bench) -> None:
    """A callback that raises harms neither the writer nor other watchers, whichever event it
    raises on. From the very first, the exception may reach its own subscriber."""

    def raising_on(*statuses: SnapshotStatus) -> Watcher:
        def fail(snapshot: Snapshot) -> None:
            if snapshot.status in statuses:
                raise RuntimeError("from a callback, on purpose")

        kit.trace.remark(f"the next watcher's callback raises on {show(list(statuses))}")
        return Watcher(kit.store, id_of(turn), react=fail)

    turn = kit.store.draft(status=PENDING)
    before = Watcher(kit.store, id_of(turn))
    raising_on(PENDING)
    kit.store.put(turn)
    refusal(partial(raising_on, PENDING))
    faulty = raising_on(ABORTING, ABORTED)
    faulty.wait_for(PENDING, "One watcher's exception silenced another")
    after = _watching(kit, turn)
    kit.store.rewrite(turn, heartbeat_at=at(1))
    kit.store.rewrite(turn, status=ABORTING)
    faulty.linger()
    kit.store.expect_stored(kit.store.rewrite(turn, status=ABORTED), "The write does not read back")
    for watcher in (before, after):
        watcher.wait_for(ABORTED, "One watcher's exception silenced another")


@rule(cause="`close()` stops the callbacks but not the thread that polls.")
def test_closing_ends_its_thread(kit: Bench) -> None:
    """A closed subscription leaves no thread behind."""
    check_threads_end(kit, lambda: Watcher(kit.store, id_of(kit.store.add(status=PENDING))).close())
