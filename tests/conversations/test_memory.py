import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessionstore import InvalidArgumentError
from sessionstore.conversations import (
    ConversationMemory,
    ConversationStore,
    ConversationView,
    char_budget,
    sliding_window,
)

TURNS = [{"role": "user", "content": str(n)} for n in range(12)]


class Plain:
    def __init__(self):
        self.saved = {}

    def load(self, conversation_id):
        return self.saved.get(conversation_id, [])

    def save(self, conversation_id, messages):
        if any("unsavable" in message for message in messages):
            raise OSError("disk full")
        self.saved[conversation_id] = messages


class AsyncPlain(Plain):
    async def load(self, conversation_id):
        messages = super().load(conversation_id)
        await asyncio.sleep(0)
        return messages

    async def save(self, conversation_id, messages):
        super().save(conversation_id, messages)


def test_the_view_replaces_messages_and_keeps_the_rest(store):
    view = ConversationView(store)
    assert isinstance(view, ConversationStore)
    assert view.load("c") == []
    store.append("c", TURNS, update_custom=lambda _: {"plan": "pro"})
    view.save("c", TURNS[:2])
    assert view.load("c") == asyncio.run(view.aio.load("c")) == TURNS[:2]
    assert store.get_snapshot(session_id="c").state.custom == {"plan": "pro"}
    asyncio.run(view.aio.save("c", []))
    assert view.load("c") == []


def test_trimming_deletes_nothing(store):
    memory = ConversationMemory(store, "c", [sliding_window(3), char_budget(4)])
    memory.add(*TURNS)
    assert memory.history() == TURNS[-2:]
    assert memory.messages() == store.get_messages("c") == TURNS


def test_clearing_removes_every_snapshot(store):
    memory = ConversationMemory(store, "c")
    memory.add(TURNS[0])
    memory.clear()
    assert memory.history() == list(store.list_snapshots("c")) == []


def test_concurrent_turns_through_separate_memories_all_land(store):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: ConversationMemory(store, "c").add(turn), TURNS))
    assert sorted(store.get_messages("c"), key=TURNS.index) == TURNS


async def add_concurrently_and_clear(memory):
    await asyncio.gather(*map(memory.add, TURNS))
    recorded = await memory.messages()
    assert sorted(recorded, key=TURNS.index) == TURNS
    assert await memory.history() == recorded[-2:]
    await memory.clear()
    assert await memory.messages() == []


@pytest.mark.parametrize("kind", [Plain, AsyncPlain])
def test_async_over_a_load_save_store(kind):
    memory = ConversationMemory(kind(), "c", sliding_window(2)).aio
    for _ in range(2):  # Each run has a new event loop.
        asyncio.run(add_concurrently_and_clear(memory))


def test_async_over_ours(store):
    for backing in (store, store.aio, ConversationView(store).aio):
        memory = ConversationMemory(backing, "c", sliding_window(2)).aio
        asyncio.run(add_concurrently_and_clear(memory))


@pytest.mark.parametrize("kind", [Plain, AsyncPlain])
def test_a_failed_save_raises_and_records_nothing(kind):
    memory = ConversationMemory(kind(), "c").aio
    asyncio.run(memory.add(TURNS[0]))
    with pytest.raises(OSError, match="disk full"):
        asyncio.run(memory.add(TURNS[1], {"unsavable": True}))
    assert asyncio.run(memory.history()) == TURNS[:1]


def test_misuse_is_explained():
    with pytest.raises(InvalidArgumentError, match="aio"):
        ConversationMemory(AsyncPlain(), "c").add(TURNS[0])
    with pytest.raises(InvalidArgumentError, match="got a dict"):
        ConversationMemory({}, "c")
    with pytest.raises(InvalidArgumentError, match="must be a function"):
        ConversationMemory(Plain(), "c", 20)


def test_a_list_is_not_saved_as_one_message():
    memory = ConversationMemory(Plain(), "c")
    with pytest.raises(InvalidArgumentError, match="must be a JSON object"):
        memory.add([{"role": "user", "content": "Hi"}])
    assert memory.messages() == []
