"""Async stores: with an asyncio lock, with retries, with tasks and with threads."""

import asyncio
import functools
import inspect

from tests.faulty.sound.full import ANY, Sqlite
from tests.faulty.sound.minimal import Minimal
from tests.faulty.sound.watching import Subscription


async def round_trip():
    await asyncio.sleep(0)


class AsyncLocking:
    """Holds an asyncio lock, which belongs to one event loop, across its awaits."""

    def __init__(self):
        self.rows = Minimal()
        self.lock = asyncio.Lock()

    async def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        await round_trip()
        return self.rows.get_snapshot(snapshot_id=snapshot_id, session_id=session_id)

    async def save_snapshot(self, snapshot_id, mutator, *, context=None):
        async with self.guard():
            draft = mutator(await self.fetch(snapshot_id))
            return draft and await self.send(snapshot_id, draft)

    def guard(self):
        return self.lock

    async def fetch(self, snapshot_id):
        current = self.rows.current("global", snapshot_id)
        await round_trip()
        return current

    async def send(self, snapshot_id, draft):
        await round_trip()
        saved = self.rows.save_snapshot(snapshot_id, lambda _: draft)
        await round_trip()
        return saved


class AsyncOptimistic(AsyncLocking):
    """Takes no lock across awaits, and checks at the commit that nothing changed."""

    async def save_snapshot(self, snapshot_id, mutator, *, context=None):
        while True:
            seen = await self.fetch(snapshot_id)
            draft = mutator(seen and seen.model_copy(deep=True))
            if draft is None:
                return None
            await round_trip()
            with self.rows.table.transaction():
                if self.rows.current("global", snapshot_id) == seen:
                    return self.rows.commit("global", snapshot_id, draft)


class PolledByTask(Subscription):
    def start(self):
        self.task = asyncio.create_task(self.poll())

    async def poll(self):
        while not self.closed.is_set():
            self.check()
            await asyncio.sleep(0.02)


class AsyncWatching(AsyncLocking):
    """Subscribes without an await, but needs its running loop, where a task polls."""

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        watcher = PolledByTask(self.rows, "global", snapshot_id, callback)
        watcher.start()
        return watcher


class AsyncSubscription:
    def __init__(self, subscription):
        self.subscription = subscription

    async def close(self):
        await asyncio.to_thread(self.subscription.close)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *exc_info):
        await self.close()


class AsyncThreaded:
    """Every capability. Calls run in threads, so a cancelled save may still land."""

    def __init__(self, *args, **options):
        self.rows = Sqlite(*args, **options)

    __signature__ = inspect.signature(Sqlite)

    async def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        return await asyncio.to_thread(
            self.rows.get_snapshot, snapshot_id=snapshot_id, session_id=session_id, context=context
        )

    async def save_snapshot(self, snapshot_id, mutator, *, context=None, if_latest=ANY):
        return await asyncio.to_thread(
            self.rows.save_snapshot, snapshot_id, mutator, context=context, if_latest=if_latest
        )

    async def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        subscribe = functools.partial(self.rows.on_snapshot_state_change, context=context)
        return AsyncSubscription(await asyncio.to_thread(subscribe, snapshot_id, callback))

    async def list_snapshots(self, session_id, *, context=None):
        for info in await asyncio.to_thread(self.rows.list_snapshots, session_id, context=context):
            yield info

    async def list_sessions(self, *, starts_with="", context=None):
        listing = functools.partial(self.rows.list_sessions, starts_with=starts_with)
        for session_id in await asyncio.to_thread(listing, context=context):
            yield session_id

    async def delete_session(self, session_id, *, context=None):
        await asyncio.to_thread(self.rows.delete_session, session_id, context=context)
