import asyncio

from agents.memory import Session

from sessionstore import UnavailableError
from sessionstore.integrations.openai_agents import OpenAISession
from tests.integrations import openai_agent
from tests.integrations.support import synchronously

ITEMS = [{"role": "user", "content": str(n)} for n in range(6)]


def test_a_new_process_resumes_an_agent(store_url, fresh_id, run_script):
    turn = ["user", "weather", "sunny", "assistant"]
    assert asyncio.run(openai_agent.converse(store_url, fresh_id, 2)) == (turn * 2)[:-1]
    assert run_script(openai_agent.__name__, store_url, fresh_id, "1") == (turn * 3)[:-1]


@synchronously
async def test_limits(any_store):
    session = OpenAISession(any_store, "s", session_settings={"limit": 2})
    assert isinstance(session, Session)
    await session.add_items(ITEMS)
    found = [await session.get_items(limit) for limit in (None, 3, 99, 0, -1)]
    assert found == [ITEMS[-2:], ITEMS[-3:], ITEMS, [], []]


@synchronously
async def test_each_item_is_popped_once(any_store):
    session = OpenAISession(any_store, "s")
    await session.add_items(ITEMS)
    popped = await asyncio.gather(*(session.pop_item() for _ in range(8)))
    assert sorted(filter(None, popped), key=ITEMS.index) == ITEMS
    assert await session.get_items() == []


@synchronously
async def test_what_is_removed_is_in_no_snapshot(any_store):
    session = OpenAISession(any_store, "s")
    for item in ITEMS:
        await session.add_items([item])
    assert await session.pop_item() == ITEMS[-1]
    (info,) = any_store.list_snapshots("s")
    assert any_store.get_snapshot(snapshot_id=info.snapshot_id).state.messages == ITEMS[:-1]
    await session.clear_session()
    await session.add_items([])
    assert await session.pop_item() is None
    assert list(any_store.list_sessions()) == []


@synchronously
async def test_a_popped_item_reaches_the_caller_even_if_pruning_fails(any_store, caplog):
    def fail(*args, **kwargs):
        raise UnavailableError("the server went away")

    any_store.prune = fail
    session = OpenAISession(any_store, "s")
    await session.add_items(ITEMS)
    assert await session.pop_item() == ITEMS[-1]
    assert "the server went away" in caplog.text
