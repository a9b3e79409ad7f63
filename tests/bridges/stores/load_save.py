import asyncio
import copy
import hashlib
import json
import os
import sqlite3
import tempfile
import threading
import time
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from sessionstore import ConversationView, SqliteSessionStore


@contextmanager
def view(directory):
    with SqliteSessionStore(Path(directory) / "sessions.db") as store:
        yield ConversationView(store)


@contextmanager
def async_view(directory):
    with view(directory) as sync:
        yield sync.aio


class Memory:
    """Sound. It persists nothing, and an absent conversation is None."""

    def __init__(self):
        self.chats = {}

    async def load(self, conversation_id):
        await asyncio.sleep(0)
        return copy.deepcopy(self.chats.get(conversation_id))

    async def save(self, conversation_id, messages):
        await asyncio.sleep(0)
        self.chats[conversation_id] = copy.deepcopy(messages)


class Files:
    """Sound. It takes no lock, so the last writer wins."""

    def __init__(self, directory):
        self.directory = Path(directory)

    def path(self, conversation_id):
        return self.directory / hashlib.sha256(conversation_id.encode()).hexdigest()

    def load(self, conversation_id):
        try:
            return json.loads(self.path(conversation_id).read_text())
        except FileNotFoundError:
            return []

    def save(self, conversation_id, messages):
        with tempfile.NamedTemporaryFile("w", dir=self.directory, delete=False) as file:
            json.dump(messages, file)
        os.replace(file.name, self.path(conversation_id))


class ShallowCopies(Memory):
    async def save(self, conversation_id, messages):
        self.chats[conversation_id] = [dict(message) for message in messages]


class SkipsEmptySaves(Memory):
    async def save(self, conversation_id, messages):
        if messages:
            await super().save(conversation_id, messages)


class KeepsLastThousand(Memory):
    async def save(self, conversation_id, messages):
        await super().save(conversation_id, messages[-1000:])


class FoldsCase(Files):
    def path(self, conversation_id):
        return super().path(conversation_id.lower())


class SwallowsErrors(Files):
    def save(self, conversation_id, messages):
        try:
            super().save(conversation_id, messages)
        except TypeError:
            return


class WritesInPlace(Files):
    lock = threading.Lock()

    def load(self, conversation_id):
        with self.lock:
            return super().load(conversation_id)

    def save(self, conversation_id, messages):
        text = json.dumps(messages)
        with self.lock:
            self.path(conversation_id).write_text(text)


class OneFile(Files):
    lock = threading.Lock()

    def load(self, conversation_id):
        return dict(super().load("all")).get(conversation_id, [])

    def save(self, conversation_id, messages):
        with self.lock:
            super().save("all", dict(super().load("all")) | {conversation_id: messages})


class DeletesThenInserts:
    def __init__(self, directory):
        self.path = Path(directory) / "chats.db"
        self.run("CREATE TABLE IF NOT EXISTS chats (id, messages)")

    def run(self, sql, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            return db.execute(sql, values).fetchall()

    def load(self, conversation_id):
        rows = self.run("SELECT messages FROM chats WHERE id = ?", conversation_id)
        return json.loads(rows[-1][0]) if rows else []

    def save(self, conversation_id, messages):
        text = json.dumps(messages)
        self.run("DELETE FROM chats WHERE id = ?", conversation_id)
        self.run("INSERT INTO chats VALUES (?, ?)", conversation_id, text)


class Locked:
    """Sound. It is synchronous, and changes its lists in place under a lock."""

    def __init__(self):
        self.chats = {}
        self.lock = threading.Lock()

    def load(self, conversation_id):
        with self.lock:
            return copy.deepcopy(self.chats.get(conversation_id, []))

    def save(self, conversation_id, messages):
        messages = copy.deepcopy(messages)
        with self.lock:
            stored = self.chats.setdefault(conversation_id, [])
            stored.clear()
            stored.extend(messages)


class Unlocked(Locked):
    def __init__(self):
        super().__init__()
        self.lock = nullcontext()


class RemembersTheId(Locked):
    def save(self, conversation_id, messages):
        self.current = conversation_id
        messages = copy.deepcopy(messages)
        super().save(self.current, messages)


class CachesLate(Memory):
    def __init__(self):
        super().__init__()
        self.cache = {}

    async def load(self, conversation_id):
        if conversation_id not in self.cache:
            messages = await super().load(conversation_id)
            await asyncio.sleep(0)
            self.cache[conversation_id] = messages
        return copy.deepcopy(self.cache[conversation_id])

    async def save(self, conversation_id, messages):
        await super().save(conversation_id, messages)
        self.cache.pop(conversation_id, None)


class SharesAnEmptyList(Memory):
    def __init__(self):
        super().__init__()
        self.empty = []

    async def load(self, conversation_id):
        return await super().load(conversation_id) or self.empty


class Evicts(Memory):
    async def save(self, conversation_id, messages):
        await super().save(conversation_id, messages)
        if len(self.chats) > 128:
            del self.chats[next(iter(self.chats))]


class SkipsItsOwnRepeat(Files):
    last = None

    def save(self, conversation_id, messages):
        if self.last != (text := json.dumps([conversation_id, messages])):
            super().save(conversation_id, messages)
            self.last = text


class HidesItsOwnKey(Memory):
    async def load(self, conversation_id):
        messages = await super().load(conversation_id) or []
        return [{k: v for k, v in message.items() if k != "_id"} for message in messages]


class StampsTheCallersMessages(Memory):
    async def save(self, conversation_id, messages):
        await super().save(conversation_id, messages)
        for number, message in enumerate(messages):
            message["_id"] = number


class NewestByTheClock(Memory):
    saved_at = 0

    async def save(self, conversation_id, messages):
        if time.time() >= self.saved_at:
            self.saved_at = time.time()
            await super().save(conversation_id, messages)


class SortsByTheMessagesTimes(Memory):
    async def save(self, conversation_id, messages):
        if all("timestamp" in message for message in messages):
            messages = sorted(messages, key=lambda message: message["timestamp"])
        await super().save(conversation_id, messages)


FAULTS = {
    SortsByTheMessagesTimes: "values::test_keys_of_the_message_itself",
    HidesItsOwnKey: "values::test_keys_of_the_message_itself",
    StampsTheCallersMessages: "atomicity::test_written_objects_are_left_alone",
    NewestByTheClock: "basics::test_order_when_the_clock_is_set_back",
    Unlocked: "races::test_racing_saves races::test_read_during_a_write",
    RemembersTheId: "races::test_unrelated_writers",
    CachesLate: "races::test_write_during_a_read",
    SharesAnEmptyList: "basics::test_absent_conversation",
    Evicts: "shards::test_many_conversations",
    SkipsItsOwnRepeat: "shared::test_saving_the_same_again",
    ShallowCopies: "atomicity::test_written_objects_are_copied",
    SkipsEmptySaves: "basics::test_save_replaces",
    KeepsLastThousand: "shards::test_many_messages",
    FoldsCase: "ids::test_look_alikes",
    SwallowsErrors: "atomicity::test_failed_write",
    WritesInPlace: "atomicity::test_killed_write races::test_saves_across_processes",
    OneFile: "races::test_unrelated_processes",
    DeletesThenInserts: "atomicity::test_killed_write races::test_saves_across_processes",
}
