"""Bad input gets a clear error and changes nothing; odd input comes back exactly."""

import collections
import enum
import inspect
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from pydantic import BaseModel, SecretStr

import sessionstore
from sessionstore import (
    FailedPreconditionError,
    InvalidArgumentError,
    LimitExceededError,
    SessionSnapshot,
    SessionState,
    StoreOptions,
    open_store,
)
from tests.stores.helpers import ids, put, say

NOT_JSON = [float("nan"), float("-inf"), b"x", (1,), {1}, {1: 2}, {None: 1}, datetime.now(UTC)]
PLACES = {
    r"state.custom\['k'\]": lambda bad: {"state": SessionState(custom={"k": bad})},
    r"state.custom": lambda bad: {"state": SessionState(custom=bad)},
    r"state.messages\[1\]\['k'\]": lambda bad: {"state": SessionState(messages=[{}, {"k": bad}])},
    r"state.artifacts\[0\]\['k'\]": lambda bad: {"state": SessionState(artifacts=[{"k": bad}])},
    r"state\['k'\]": lambda bad: {"state": SessionState(k=bad)},
    r"snapshot\['error'\]\['k'\]": lambda bad: {"error": {"k": bad}},
    r"snapshot\['k'\]": lambda bad: {"k": bad},
}


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize("path", PLACES)
def test_what_is_not_json_is_refused_with_its_path(store, path):
    before = put(store, "x", "a")
    for bad in NOT_JSON:
        snapshot = SessionSnapshot(session_id="s", **PLACES[path](bad))
        for snapshot_id in ("x", "new"):
            with pytest.raises(InvalidArgumentError, match=path):
                store.save_snapshot(snapshot_id, lambda _, snapshot=snapshot: snapshot)
    assert store.get_snapshot(session_id="s") == before


@pytest.mark.parametrize("messages", ["text", {"role": "user"}, None, ["text"], [{"a": b""}]])
def test_append_refuses_what_is_not_a_list_of_objects(store, messages):
    with pytest.raises(InvalidArgumentError, match="messages"):
        store.append("s", messages)
    assert ids(store) == []


def test_unvalidated_changes_are_validated(store):
    before = put(store, "x", status="pending")
    for change in (
        {"status": "done"},
        {"updated_at": datetime(2020, 1, 1)},
        {"state": {"messages": []}},
        {"finishReason": "stop"},
    ):
        with pytest.raises(InvalidArgumentError):
            store.save_snapshot("x", lambda old, change=change: old.model_copy(update=change))
    with pytest.raises(InvalidArgumentError, match="SessionSnapshot or None, not dict"):
        store.save_snapshot("x", lambda old: {})
    assert store.get_snapshot(snapshot_id="x") == before


def test_limits(reopen):
    store = reopen(max_snapshot_size=200_000)
    loop = []
    loop.append(loop)
    for custom in (nested(101), nested(5000), loop, 10**5000, "x" * 200_001):
        with pytest.raises(LimitExceededError):
            put(store, "x", custom=custom)
    with pytest.raises(LimitExceededError, match="16384 bytes"):
        put(store, "é" * 8193)
    store.append("s", say("x" * 150_000))
    with pytest.raises(LimitExceededError, match="max_snapshot_size"):
        store.append("s", say("x" * 150_000))
    assert len(ids(store)) == 1
    assert put(store, "é" * 8192, custom=nested(100)).state.custom == nested(100)


def test_subclasses_of_json_types_come_back_plain(store):
    role = enum.Enum("Role", {"USER": "user"}, type=str).USER
    level = enum.IntEnum("Level", "LOW").LOW
    store.append("s", [collections.OrderedDict(role=role, level=level)])
    assert repr(store.get_messages("s")) == "[{'role': 'user', 'level': 1}]"


def test_unknown_fields_survive(reopen):
    document = {
        "sessionId": "s",
        "createdAt": "2030-01-01T12:00:00.000001+02:00",
        "traceId": None,
        "state": {"sessionId": "other", "vendor": {"a": [1.0, "\ud800", 2**70]}},
    }
    saved = reopen().save_snapshot("x", lambda _: SessionSnapshot.model_validate(document))
    loaded = reopen().get_snapshot(snapshot_id="x")
    assert loaded == saved
    assert loaded.created_at.isoformat() == document["createdAt"]
    assert loaded.model_extra == {"traceId": None}
    assert loaded.state.model_extra == {"vendor": {"a": [1.0, "\ud800", 2**70]}}


class Cart(BaseModel):
    since: datetime | None = None
    total: float = 0


def test_state_type(reopen):
    typed, plain = reopen(state_type=Cart), reopen()
    cart = Cart(since=datetime(2030, 1, 1, tzinfo=UTC), total=2)
    assert put(typed, "x", custom=cart).state.custom == cart
    typed.append("s", [], update_custom=lambda old: old.model_copy(update={"total": 3.0}))
    assert typed.get_snapshot(session_id="s").state.custom == Cart(since=cart.since, total=3)
    assert plain.get_snapshot(snapshot_id="x").state.custom["since"] == "2030-01-01T00:00:00Z"
    for bad in ({"total": "much"}, Cart(total=float("nan"))):
        with pytest.raises(InvalidArgumentError, match="total"):
            put(typed, "y", custom=bad)
    put(plain, "z", custom={"total": "much"})
    with pytest.raises(FailedPreconditionError, match=r"state_type: custom\.total"):
        typed.get_snapshot(snapshot_id="z")


@pytest.mark.parametrize(
    "option",
    [
        {"ttl": 0},
        {"ttl": float("nan")},
        {"poll_interval": -1},
        {"prefix": ""},
        {"shard_size": 0},
        {"max_persisted_chain_length": -1},
        {"tll": 1},
        {"state_type": object()},
        {"state_type": "Cart"},
        {"create_if_not_exists": "no"},
    ],
)
def test_bad_options_are_named(reopen, option):
    with pytest.raises(InvalidArgumentError, match=next(iter(option))):
        reopen(**option)


def test_every_option_is_in_every_signature():
    for name in sessionstore.__all__:
        if name in sessionstore.backends.urls.BACKENDS:
            parameters = inspect.signature(getattr(sessionstore, name)).parameters
            assert parameters.keys() >= StoreOptions.__annotations__.keys(), name


def test_urls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SESSIONSTORE_URL", "sqlite:///deep/a%20b.db")
    with open_store() as store:
        assert store.get_messages("s") == []
        assert list(tmp_path.iterdir()) == []
        monkeypatch.chdir("/")
        store.append("s", say("a"))
    assert (tmp_path / "deep" / "a b.db").stat().st_mode & 0o777 == 0o600
    for bad in ("", "nope://u:secret@h", "u:secret@h", "sqlite://x.db", "file://a/b", "sqlite://"):
        with pytest.raises(InvalidArgumentError) as caught:
            open_store(bad)
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize("kind", [sessionstore.FileSessionStore, sessionstore.SqliteSessionStore])
def test_another_backends_url_is_not_taken_for_a_path(kind):
    with pytest.raises(InvalidArgumentError, match="open_store") as caught:
        kind("postgresql://me:secret@db/app")
    assert "secret" not in str(caught.value)


def test_an_error_with_a_key_that_is_no_string_is_refused(store):
    snapshot = SessionSnapshot(session_id="s").model_copy(update={"error": {b"k": 1}})
    with pytest.raises(InvalidArgumentError, match="JSON keys are strings"):
        store.save_snapshot(None, lambda _: snapshot)


def test_a_missing_store_can_be_an_error(reopen, tmp_path):
    with pytest.raises(FailedPreconditionError, match="sessionstore init"):
        reopen(create_if_not_exists=False).get_messages("s")
    assert list(tmp_path.iterdir()) == []


def test_importing_loads_no_sdk_and_a_missing_one_names_its_extra():
    script = """
import sys, sessionstore
assert not {"psycopg", "pymysql", "redis", "pymongo", "boto3", "google.cloud.firestore",
            "azure.cosmos", "sqlite3", "typer", "pytest"} & sys.modules.keys()
sys.modules["redis"] = None
sessionstore.open_store("redis://localhost")
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[redis]"' in result.stderr.splitlines()[-1]


def test_state_type_never_changes_a_value_silently(reopen):
    class Keys(BaseModel):
        token: SecretStr

    with pytest.raises(InvalidArgumentError, match=r"custom\['token'\] would not come back"):
        put(reopen(state_type=Keys), "x", custom=Keys(token="abc"))
    store = reopen(state_type=dict)
    for bad in (*NOT_JSON, {1: 2, "1": 3}):
        with pytest.raises(InvalidArgumentError, match=r"custom\['k'\]"):
            put(store, "x", custom={"k": bad})
    with pytest.raises(LimitExceededError):
        put(store, "x", custom={"k": nested(5000)})


def test_the_size_limit_counts_everything_and_stops_early(reopen):
    store = reopen(max_snapshot_size=2000)
    for fields in ({"finish_reason": "x" * 3000}, {"error": {"e": "x" * 1100}}):
        with pytest.raises(LimitExceededError):
            put(store, "x", "y" * 1100, **fields)
    with pytest.raises(LimitExceededError):
        store.append("s", say("x" * 100_000) * 100_000)


def test_names_are_pythons_in_python_and_genkits_in_json():
    snapshot = SessionSnapshot(snapshot_id="x", state=SessionState(session_id="s"))
    assert snapshot.model_dump()["state"]["session_id"] == "s"
    assert snapshot.model_dump(mode="json")["state"]["sessionId"] == "s"
    assert '"snapshotId":"x"' in snapshot.model_dump_json()
