import asyncio
import contextlib
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from sessionstore import ConflictError, InMemorySessionStore, InvalidArgumentError
from sessionstore.conversations import SessionExistsError, SessionMissingError, ShortTermMemory

S = ("app", "ann", "s")
DELTA = {"own": 1, "user:u": 2, "app:a": 3}


@pytest.fixture
def memory(store):
    return ShortTermMemory(store)


@pytest.fixture
def skip_ahead(monkeypatch):
    def skip(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return skip


def test_a_sessions_life(memory):
    assert memory.get(*S) is None
    assert memory.create(*S, state={"a": {"x": 1}, "temp:t": 1}).state == {"a": {"x": 1}}
    with pytest.raises(SessionExistsError):
        memory.create(*S, state={"user:leak": 1})
    memory.append(*S, {"n": 1}, {"n": 2}, state_delta={"a": {"y": 2}, "b": None})
    assert memory.get(*S).state == {"a": {"y": 2}, "b": None}
    assert [memory.get(*S, last=n).events for n in (0, 1)] == [[], [{"n": 2}]]
    memory.delete(*S)
    assert memory.get(*S) is None
    assert memory.list("app") == []
    with pytest.raises(SessionMissingError):
        memory.append(*S, {"n": 3}, state_delta={"user:leak": 1})
    assert memory.user_state("app", "ann") == {}


def test_addresses_never_meet(memory):
    addresses = [("a", "b/c", "d"), ("a/b", "c", "d"), ("a", "b", "c/d"), ("a", "b%2Fc", "d")]
    for n, address in enumerate(addresses):
        memory.create(*address, state={"user:n": n})
    assert [memory.get(*address).state["user:n"] for address in addresses] == [0, 1, 2, 3]
    assert [(s.user_id, s.session_id) for s in memory.list("a", "b")] == [("b", "c/d")]
    assert [s.user_id for s in memory.list("a")] == ["b/c", "b", "b%2Fc"]


def test_shared_state_reaches_only_its_app_or_user(memory):
    memory.create(*S, state=DELTA)
    memory.delete(*S)
    assert memory.create("app", "ann").state == {"user:u": 2, "app:a": 3}
    assert memory.create("app", "bob").state == {"app:a": 3}
    assert memory.create("other", "ann").state == {}


def test_an_outdated_version_writes_nothing(memory):
    old = memory.create(*S).version
    memory.append(*S, {"n": 1}, if_version=old)
    with pytest.raises(ConflictError):
        memory.append(*S, {"n": 2}, state_delta=DELTA, if_version=old)
    assert (memory.get(*S).events, memory.get(*S).state) == ([{"n": 1}], {})
    memory.delete(*S)
    with pytest.raises(SessionMissingError):
        memory.append(*S, {"n": 2}, if_version=old)


def test_concurrent_writers_lose_no_event_and_no_shared_key(store):
    memory = ShortTermMemory(store, auto_create=True)

    def write(n):
        memory.append(
            "app", "ann", f"s{n % 2}", {"n": n}, state_delta={f"user:{n}": n, f"app:{n}": n}
        )

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(12)))
    assert [len(memory.get("app", "ann", s).events) for s in ("s0", "s1", "new")] == [6, 6, 0]
    assert len(memory.get("app", "ann", "new").state) == 24


class Killed(BaseException):
    pass


@contextlib.contextmanager
def dying(store, *, after):
    """Let that many writes through, and then stop the writer as a kill would."""
    writes = count()

    def mortal(write):
        def call(*args, **kwargs):
            if next(writes) >= after:
                raise Killed
            return write(*args, **kwargs)

        return call

    with pytest.MonkeyPatch.context() as patch, contextlib.suppress(Killed):
        patch.setattr(store, "append", mortal(store.append))
        patch.setattr(store, "save_snapshot", mortal(store.save_snapshot))
        yield


@pytest.mark.parametrize("writes", range(6))
@pytest.mark.parametrize("then", ["read", "append", "delete"])
def test_a_crash_leaves_the_event_with_its_shared_state_or_neither(writes, then):
    memory = ShortTermMemory(InMemorySessionStore())
    memory.create(*S)
    memory.create("app", "ann", "sibling")
    with dying(memory.store, after=writes):
        memory.append(*S, {"n": 1}, state_delta=DELTA)
    landed = memory.store.get_messages("short-term/app/ann/s") == [{"n": 1}]
    assert landed == (writes >= 3)
    expected = {"user:u": 2, "app:a": 3} if landed else {}
    if then == "append":
        memory.append(*S, {"n": 2}, state_delta={"user:u": 9})
        expected["user:u"] = 9
    elif then == "delete":
        memory.delete(*S)
    assert memory.get("app", "ann", "sibling").state == expected


def test_shared_state_does_not_grow(skip_ahead):
    store = InMemorySessionStore(max_persisted_chain_length=1)
    memory = ShortTermMemory(store, auto_create=True)
    for n in range(9):
        memory.append(*S, {"n": n}, state_delta={"app:n": n})
    with dying(store, after=1):
        memory.append(*S, {"n": 9}, state_delta={"app:n": 9})
    skip_ahead(4000)
    assert (memory.get(*S).state, len(memory.get(*S).events)) == ({"app:n": 8}, 9)
    assert len(list(store.list_snapshots("short-term-app/app"))) == 1
    assert store.get_snapshot(session_id="short-term-app/app").state.custom["proposals"] == []
    assert len(store.get_snapshot(session_id="short-term/app/ann/s").state.custom["decided"]) == 1


def test_shared_state_does_not_expire_under_a_live_session(skip_ahead):
    memory = ShortTermMemory(InMemorySessionStore(ttl=100))
    memory.create(*S, state=DELTA)
    for n in range(3):
        skip_ahead(70)
        memory.append(*S, {"n": n})
    assert memory.get(*S).state == DELTA
    skip_ahead(101)
    assert memory.get(*S) is None


def test_a_refused_value_writes_nothing(memory):
    memory.create(*S)
    with pytest.raises(InvalidArgumentError):
        memory.append(*S, {"n": float("nan")}, state_delta=DELTA)
    with pytest.raises(InvalidArgumentError, match="user_id"):
        memory.create("app", "")
    assert memory.get(*S).state == {}


def test_a_url_or_the_environment_names_the_store(tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path / 's.db'}"
    with ShortTermMemory(url) as memory:
        asyncio.run(memory.aio.create(*S, state=DELTA))
    monkeypatch.setenv("SESSIONSTORE_URL", url)
    with ShortTermMemory() as memory:
        assert asyncio.run(memory.aio.get(*S)).state == DELTA


def test_a_store_whose_state_type_would_drop_the_state_is_refused():
    with pytest.raises(InvalidArgumentError, match="state_type"):
        ShortTermMemory(InMemorySessionStore(state_type=dict[str, int]))


def test_a_timestamp_that_could_not_be_sorted_is_refused(memory):
    with pytest.raises(InvalidArgumentError, match="timestamp"):
        memory.create(*S, timestamp="2026-01-01")
    assert memory.list("app") == []
