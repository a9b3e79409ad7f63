"""Async stores that mishandle a cancelled call."""

import asyncio

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncLocking
from tests.faulty.sound.asynchronous import round_trip
from tests.faulty.sound.watching import Subscription


@caught_by("atomicity")
class RetriesWhenCancelled(AsyncLocking):
    """Cancellation is taken for a passing error, though the write may have landed."""

    async def save_snapshot(self, snapshot_id, mutator, *, context=None):
        try:
            return await super().save_snapshot(snapshot_id, mutator)
        except asyncio.CancelledError:
            return await super().save_snapshot(snapshot_id, mutator)


@caught_by("atomicity")
class LeavesAReplyUnread(AsyncLocking):
    """A cancelled lookup's reply stays on the connection, for the next lookup to take."""

    def __init__(self):
        super().__init__()
        self.replies = []

    async def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        self.replies.append(self.rows.get_snapshot(snapshot_id=snapshot_id, session_id=session_id))
        await round_trip()
        return self.replies.pop(0)


@caught_by("watch")
class TellsWatchersAfterAnAwait(AsyncLocking):
    """A save that is cancelled just after its commit tells nobody."""

    def __init__(self):
        super().__init__()
        self.watchers = []

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        self.watchers.append(watcher := Subscription(self.rows, "global", snapshot_id, callback))
        watcher.start()
        return watcher

    async def send(self, snapshot_id, draft):
        saved = await super().send(snapshot_id, draft)
        for watcher in self.watchers:
            if watcher.snapshot_id == saved.snapshot_id:
                watcher.check()
        return saved
