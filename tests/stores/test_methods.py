"""The methods that reference stores have beyond what the kit certifies."""

import time
from datetime import UTC, datetime, timedelta, tzinfo

import pytest

from sessionstore import (
    ConflictError,
    FailedPreconditionError,
    InvalidArgumentError,
    SessionSnapshot,
    SessionState,
    SnapshotStatus,
)
from tests.stores.helpers import ids, put, say


def test_append_builds_a_chain(store):
    first = store.append("s", say("a", "b"))
    second = store.append("s", iter(say("c")))
    assert (first.parent_id, second.parent_id) == (None, first.snapshot_id)
    assert second == store.get_info(session_id="s")
    assert store.get_snapshot(snapshot_id=first.snapshot_id).state.messages == say("a", "b")
    assert store.get_messages("s") == say("a", "b", "c")
    assert store.get_messages("other") == []


@pytest.mark.parametrize(("last", "texts"), [(0, ""), (1, "c"), (3, "abc"), (9, "abc")])
def test_last(store, last, texts):
    store.append("s", say(*"abc"))
    assert store.get_messages("s", last=last) == say(*texts)
    assert store.get_snapshot(session_id="s", last=last).state.messages == say(*texts)


@pytest.mark.parametrize("last", [-1, 1.5, "2", True])
def test_a_bad_last_is_refused(store, last):
    with pytest.raises(InvalidArgumentError, match="last must be"):
        store.get_messages("s", last=last)


@pytest.mark.parametrize("status", ["pending", "aborting", "failed", "aborted"])
def test_a_turn_builds_on_the_nearest_completed_ancestor(store, status):
    put(store, "good", "a", custom={"n": 1})
    put(store, "bad", "a", "lost", parent_id="good", status=status)
    assert store.get_messages("s") == say("a")
    assert store.append("s", say("b")).parent_id == "good"
    state = store.get_snapshot(session_id="s").state
    assert (state.messages, state.custom) == (say("a", "b"), {"n": 1})


def test_a_turn_follows_a_latest_from_the_future(store):
    future = put(store, "f", "a", created_at=datetime(2999, 1, 1, tzinfo=UTC))
    assert store.append("s", say("b")).created_at > future.created_at
    assert put(store, "unrelated").snapshot_id == store.get_info(session_id="s").snapshot_id


def test_append_can_change_custom_and_be_conditional(store):
    first = store.append("s", [], update_custom=lambda old: {"was": old}, if_latest=None)
    with pytest.raises(ConflictError):
        store.append("s", say("no"), if_latest=None)
    store.append("s", say("a"), if_latest=first.snapshot_id, snapshot_id="mine")
    with pytest.raises(FailedPreconditionError, match="already exists"):
        store.append("t", say("a"), snapshot_id="mine")
    state = store.get_snapshot(snapshot_id="mine").state
    assert (state.messages, state.custom) == (say("a"), {"was": None})
    assert list(store.list_sessions()) == ["s"]


def test_update_session(store):
    def count(state):
        state.custom = (state.custom or 0) + 1
        return state

    store.update_session("s", count)
    info = store.update_session("s", count)
    assert store.update_session("s", lambda state: None) is None
    latest = store.get_snapshot(session_id="s")
    assert (latest.snapshot_id, latest.state.custom) == (info.snapshot_id, 2)


def test_a_fork_outlives_its_source(store):
    old = store.append("s", say("a" * 10_000))
    store.append("s", say("b"))
    store.fork(old.snapshot_id, "t")
    with pytest.raises(FailedPreconditionError, match="already exists"):
        store.fork(old.snapshot_id, "t")
    store.delete_session("s")
    store.sweep()
    state = store.get_snapshot(session_id="t").state
    assert (state.session_id, state.messages) == ("t", say("a" * 10_000))
    with pytest.raises(FailedPreconditionError, match="no snapshot"):
        store.fork(old.snapshot_id, "u")


def test_abort_and_heartbeat(store):
    put(store, "p", "a", status="pending")
    done = put(store, "d", session_id="t")
    assert store.heartbeat("p") is SnapshotStatus.PENDING
    assert store.abort("p") is store.heartbeat("p") is SnapshotStatus.ABORTED
    aborted = store.get_snapshot(snapshot_id="p")
    assert aborted.heartbeat_at and aborted.state.messages == say("a")
    assert store.abort("d") is SnapshotStatus.COMPLETED
    assert store.get_snapshot(snapshot_id="d") == done
    assert store.abort("absent") is store.heartbeat("absent") is None


def test_a_rewrite_inherits_and_may_not_move(store):
    before = put(store, "x", parent_id="p", status="pending")
    after = store.save_snapshot("x", lambda _: SessionSnapshot())
    assert (after.session_id, after.parent_id, after.created_at) == ("s", "p", before.created_at)
    for change in ({"parent_id": "q"}, {"session_id": "t"}, {"created_at": datetime.now(UTC)}):
        with pytest.raises(FailedPreconditionError, match=next(iter(change))):
            store.save_snapshot("x", lambda _, change=change: SessionSnapshot(**change))


def test_cycles_are_refused(store):
    put(store, "a", parent_id="c")
    put(store, "b", parent_id="a")
    for name, parent in (("c", "b"), ("d", "d")):
        with pytest.raises(InvalidArgumentError, match="cycle"):
            put(store, name, parent_id=parent)
    assert ids(store) == ["b", "a"]


def test_a_parent_that_arrives_late_is_not_the_latest(store):
    put(store, "child", parent_id="parent")
    put(store, "parent")
    assert store.get_info(session_id="s").snapshot_id == "child"


def test_a_mutator_that_declines_or_raises_saw_the_present(reopen):
    stale, other = reopen(), reopen()

    def insist(current):
        if current.state.custom != "new":
            raise AssertionError("stale")
        seen.append(current.state.custom)

    seen = []
    for mutator in (insist, lambda current: seen.append(current.state.custom)):
        seen.clear()
        put(stale, "x", custom="old")
        put(other, "x", custom="new")
        assert stale.save_snapshot("x", mutator) is None
        assert seen[-1] == "new"


def test_a_mutator_may_use_the_store(store):
    def mutator(_):
        return SessionSnapshot(session_id="s", state=SessionState(messages=store.get_messages("s")))

    store.append("s", say("a"))
    assert store.save_snapshot("copy", mutator).state.messages == say("a")


def test_prune(store):
    for name, parent in ("a-", "ba", "cb", "dc", "eb"):
        put(store, name, name, parent_id=parent.strip("-") or None)
    assert store.prune("s", 2, dry_run=True) == ["a"]
    assert len(ids(store)) == 5
    assert store.prune("s", 1) == ["a", "b", "c"]
    assert ids(store) == ["e", "d"]


def test_conditional_delete(store):
    put(store, "a")
    with pytest.raises(ConflictError):
        store.delete_session("s", if_latest="older")
    store.delete_session("s", if_latest="a")
    assert ids(store) == []


def test_tenants_and_sorted_sessions(reopen):
    store = reopen(prefix=lambda context: context["user"])
    names = ["b", "a" * 150 + "z", "a" * 150 + "b", "A", "a/%", "é"]
    for name in names:
        store.append(name, [], context={"user": "Ünï/code"})
    store.append("s", [], context={"user": "gone"})
    store.delete_session("s", context={"user": "gone"})
    assert list(store.list_tenants()) == ["Ünï/code"]
    with store.for_tenant("Ünï/code") as view:
        assert list(view.list_sessions()) == sorted(names)
    assert list(view.list_sessions(starts_with="a" * 150 + "z")) == ["a" * 150 + "z"]


def test_writes_clear_expired_sessions_away(reopen, monkeypatch):
    store = reopen(ttl=100)
    for number in range(8):
        store.append(f"old{number}", say("a"))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 200)
    for number in range(24):
        store.append(f"new{number}", say("a"))
    monkeypatch.undo()  # Whatever is still stored is alive again.
    assert list(store.list_sessions(starts_with="old")) == []


def test_only_a_new_snapshot_takes_a_ttl_off(reopen, monkeypatch):
    for name in "st":
        put(reopen(ttl=100), name, session_id=name, status="pending")
    plain = reopen()
    plain.abort("s")
    plain.append("t", say("a"))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 200)
    assert list(plain.list_sessions()) == ["t"]


def test_a_closed_store_says_so(store):
    store.close()
    store.close()
    with pytest.raises(FailedPreconditionError, match="closed"):
        store.get_messages("s")


@pytest.mark.parametrize("keep", [0, 50])
def test_an_id_in_use_is_refused_however_old(reopen, keep):
    store = reopen(max_persisted_chain_length=keep)
    for name in range(20):
        store.append("s", [], snapshot_id=str(name))
    for name in ("0", "19"):
        again = SessionSnapshot(snapshot_id=name, session_id="s", parent_id="19")
        with pytest.raises(FailedPreconditionError, match="already exists"):
            store.append("s", [], snapshot_id=name)
        with pytest.raises(FailedPreconditionError, match="already exists"):
            store.save_snapshot(None, lambda _, again=again: again)
    assert len(ids(store)) == 20


def test_a_named_turn_cannot_close_a_cycle(store):
    put(store, "b", parent_id="a")
    with pytest.raises(InvalidArgumentError, match="cycle"):
        store.append("s", [], snapshot_id="a")


@pytest.mark.parametrize("late", ["finished", "created"])
def test_a_chain_is_pruned_whichever_save_completes_it(reopen, late):
    store = reopen(max_persisted_chain_length=2)
    put(store, "a", status="pending" if late == "finished" else "completed")
    for name, parent in ("ba", "cb", "dc") if late == "finished" else ("cb", "dc", "ba"):
        put(store, name, parent_id=parent)
    if late == "finished":
        put(store, "a")
    assert ids(store) == ["d", "c"]


def test_a_rewrite_in_a_repeated_hour_keeps_its_time(store):
    class Fallback(tzinfo):
        def utcoffset(self, moment):
            return timedelta(hours=-4 - moment.fold)

    for _ in range(2):
        saved = put(store, "x", created_at=datetime(2025, 11, 2, 1, 30, tzinfo=Fallback()))
    assert saved.created_at.isoformat() == "2025-11-02T01:30:00-04:00"
