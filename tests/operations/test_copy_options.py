"""Copying between stores that have options."""

import time
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from sessionstore import SessionState, open_store
from sessionstore.core.cursor import Cursor
from sessionstore.operations import copy_sessions
from tests.operations.data import exported, put


@pytest.fixture(params=["file://", "sqlite:///"])
def make(request, tmp_path):
    """`make(name, **options)` opens the store of that name."""
    return lambda name, **options: open_store(f"{request.param}{tmp_path}/{name}", **options)


@pytest.fixture
def clock(monkeypatch):
    clock, start = SimpleNamespace(now=0), time.time()
    monkeypatch.setattr(time, "time", lambda: start + clock.now)
    return clock


def assert_expires_at(moment, store, clock):
    for clock.now, left in ((moment - 1, ["s"]), (moment + 1, [])):
        assert list(store.list_sessions()) == left


@pytest.mark.parametrize("own_ttl", [None, 10, 5000])
def test_a_copy_expires_with_its_source(make, clock, own_ttl):
    source, target = make("a", ttl=100), make("b", ttl=own_ttl)
    for _ in range(3):
        source.append("s", [{}])
    copy_sessions(source, target)
    assert_expires_at(100, target, clock)


def test_a_copy_that_was_stopped_expires_too(make, clock, monkeypatch):
    source, target = make("a", ttl=100), make("b")
    source.append("s", [{}])
    monkeypatch.setattr(Cursor, "renew", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        copy_sessions(source, target)
    assert_expires_at(100, target, clock)


@pytest.mark.parametrize("change", ["append", "keep alive", "rewrite"])
def test_a_second_copy_brings_a_later_expiry(make, clock, change):
    source, target = make("a", ttl=100, max_persisted_chain_length=1), make("b")
    put(source, "s", "x")
    copy_sessions(source, target)
    clock.now = 50
    if change == "append":
        source.append("s", [{}])
    else:
        put(source, "s", "x", finish_reason="other" if change == "rewrite" else None)
    copy_sessions(source, target)
    assert_expires_at(150, target, clock)


def test_an_old_backup_does_not_shorten_a_sessions_life(make, clock):
    live, backup = make("a", ttl=100), make("b")
    put(live, "s", "x")
    copy_sessions(live, backup)
    clock.now = 50
    put(live, "s", "x")
    copy_sessions(backup, live)
    assert_expires_at(150, live, clock)


def test_a_session_that_would_last_for_ever_still_does(make, clock):
    source, target = make("a", ttl=100), make("b")
    for store in (source, target):
        put(store, "s", "x")
    put(source, "s", "y", "x", 1)
    assert copy_sessions(source, target).snapshots == 1
    clock.now = 1000
    assert list(target.list_sessions()) == ["s"]


class Narrow(BaseModel):
    limit: int | None = 5


def test_a_state_type_changes_nothing_that_is_moved(make):
    for name, custom in (("a", {"limit": None, "other": 2}), ("b", {"limit": 1})):
        put(make(name), "s", "x", state=SessionState(custom=custom))
    put(make("a"), "s", "y", "x", 1, state=SessionState(custom={"other": 3}))
    source, target = make("a", state_type=Narrow), make("b", state_type=Narrow)
    assert copy_sessions(source, target, overwrite=True).snapshots == 2
    assert copy_sessions(source, target).unchanged == 2
    assert exported(target) == exported(make("b")) == exported(make("a"))


def test_branches_move_between_stores_that_reject_them(make):
    source, target = (make(name, reject_branching_sessions=True) for name in "ab")
    put(source, "s", "root")
    for at, leaf in enumerate("xyz", 1):
        put(source, "s", leaf, "root", at)
    assert copy_sessions(source, target).problems == []
    assert exported(make("b")) == exported(make("a"))


def test_stores_with_a_prefix_function_are_copied_whole(make):
    source, target = (make(name, prefix=lambda context: context["team"]) for name in "ab")
    source.append("s", [{}], context={"team": "acme"})
    copy_sessions(source, target, all_tenants=True)
    assert target.get_messages("s", context={"team": "acme"}) == [{}]


def test_what_the_target_has_pruned_is_not_copied_again(make):
    source, target = make("a"), make("b", max_persisted_chain_length=2)
    for _ in range(5):
        source.append("s", [{}])
    copy_sessions(source, target)
    again = copy_sessions(source, target)
    assert (again.snapshots, again.unchanged, len(list(target.list_snapshots("s")))) == (0, 5, 2)
