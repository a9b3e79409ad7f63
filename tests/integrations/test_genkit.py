"""The Genkit adapter, under a real agent and called directly."""

import asyncio
import importlib
import subprocess
import sys
from datetime import date
from functools import wraps

import pytest
from genkit import GenkitError, Message, Part
from genkit._ai._agents import _runtime
from genkit.exp.agent import (
    Artifact,
    SessionSnapshot,
    SessionState,
    SnapshotStatusStream,
    SnapshotSubscriber,
)
from pydantic import BaseModel

import sessionstore
from sessionstore import InMemorySessionStore, IsolatedSessionStore, open_store
from sessionstore.integrations.genkit import GenkitSessionStore
from tests.integrations.conftest import ROOT
from tests.integrations.genkit_agent import build_agent

SCRIPT = "tests.integrations.genkit_agent"
NOON = "2026-01-01T12:00:00+00:00"


def in_a_loop(test):
    @wraps(test)
    def run(**fixtures):
        asyncio.run(asyncio.wait_for(test(**fixtures), 120))

    return run


def snapshot(state=None, **fields):
    return SessionSnapshot(
        **{"snapshot_id": "a", "session_id": "s", "created_at": NOON, "state": state, **fields}
    )


def becoming(status):
    return lambda current: current.model_copy(update={"status": status})


@pytest.fixture
def store():
    with InMemorySessionStore() as store:
        yield store


@pytest.fixture
def adapter(store):
    return GenkitSessionStore(store)


@in_a_loop
async def test_a_new_process_resumes_an_agent(store_url, fresh_id, run_script):
    with open_store(store_url) as store:
        adapter = GenkitSessionStore(store)
        chat = build_agent(adapter).chat(session_id=fresh_id)
        assert (await chat.send("weather?")).text == "saw 3"
        assert (await chat.send("thanks")).text == "saw 5"
        assert run_script(SCRIPT, store_url, "send", fresh_id) == "saw 7"
        messages = (await adapter.get_snapshot(session_id=fresh_id)).state.messages
    assert [message.role for message in messages[:4]] == ["user", "model", "tool", "model"]
    assert messages[2].content[0].tool_response.output == "snow in Oslo"
    assert len(messages) == 8


@in_a_loop
async def test_an_abort_from_another_process_stops_a_detached_turn(store_url, fresh_id, run_script):
    with open_store(store_url) as store:
        stopped = asyncio.Event()
        agent = build_agent(GenkitSessionStore(store), stopped)
        chat = agent.chat(session_id=fresh_id)
        await chat.send("hello")
        task = await chat.detach("wait")
        was = await asyncio.to_thread(run_script, SCRIPT, store_url, "abort", task.snapshot_id)
        await stopped.wait()
        assert (was, (await task.wait(0.05)).status) == ("pending", "aborted")
        assert (await agent.chat(session_id=fresh_id).send("next")).text == "saw 3"


@in_a_loop
async def test_heartbeats_and_aborts_load_no_state(store, adapter, monkeypatch):
    monkeypatch.setattr(_runtime, "DEFAULT_HEARTBEAT_INTERVAL_MS", 10)
    stopped = asyncio.Event()
    agent = build_agent(adapter, stopped)
    task = await agent.chat(session_id="s").detach("wait")
    before = store.get_snapshot(snapshot_id=task.snapshot_id)
    with monkeypatch.context() as patch:
        patch.setattr(store, "save_snapshot", None)
        while store.get_info(snapshot_id=task.snapshot_id).heartbeat_at == before.heartbeat_at:
            await asyncio.sleep(0.01)
        assert await agent.abort(task.snapshot_id) == "pending"
        assert await agent.abort(task.snapshot_id) == "aborted"
        assert await agent.abort("absent") is None
        assert store.get_snapshot(snapshot_id=task.snapshot_id).state == before.state
    await stopped.wait()


@pytest.mark.parametrize(
    "state",
    [
        None,
        SessionState(),
        SessionState(messages=[], artifacts=[]),
        SessionState(
            session_id="s",
            custom={"none": None, "numbers": [1, 1.0, True, 2**80], "": "\0\ud800"},
            artifacts=[Artifact(name="notes", parts=[Part(data=None)])],
            messages=[
                Message(role="user", content=[Part(text="plain")]),
                Message(role="user", content=[Part(text="tagged")], metadata={"key": None}),
                Message(role="user", content=[Part(text="", metadata={"cache": True})]),
                Message(role="model", content=[Part.from_tool_request("f", {"a_b": None})]),
                Message(role="tool", content=[Part(data=None, metadata={"n": 1}), Part(custom={})]),
                Message(role="user", content=[Part.from_media("data:,", "text/plain")]),
            ],
        ),
    ],
)
@in_a_loop
async def test_a_snapshot_comes_back_as_it_was_saved(adapter, state):
    error = {"status": "INTERNAL", "message": "failed", "details": {"why": None}}
    given = snapshot(state, status="failed", finish_reason="failed", error=error, updated_at=NOON)
    assert await adapter.save_snapshot("a", lambda _: given) == given
    assert await adapter.get_snapshot(snapshot_id="a") == given


@in_a_loop
async def test_text_messages_are_what_genkit_would_build_and_share_nothing(store, adapter):
    raw = {"role": "model", "content": [{"text": "hello"}]}
    store.append("s", [raw, raw])
    first, second = (await adapter.get_snapshot(session_id="s")).state.messages
    first.content[0].metadata = first.metadata = {"edited": True}
    first.content.append(Part(text="more"))
    expected = Message.model_validate(raw)
    assert second == expected
    assert second.model_dump(exclude_unset=True, exclude_none=False) == raw
    assert (await adapter.get_snapshot(session_id="s")).state.messages == [expected, expected]


@in_a_loop
async def test_the_store_fills_what_the_runtime_leaves_empty(adapter):
    state = SessionState(session_id="s")
    given = snapshot(state, snapshot_id="", session_id=None, parent_id="", created_at="")
    saved = await adapter.save_snapshot("a", lambda _: given)
    assert (saved.snapshot_id, saved.session_id, saved.parent_id) == ("a", "s", None)
    assert saved.status == "completed"
    assert saved.created_at
    assert await adapter.get_snapshot(session_id="s") == saved


class Cart(BaseModel):
    due: date
    coupon: str | None = "WELCOME"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"due": "2026-01-02", "coupon": None}),
        ({"state_type": Cart}, Cart(due="2026-01-02", coupon=None)),
    ],
)
@in_a_loop
async def test_typed_custom_state(options, expected):
    state = SessionState(custom=Cart(due="2026-01-02", coupon=None))
    with InMemorySessionStore(**options) as store:
        adapter = GenkitSessionStore[Cart](store)
        await adapter.save_snapshot("a", lambda _: snapshot(state))
        assert (await adapter.get_snapshot(session_id="s")).state.custom == expected


@in_a_loop
async def test_context_reaches_the_store(store):
    adapter = GenkitSessionStore(IsolatedSessionStore(store, lambda context: context["user"]))
    ann, bob = {"user": "ann"}, {"user": "bob"}
    await adapter.save_snapshot("a", lambda _: snapshot(), context=ann)
    await adapter.save_snapshot("a", lambda _: snapshot(status="failed"), context=bob)
    assert (await adapter.get_snapshot(session_id="s", context=ann)).status == "completed"
    assert [s async for s in await adapter.on_snapshot_status_change("a", context=bob)] == [
        "failed"
    ]


@in_a_loop
async def test_the_status_stream(adapter):
    assert isinstance(adapter, SnapshotSubscriber)
    stream, closed = [await adapter.on_snapshot_status_change("a") for _ in range(2)]
    assert isinstance(stream, SnapshotStatusStream)
    await adapter.save_snapshot("a", lambda _: snapshot(status="pending"))
    assert await anext(stream) == await anext(closed) == "pending"
    await closed.aclose()
    await adapter.save_snapshot("a", becoming("aborted"))
    assert [status async for status in stream] == ["aborted"]
    assert [status async for status in closed] == []


@pytest.mark.parametrize(
    "given",
    [
        snapshot(session_id=None),
        snapshot(created_at="yesterday"),
        snapshot(status="expired"),
        snapshot(SessionState(custom={"x": float("nan")})),
        snapshot(SessionState(custom=object())),
        snapshot(SessionState(messages=[Message(role="user", content=[Part(data=float("inf"))])])),
        {"snapshotId": "a"},
    ],
)
@in_a_loop
async def test_a_bad_snapshot_is_an_invalid_argument(adapter, given):
    with pytest.raises(GenkitError) as caught:
        await adapter.save_snapshot("a", lambda _: given)
    assert caught.value.status == "INVALID_ARGUMENT"
    assert await adapter.get_snapshot(snapshot_id="a") is None


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (sessionstore.InvalidArgumentError, "INVALID_ARGUMENT"),
        (sessionstore.FailedPreconditionError, "FAILED_PRECONDITION"),
        (sessionstore.ConflictError, "ABORTED"),
        (sessionstore.UnavailableError, "UNAVAILABLE"),
        (sessionstore.CorruptDataError, "DATA_LOSS"),
        (sessionstore.LimitExceededError, "RESOURCE_EXHAUSTED"),
        (sessionstore.SessionStoreError, "INTERNAL"),
    ],
)
@in_a_loop
async def test_each_error_has_its_status(store, adapter, monkeypatch, error, status):
    def fail(**_):
        raise error("the cause")

    monkeypatch.setattr(store, "get_snapshot", fail)
    with pytest.raises(GenkitError, match="the cause") as caught:
        await adapter.get_snapshot(session_id="s")
    assert caught.value.status == status


@in_a_loop
async def test_refusals_and_a_mutators_own_error(store, adapter):
    await adapter.save_snapshot("a", lambda _: snapshot())
    with pytest.raises(GenkitError, match="FAILED_PRECONDITION"):
        await adapter.save_snapshot("a", becoming("aborted"))
    with pytest.raises(ValueError, match="invalid literal"):
        await adapter.save_snapshot("a", lambda _: int("x"))
    store.append("other", [{"role": "user", "content": "another provider's shape"}])
    with pytest.raises(GenkitError, match=r"FAILED_PRECONDITION.*not Genkit's"):
        await adapter.get_snapshot(session_id="other")


@in_a_loop
async def test_a_stream_starts_at_once_and_ends_with_the_store(store, adapter):
    for snapshot_id in "ab":
        await adapter.save_snapshot(snapshot_id, lambda _: snapshot(status="pending"))
    first, second = [await adapter.on_snapshot_status_change(name) for name in "ab"]
    await adapter.save_snapshot("a", becoming("completed"))
    assert [status async for status in first] == ["pending", "completed"]
    store.close()
    assert [status async for status in second] == ["pending"]


def test_importing_without_genkit_names_the_extra(monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith("sessionstore.integrations.genkit")
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "genkit", None)
    with pytest.raises(sessionstore.MissingExtraError, match="'genkit' extra"):
        importlib.import_module("sessionstore.integrations.genkit")


def test_the_kit_certifies_the_adapter():
    options = [
        "--sessionstore=tests.integrations.genkit_target:on_sqlite",
        "--sessionstore-profile=quick",
        "--sessionstore-require=shared,watch,tenants,pruning",
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "on_sqlite: certified" in done.stdout
