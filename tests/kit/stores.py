"""Targets for the plugin's tests: each way of giving a store, and a few ways of going wrong."""

import asyncio
import contextlib
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sessionstore import InMemorySessionStore, SessionSnapshot


class Plain:
    def __init__(self):
        self.inner = InMemorySessionStore()

    def get_snapshot(self, **arguments):
        return self.inner.get_snapshot(**arguments)

    def save_snapshot(self, snapshot_id, mutator, *, context=None):
        return self.inner.save_snapshot(snapshot_id, mutator)


class Async:
    """Usable only on the thread and the loop that built it."""

    def __init__(self):
        self.inner = Plain()
        self.loop = asyncio.get_running_loop()
        self.connection = sqlite3.connect(":memory:")

    async def get_snapshot(self, **arguments):
        self.connection.execute("select 1")
        assert self.loop is asyncio.get_running_loop()
        return self.inner.get_snapshot(**arguments)

    async def save_snapshot(self, snapshot_id, mutator, *, context=None):
        return self.inner.save_snapshot(snapshot_id, mutator)

    async def aclose(self):
        self.connection.close()


def factory():
    return Async()


def starts_a_loop():
    asyncio.run(asyncio.sleep(0))
    return Plain()


async def async_factory():
    return Async()


@contextlib.contextmanager
def manager(directory):
    assert type(directory) is str
    store = Plain()
    yield store
    store.inner = None


@contextlib.asynccontextmanager
async def async_manager():
    async with asyncio.TaskGroup():
        yield Async()


instance = InMemorySessionStore()


def needs_arguments(size, label: str, flag=False):
    assert (size, label, flag) == (3, "007", True)
    return Plain()


def raises(url="postgresql://me:hunter2@db/x"):
    raise OSError(f"no route to {url}\nsecond line")


class Racy(Plain):
    def save_snapshot(self, snapshot_id, mutator, *, context=None):
        new = mutator(snapshot_id and self.get_snapshot(snapshot_id=snapshot_id))
        return self.inner.save_snapshot(snapshot_id, lambda _: new)


class Truncating(Plain):
    def get_snapshot(self, **arguments):
        found = super().get_snapshot(**arguments)
        for message in found.state.messages if found and found.state else []:
            message["content"][0]["text"] = message["content"][0]["text"][: 2**24]
        return found


class Rounding(Plain):
    def get_snapshot(self, **arguments):
        found = super().get_snapshot(**arguments)
        if found and found.state and isinstance(found.state.custom, dict):
            found.state.custom = rounded(found.state.custom)
        return found


def rounded(value):
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


class Telltale(Plain):
    def __init__(self, url):
        super().__init__()
        self.url = url

    def get_snapshot(self, **arguments):
        raise ConnectionError(f"lost {self.url}")


class Deadlocking(Plain):
    """Keeps its lock when a mutator raises, and then blocks a thread of a pool."""

    def __init__(self):
        super().__init__()
        self.lock, self.pool = threading.Lock(), ThreadPoolExecutor(1)

    def save_snapshot(self, snapshot_id, mutator, *, context=None):
        self.pool.submit(self.lock.acquire).result()
        saved = super().save_snapshot(snapshot_id, mutator)
        self.lock.release()
        return saved


class BlockingTheLoop(Async):
    def __init__(self):
        super().__init__()
        self.inner = Deadlocking()


class Stuck:
    def get_snapshot(self, *positional, **arguments):
        threading.Event().wait()

    save_snapshot = get_snapshot


class Leaking(Plain):
    def __init__(self):
        super().__init__()
        threading.Thread(target=time.sleep, args=(3600,), name="janitor").start()


class InPlace:
    """Truncates a file and then writes it."""

    def __init__(self, directory):
        self.directory = Path(directory)

    def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        texts = (path.read_text() for path in self.directory.iterdir())
        stored = map(SessionSnapshot.model_validate_json, texts)
        found = (s for s in stored if snapshot_id == s.snapshot_id or session_id == s.session_id)
        return max(found, key=lambda snapshot: snapshot.created_at, default=None)

    def save_snapshot(self, snapshot_id, mutator, *, context=None):
        new = mutator(self.get_snapshot(snapshot_id=snapshot_id))
        (self.directory / snapshot_id).write_text(new.model_dump_json())
        return new


class CrashesIfSecond(Plain):
    """Only the first instance on a directory sets itself up."""

    def __init__(self, directory):
        self.marker = Path(directory, "in use")
        if not self.marker.exists():
            super().__init__()
            self.marker.touch()


class OneAtATime(CrashesIfSecond):
    def get_snapshot(self, **arguments):
        if not hasattr(self, "inner"):
            raise OSError("another instance has the directory")
        return super().get_snapshot(**arguments)
