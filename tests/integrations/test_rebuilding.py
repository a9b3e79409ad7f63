"""Histories long enough to be copied, and not validated again."""

import copy
import tracemalloc
from typing import Any

import agent_framework as af
import genkit
import pytest
from genkit.exp import agent
from google.adk.events import Event, EventActions
from google.genai.types import Content, Part
from pydantic import BaseModel, ConfigDict, PrivateAttr

from sessionstore.integrations.adk import AdkSessionService
from sessionstore.integrations.agent_framework import AgentFrameworkHistory
from sessionstore.integrations.genkit import GenkitSessionStore
from sessionstore.integrations.rebuilding import READS, RUN, Rebuilder
from tests.integrations.support import OFTEN, assert_separate, synchronously

COUNT = 2 * RUN + 3


class Note(BaseModel):
    model_config = ConfigDict(extra="allow")
    value: Any = None
    tags: set[str] = set()
    _seen: list = PrivateAttr(default_factory=list)


def test_a_recurring_history_is_copied_and_shares_nothing():
    messages = [{"value": {"n": [n]}, "tags": ["a"], "more": [{}]} for n in range(COUNT)]
    built = []
    rebuild = Rebuilder(lambda m: built.append(m) or Note.model_validate(m), 2**20)
    reads = [rebuild(copy.deepcopy(messages)) for _ in range(OFTEN)]
    assert reads == [list(map(Note.model_validate, messages))] * OFTEN
    assert len(built) == (READS + 1) * COUNT + 2 * (COUNT % RUN)
    assert_separate(reads)


@pytest.mark.parametrize("other", [True, 1.0, 2**70, "\ud800"])
def test_a_changed_message_is_seen(other):
    rebuild = Rebuilder(Note.model_validate, 2**20)
    for value in [1] * OFTEN + [other] * OFTEN:
        last = rebuild([{"value": 1} for _ in range(RUN - 1)] + [{"value": value}])[-1]
        assert repr(last.value) == repr(value)


@pytest.mark.parametrize("make", [bytearray, lambda: ([],), lambda: {object()}])
def test_what_cannot_be_copied_is_built_every_time(make):
    rebuild = Rebuilder(lambda _: Note(value=make()), 2**20)
    assert_separate([rebuild([{}] * RUN) for _ in range(OFTEN)])


def test_memory_stays_within_the_bound():
    rebuild = Rebuilder(Note.model_validate, 2**20)
    tracemalloc.start()
    try:
        for chat in range(30):
            for _ in range(READS + 1):
                rebuild([{"value": [f"{chat} {n} é" * 50]} for n in range(RUN)])
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 2**18 < held < 2**20


@synchronously
async def test_adk_events(any_store):
    service, names = AdkSessionService(any_store), {"app_name": "a", "user_id": "u"}
    session = await service.create_session(**names)
    parts = [
        Part.from_function_call(name="f", args={"a": [1]}),
        Part.from_bytes(data=b"\xff", mime_type="a/b"),
    ]
    actions = EventActions(state_delta={"k": {}}, agent_state={}, escalate=False)
    events = [
        Event(author="a", content=Content(parts=parts), actions=actions, node_path="a/b")
        if n % 2
        else Event(author="b", long_running_tool_ids={"x"}, finish_reason="STOP")
        for n in range(COUNT)
    ]
    await service.append_events(session, events)
    reads = [
        (await service.get_session(**names, session_id=session.id)).events for _ in range(OFTEN)
    ]
    assert reads == [events] * OFTEN
    assert_separate(reads)


@synchronously
async def test_agent_framework_messages(any_store):
    history = AgentFrameworkHistory(any_store)
    call = af.Content.from_function_call("c", "f", arguments={"a": [1]})
    messages = [af.Message("assistant", [f"text {n}", call]) for n in range(COUNT)]
    await history.save_messages("s", messages)
    reads = [await history.get_messages("s") for _ in range(OFTEN)]
    assert [[m.to_dict() for m in read] for read in reads] == [
        [m.to_dict() for m in messages]
    ] * OFTEN
    assert_separate(reads)


@synchronously
async def test_genkit_messages(any_store):
    store = GenkitSessionStore(any_store)
    call = genkit.Part.model_validate({"toolRequest": {"name": "f", "input": {"a": [1]}}})
    messages = [
        genkit.Message(role="model", content=[call if n % 2 else genkit.Part.from_text(str(n))])
        for n in range(COUNT)
    ]
    snapshot = agent.SessionSnapshot(
        snapshot_id="1",
        session_id="s",
        created_at="2026-01-01T00:00:00+00:00",
        state=agent.SessionState(messages=messages),
    )
    await store.save_snapshot("1", lambda _: snapshot)
    reads = [(await store.get_snapshot(session_id="s")).state.messages for _ in range(OFTEN)]
    assert reads == [messages] * OFTEN
    assert_separate(reads)
