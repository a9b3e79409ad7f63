import asyncio
import inspect
import queue
import re
from contextvars import ContextVar

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sessionstore import (
    BaseStore,
    ConflictError,
    FailedPreconditionError,
    InMemorySessionStore,
    InvalidArgumentError,
    SessionSnapshot,
    SessionState,
)
from sessionstore.conversations import IsolatedSessionStore, key_from_claims

ANN, BOB = ({"claims": {"sub": name}} for name in ("ann@example.com", "bob@example.com"))


class Minimal:
    """A third party's store: two methods, with its own names for their parameters."""

    def __init__(self):
        self.rows = {}

    async def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        return self.rows.get(snapshot_id)

    async def save_snapshot(self, id_, fn, *, context=None):
        saved = fn(self.rows.get(id_))
        saved.snapshot_id = id_ or saved.snapshot_id or "minted-by-the-store"
        self.rows[saved.snapshot_id] = saved
        return saved

    async def append(self, session_id, messages, *, context=None):
        raise AssertionError("it would mint an unscoped id")

    def dump_everything(self):
        return self.rows


@pytest.fixture
def isolated():
    with InMemorySessionStore() as store:
        yield IsolatedSessionStore(store, key_from_claims())


def snapshot(**fields):
    return lambda _: SessionSnapshot(**{"session_id": "s", **fields})


texts = st.text("aA_-/:%\0é ", min_size=1, max_size=4)
keys = texts.filter(str.strip)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(keys, texts), min_size=2, max_size=5, unique=True))
@example([("a", "_b"), ("a_", "b"), ("A", "_b")])
def test_no_pair_of_key_and_id_reaches_another(pairs):
    store = IsolatedSessionStore(InMemorySessionStore(), lambda context: context["key"])
    for n, (key, id_) in enumerate(pairs):
        write = snapshot(session_id=id_, state=SessionState(custom=n))
        store.save_snapshot(id_, write, if_latest=None, context={"key": key})
    stored_ids = list(store.wrapped.list_sessions())
    for n, (key, id_) in enumerate(pairs):
        context = {"key": key}
        assert store.get_snapshot(snapshot_id=id_, context=context).state.custom == n
        assert store.get_snapshot(session_id=id_, context=context).state.custom == n
        assert set(store.list_sessions(context=context)) == {i for k, i in pairs[n:] if k == key}
        for stored in stored_ids:
            assert store.get_snapshot(snapshot_id=stored, context=context) is None
        store.delete_session(id_, context=context)


def test_callers_see_their_own_ids_everywhere(isolated):
    given_ = SessionSnapshot(parent_id="p", status="pending", state=SessionState(session_id="s"))
    seen = queue.Queue()
    seen.put(isolated.save_snapshot("a", lambda _: given_, context=ANN))
    isolated.save_snapshot("a", seen.put, context=ANN)
    with isolated.on_snapshot_state_change("a", seen.put, context=ANN):
        for found in [seen.get(timeout=10) for _ in range(3)]:
            ids = found.snapshot_id, found.session_id, found.parent_id, found.state.session_id
            assert ids == ("a", "s", "p", "s")
    assert (given_.parent_id, given_.state.session_id) == ("p", "s")
    assert [info.snapshot_id for info in isolated.list_snapshots("s", context=ANN)] == ["a"]
    with pytest.raises(FailedPreconditionError) as refusal:
        isolated.save_snapshot("a", snapshot(session_id="t"), context=ANN)
    (stored,) = isolated.wrapped.list_sessions()
    assert re.fullmatch("[a-z2-7]{24}_s", stored)
    assert "'a'" in str(refusal.value)
    assert stored[:24] not in str(refusal.value)


def test_minted_ids_are_scoped(isolated):
    made = [
        isolated.save_snapshot(None, snapshot(), context=ANN),
        first := isolated.append("s", [{"n": 1}], context=ANN),
        isolated.update_session("s", lambda state: state, context=ANN),
        isolated.fork(first.snapshot_id, "copy", context=ANN),
    ]
    for info in made:
        assert isolated.get_info(snapshot_id=info.snapshot_id, context=ANN).created_at
        assert isolated.get_info(snapshot_id=info.snapshot_id, context=BOB) is None
    with pytest.raises(ConflictError):
        isolated.append("s", [{}], if_latest=first.snapshot_id, context=ANN)
    isolated.append("s", [{}], if_latest=made[2].snapshot_id, context=ANN)
    assert first.snapshot_id in isolated.prune("s", 1, context=ANN)


def test_another_caller_changes_nothing(isolated):
    isolated.save_snapshot("a", snapshot(status="pending"), context=ANN)
    assert isolated.abort("a", context=BOB) is None
    assert isolated.heartbeat("a", context=BOB) is None
    with pytest.raises((FailedPreconditionError, InvalidArgumentError)):
        isolated.fork("a", "stolen", context=BOB)
    isolated.delete_session("s", context=BOB)
    assert isolated.get_snapshot(session_id="s", context=ANN).status == "pending"


def test_every_per_session_method_of_ours_is_offered(isolated):
    public = {name for name in dir(BaseStore) if not name.startswith("_")}
    spanning = {"check", "create_schema", "describe_schema", "for_tenant", "list_tenants", "sweep"}
    spanning |= {"list_strays"}
    assert {name for name in public if not hasattr(isolated, name)} == spanning


def test_the_async_twin_with_a_context_variable():
    caller = ContextVar("caller")
    store = IsolatedSessionStore(InMemorySessionStore(), caller).aio

    async def act(name):
        caller.set(name)
        await store.append(name, [{"by": name}])
        await store.save_snapshot("a", snapshot(status="pending"))
        statuses = []
        async for seen in store.watch("a"):
            statuses.append((seen.snapshot_id, seen.status))
            await store.abort("a")
        assert statuses == [("a", "pending"), ("a", "aborted")]
        assert await store.run(store.sync.get_messages, name) == [{"by": name}]
        return [session async for session in store.list_sessions()]

    async def both():
        return await asyncio.gather(act("ann"), act("bob"))

    assert asyncio.run(both()) == [["ann", "s"], ["bob", "s"]]
    with pytest.raises(FailedPreconditionError, match="no isolation key"):
        store.list_sessions()


def test_an_async_callback_is_still_one(isolated):
    async def main():
        seen = asyncio.Queue()
        saved = isolated.append("s", [{}], context=ANN).snapshot_id
        with pytest.raises(InvalidArgumentError, match="async callback"):
            isolated.on_snapshot_state_change(saved, seen.put, context=ANN)
        with await isolated.aio.on_snapshot_state_change(saved, seen.put, context=ANN):
            assert (await asyncio.wait_for(seen.get(), 60)).snapshot_id == saved

    asyncio.run(main())


def test_it_is_the_kind_of_context_manager_that_the_store_is():
    async def use_async():
        async with IsolatedSessionStore(InMemorySessionStore().aio, key_from_claims()) as store:
            assert await store.get_messages("s", context=ANN) == []
        return store.sync

    with IsolatedSessionStore(InMemorySessionStore(), key_from_claims()) as store:
        assert isinstance(store, IsolatedSessionStore)
        assert not hasattr(store, "__aenter__")
    for closed in (store, asyncio.run(use_async())):
        with pytest.raises(FailedPreconditionError, match="closed"):
            closed.get_messages("s", context=ANN)
    assert not hasattr(IsolatedSessionStore(Minimal(), key_from_claims()), "__enter__")


def test_a_third_partys_store_gains_and_leaks_nothing():
    store = IsolatedSessionStore(Minimal(), key_from_claims())
    for name in ("append", "dump_everything", "list_sessions", "on_snapshot_state_change", "aio"):
        assert not hasattr(store, name)
    assert "if_latest" not in inspect.signature(store.save_snapshot).parameters
    assert inspect.iscoroutinefunction(store.get_snapshot)
    saved = asyncio.run(store.save_snapshot(None, snapshot(), context=ANN))
    assert asyncio.run(store.get_snapshot(snapshot_id=saved.snapshot_id, context=ANN)) == saved
    assert asyncio.run(store.get_snapshot(snapshot_id=saved.snapshot_id, context=BOB)) is None
    assert "ann@" not in repr((store, store.wrapped.rows))
    with pytest.raises(InvalidArgumentError):
        asyncio.run(store.save_snapshot("", snapshot(), context=ANN))
    with pytest.raises(TypeError, match="cannot isolate"):
        asyncio.run(store.get_snapshot(any_id="x", context=ANN))


@pytest.mark.parametrize(
    "context", [None, {}, {"sub": "ann"}, {"claims": "ann"}, {"claims": {"sub": " "}}]
)
def test_no_key_is_refused(isolated, context):
    with pytest.raises(FailedPreconditionError, match="no isolation key"):
        isolated.append("s", [{}], context=context)
    assert list(isolated.wrapped.list_sessions()) == []


def test_several_claims_make_one_key():
    provide = key_from_claims("tid", "oid", source="auth")
    pairs = [("a", "b,c"), ("a,b", "c"), ("a", None)]
    first, second, third = (provide({"auth": {"tid": t, "oid": o}}) for t, o in pairs)
    assert first != second
    assert third is None
