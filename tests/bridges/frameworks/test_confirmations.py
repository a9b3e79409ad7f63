"""Each failure in docs/frameworks/results.md, shown without the kit."""

import asyncio
import sqlite3
import sys
import time
from contextlib import closing

import pytest
from agent_framework import (
    AgentSession,
    FileHistoryProvider,
    FileSessionStore,
    InMemoryHistoryProvider,
    Message,
)
from google.adk.errors import StaleSessionError
from google.adk.events import Event, EventActions

from tests.bridges.frameworks import adk

KEY = {"app_name": "app", "user_id": "user", "session_id": "chat"}
LATER = int(time.time()) + 3600
both_sql_services = pytest.mark.parametrize("build", [adk.sqlite, adk.database])
on_sqlite_3_40 = pytest.mark.xfail(
    sqlite3.sqlite_version_info[:2] != (3, 40), reason="depends on SQLite's JSON functions"
)


def with_session(service, script):
    async def main():
        try:
            return await script(await service.create_session(**KEY))
        finally:
            await service.close()

    return asyncio.run(main())


def reloaded(service, *events):
    async def script(session):
        for event in events:
            await service.append_event(session, event)
        return await service.get_session(**KEY)

    return with_session(service, script)


@both_sql_services
def test_adk_lets_a_stale_writer_through_on_equal_timestamps(build, tmp_path):
    service = build(tmp_path)

    async def script(session):
        await service.append_event(session, Event(author="first", timestamp=LATER))
        outdated = await service.get_session(**KEY)
        await service.append_event(session, Event(author="rival", timestamp=LATER))
        await service.append_event(outdated, Event(author="stale", timestamp=LATER))
        return await service.get_session(**KEY)

    assert "stale" in [event.author for event in with_session(service, script).events]


@both_sql_services
def test_adk_reloads_events_in_timestamp_order(build, tmp_path):
    events = Event(author="first", timestamp=LATER), Event(author="second", timestamp=LATER - 1)
    assert [e.author for e in reloaded(build(tmp_path), *events).events] == ["second", "first"]


def test_adk_database_breaks_a_tie_by_event_id(tmp_path):
    events = [Event(author="user", id=name, timestamp=LATER) for name in "ba"]
    assert [e.id for e in reloaded(adk.database(tmp_path), *events).events] == ["a", "b"]


@on_sqlite_3_40
@pytest.mark.parametrize(
    ("value", "becomes"), [("a\x00b", "a"), (sys.float_info.max, 1.7976931348623155e308)]
)
def test_adk_sqlite_alters_a_value_in_a_delta(value, becomes, tmp_path):
    event = Event(author="user", actions=EventActions(state_delta={"v": value}))
    assert reloaded(adk.sqlite(tmp_path), event).state == {"v": becomes}


def test_adk_sqlite_calls_a_session_stale_after_its_own_concurrent_append(tmp_path):
    service = adk.sqlite(tmp_path)

    async def script(session):
        # Step one append until its event is committed, and hold it there, as a busy loop would.
        paused = service.append_event(session, Event(author="first", timestamp=LATER))
        while True:
            if waited_for := paused.send(None):
                await asyncio.wait([waited_for])
            with closing(sqlite3.connect(tmp_path / "adk.db")) as db:
                if db.execute("SELECT 1 FROM events").fetchone():
                    break
        with pytest.raises(StaleSessionError):
            await service.append_event(session, Event(author="second", timestamp=LATER + 1))
        await asyncio.ensure_future(paused)

    with_session(service, script)


@pytest.mark.parametrize("build", [FileHistoryProvider, lambda _: InMemoryHistoryProvider()])
def test_agent_framework_keeps_one_of_three_identical_turns(build, tmp_path):
    async def main():
        history, state = build(tmp_path), {}
        for _ in range(3):
            turn = [Message("user", ["go on"]), Message("assistant", ["done"])]
            await history.save_messages("chat", turn, state=state)
        return await history.get_messages("chat", state=state)

    assert len(asyncio.run(main())) == 2


def test_agent_framework_saves_state_that_it_cannot_read(tmp_path):
    store, session = FileSessionStore(tmp_path), AgentSession()
    session.state["last"] = {"type": "message"}
    asyncio.run(store.set("chat", session))
    with pytest.raises(ValueError, match="Failed to"):
        asyncio.run(store.get("chat"))
