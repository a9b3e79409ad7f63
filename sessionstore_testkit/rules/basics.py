"""Saving and reading one snapshot."""

import time
from datetime import UTC, datetime, timedelta, timezone
from functools import partial
from itertools import cycle, product
from typing import Any

from hypothesis import strategies as st

from sessionstore import SessionSnapshot, SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.explore import explore
from sessionstore_testkit.harness.failures import Violation, refusal, require, unless_refused
from sessionstore_testkit.harness.leaks import check_threads_end
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import (
    COMPLETED,
    FAILED,
    PENDING,
    Snapshot,
    artifact,
    at,
    id_of,
    message,
    session_of,
    state,
    state_of,
)
from sessionstore_testkit.snapshots.fields import expect_every_field, same_fields
from sessionstore_testkit.snapshots.mutators import Described, Edit, Put
from sessionstore_testkit.snapshots.store import Bench, expect

_TIMES = st.builds(
    lambda instant, minutes: instant.replace(tzinfo=timezone(timedelta(minutes=minutes))),
    st.datetimes(datetime(1999, 1, 1), datetime(2040, 1, 1)),
    st.sampled_from([0, 120, 345, -480]),
)


@rule(cause="A write is buffered, or one of the two lookups is not kept up to date.")
def test_read_back(kit: Bench) -> None:
    """A saved snapshot can be read by its id and by its session, and so can a rewrite of it."""
    first, other = kit.store.turn(), kit.store.turn()
    kit.store.expect_in_both_views(first, "A saved snapshot does not come back")
    first = kit.store.rewrite(first, state=state("rewritten"))
    kit.store.expect_in_both_views(first, "A rewrite does not come back")
    kit.store.expect_in_both_views(other, "Another session's snapshot has changed")


@rule(cause="The selectors are tested one after the other, and the first that is set wins.")
def test_exactly_one_selector(kit: Bench) -> None:
    """`get_snapshot` refuses a call with both selectors, or with neither."""
    saved = kit.store.add()
    for selectors in ({}, {"snapshot_id": id_of(saved), "session_id": session_of(saved)}):
        refused = refusal(partial(kit.store.lookup, **selectors))
        require(refused, f"get_snapshot accepted {len(selectors)} selectors.")


@rule(cause="A missing record raises or gets a default, or a miss is cached.")
def test_absent_is_none(kit: Bench) -> None:
    """An absent id or session gives `None`, until it is saved."""
    kit.store.add()
    later = kit.store.draft()
    require(kit.store.get(id_of(later)) is None, "An id that was never saved gives a snapshot.")
    require(kit.store.latest(session_of(later)) is None, "An unknown session gives a snapshot.")
    kit.store.expect_in_both_views(kit.store.put(later), "It is not there once it is saved")


@rule(cause="The mutator is given a blank, the session's latest, or a copy that lacks fields.")
def test_mutator_is_given_the_stored_snapshot(kit: Bench) -> None:
    """The mutator gets the stored snapshot, whole, or `None` if there is none."""
    fields: dict[str, Any] = {"updated_at": at(7), "heartbeat_at": at(8), "finish_reason": "stop"}
    parent = kit.store.turn(**fields)
    kit.store.turn(parent)
    stored = expect(parent, kit.store.get(id_of(parent)), "A saved snapshot does not come back")
    same_fields(stored, kit.store.shown_to_mutator(id_of(parent)), "The mutator's argument differs")
    unknown = kit.store.shown_to_mutator(kit.fresh("snap"))
    require(unknown is None, "For a new id the mutator must be given None.")


@rule(cause="A write is skipped if the result equals the argument, which is the same object.")
def test_mutator_may_edit_in_place(kit: Bench) -> None:
    """A mutator may edit its argument and return it."""

    def edit(current: Snapshot) -> Snapshot:
        custom: Any = state_of(current).custom
        custom["list"][0] = "edited"
        return current

    saved = kit.store.add(state=state({"list": ["original"]}))
    kit.store.save(saved.snapshot_id, Described("edit the argument in place, return it", edit))
    kit.store.expect_in_both_views(edit(saved), "The edit was not stored")


@rule(
    cause="The mutator's own result, or the old snapshot, is returned instead of what was written."
)
def test_save_returns_what_was_stored(kit: Bench) -> None:
    """`save_snapshot` returns the snapshot as stored, with the fields that the store filled in."""
    snapshot_id, session_id = kit.fresh("snap"), kit.fresh("chat")
    blank = dict.fromkeys(["snapshot_id", "session_id", "created_at", "status"])
    draft = kit.store.draft(None, **blank, state=state(1, session_id=session_id))
    for mutator in (Put(draft), Edit({"state": state(2, session_id=session_id)})):
        returned, stored = kit.store.save(snapshot_id, mutator), kit.store.get(snapshot_id)
        if stored is None:
            raise Violation("The saved snapshot cannot be read.")
        same_fields(stored, returned, "What save_snapshot returned is not what it stored")


@rule(cause="The record's key, or its id field, is taken from the snapshot and not the argument.")
def test_id_argument_wins(kit: Bench) -> None:
    """The id argument wins over the snapshot's own id, in a first save and in a rewrite."""
    draft, chosen = kit.store.draft(), kit.fresh("snap")
    want = draft.model_copy(update={"snapshot_id": chosen})
    for _ in range(2):
        kit.store.save(chosen, Put(draft, show_id=True))
        kit.store.expect_in_both_views(want, "It is not stored under the id argument")
        kit.store.expect_absent(draft, "It is also stored under its own id")


@rule(cause="With no id argument, an id is always minted.", needs="minting")
def test_own_id_is_used(kit: Bench) -> None:
    """With `None` for the id, the store uses the snapshot's own."""
    draft = kit.store.draft()
    expect(draft, kit.store.save(None, Put(draft, show_id=True)), "Its own id was not used")
    kit.store.expect_in_both_views(draft, "It is not stored under its own id")


@rule(
    cause="The id is made from a clock, the content, or a counter that each instance restarts.",
    needs="minting",
)
def test_id_is_minted(kit: Bench) -> None:
    """With no id at all, the store mints a new one each time, and returns it."""
    stores = [kit.store, kit.second()] if kit.offers("shared") else [kit.store]
    draft = kit.store.draft(snapshot_id=None)
    minted: set[str] = set()
    for store in stores * 3:
        saved = store.save(None, Put(draft, show_id=True))
        if saved is None or not saved.snapshot_id:
            raise Violation("save_snapshot did not return a minted id.")
        require(saved.snapshot_id not in minted, f"{show(saved.snapshot_id)} was minted twice.")
        minted.add(saved.snapshot_id)
        want = draft.model_copy(update={"snapshot_id": saved.snapshot_id})
        store.expect_stored(want, "It is not stored under the minted id")
        if len(minted) == 1:
            store.expect_latest(want, "The session does not lead to the minted id")


@rule(cause="The snapshot's own id is used without a look at what it names.", needs="minting")
def test_save_without_id_only_creates(kit: Bench) -> None:
    """With `None` for the id, a save only creates: it never overwrites a snapshot."""
    existing = kit.store.add()
    clash = existing.model_copy(update={"state": state("overwritten")})
    refusal(lambda: kit.store.save(None, Put(clash, show_id=True)))
    kit.store.expect_stored(existing, "A save with no id argument overwrote a snapshot")


@rule(cause="A default is not applied, or the time is local, naive, or taken once at start-up.")
def test_defaults_are_filled(kit: Bench) -> None:
    """The store fills a missing `created_at` with the present, defaults `status` to completed,
    and takes a missing `session_id` from `state.session_id`."""
    session_id = kit.fresh("chat")
    blank = dict.fromkeys(["session_id", "created_at", "status"])
    draft = kit.store.add(None, **blank, state=state(session_id=session_id))
    want = draft.model_copy(update={"session_id": session_id, "status": COMPLETED})
    filled = expect(want, kit.store.get(id_of(want)), "A default was not filled in").created_at
    require(
        isinstance(filled, datetime)
        and filled.utcoffset() is not None
        and abs(filled - datetime.now(UTC)) < timedelta(minutes=10),
        f"created_at is {show(filled)}, not the present as a time with a zone.",
    )
    kit.store.expect_latest(want, "It is not in the session that its state names")
    time.sleep(0.02)
    later = kit.store.get(id_of(kit.store.add(created_at=None)))
    require(
        filled and later and later.created_at and later.created_at > filled,
        "A created_at that was filled in 20 ms after another is no later than it.",
    )


@rule(cause="Defaults are applied only to a new snapshot, or a rewrite inherits the old status.")
def test_rewrite_defaults_its_status(kit: Bench) -> None:
    """A rewrite of an unfinished snapshot that gives no `status` completes it."""
    saved = kit.store.rewrite(kit.store.add(status=PENDING), status=None)
    want = saved.model_copy(update={"status": COMPLETED})
    kit.store.expect_in_both_views(want, "The status did not default to completed")


@rule(cause="`state.session_id` is preferred, though it is only a fallback.")
def test_own_session_wins(kit: Bench) -> None:
    """A snapshot that has a `session_id` belongs to that session, whatever its state says."""
    draft = kit.store.draft(state=state(session_id=kit.fresh("chat")))
    if refusal(lambda: kit.store.put(draft)):
        kit.store.expect_absent(draft, "The save was refused, yet")
    else:
        kit.store.expect_in_both_views(draft, "Its own session_id did not win")
        expect_every_field(kit, draft)


@rule(cause="A missing session is stored as null, or given a default.", needs="session_required")
def test_session_is_required(kit: Bench) -> None:
    """A snapshot with neither `session_id` nor `state.session_id` is refused."""
    for content in kit.cases([state(1), None]):
        draft = kit.store.draft(session_id=None, state=content)
        require(refusal(partial(kit.store.put, draft)), "It was saved with no session.")
        found = unless_refused(partial(kit.store.get, id_of(draft)))
        require(found is None, "The save was refused, yet the snapshot can be read.")


@rule(cause="A field has no column, is overwritten by the store, or is skipped when it is None.")
def test_fields_are_kept(kit: Bench) -> None:
    """Every other field is kept as given, and can be changed or cleared by a rewrite. Times may
    come back in UTC and to the millisecond."""
    optional: dict[str, Any] = {
        "updated_at": at(5.25),
        "heartbeat_at": at(6.123456).astimezone(timezone(timedelta(hours=-3))),
        "finish_reason": "length",
        "error": {"status": "INTERNAL", "message": "boom", "details": {"codes": [1]}},
    }
    session_id = kit.fresh("chat")
    said = [message("hi"), message("hello", "model"), message("hi"), message("hi")]
    content = state({"a": 1}, session_id=session_id, messages=said, artifacts=[artifact("x")] * 2)
    saved = kit.store.add(
        session_id=session_id, created_at=at(1.5), status=PENDING, state=content, **optional
    )
    expect_every_field(kit, saved)
    for changes in (
        {"heartbeat_at": at(9)},
        {"heartbeat_at": at(2), "updated_at": at(-60)},
        dict.fromkeys(optional),
        {**optional, "status": FAILED},
    ):
        saved = kit.store.rewrite(saved, **changes)
        expect_every_field(kit, saved)
    if kit.offers("free_form"):
        expect_every_field(kit, kit.store.rewrite(saved, finish_reason="", error={}))
        expect_every_field(kit, kit.store.add(finish_reason="Its own reason " * 20))
    for status, year in zip(SnapshotStatus, cycle([1999, 2039]), strict=False):
        times = dict.fromkeys(["created_at", "updated_at", "heartbeat_at"], at(0).replace(year))
        kit.trace.restart()
        expect_every_field(kit, kit.store.add(None, status=status, **optional | times))
    drafts = st.fixed_dictionaries(
        {"created_at": _TIMES, "status": st.sampled_from(SnapshotStatus)},
        optional={"updated_at": _TIMES, "heartbeat_at": _TIMES, "finish_reason": st.just("stop")},
    )
    explore(kit, drafts, lambda fields: expect_every_field(kit, kit.store.add(None, **fields)))


@rule(
    cause="Only known fields are copied, they mix with the record's own, or a rewrite is merged.",
    needs="free_form",
)
def test_unknown_fields_survive(kit: Bench) -> None:
    """Unknown fields of a snapshot and of its state survive a round trip and a rewrite, which
    can also change or remove them."""
    content = state(1, futureField={"a": [1]})
    saved = kit.store.add(status=PENDING, state=content, traceId="t1", added_later=[{"b": None}])
    expect_every_field(kit, saved)
    expect_every_field(kit, kit.store.rewrite(saved, status=COMPLETED))
    known = {name: getattr(saved, name) for name in SessionSnapshot.model_fields}
    known |= {"status": COMPLETED, "state": state(1)}
    expect_every_field(kit, kit.store.put(kit.store.draft(None, **known, traceId="t2")))
    kit.trace.restart()
    like_the_records_own = ["id", "_id", "pk", "type", "version", "ttl"]
    expect_every_field(kit, kit.store.add(None, **dict.fromkeys(like_the_records_own, "mine")))


@rule(cause="A foreign key, or a diff against a parent that is taken to exist.")
def test_parent_need_not_exist(kit: Bench) -> None:
    """A snapshot may name a parent that the store does not hold, and keeps that name."""
    expect_every_field(kit, kit.store.turn(parent_id=kit.fresh("absent")))


@rule(cause="`if state` or `state or ...` treats an empty state as none, or the reverse.")
def test_no_state_is_not_empty_state(kit: Bench) -> None:
    """No state and an empty state stay distinct, in a first save, a child and a rewrite."""
    for content, how in kit.cases(product([None, state()], ["first", "child", "rewrite"])):
        if how == "rewrite":
            saved = kit.store.rewrite(kit.store.turn(), state=content)
        else:
            saved = kit.store.add(kit.store.turn() if how == "child" else None, state=content)
        got = expect(saved, kit.store.get(id_of(saved)), "The state has changed")
        if content is None:
            require(got.state is None, "No state came back as an empty one.")
        else:
            require(got.state is not None, "An empty state came back as None.")


@rule(cause="A method lacks the `context` keyword, or uses the context as part of a key.")
def test_context_is_accepted(kit: Bench) -> None:
    """Both methods take `context`. Unless a prefix function reads it, it changes nothing."""
    saved = kit.store.within({"request": 1}).add()
    kit.store.within({"request": 2}).expect_in_both_views(saved, "The context changed the result")


@rule(cause="A thread is started for each call, or `close()` does not stop a background thread.")
def test_no_thread_is_leaked(kit: Bench) -> None:
    """Calls leave no threads behind, and a closed store has none that keeps Python from exiting."""
    check_threads_end(kit, lambda: kit.store.get(id_of(kit.store.add())))
