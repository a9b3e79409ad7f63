"""The engine's costs and its reading of damaged or odd data, counted at the driver."""

import json
import random
import tracemalloc

import pytest

from sessionstore import (
    CorruptDataError,
    EngineStore,
    FailedPreconditionError,
    SessionSnapshot,
    SessionState,
    UnavailableError,
)
from sessionstore.backends.memory import MemoryDriver
from sessionstore.engine import codec, tree
from sessionstore.engine.driver import Delete, Expect, Put
from tests.stores.helpers import ids, put, say


class Counting(MemoryDriver):
    def __init__(self):
        super().__init__()
        self.calls, self.written, self.down = [], 0, False

    def read(self, keys):
        self.calls.append("read")
        if self.down:
            raise UnavailableError("down")
        return super().read(keys)

    def write(self, ops):
        self.calls.append("write")
        self.written += sum(len(getattr(op, "data", "")) for op in ops)
        return super().write(ops)

    def cost(self, call):
        self.calls, self.written = [], 0
        call()
        return self.calls

    def records(self):
        keys = list(self.survey(""))
        return dict(zip(keys, super().read(keys), strict=True))

    def size(self):
        return sum(len(record.data) for record in self.records().values())


@pytest.fixture
def driver():
    return Counting()


@pytest.fixture
def noise():
    source = random.Random(0)
    return lambda size: source.randbytes(size // 2).hex()


def test_round_trips(driver, noise):
    store = EngineStore(driver)
    for _ in range(700):
        store.append("s", say(noise(600), noise(600)))
    assert driver.cost(lambda: store.get_messages("s")) == ["read"]
    assert driver.cost(lambda: store.append("s", say("a"))) == ["write"]
    assert driver.cost(lambda: put(store, None, "a")) == ["write"]
    assert driver.cost(lambda: put(store, "p", status="pending")) == ["read", "write"]
    assert driver.cost(lambda: store.heartbeat("p")) == ["write"]
    store = EngineStore(driver)
    for _ in range(700):
        store.append("t", say(noise(600), noise(600)))
    assert driver.cost(lambda: EngineStore(driver).get_messages("t")) == ["read"] * 3
    assert driver.cost(lambda: EngineStore(driver).get_messages("t", last=20)) == ["read"] * 2
    assert driver.cost(lambda: EngineStore(driver).append("t", say("a"))) == ["read", "write"]


EDITS = {
    "append": lambda state, new: state.messages.extend(say(new)),
    "trim the front": lambda state, new: setattr(state, "messages", state.messages[1:] + say(new)),
    "change the first": lambda state, new: state.messages.__setitem__(0, say(new)[0]),
    "change the first and append": lambda state, new: setattr(
        state, "messages", say(new[:200]) + state.messages[1:] + say(new[200:])
    ),
    "add an artifact": lambda state, new: state.artifacts.append({"text": new}),
    "change one key": lambda state, new: state.custom.update(small=new),
}


@pytest.mark.parametrize("edit", EDITS)
def test_what_is_unchanged_is_stored_once(driver, noise, edit):
    store = EngineStore(driver)
    state = SessionState(
        messages=say(*(noise(400) for _ in range(50))),
        custom={"large": noise(50_000)},
        artifacts=[{"text": noise(50_000)}],
    )
    store.update_session("s", lambda _: state)
    before, history = driver.size(), {}
    for _ in range(300):
        EDITS[edit](state, noise(400))
        history[store.update_session("s", lambda _: state).snapshot_id] = state.model_dump_json()
    assert driver.size() - before < 300 * 800
    cold = EngineStore(driver)
    for snapshot_id, expected in history.items():
        assert cold.get_snapshot(snapshot_id=snapshot_id).state.model_dump_json() == expected


def test_a_heartbeat_writes_no_state(driver, noise):
    store = EngineStore(driver)
    put(store, "p", noise(500_000), status="pending", error={"trace": noise(100_000)})
    driver.cost(lambda: store.save_snapshot("p", lambda old: old))
    assert driver.written < 1000


@pytest.mark.parametrize("options", [{"max_persisted_chain_length": 3}, {}])
def test_pruned_and_rewritten_content_goes_without_a_sweep(driver, noise, options):
    store = EngineStore(driver, **options)
    for _ in range(300):
        if options:
            store.update_session("s", lambda _: SessionState(custom=noise(20_000)))
        else:
            put(store, "x", custom=noise(20_000))
    assert driver.size() < 60_000
    assert len(driver.records()) < 30


def test_sweep_erases_text_that_no_snapshot_holds(driver, noise):
    store = EngineStore(driver)
    padding = [noise(4000) for _ in range(2)]
    put(store, "x", "a secret", *padding)
    put(store, "x", *padding)
    store.sweep()
    for key, record in driver.records().items():
        if key.partition.startswith("s."):
            payload = codec.unframe(key, record.data)
            assert b"a secret" not in codec.decompress(payload.removeprefix(b"z"))
    assert EngineStore(driver).get_messages("s") == say(*padding)


def test_records_stay_within_their_bounds(driver, noise):
    store, session = EngineStore(driver, shard_size=5000), noise(16_384)
    names = [noise(16_384) for _ in range(25)]
    for parent, name in zip([None, *names], names, strict=False):
        put(store, name, noise(20_000), session_id=session, parent_id=parent)
    for key, record in driver.records().items():
        assert len(record.data) <= (5000 if key.name.startswith("o") else 64 * 1024)
    assert ids(EngineStore(driver), session) == names[::-1]
    assert store.sweep() == 0


def test_deep_trees(driver, monkeypatch, noise):
    monkeypatch.setattr(tree, "_LEAVES_A_DIRECTORY", 2)
    monkeypatch.setattr(tree, "_DIRECTORIES_A_DIRECTORY", 3)
    monkeypatch.setattr(tree, "_UNFOLDED", 1)
    store, texts = EngineStore(driver, shard_size=100), [noise(90) for _ in range(260)]
    infos = [store.append("s", say(text)) for text in texts]
    put(store, infos[5].snapshot_id, "rewritten")
    cold = EngineStore(driver)
    for count, info in enumerate(infos, 1):
        messages = cold.get_snapshot(snapshot_id=info.snapshot_id).state.messages
        assert messages == (say("rewritten") if count == 6 else say(*texts[:count]))
    store.update_session("s", lambda state: SessionState(messages=state.messages[100:200:7]))
    store.prune("s", 1)
    assert store.sweep() == 0
    assert EngineStore(driver).get_messages("s") == say(*texts[100:200:7])
    assert len(driver.records()) < 80


def test_any_damaged_record_is_found_and_harms_no_other_session(driver, noise):
    writer = EngineStore(driver, shard_size=2000)
    writer.append("other", say("fine"))
    theirs = set(driver.records())
    names = [writer.append("s", say(noise(900))).snapshot_id for _ in range(20)]
    for key, record in driver.records().items():
        if key in theirs:
            continue
        flipped = [
            Put(key, bytes(b ^ (at == place) for at, b in enumerate(record.data)), None, 1)
            for place in (0, 2, len(record.data) - 1)
        ]
        for damage in (*flipped, Delete(key)):
            driver.write([damage._replace(expect=Expect.ANYTHING)])
            store, count = EngineStore(driver), len(driver.records())
            assert [health.session_id for health in store.check() if health.problems] == ["s"]
            assert store.get_messages("other") == say("fine")
            if key.partition.startswith("s."):
                with pytest.raises(CorruptDataError):
                    store.get_messages("s")
                    store.list_snapshots("s")
            store.sweep()
            assert len(driver.records()) == count
            driver.write([Put(key, record.data, Expect.ANYTHING, record.stamp)])
    assert ids(EngineStore(driver)) == names[::-1]


@pytest.mark.parametrize("lost", [True, False])
def test_a_session_with_a_damaged_root_can_be_deleted(driver, noise, lost):
    put(EngineStore(driver), "x", noise(20_000))
    [root] = [key for key in driver.records() if key.name == "root"]
    driver.write([Delete(root) if lost else Put(root, b"junk", Expect.ANYTHING, 1)])
    store = EngineStore(driver)
    store.delete_session("s")
    store.sweep()
    assert list(driver.records()) == [root]
    assert put(store, "x", "again") == store.get_snapshot(session_id="s")


def test_a_newer_format_is_refused(driver, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(codec, "_FORMAT_BYTE", b"\x02")
        EngineStore(driver).append("s", say("a"))
    for call in (EngineStore(driver).get_messages, EngineStore(driver).delete_session):
        with pytest.raises(FailedPreconditionError, match=r"format version 2.*upgrade"):
            call("s")


def test_an_outage_never_looks_like_absence(driver):
    store = EngineStore(driver, timeout=0.01)
    driver.down = True
    with pytest.raises(UnavailableError, match="nothing was written"):
        store.save_snapshot("x", lambda _: pytest.fail("the mutator ran"))


def test_a_guess_far_behind_is_an_ordinary_conflict(driver):
    behind, other = EngineStore(driver), EngineStore(driver)
    behind.append("s", say("a"))
    for _ in range(200):
        other.append("s", [])
    behind.append("s", say("b"))
    assert other.get_messages("s") == say("a", "b")


def test_a_warm_store_survives_an_emptied_database(driver):
    store = EngineStore(driver)
    put(store, "a", "old")
    driver.write([Delete(key) for key in driver.records()])
    put(store, "b", "new")
    assert (ids(store), store.get_snapshot(snapshot_id="a")) == (["b"], None)


def test_the_cache_stays_within_its_bound(driver, noise):
    writer = EngineStore(driver, cache_size=0)
    for session in range(40):
        for _ in range(40):
            writer.append(str(session), say(noise(100), noise(1200)))
    store = EngineStore(driver, cache_size=1 << 20)
    tracemalloc.start()
    for session in range(40):
        store.get_messages(str(session))
        store.get_messages(str(session))
        for info in list(store.list_snapshots(str(session)))[:5]:
            store.get_info(snapshot_id=info.snapshot_id)
    driver.calls = []
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (1 << 18) < held < (1 << 20)


def test_random_edits_read_back_exactly(driver):
    source, history = random.Random(1), {}
    stores = [EngineStore(driver, shard_size=300) for _ in range(2)]
    values = [1, 1.0, True, None, "x" * 200, "y", [], {}]
    for step in range(400):
        parent = source.choice([None, *list(history)[-30:]])
        messages = json.loads(history[parent])["messages"] if parent else []
        for _ in range(source.choice([1, 1, 40])):
            at = source.randint(0, len(messages))
            messages[at : at + source.randint(0, 1)] = [{"v": source.choice([*values, step])}]
        custom = source.choice([*values, {str(source.randint(0, 3)): v for v in values}])
        state = SessionState(messages=messages, custom=custom)
        name = source.choice(list(history)) if history and step % 5 == 0 else str(step)
        snapshot = SessionSnapshot(
            session_id="s", parent_id=None if name in history else parent, state=state
        )
        source.choice(stores).save_snapshot(name, lambda _, snapshot=snapshot: snapshot)
        history[name] = state.model_dump_json()
        if step % 97 == 0:
            stores[0].sweep()
    cold = EngineStore(driver)
    assert {n: cold.get_snapshot(snapshot_id=n).state.model_dump_json() for n in history} == history


def test_repeated_reads_share_nothing_that_can_change(driver):
    def message(n):
        return {"n": n, "parts": [{"text": str(n), "args": {"list": [[], {}, 1.0]}}], "none": None}

    def vandalise(value):
        for child in list(value.values() if isinstance(value, dict) else value):
            if isinstance(child, dict | list):
                vandalise(child)
        value.clear()

    store = EngineStore(driver)
    for start in (0, 1000):  # The second time, the same positions hold other messages.
        store.delete_session("s")
        for count in range(1, 60):
            store.append("s", [message(start + count)])
            for _ in range(2):
                messages = store.get_messages("s")
                assert repr(messages) == repr([message(start + n + 1) for n in range(count)])
                vandalise(messages)


def test_a_lost_locator_does_not_let_an_id_be_used_twice(driver):
    put(EngineStore(driver), "x")
    driver.write([Delete(key) for key in driver.records() if key.name == "at"])
    with pytest.raises(CorruptDataError, match="lost"):
        put(EngineStore(driver), "x")


@pytest.mark.parametrize("kind", ["c", "s"])
def test_a_tenant_is_listed_whichever_record_is_lost(driver, kind):
    put(EngineStore(driver, prefix="acme"), "x")
    driver.write([Delete(key) for key in driver.records() if key.partition[0] == kind])
    assert list(EngineStore(driver).list_tenants()) == ["acme"]
