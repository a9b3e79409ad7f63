"""Lost, doubled and stale writes: between threads, tasks, instances and processes."""

import asyncio
import copy
import os
import threading
import time
from contextlib import nullcontext, suppress

from sessionstore import ConflictError, FailedPreconditionError, SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncLocking, Files, Full, Minimal, Optimistic, Sqlite
from tests.faulty.sound.full import ANY
from tests.faulty.sound.tables import SqliteTable
from tests.faulty.sound.variants import Retrying


@caught_by("races")
class LastWriterWins(Optimistic):
    """Nothing checks that the snapshot is still what was read (compare google/adk-python#4751)."""

    def is_unchanged(self, seen, now, attempt):
        return True


@caught_by("races")
class FirstWriteUnguarded(Optimistic):
    """SELECT FOR UPDATE locks nothing when there is no row yet."""

    def is_unchanged(self, seen, now, attempt):
        return seen is None or seen == now


@caught_by("races")
class RetryIsUnguarded(Optimistic):
    """The second attempt writes without a check."""

    def is_unchanged(self, seen, now, attempt):
        return attempt > 0 or seen == now


@caught_by("races")
class ForcesAfterFiveTries(Optimistic):
    """Out of attempts, it writes anyway."""

    def attempts(self):
        return range(5)

    def give_up(self, tenant, snapshot_id, draft):
        with self.table.transaction():
            return self.commit(tenant, snapshot_id, draft)


@caught_by("races")
class GivesUpSilently(Optimistic):
    """Out of attempts, it returns the draft as if it had been stored."""

    def attempts(self):
        return range(3)

    def give_up(self, tenant, snapshot_id, draft):
        return draft.model_copy(update={"snapshot_id": snapshot_id})


@caught_by("races")
class ConflictAfterWriting(Optimistic):
    """It raises ConflictError for a lost race, but has written all the same."""

    def attempts(self):
        return range(1)

    def give_up(self, tenant, snapshot_id, draft):
        with self.table.transaction():
            self.commit(tenant, snapshot_id, draft)
        raise ConflictError("lost a race")


@caught_by("races")
class RetryAppliesTwice(Optimistic):
    """After a lost race it applies the mutator to the fresh snapshot twice."""

    def save(self, tenant, snapshot_id, mutator):
        calls = []

        def again(current):
            calls.append(None)
            return mutator(current if len(calls) == 1 else mutator(current) or current)

        return super().save(tenant, snapshot_id, again)


@caught_by("races")
class VersionIsUpdatedAt(Optimistic):
    """updated_at serves as the version, though writers need not change it."""

    def version(self, tenant, snapshot_id):
        info = self.info(tenant, snapshot_id)
        return info and [info.updated_at]


@caught_by("races")
class VersionIgnoresStatus(Optimistic):
    """Only the state is compared, so a heartbeat can undo an abort request."""

    def version(self, tenant, snapshot_id):
        current = self.current(tenant, snapshot_id)
        return current and [current.state]


@caught_by("races", "lifecycle")
class AbortAndCompletionBothWin(Optimistic):
    """A finishing write skips the version check, and its guard looks at the stale copy."""

    def save(self, tenant, snapshot_id, mutator):
        current = self.current(tenant, snapshot_id)
        if current and not current.status.is_terminal:
            draft = mutator(current)
            if draft and draft.status in (SnapshotStatus.COMPLETED, SnapshotStatus.ABORTED):
                with self.table.transaction():
                    self.table.put(self.snapshot_key(tenant, snapshot_id), None)
                    return self.commit(tenant, snapshot_id, draft)
        return super().save(tenant, snapshot_id, mutator)


@caught_by("races", "branching", "atomicity")
class PointerReadOutsideTheLock(Optimistic):
    """The session row is read before the mutator, so a slow older leaf displaces a newer one."""

    def __init__(self):
        super().__init__()
        self.local = threading.local()

    def mutate(self, mutator, current):
        with self.table.lock:
            self.local.rows = dict(self.table.rows)
        return mutator(current)

    def open_session(self, tenant, session_id):
        key = self.session_key(tenant, session_id)
        self.table.put(key, self.local.rows.get(key))
        return super().open_session(tenant, session_id)


@caught_by("races")
class LockForgottenOnRelease(LastWriterWins):
    """Each id's lock is dropped from the table on release, so a third writer gets a new one."""

    def __init__(self):
        super().__init__()
        self.locks = {}

    def save(self, tenant, snapshot_id, mutator):
        with self.locks.setdefault(snapshot_id, threading.Lock()):
            try:
                return super().save(tenant, snapshot_id, mutator)
            finally:
                self.locks.pop(snapshot_id, None)


@caught_by("races")
class TasksInterleave(AsyncLocking):
    """An async store that awaits between its read and its write, with no lock."""

    def guard(self):
        return nullcontext()


@caught_by("races", "basics")
class ReadsFromALaggingReplica(Minimal):
    """Other threads see a write only 20 ms after it is acknowledged."""

    last = (None, None, None, 0.0)

    def write(self, tenant, new):
        before = self.read(tenant, new.snapshot_id)
        super().write(tenant, new)
        self.last = (new.snapshot_id, before, threading.get_ident(), time.monotonic() + 0.02)

    def get_snapshot(self, *, snapshot_id=None, **rest):
        written, before, writer, until = self.last
        lagging = writer != threading.get_ident() and time.monotonic() < until
        if before and snapshot_id == written and lagging:
            return before.model_copy(deep=True)
        return super().get_snapshot(snapshot_id=snapshot_id, **rest)


class Unchecked(Retrying):
    """Relies wholly on `self.guard`, held around each save."""

    def is_unchanged(self, seen, now, attempt):
        return True

    def save(self, *args, **conditions):
        with self.guard:
            return super().save(*args, **conditions)


@caught_by("shared", "races")
class LockIsPerInstance(Unchecked, Files):
    """Two instances do not exclude each other."""

    def __init__(self, directory):
        super().__init__(directory)
        self.guard = threading.RLock()


@caught_by("shared", "races")
class LockIsPerProcess(Unchecked, Files):
    """Instances share a lock, but processes do not."""

    guard = threading.RLock()


@caught_by("shared", "races")
class CachesTheLatest(Files):
    """Each instance remembers a session's pointer, and misses another instance's writes."""

    def __init__(self, directory):
        super().__init__(directory)
        self.pointers = {}

    def latest(self, tenant, session):
        return self.pointers.setdefault(session.id, session.latest)

    def write_session(self, tenant, session):
        super().write_session(tenant, session)
        self.pointers.pop(session.id, None)


@caught_by("shared", "races")
class CachesAbsence(Files):
    """An id that was looked up and absent stays absent, until this instance writes it."""

    def __init__(self, directory):
        super().__init__(directory)
        self.absent = set()

    def get_snapshot(self, *, snapshot_id=None, **rest):
        with self.table.lock:
            found = super().get_snapshot(snapshot_id=snapshot_id, **rest)
            if found is None and snapshot_id is not None:
                self.absent.add(snapshot_id)
            return None if snapshot_id in self.absent else found

    def write(self, tenant, new):
        super().write(tenant, new)
        self.absent.discard(new.snapshot_id)


@caught_by("shared", "races")
class CachesFinishedSnapshots(Files):
    """A finished snapshot is cached for good, though another instance may rewrite its state."""

    def __init__(self, directory):
        super().__init__(directory)
        self.finished = {}

    def get_snapshot(self, *, snapshot_id=None, **rest):
        with self.table.lock:
            found = super().get_snapshot(snapshot_id=snapshot_id, **rest)
            if found and snapshot_id and found.status.is_terminal:
                return self.finished.setdefault(snapshot_id, found).model_copy(deep=True)
            return found

    def write(self, tenant, new):
        super().write(tenant, new)
        self.finished.pop(new.snapshot_id, None)


@caught_by("shared")
class SessionKeyIsSalted(Files):
    """Session rows are filed under a value that differs in each process, as hash() does."""

    def session_key(self, tenant, session_id):
        return ("session", os.getpid(), session_id)


@caught_by("shared", "races")
class MintsFromACounter(Files):
    """Each instance counts its ids from one."""

    minted = 0

    def mint(self):
        self.minted += 1
        return f"snapshot-{self.minted}"


class ConnectionPerThread(SqliteTable):
    def fetch(self, key):
        if self.__dict__.setdefault("owner", threading.get_ident()) != threading.get_ident():
            raise RuntimeError("this connection belongs to another thread")
        return super().fetch(key)


@caught_by("races")
class WorksInOneThread(Sqlite):
    """Its connection may be used only by the thread that first used it."""

    open_table = ConnectionPerThread


@caught_by("conditional")
class IgnoresIfLatestNone(Full):
    """if_latest=None is taken for no condition."""

    def check_latest(self, session, old, if_latest):
        if if_latest is not None:
            super().check_latest(session, old, if_latest)


@caught_by("conditional")
class RewriteIgnoresIfLatest(Full):
    """Only inserts carry the condition."""

    def check_latest(self, session, old, if_latest):
        if old is None:
            super().check_latest(session, old, if_latest)


@caught_by("conditional")
class AnyLeafPassesForLatest(Full):
    """The condition asks whether that snapshot has no child, not whether it is the latest."""

    def check_latest(self, session, old, if_latest):
        if if_latest not in session.leaves():
            super().check_latest(session, old, if_latest)


@caught_by("conditional")
class ConditionalDoesNotPromote(Full):
    """A conditional save with an older time and another parent does not become the latest."""

    def promote(self, session, new):
        pass


@caught_by("conditional")
class StaleConditionIsNoConflict(Full):
    """A failed condition raises the wrong error."""

    def check_latest(self, session, old, if_latest):
        with suppress(ConflictError):
            return super().check_latest(session, old, if_latest)
        raise FailedPreconditionError("the session has moved on")


@caught_by("conditional")
class ChecksThenWrites(Retrying, Full):
    """The condition is checked against what the latest was before the mutator ran."""

    local = threading.local()

    def mutate(self, mutator, current):
        with self.table.lock:
            self.local.rows = dict(self.table.rows)
        return mutator(current)

    def place(self, tenant, session, old, new, if_latest=ANY):
        key = self.session_key(tenant, session.id)
        self.table.put(key, self.local.rows.get(key))
        if if_latest is not ANY:
            self.check_latest(self.open_session(tenant, session.id), old, if_latest)
            if_latest = session.latest
        super().place(tenant, session, old, new, if_latest)


@caught_by("races")
class SharesAReadUnderWay(AsyncLocking):
    """A lookup joins an equal one that has not yet returned, and so gets what that one found."""

    def __init__(self):
        super().__init__()
        self.flights = {}

    async def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        async def fly():
            found = self.rows.get_snapshot(snapshot_id=snapshot_id, session_id=session_id)
            await asyncio.sleep(0.02)
            return found

        flight = self.flights.get(key := (snapshot_id, session_id))
        if flight is None or flight.done():
            flight = self.flights[key] = asyncio.create_task(fly())
        return copy.deepcopy(await flight)
