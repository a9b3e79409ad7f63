"""The saver, called directly."""

import asyncio
import importlib
import operator
import pickle
import random
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.serde.types import ERROR

from sessionstore import (
    CorruptDataError,
    InMemorySessionStore,
    InvalidArgumentError,
    IsolatedSessionStore,
    LimitExceededError,
    MissingExtraError,
    SessionStoreError,
    open_store,
)
from sessionstore.integrations.langgraph import LangGraphSaver, threads
from sessionstore.integrations.langgraph.splices import Splice, join, splice
from tests.integrations.langgraph_writer import TASKS, WRITERS, value_of

LONG = [f"item {n}" for n in range(200)]


def at(thread_id="t", checkpoint_id=None, **more):
    return {"configurable": {"thread_id": thread_id, "checkpoint_id": checkpoint_id, **more}}


def put(saver, config, checkpoint_id, **values):
    versions = dict.fromkeys(values, checkpoint_id)
    checkpoint = empty_checkpoint()
    checkpoint.update(id=checkpoint_id, channel_values=values, channel_versions=versions)
    return saver.put(config, checkpoint, {}, versions)


def values(saver, config):
    return saver.get_tuple(config).checkpoint["channel_values"]


@pytest.fixture
def store():
    with InMemorySessionStore() as store:
        yield store


@pytest.fixture
def saver(store):
    return LangGraphSaver(store)


def test_conformance(store_url):
    @checkpointer_test(name="LangGraphSaver")
    async def factory():
        with open_store(store_url, prefix=uuid.uuid4().hex) as store:
            yield LangGraphSaver(store)

    results = asyncio.run(validate(factory)).results.values()
    assert [failure for result in results for failure in result.failures] == []
    assert all(result.detected for result in results)
    assert sum(result.tests_passed for result in results) >= 81


def test_concurrent_writes_before_their_checkpoint_are_all_kept(store_url, fresh_id, run_script):
    def write(name):
        run_script("tests.integrations.langgraph_writer", store_url, fresh_id, name)

    names = [f"writer{n}" for n in range(WRITERS)]
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, names))
    with open_store(store_url) as store:
        saver = LangGraphSaver(store)
        assert saver.get_tuple(at(fresh_id)) is None
        put(saver, at(fresh_id), "1")
        kept = saver.get_tuple(at(fresh_id)).pending_writes
    tasks = sorted(f"{name}-{n}" for name in names for n in range(TASKS))
    assert kept == [(task, "out", value_of(task)) for task in tasks]


def test_the_first_write_wins_but_for_special_channels(saver):
    config = put(saver, at(), "1")
    for value in ("first", "second"):
        saver.put_writes(config, [("out", value), (ERROR, value)], "a", "~2")
    saver.put_writes(config, [("out", "earlier path")], "b", "~1")
    assert saver.get_tuple(config).pending_writes == [
        ("b", "out", "earlier path"),
        ("a", ERROR, "second"),
        ("a", "out", "first"),
    ]


@pytest.mark.parametrize("behind", [1, 2, 3, 70])
def test_a_saver_sees_what_another_wrote(store, saver, behind):
    other = LangGraphSaver(store)
    config = put(saver, at(), "000", items=LONG)
    for n in range(1, behind + 1):
        config = put(other, config, f"{n:03}", items=[*LONG, n])
    assert values(saver, at()) == {"items": [*LONG, behind]}
    other.delete_thread("t")
    assert saver.get_tuple(at()) is None


@pytest.mark.parametrize("erase", ["keep_latest", "delete"])
def test_a_put_does_not_build_on_what_another_saver_erased(store, saver, erase):
    first = put(saver, at(), "1", items=LONG)
    put(saver, first, "2", items=[])
    LangGraphSaver(store).prune(["t"], strategy=erase)
    assert "item 7" not in str(
        [store.get_snapshot(snapshot_id=s.snapshot_id) for s in store.list_snapshots("langgraph:t")]
    )
    put(saver, first, "3", items=[*LONG, "new"])
    assert values(LangGraphSaver(store), at()) == {"items": [*LONG, "new"]}


def test_a_put_lands_though_it_loses_every_race(store, saver):
    config, rival = put(saver, at(), "1", items=LONG), LangGraphSaver(store)

    class Interrupted:
        def model_dump(self):
            rival.put_writes(config, [("out", 1)], uuid.uuid4().hex)
            return {}

    put(saver, config, "2", items=[*LONG, "new"], other=Interrupted())
    assert values(rival, at())["items"] == [*LONG, "new"]


def write_behind_a_slow_commit(saver, monkeypatch, writes):
    """Hold one commit up until all `writes` wait for it. Give their outcomes, and the commits."""
    store, commits, queued = saver.store, [], threading.Semaphore(0)
    append, turn = store.append, threading.Lock()

    class Announcing:
        def __enter__(self):
            queued.release()
            turn.acquire()

        def __exit__(self, *_):
            turn.release()

    with saver._replicas.hold("langgraph:t") as slot:
        slot.lock = Announcing()
    monkeypatch.setattr(store, "append", lambda *a, **k: commits.append(a) or append(*a, **k))
    with ThreadPoolExecutor(len(writes)) as pool, turn:
        futures = [
            pool.submit(saver.put_writes, config, [("out", value)], f"task{n}")
            for n, (config, value) in enumerate(writes)
        ]
        assert all(queued.acquire(timeout=60) for _ in writes)
    return [future.exception() for future in futures], commits


def pending(store, config):
    return [value for _, _, value in LangGraphSaver(store).get_tuple(config).pending_writes]


def test_writes_that_wait_together_share_a_commit(store, saver, monkeypatch):
    config = put(saver, at(), "1", out=LONG)
    wanted = [[*LONG, n] for n in range(5)]
    errors, commits = write_behind_a_slow_commit(saver, monkeypatch, [(config, v) for v in wanted])
    assert (errors, len(commits)) == ([None] * 5, 1)
    assert pending(store, config) == wanted


def test_a_write_that_is_too_big_fails_alone(monkeypatch):
    with InMemorySessionStore(max_snapshot_size=50_000) as store:
        saver = LangGraphSaver(store)
        config = put(saver, at(), "1")
        writes = [(config, value) for value in (1, random.randbytes(60_000), 2)]
        errors, _ = write_behind_a_slow_commit(saver, monkeypatch, writes)
        assert list(map(type, errors)) == [type(None), LimitExceededError, type(None)]
        assert pending(store, config) == [1, 2]


@pytest.mark.parametrize("by", ["isolation", "prefix"])
def test_tenants_never_share_a_commit(monkeypatch, by):
    user = operator.itemgetter("user")
    with InMemorySessionStore(prefix=user if by == "prefix" else "all") as plain:
        store = plain if by == "prefix" else IsolatedSessionStore(plain, user)
        saver, users = LangGraphSaver(store), ["ann", "bob"]
        for name in users:
            put(saver, at(user=name), "1")
        write_behind_a_slow_commit(saver, monkeypatch, [(at("t", "1", user=u), u) for u in users])
        assert [pending(store, at(user=name)) for name in users] == [["ann"], ["bob"]]


def test_values_are_never_aliased(saver):
    items, raw = [{"text": text} for text in LONG], bytearray(b"abc")
    first = put(saver, at(), "1", items=items, raw=raw)
    items[100]["text"], raw[0] = "edited in place", 0
    second = put(saver, first, "2", items=items)
    values(saver, second)["items"].clear()
    assert values(saver, first) == {"items": [{"text": text} for text in LONG], "raw": b"abc"}
    assert values(saver, second) == {"items": items}


def test_any_thread_id_and_namespace(store, saver):
    names = ["", "a", "A", "a ", "a:b", "a|b", "../a", "%", "\0", "\ud800", "é", "x" * 5000]
    for n, name in enumerate(names):
        put(saver, at(name, checkpoint_ns=name), "1", n=n)
        put(saver, at("shared", checkpoint_ns=name), "1", n=n)
    cold = LangGraphSaver(store)
    for n, name in enumerate(names):
        assert values(cold, at(name, checkpoint_ns=name)) == {"n": n}
        assert values(cold, at("shared", checkpoint_ns=name)) == {"n": n}
    store.append("not a thread", [{"role": "user"}])
    listed = {found.config["configurable"]["thread_id"] for found in cold.list(None)}
    assert listed == {*names, "shared"}


@pytest.mark.parametrize("thread_id", [0, uuid.UUID(int=1)])
def test_a_thread_id_is_taken_as_text(saver, thread_id):
    put(saver, at(thread_id), "1", n=1)
    assert values(saver, at(str(thread_id))) == {"n": 1}


def test_a_serde_of_ones_own(store):
    class Pickles:
        dumps, loads = staticmethod(pickle.dumps), staticmethod(pickle.loads)

    saver = LangGraphSaver(store, serde=Pickles())
    put(saver, put(saver, at(), "1", items=LONG), "2", items=[*LONG, 1j])
    assert values(LangGraphSaver(store, serde=Pickles()), at()) == {"items": [*LONG, 1j]}


def test_tenants_with_one_thread_id_never_meet(store):
    saver = LangGraphSaver(IsolatedSessionStore(store, lambda context: (context or {}).get("user")))
    put(saver, at(user="ann"), "1", items=LONG, small="ann's")
    unchanged = saver.get_tuple(at(user="ann")).checkpoint
    unchanged.update(id="2", channel_values={"items": ["bob's"] * 200, "small": "bob's"})
    saver.put(at("t", "1", user="bob"), unchanged, {}, {})
    assert values(saver, at(user="bob")) == unchanged["channel_values"]
    saver.prune(["t"], strategy="delete", context={"user": "bob"})
    assert saver.get_tuple(at(user="bob")) is None
    assert values(saver, at(user="ann")) == {"items": LONG, "small": "ann's"}
    with pytest.raises(SessionStoreError):
        saver.get_tuple(at())


@pytest.mark.parametrize("roll_over_size", [50_000, threads.ROLL_OVER_SIZE])
def test_a_history_may_outgrow_the_stores_limit(monkeypatch, roll_over_size):
    monkeypatch.setattr(threads, "ROLL_OVER_SIZE", roll_over_size)
    blobs = [random.randbytes(10_000) for _ in range(40)]
    with InMemorySessionStore(max_snapshot_size=150_000) as store:
        saver, config = LangGraphSaver(store, cache_size=0), at()
        saver.put_writes(at("t", "39"), [("out", "early")], "task")
        for n, blob in enumerate(blobs):
            config = put(saver, config, f"{n:02}", blob=blob)
        cold = LangGraphSaver(store)
        assert cold.get_tuple(at()).pending_writes == [("task", "out", "early")]
        assert values(cold, at("t", "03")) == {"blob": blobs[3]}
        assert [t.checkpoint["channel_values"]["blob"] for t in cold.list(at())] == blobs[::-1]
        with pytest.raises(LimitExceededError):
            put(saver, config, "40", blob=random.randbytes(200_000))
        assert values(cold, at()) == {"blob": blobs[-1]}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda saver: saver.get_tuple({"configurable": {}}), "thread_id"),
        (lambda saver: saver.put_writes(at(), [("out", 1)], "task"), "checkpoint_id"),
        (lambda saver: saver.prune(["t"], strategy="all"), "strategy"),
        (lambda saver: saver.prune("thread", strategy="delete"), "not one string"),
    ],
)
def test_bad_input_is_named(saver, call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call(saver)


def test_a_foreign_message_is_reported(store, saver):
    store.append("langgraph:t", [{"role": "user"}])
    with pytest.raises(CorruptDataError, match="no saver wrote"):
        saver.get_tuple(at())


@pytest.mark.parametrize("alphabet", [b"ab", bytes(range(256))], ids=["repetitive", "random"])
def test_any_chain_of_edits_is_rebuilt(alphabet):
    rng = random.Random(0)
    versions = [bytes(rng.choices(alphabet, k=4000))]
    splices = {0: Splice("c", versions[0])}
    for n in range(1, 400):
        base = rng.randrange(max(n - 3, 0), n)
        new = bytearray(versions[base])
        for _ in range(rng.randrange(3)):
            start = rng.choice([0, len(new), rng.randrange(len(new) + 1)])
            new[start : start + rng.randrange(200)] = rng.choices(alphabet, k=rng.randrange(200))
        versions.append(bytes(new))
        splices[n] = splice("c", versions[n], base, versions[base])
    assert [join(splices, n) for n in splices] == versions
    assert sum(len(s.head) + len(s.tail) for s in splices.values()) < sum(map(len, versions)) / 3


def test_importing_without_langgraph_names_the_extra(monkeypatch):
    package = "sessionstore.integrations.langgraph"
    for name in [name for name in sys.modules if name.startswith(package)]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "langgraph.checkpoint.base", None)
    with pytest.raises(MissingExtraError, match="'langgraph' extra"):
        importlib.import_module(package)


def test_a_file_store_holds_a_thread(tmp_path):
    with open_store(tmp_path.as_uri(), max_persisted_chain_length=1) as store:
        saver, raw = LangGraphSaver(store), bytes(range(256)) * 3
        put(saver, put(saver, at(), "1", raw=raw), "2", raw=raw + b"more")
        assert values(LangGraphSaver(store), at("t", "1")) == {"raw": raw}
        assert values(LangGraphSaver(store), at()) == {"raw": raw + b"more"}


def test_only_recent_threads_stay_in_memory_with_the_last_and_those_in_use():
    replicas = threads.Replicas(100_000)

    def use(name, size=0):
        with replicas.hold(name) as slot:
            slot.replica.size += size
            return slot.replica.size

    with replicas.hold("in use") as held:
        for n in range(10):
            use(str(n), 30_000)
        assert replicas._slots["in use"] is held
    assert [use(str(n)) for n in (9, 8, 7, 6, 0)] == [30_000, 30_000, 30_000, 0, 0]
    assert use("huge", 10**6) == use("huge") == 10**6
    assert (use("9"), use("huge")) == (30_000, 0)
    assert (use("large", 80_000), use("tiny"), use("large")) == (80_000, 0, 80_000)
