"""What no store could beat: the bare SDK, and each framework with a store that does no work."""

import json
import sqlite3

import orjson

from tests.benchmarks.chats import Chat


class Floor(Chat):
    """The bare SDK doing one read of the history, one decode, and one durable write of a turn.

    It reads the history as seeded, and keeps later turns apart, so nothing is rewritten.
    """

    async def seed(self, turns):
        self.later = []
        self.store.put(self.id, json.dumps([m for turn in turns for m in turn]).encode())

    async def read(self):
        return orjson.loads(self.store.get(self.id))

    async def add(self, history, new):
        self.later += new
        self.store.put(f"{self.id}.{len(self.later)}", orjson.dumps(new))

    def texts(self, history):
        return super().texts(history + self.later)


class Sqlite:
    def __init__(self, url):
        self.db = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
        self.db.execute("PRAGMA journal_mode = WAL")
        self.db.execute("CREATE TABLE IF NOT EXISTS floor (id TEXT PRIMARY KEY, data BLOB)")

    def get(self, key):
        return self.db.execute("SELECT data FROM floor WHERE id = ?", [key]).fetchone()[0]

    def put(self, key, data):
        self.db.execute("INSERT INTO floor VALUES (?, ?)", [key, data])


class Postgres:
    def __init__(self, url):
        import psycopg

        self.db = psycopg.connect(url, autocommit=True)
        self.db.execute("CREATE TABLE IF NOT EXISTS floor (id text PRIMARY KEY, data bytea)")
        self.db.execute("ALTER TABLE floor ALTER data SET STORAGE EXTERNAL")

    def get(self, key):
        query = "SELECT data FROM floor WHERE id = %s"
        return self.db.execute(query, [key], binary=True).fetchone()[0]

    def put(self, key, data):
        self.db.execute("INSERT INTO floor VALUES (%s, %b)", [key, data])


class Redis:
    def __init__(self, url):
        import redis

        client = redis.from_url(url)
        self.get, self.put = client.get, client.set


class Mongo:
    def __init__(self, url):
        import pymongo

        self.collection = pymongo.MongoClient(url, journal=True).bench.floor

    def get(self, key):
        return self.collection.find_one({"_id": key})["data"]

    def put(self, key, data):
        self.collection.insert_one({"_id": key, "data": data})


class IdleGenkitStore:
    """Hands back the very snapshot that it was last given."""

    def __init__(self):
        self.latest = {}

    async def get_snapshot(self, session_id):
        return self.latest.get(session_id)

    async def save_snapshot(self, snapshot_id, fn):
        snapshot = fn(None)
        self.latest[snapshot.session_id] = snapshot


def idle_saver():
    """A LangGraph saver that hands back the very checkpoint that it was last given."""
    from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

    latest = {}

    class IdleSaver(BaseCheckpointSaver):
        def get_tuple(self, config):
            return latest.get(config["configurable"]["thread_id"])

        def put(self, config, checkpoint, metadata, new_versions):
            thread = config["configurable"]["thread_id"]
            named = {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": checkpoint["id"]}
            latest[thread] = CheckpointTuple(
                {"configurable": named}, checkpoint, metadata, None, []
            )
            return latest[thread].config

        def put_writes(self, config, writes, task_id, task_path=""):
            pass

    return IdleSaver()


BY_BACKEND = {"sqlite": Sqlite, "postgres": Postgres, "redis": Redis, "mongo": Mongo}
