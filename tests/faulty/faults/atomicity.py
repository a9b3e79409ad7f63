"""Partial writes, hidden errors and live objects."""

import time
from contextlib import asynccontextmanager, suppress

from sessionstore import SessionStoreError, UnavailableError
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncLocking, Files, Full, Minimal
from tests.faulty.sound.asynchronous import round_trip
from tests.faulty.sound.tables import FileTable


@caught_by("atomicity")
class NoneSavesTheArgument(Minimal):
    """When the mutator returns None, its edited argument is saved."""

    def save(self, tenant, snapshot_id, mutator):
        with self.table.transaction():
            current = self.current(tenant, snapshot_id)
            draft = mutator(current)
            saved = (draft or current) and self.commit(tenant, snapshot_id, draft or current)
            return draft and saved


@caught_by("atomicity")
class SwallowsMutatorErrors(Minimal):
    """A mutator's exception is taken for a refusal to write."""

    def mutate(self, mutator, current):
        with suppress(Exception):
            return mutator(current)


@caught_by("atomicity")
class WrapsMutatorErrors(Minimal):
    """A mutator's exception comes out as a backend failure."""

    def mutate(self, mutator, current):
        try:
            return mutator(current)
        except Exception:
            pass
        raise UnavailableError("the transaction failed")


@caught_by("atomicity", "values")
class NoRollback(Minimal):
    """The session's pointer moves first, and stays moved if the snapshot cannot be encoded."""

    def place(self, tenant, session, old, new):
        super().place(tenant, session, old, new)
        self.write_session(tenant, session)
        self.table.apply(self.table.changes)


class Cached(Minimal):
    """Sound as it stands: it reads from a cache of objects, and copies on the way in and out."""

    def __init__(self):
        super().__init__()
        self.cache = {}

    def write(self, tenant, new):
        super().write(tenant, new)
        self.cache[new.snapshot_id] = self.copy_in(new)

    def read(self, tenant, snapshot_id):
        return self.copy_out(self.cache[snapshot_id]) if snapshot_id in self.cache else None

    def copy_in(self, snapshot):
        return snapshot.model_copy(deep=True)

    copy_out = copy_in


@caught_by("atomicity")
class KeepsTheCallersState(Cached):
    """The cache holds the very state that the mutator returned."""

    def copy_in(self, snapshot):
        return snapshot.model_copy()


@caught_by("atomicity")
class SharesNestedArtifacts(Cached):
    """Reads copy everything but what is inside each artifact."""

    def copy_out(self, snapshot):
        copy = snapshot.model_copy(deep=True)
        if copy.state:
            copy.state.artifacts = [dict(artifact) for artifact in snapshot.state.artifacts]
        return copy


@caught_by("atomicity")
class SharesTheError(Cached):
    """Reads copy the state deeply, but not `error`."""

    def copy_out(self, snapshot):
        return snapshot.model_copy(deep=True).model_copy(update={"error": snapshot.error})


@caught_by("atomicity")
class SaveReturnsALiveObject(Cached):
    """Save returns the cached object itself."""

    def result(self, tenant, draft, new):
        return self.cache[new.snapshot_id]


@caught_by("atomicity")
class SessionReadIsLive(Cached):
    """Only a read by session hands out the cached object."""

    def read_latest(self, tenant, session_id):
        session = self.session(tenant, session_id)
        return session and self.cache[session.latest]


@caught_by("atomicity")
class MutatorGetsALiveObject(Cached):
    """The mutator edits the cached object, even if it then declines or raises."""

    def current(self, tenant, snapshot_id):
        return self.cache.get(snapshot_id)


@caught_by("atomicity", "basics", "lifecycle", "branching")
class SessionViewGoesStale(Minimal):
    """The session row holds its own copy of the latest, which a rewrite does not refresh."""

    def place(self, tenant, session, old, new):
        super().place(tenant, session, old, new)
        if old is None and session.latest == new.snapshot_id:
            session.copy = new

    def read_latest(self, tenant, session_id):
        session = self.session(tenant, session_id)
        return session and session.copy


@caught_by("atomicity", "races")
class ReadsInTwoQueries(Minimal):
    """Metadata and state are read separately, so a reader can get one of each version."""

    def get_snapshot(self, **selector):
        first = super().get_snapshot(**selector)
        time.sleep(0.0005)
        second = super().get_snapshot(**selector)
        return first and second and first.model_copy(update={"state": second.state})


@caught_by("atomicity", "races")
class DeletesThenInserts(Minimal):
    """A rewrite is a delete and an insert, and a reader in between finds nothing."""

    absent = None

    def write(self, tenant, new):
        self.absent = new.snapshot_id
        try:
            time.sleep(0.0005)
            super().write(tenant, new)
        finally:
            self.absent = None

    def get_snapshot(self, *, snapshot_id=None, **rest):
        if snapshot_id is not None and snapshot_id == self.absent:
            return None
        return super().get_snapshot(snapshot_id=snapshot_id, **rest)


@caught_by("atomicity")
class CancelSplitsTheWrite(AsyncLocking):
    """Cancelled between the snapshot and its pointer (compare openai-agents-python#4212)."""

    async def get_snapshot(self, **selector):
        async with self.lock:
            return await super().get_snapshot(**selector)

    async def send(self, snapshot_id, draft):
        saved = self.rows.save_snapshot(snapshot_id, lambda _: draft)
        key = self.rows.session_key("global", saved.session_id)
        pointer = self.rows.table.rows[key]
        self.rows.table.rows[key] = self.rows.table.rows.get(("previous", key))
        await round_trip()
        self.rows.table.rows[key] = self.rows.table.rows["previous", key] = pointer
        return saved


@caught_by("atomicity")
class CancelKeepsTheLock(AsyncLocking):
    """The lock is released after an Exception, which a cancellation is not."""

    @asynccontextmanager
    async def guard(self):
        await self.lock.acquire()
        try:
            yield
        except Exception:
            self.lock.release()
            raise
        self.lock.release()


@caught_by("atomicity", "lifecycle", "basics")
class HidesRefusals(Minimal):
    """A refused save is reported as stored."""

    def commit(self, tenant, snapshot_id, draft):
        try:
            return super().commit(tenant, snapshot_id, draft)
        except SessionStoreError:
            return draft


class Unjournalled(FileTable):
    def apply(self, changes):
        self.finish(changes)


class SlowToTruncate(Unjournalled):
    def write_row(self, path, value):
        path.write_bytes(b"")
        time.sleep(0.0005)
        super().write_row(path, value)


class RenamedOneByOne(Unjournalled):
    def write_row(self, path, value):
        draft = path.with_suffix(".draft")
        draft.write_bytes(value)
        draft.replace(path)
        time.sleep(0.0005)


@caught_by("atomicity", "shared")
class KillTearsAFile(Files):
    """Files are overwritten in place under the lock, so only a kill leaves half of one."""

    open_table = SlowToTruncate


@caught_by("atomicity", "shared")
class KillSplitsTheViews(Files):
    """Each file is replaced atomically, but a kill can fall between snapshot and pointer."""

    open_table = RenamedOneByOne


@caught_by("atomicity")
class RefusedSessionIsListed(Full):
    """A session is catalogued, outside the transaction, before its first snapshot is encoded."""

    def write(self, tenant, new):
        self.catalogue(tenant, new.session_id)
        key = self.catalogue_key(tenant)
        self.table.apply({key: self.table.get(key)})
        super().write(tenant, new)

    def is_listed(self, tenant, session_id):
        return True


@caught_by("atomicity")
class TakesAKeyErrorForAbsence(Minimal):
    """The lookup and the mutator share a `try`, so the mutator's KeyError starts afresh."""

    def mutate(self, mutator, current):
        try:
            return mutator(current)
        except KeyError:
            return mutator(None)
