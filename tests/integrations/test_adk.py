import asyncio
import datetime

import pytest
from google.adk.errors import StaleSessionError
from google.adk.errors.already_exists_error import AlreadyExistsError
from google.adk.errors.session_not_found_error import SessionNotFoundError
from google.adk.events import Event, EventActions
from google.adk.sessions import Session
from google.adk.sessions.base_session_service import GetSessionConfig
from google.genai.types import Content, Part

from sessionstore import InvalidArgumentError
from sessionstore.integrations.adk import AdkSessionService
from tests.integrations import adk_agent
from tests.integrations.support import synchronously

ANN = {"app_name": "app", "user_id": "ann"}
S = {**ANN, "session_id": "s"}


@pytest.fixture
def sessions(any_store):
    return AdkSessionService(any_store)


def event(delta=None, **fields):
    return Event(author="user", actions=EventActions(state_delta=delta or {}), **fields)


def test_a_new_process_resumes_an_agent(store_url, fresh_id, run_script):
    first = asyncio.run(adk_agent.converse(store_url, fresh_id, "adk", 2))
    assert first == ["1 after 3", "2 after 7"]
    assert run_script(adk_agent.__name__, store_url, fresh_id, "adk", "1") == ["3 after 11"]


@synchronously
async def test_events_come_back_exactly_and_in_the_order_appended(sessions):
    session = await sessions.create_session(**S)
    parts = [
        Part.from_bytes(data=b"\xff\0", mime_type="a/b"),
        Part(text="\0é", thought_signature=b"\xfe"),
    ]
    events = [
        event({"gone": None, "big": 2**70}, timestamp=3.25, content=Content(parts=parts)),
        event(timestamp=1, long_running_tool_ids={"a", "b"}),
        event(timestamp=2),
    ]
    await sessions.append_events(session, events)
    loaded = await sessions.get_session(**S)
    assert loaded == session
    assert loaded.events == events
    for config, expected in [
        ({"num_recent_events": 0}, []),
        ({"num_recent_events": 2}, events[1:]),
        ({"after_timestamp": 2}, events[::2]),
    ]:
        found = await sessions.get_session(**S, config=GetSessionConfig(**config))
        assert found.events == expected


@synchronously
async def test_state_scopes(sessions):
    session = await sessions.create_session(**S, state={"day": datetime.date(2020, 1, 2)})
    await sessions.append_event(session, event({"partial": 1}, partial=True))
    await sessions.append_event(session, event({"app:a": 1, "user:u": 2, "temp:t": object}))
    assert session.state["temp:t"] is object
    loaded = await sessions.get_session(**S)
    assert loaded.state == {"day": "2020-01-02", "app:a": 1, "user:u": 2}
    assert [e.actions.state_delta for e in loaded.events] == [{"app:a": 1, "user:u": 2}]
    assert await sessions.get_user_state(**ANN) == {"u": 2}
    await sessions.create_session(app_name="app", user_id="bob")
    listed = (await sessions.list_sessions(app_name="app")).sessions
    assert [(s.state, s.events) for s in listed] == [(loaded.state, []), ({"app:a": 1}, [])]


@pytest.mark.parametrize("rebuilt", [False, True])
@synchronously
async def test_an_outdated_object_is_stale_even_at_an_equal_timestamp(sessions, rebuilt):
    await sessions.append_event(await sessions.create_session(**S), event(timestamp=1))
    first, second = [await sessions.get_session(**S) for _ in range(2)]
    if rebuilt:
        first, second = (Session.model_validate_json(s.model_dump_json()) for s in (first, second))
    await sessions.append_event(first, event(timestamp=1))
    with pytest.raises(StaleSessionError):
        await sessions.append_event(second, event({"user:x": 1}, timestamp=1))
    assert len(second.events) == 1
    assert second.state == await sessions.get_user_state(**ANN) == {}


@synchronously
async def test_concurrent_and_cancelled_appends_through_one_object(sessions):
    session = await sessions.create_session(**S)
    tasks = [asyncio.create_task(sessions.append_event(session, event({"n": n}))) for n in range(8)]
    await asyncio.sleep(0)
    tasks[0].cancel()
    await asyncio.gather(*tasks[1:])
    assert len(session.events) == 8
    assert await sessions.get_session(**S) == session


@synchronously
async def test_errors_have_adks_types(sessions):
    session = await sessions.create_session(**S)
    with pytest.raises(AlreadyExistsError):
        await sessions.create_session(**S)
    await sessions.delete_session(**S)
    with pytest.raises(SessionNotFoundError):
        await sessions.append_event(session, event())
    assert await sessions.get_session(**S) is None
    await sessions.create_session(**S)
    with pytest.raises(StaleSessionError):
        await sessions.append_event(session, event())


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], {"\ud800": 1}])
@synchronously
async def test_a_value_is_refused_rather_than_changed(sessions, value):
    session = await sessions.create_session(**S)
    with pytest.raises(InvalidArgumentError):
        await sessions.append_event(session, event({"x": value}))
    with pytest.raises(InvalidArgumentError):
        await sessions.append_event(session, event(custom_metadata={"x": value}))
    assert await sessions.get_session(**S) == session
