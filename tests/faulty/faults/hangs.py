"""Stores that hang, deadlock or leak threads. The run must fail a rule and still end."""

import asyncio
import threading
import time
from contextlib import contextmanager

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncLocking, Files, Minimal, Optimistic, Sqlite
from tests.faulty.sound.tables import FileTable
from tests.faulty.sound.watching import Polled


@caught_by("atomicity")
class ErrorKeepsTheLock(Minimal):
    """A mutator's exception skips the unlock, so the next save waits for ever."""

    def __init__(self):
        super().__init__()
        self.lock = threading.Lock()

    def mutate(self, mutator, current):
        self.lock.acquire()
        draft = mutator(current)
        self.lock.release()
        return draft


@caught_by("races")
class RetryDeadlocks(Optimistic):
    """A retry takes a lock that the same save already holds."""

    def is_unchanged(self, seen, now, attempt):
        return seen == now or threading.Event().wait()


@caught_by("basics")
class AbsentIdWaitsForEver(AsyncLocking):
    """A read of an absent snapshot waits for it to appear."""

    async def get_snapshot(self, **selector):
        return await super().get_snapshot(**selector) or await asyncio.Event().wait()


@caught_by("basics")
class BlocksItsEventLoop(AsyncLocking):
    """The same wait, but it blocks the loop, so no cancellation can end it."""

    async def get_snapshot(self, **selector):
        return await super().get_snapshot(**selector) or threading.Event().wait()


@caught_by("watch")
class PollerNeverEnds(Sqlite):
    """close() silences the watcher, but its thread, which is no daemon, lives on."""

    class subscription(Polled):
        daemon = False

        def poll(self):
            super().poll()
            threading.Event().wait()


class LockedByExistence(FileTable):
    @contextmanager
    def exclusive(self):
        held = self.directory / "held"
        while True:
            try:
                held.touch(exist_ok=False)
                break
            except FileExistsError:
                time.sleep(0.005)
        try:
            with super().exclusive():
                yield
        finally:
            held.unlink()


@caught_by("atomicity", "shared")
class KillLeavesTheLockFile(Files):
    """The lock is a file's existence, so a killed writer holds it for good."""

    open_table = LockedByExistence
