"""Every optional capability, on top of the minimal store."""

import time

from sessionstore import ConflictError, FailedPreconditionError, SnapshotStatus
from tests.faulty.sound.minimal import Minimal
from tests.faulty.sound.tables import FileTable, MemoryTable, SqliteTable
from tests.faulty.sound.watching import Polled, Pushed

ANY = object()


class Full(Minimal):
    """In memory, locking, with watchers that the writer calls. Everything but `shared`."""

    subscription = Pushed

    def __init__(
        self,
        prefix="global",
        max_persisted_chain_length=0,
        reject_branching_sessions=False,
        shard_size=300_000,
        ttl=None,
    ):
        self.table = MemoryTable()
        self.prefix = prefix
        self.keep = max_persisted_chain_length
        self.single_branch = reject_branching_sessions
        self.shard_size = shard_size
        self.ttl = ttl
        self.watchers = []

    def tenant(self, context):
        return self.prefix(context) if callable(self.prefix) else self.prefix

    # conditional

    def save_snapshot(self, snapshot_id, mutator, *, context=None, if_latest=ANY):
        saved = self.save(self.tenant(context), snapshot_id, mutator, if_latest=if_latest)
        if saved is not None:
            self.notify(saved)
        return saved

    def place(self, tenant, session, old, new, if_latest=ANY):
        if if_latest is not ANY:
            self.check_latest(session, old, if_latest)
        super().place(tenant, session, old, new)
        if if_latest is not ANY and old is None:
            self.promote(session, new)

    def check_latest(self, session, old, if_latest):
        if session.latest != if_latest:
            raise ConflictError("the session has moved on")

    def promote(self, session, new):
        session.latest = new.snapshot_id

    # watch

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        watcher = self.subscription(self, self.tenant(context), snapshot_id, callback)
        with self.table.lock:
            self.watchers = [*(w for w in self.watchers if not w.closed.is_set()), watcher]
        watcher.start()
        return watcher

    def watchers_of(self, saved):
        return [w for w in self.watchers if w.snapshot_id == saved.snapshot_id]

    def notify(self, saved):
        for watcher in self.watchers_of(saved):
            watcher.check()

    # single_branch

    def latest(self, tenant, session):
        if self.single_branch and self.is_branched(tenant, session):
            raise FailedPreconditionError("the session has several leaves")
        return super().latest(tenant, session)

    def is_branched(self, tenant, session):
        return len(session.leaves()) > 1

    # pruning

    def write_session(self, tenant, session):
        if self.keep:
            for snapshot_id in self.prunable(tenant, session):
                self.prune(tenant, session, snapshot_id)
        super().write_session(tenant, session)
        self.catalogue(tenant, session.id)

    def path(self, tenant, session):
        """The latest and its ancestors, newest first."""
        ids, at = {}, session.latest
        while at in session.parents and at not in ids:
            ids[at] = self.info(tenant, at)
            at = session.parents[at]
        return list(ids.values())

    def kept(self, path):
        completed = (n for n, info in enumerate(path, 1) if info.status == SnapshotStatus.COMPLETED)
        return max(self.keep, next(completed, len(path)))

    def prunable(self, tenant, session):
        """Taken from the old end only, since a gap would make a leaf."""
        path = self.path(tenant, session)
        for info in reversed(path[self.kept(path) :]):
            if not self.may_prune(info):
                return
            yield info.snapshot_id

    def may_prune(self, info):
        return info.status.is_terminal

    def prune(self, tenant, session, snapshot_id):
        del session.parents[snapshot_id]
        self.remove(tenant, snapshot_id)

    def remove(self, tenant, snapshot_id):
        self.table.put(self.snapshot_key(tenant, snapshot_id), None)

    # ttl

    def is_expired(self, session):
        return self.ttl is not None and time.time() > session.written_at + self.ttl

    def session(self, tenant, session_id):
        session = super().session(tenant, session_id)
        if session is not None and self.is_expired(session):
            self.expire(tenant, session)
            return None
        return session

    def header(self, tenant, snapshot_id):
        header = super().header(tenant, snapshot_id)
        if header and self.ttl is not None:
            self.session(tenant, header["info"]["sessionId"])
            return super().header(tenant, snapshot_id)
        return header

    def expire(self, tenant, session):
        self.drop(tenant, session)

    def result(self, tenant, draft, new):
        return super().result(tenant, draft, new) or new.model_copy(deep=True)  # Pruned at once.

    # history, sessions and delete

    def list_snapshots(self, session_id, *, context=None):
        tenant = self.tenant(context)
        with self.table.transaction():
            session = self.session(tenant, session_id)
            infos = [self.info(tenant, id) for id in self.members(session)] if session else []
        return iter(self.newest_first([info for info in infos if info]))

    def members(self, session):
        return list(session.parents)

    def newest_first(self, infos):
        return sorted(infos, key=lambda info: info.created_at)[::-1]

    def catalogue_key(self, tenant):
        return ("catalogue", tenant)

    def catalogued(self, tenant):
        return self.table.load(self.catalogue_key(tenant)) or []

    def catalogue(self, tenant, session_id):
        ids = self.catalogued(tenant)
        if session_id not in ids:
            self.table.dump(self.catalogue_key(tenant), [*ids, session_id])

    def list_sessions(self, *, starts_with="", context=None):
        tenant = self.tenant(context)
        with self.table.transaction():
            ids = [id for id in self.catalogued(tenant) if self.matches(id, starts_with)]
            return iter([id for id in ids if self.is_listed(tenant, id)])

    def matches(self, session_id, starts_with):
        return session_id.startswith(starts_with)

    def is_listed(self, tenant, session_id):
        return self.session(tenant, session_id) is not None

    def delete_session(self, session_id, *, context=None):
        tenant = self.tenant(context)
        with self.table.transaction():
            if session := self.session(tenant, session_id):
                self.drop(tenant, session)

    def drop(self, tenant, session):
        for snapshot_id in self.owned(tenant, session):
            self.remove(tenant, snapshot_id)
        self.table.put(self.session_key(tenant, session.id), None)

    def owned(self, tenant, session):
        return list(session.parents)


class Sqlite(Full):
    """Every capability, shared between processes through SQLite, with watchers that poll."""

    subscription = Polled
    open_table = SqliteTable

    def __init__(
        self,
        directory,
        poll_interval=0.05,
        prefix="global",
        max_persisted_chain_length=0,
        reject_branching_sessions=False,
        shard_size=300_000,
        ttl=None,
    ):
        super().__init__(
            prefix, max_persisted_chain_length, reject_branching_sessions, shard_size, ttl
        )
        self.table = self.open_table(directory)
        self.poll_interval = poll_interval

    def notify(self, saved):
        """The pollers will find out."""


class Files(Minimal):
    """The two methods alone, shared between processes through files and a file lock."""

    open_table = FileTable

    def __init__(self, directory):
        self.table = self.open_table(directory)
