"""The protocol is structural, so these need no SDK, unless they take its settings."""

import asyncio
import copy
import fcntl
import json
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from tests.bridges.stores.load_save import Files


class Memory:
    """Sound. Each object has its own items."""

    def __init__(self, session_id):
        self.session_id = session_id
        self.items = []

    async def get_items(self, limit=None):
        first = 0 if limit is None else max(len(self.items) - limit, 0)
        return copy.deepcopy(self.items[first:])

    async def add_items(self, items):
        self.items.extend(copy.deepcopy(items))

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items = []


class Rows:
    """Sound. It has a row for each item."""

    def __init__(self, session_id, directory):
        self.session_id = session_id
        self.path = Path(directory) / "items.db"
        self.run("CREATE TABLE IF NOT EXISTS items (n INTEGER PRIMARY KEY, id, item)")

    def run(self, sql, *values):
        with closing(sqlite3.connect(self.path, timeout=30)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(sql, values).fetchall()

    async def get_items(self, limit=None):
        sql = "SELECT item FROM items WHERE id = ? ORDER BY n DESC LIMIT ?"
        rows = self.run(sql, self.session_id, -1 if limit is None else max(limit, 0))
        return [json.loads(item) for (item,) in reversed(rows)]

    async def add_items(self, items):
        sql = "INSERT INTO items (id, item) SELECT ?, value FROM json_each(?)"
        self.run(sql, self.session_id, json.dumps([json.dumps(item) for item in items]))

    async def pop_item(self):
        sql = "DELETE FROM items WHERE n = (SELECT max(n) FROM items WHERE id = ?) RETURNING item"
        rows = self.run(sql, self.session_id)
        return json.loads(rows[0][0]) if rows else None

    async def clear_session(self):
        self.run("DELETE FROM items WHERE id = ?", self.session_id)


class ZeroIsNoLimit(Memory):
    async def get_items(self, limit=None):
        return await super().get_items(limit or None)


class FirstNotLast(Memory):
    async def get_items(self, limit=None):
        return copy.deepcopy(self.items[:limit])


class AwaitsBeforeWriting(Memory):
    async def add_items(self, items):
        longer = self.items + copy.deepcopy(items)
        await asyncio.sleep(0)
        self.items = longer


class KeyedById(Memory):
    async def add_items(self, items):
        for item in items:
            if "id" not in item or all(old.get("id") != item["id"] for old in self.items):
                await super().add_items([item])


class CommitsEachItem(Rows):
    async def add_items(self, items):
        for item in items:
            await super().add_items([item])


class PopsInTwoSteps(Rows):
    async def pop_item(self):
        sql = "SELECT n, item FROM items WHERE id = ? ORDER BY n DESC LIMIT 1"
        for n, item in self.run(sql, self.session_id):
            self.run("DELETE FROM items WHERE n = ?", n)
            return json.loads(item)
        return None


class ClearsByPattern(Rows):
    async def clear_session(self):
        self.run("DELETE FROM items WHERE id LIKE ?", self.session_id)


class ClearsByPrefix(Rows):
    async def clear_session(self):
        self.run("DELETE FROM items WHERE instr(id, ?) = 1", self.session_id)


class LocksOneProcess(Memory):
    lock = threading.Lock()

    def __init__(self, session_id, directory):
        self.session_id = session_id
        self.files = Files(directory)

    @property
    def items(self):
        return self.files.load(self.session_id)

    async def add_items(self, items):
        with self.lock:
            self.files.save(self.session_id, self.items + items)


class ClearsWithoutTheLock(LocksOneProcess):
    async def add_items(self, items):
        with open(self.files.directory / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            await super().add_items(items)

    async def clear_session(self):
        self.files.path(self.session_id).unlink(missing_ok=True)


class RacesInAThread(Memory):
    async def add_items(self, items):
        def add():
            self.items = self.items + copy.deepcopy(items)

        await asyncio.to_thread(add)


class CommitsEachHundred(Rows):
    async def add_items(self, items):
        for start in range(0, len(items), 100):
            await super().add_items(items[start : start + 100])


class ClearsOnePage(Memory):
    async def clear_session(self):
        del self.items[:500]


class StartsAtAMessage(Memory):
    async def get_items(self, limit=None):
        items = await super().get_items(limit)
        is_orphan = limit and items and items[0].get("type") == "function_call_output"
        return items[1:] if is_orphan else items


class Configurable(Memory):
    """Sound. Its settings give the default limit."""

    def __init__(self, session_id, session_settings=None):
        from agents.memory import SessionSettings

        super().__init__(session_id)
        self.session_settings = session_settings or SessionSettings()

    async def get_items(self, limit=None):
        return await super().get_items(self.session_settings.limit if limit is None else limit)


class SettingsWin(Configurable):
    async def get_items(self, limit=None):
        return await super().get_items(self.session_settings.limit or limit)


class Busy(Memory):
    """Sound. It refuses a write while another is under way, in words that hold a password."""

    is_writing = False

    async def add_items(self, items):
        if self.is_writing:
            raise ConnectionError("db://me:hunter2@db/x is busy")
        self.is_writing = True
        await asyncio.sleep(0)
        await super().add_items(items)
        self.is_writing = False


class TrimsToTheSettings(Configurable):
    async def add_items(self, items):
        self.items = await self.get_items() + copy.deepcopy(items)


class DropsUnknownTypes(Memory):
    async def add_items(self, items):
        await super().add_items([item for item in items if item.get("type") != "compaction"])


class CutsToolOutputs(Memory):
    async def add_items(self, items):
        await super().add_items(items)
        for item in self.items:
            if "output" in item:
                item["output"] = item["output"][:65_535]


class KeepsFourMegabytes(Memory):
    async def add_items(self, items):
        await super().add_items(items)
        while len(self.items) > len(items) and len(json.dumps(self.items)) > 4e6:
            del self.items[0]


class CachesAWindow(Memory):
    window = None

    async def get_items(self, limit=None):
        if limit and not self.window:
            self.window = await super().get_items(limit)
        return self.window if limit else await super().get_items()

    async def add_items(self, items):
        self.window = None
        await super().add_items(items)


FAULTS = {
    CutsToolOutputs: "values::test_messages_of_any_shape",
    KeepsFourMegabytes: "shards::test_large_messages",
    CachesAWindow: "items::test_pop",
    TrimsToTheSettings: "items::test_limit_in_the_settings",
    DropsUnknownTypes: "items::test_every_type_of_item",
    ClearsWithoutTheLock: "races::test_removal_during_an_append",
    RacesInAThread: "races::test_lost_append",
    CommitsEachHundred: "atomicity::test_failed_write",
    ClearsOnePage: "shards::test_many_messages",
    StartsAtAMessage: "items::test_every_item_counts",
    SettingsWin: "items::test_limit_in_the_settings",
    ZeroIsNoLimit: "limit::test_limit_of_zero",
    FirstNotLast: "limit::test_last_messages",
    AwaitsBeforeWriting: "races::test_lost_append races::test_lost_first_append",
    KeyedById: "values::test_messages_of_any_shape",
    CommitsEachItem: "atomicity::test_failed_write atomicity::test_killed_write",
    PopsInTwoSteps: "races::test_pops_across_processes",
    ClearsByPattern: "delete::test_others_are_kept",
    ClearsByPrefix: "delete::test_removing_a_similar_id",
    LocksOneProcess: "races::test_appends_across_processes",
}
