"""A reply that is lost after the write landed neither doubles the write nor loses it."""

import random

import pytest

from sessionstore import SessionSnapshot, SessionState

from .support import SERVED, assert_one_chain, on, texts, turn

pytestmark = on(*SERVED)

LARGE = random.Random(0).randbytes(50_000).hex()


def lose_each_reply(proxy, prepare, act, has_landed):
    """Run an operation once for each of its round trips, losing that one's reply.

    Each run has a session of its own, and their ids are returned. `has_landed` is asked while the
    client still waits for the reply. A new connection may take more round trips than a warm one,
    so this starts over until it has seen a write land.
    """
    landed, skip = {}, 0
    for run in range(100):
        session_id = f"session-{run}"
        prepare(session_id)
        fired = proxy.drop_reply(
            skip, meanwhile=lambda key=session_id: landed.update({key: has_landed(key)})
        )
        act(session_id)
        proxy.heal()
        if not fired.is_set() and any(landed.values()):
            return list(landed)
        skip = skip + 1 if fired.is_set() else 0
    raise AssertionError("no reply was lost after its write had landed")


@pytest.mark.parametrize("text", ["small", LARGE], ids=["small", "large"])
def test_an_append_lands_once_though_a_rival_builds_on_it(backend, proxy, text):
    store, rival = backend.open(proxy.url), backend.open()

    def interfere(session_id):
        landed = text in texts(rival, session_id)
        rival.append(session_id, turn("rival"))
        return landed

    sessions = lose_each_reply(
        proxy,
        prepare=lambda session_id: store.append(session_id, turn("first")),
        act=lambda session_id: store.append(session_id, turn(text)),
        has_landed=interfere,
    )

    for session_id in sessions:
        assert sorted(texts(rival, session_id)) == sorted(["first", text, "rival"])
        assert_one_chain(rival, session_id, 3)


def test_a_first_save_is_no_conflict_with_itself(backend, proxy):
    store, reader = backend.open(proxy.url), backend.open()

    def create(session_id):
        snapshot = SessionSnapshot(session_id=session_id, state=SessionState(messages=turn("only")))
        assert store.save_snapshot(None, lambda _: snapshot, if_latest=None) is not None

    sessions = lose_each_reply(
        proxy,
        prepare=store.get_messages,
        act=create,
        has_landed=lambda session_id: bool(texts(reader, session_id)),
    )

    for session_id in sessions:
        (info,) = reader.list_snapshots(session_id)
        assert reader.get_snapshot(snapshot_id=info.snapshot_id).state.messages == turn("only")


def test_a_rewrite_is_applied_once(backend, proxy):
    store, reader = backend.open(proxy.url), backend.open()

    def count(name):
        def add_one(snapshot):
            snapshot = snapshot or SessionSnapshot(session_id=name, state=SessionState(custom=0))
            snapshot.state.custom += 1
            return snapshot

        store.save_snapshot(name, add_one)

    def counted(name):
        return reader.get_snapshot(snapshot_id=name).state.custom

    names = lose_each_reply(proxy, count, count, has_landed=lambda name: counted(name) == 2)

    assert {counted(name) for name in names} == {2}
