"""Faults that show only where two features meet, or only on one of several paths."""

import asyncio
import threading
import time
from contextlib import suppress

from sessionstore import ConflictError, SessionSnapshot, SnapshotStatus
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncThreaded, Full, Minimal, Optimistic, Sqlite
from tests.faulty.sound.full import ANY
from tests.faulty.sound.variants import Retrying
from tests.faulty.sound.watching import Polled, Pushed


@caught_by("races", "atomicity")
class RetryKeepsTheFirstDraft(Optimistic):
    """If the mutator declines on a retry, the draft of its first call is written."""

    def save(self, tenant, snapshot_id, mutator):
        drafts = [None]

        def remembering(current):
            drafts.append(mutator(current) or drafts[-1])
            return drafts[-1]

        return super().save(tenant, snapshot_id, remembering)

    def keep_status(self, old, new):
        if old.status.is_terminal:
            new.status = old.status


@caught_by("races", "lifecycle")
class GuardSeesTheFirstRead(Optimistic):
    """The terminal guard looks at the first attempt's read, even on a retry."""

    local = threading.local()

    def save(self, tenant, snapshot_id, mutator):
        self.local.first = self.current(tenant, snapshot_id)
        return super().save(tenant, snapshot_id, mutator)

    def keep_status(self, old, new):
        super().keep_status(self.local.first or old, new)


@caught_by("races", "basics")
class RacingCreatesBothWin(Minimal):
    """A save with no id checks that the draft's id is free before it takes the lock."""

    def save(self, tenant, snapshot_id, mutator):
        if snapshot_id is None:
            with self.table.lock:
                taken = {key[2] for key in self.table.rows if key[0] == "snapshot"}
            draft = mutator(None)
            if draft and draft.snapshot_id and draft.snapshot_id not in taken:
                return super().save(tenant, draft.snapshot_id, lambda _: draft)
        return super().save(tenant, snapshot_id, mutator)


@caught_by("races", "shards")
class LargeWritesSkipTheCheck(Optimistic):
    """A state too large for one transaction is written with no version check."""

    def is_unchanged(self, seen, now, attempt):
        return seen == now or len(now or b"") > self.shard_size


@caught_by("atomicity", "races", "shards", "shard_size")
class ShardsAreReadWithoutALock(Full):
    """A reader fetches the first shard and the others in separate transactions."""

    def get_snapshot(self, *, snapshot_id=None, **rest):
        found = super().get_snapshot(snapshot_id=snapshot_id, **rest)
        if not (found and snapshot_id):
            return found
        first = self.split(self.encode(self.to_document(found)))
        if len(first) == 1:
            return found
        time.sleep(0.001)
        again = super().get_snapshot(snapshot_id=snapshot_id, **rest) or found
        others = self.split(self.encode(self.to_document(again)))[1:]
        return SessionSnapshot.model_validate(self.decode(self.join([first[0], *others])))


@caught_by("atomicity")
class MutatorsConflictIsRetried(Optimistic):
    """A ConflictError that the mutator raised is taken for the store's own, and swallowed."""

    def mutate(self, mutator, current):
        with suppress(ConflictError):
            return mutator(current)


@caught_by("atomicity")
class MutatorsKeyErrorMeansAbsent(Minimal):
    """The handler for a missing row also catches the mutator's KeyError."""

    def mutate(self, mutator, current):
        with suppress(KeyError):
            return mutator(current)


@caught_by("atomicity", "sessions")
class DeclinedCreateLeavesARow(Full):
    """A placeholder is inserted to be locked, and stays when the mutator declines."""

    def save(self, tenant, snapshot_id, mutator, **conditions):
        saved = super().save(tenant, snapshot_id, mutator, **conditions)
        if saved is None and snapshot_id and self.current(tenant, snapshot_id) is None:
            with self.table.transaction():
                blank = SessionSnapshot(snapshot_id=snapshot_id, status=SnapshotStatus.PENDING)
                self.write(tenant, blank)
        return saved


@caught_by("branching")
class RanksByUpdatedAt(Minimal):
    """A leaf's heartbeat counts as its time, so a later leaf does not displace it."""

    def is_later(self, new, latest):
        return new.created_at > max(latest.created_at, latest.updated_at or latest.created_at)


@caught_by("values", "basics")
class ErrorIsFlattened(Minimal):
    """Only `error` loses its nested values, which become text."""

    def fill(self, new):
        super().fill(new)
        if new.error:
            new.error = {k: v if isinstance(v, str) else str(v) for k, v in new.error.items()}


@caught_by("values", "basics")
class ArtifactsAreKeyedByName(Minimal):
    """Of two artifacts with one name, only the last is kept."""

    def to_document(self, snapshot):
        document = super().to_document(snapshot)
        if state := document["state"]:
            named = {str(a.get("name", n)): a for n, a in enumerate(state["artifacts"])}
            state["artifacts"] = list(named.values())
        return document


@caught_by("values", "lifecycle", "basics")
class MessagesAreAppendOnly(Minimal):
    """A rewrite stores only the messages past the old count, so an edit is lost."""

    def write(self, tenant, new):
        old = self.read(tenant, new.snapshot_id)
        if old and old.state and new.state and len(new.state.messages) > len(old.state.messages):
            messages = old.state.messages + new.state.messages[len(old.state.messages) :]
            new.state = new.state.model_copy(update={"messages": messages})
        super().write(tenant, new)


@caught_by("ids", "basics")
class ParentIdIsTruncated(Minimal):
    """Keys are hashed, but the parent column keeps 64 characters."""

    def fill(self, new):
        super().fill(new)
        new.parent_id = new.parent_id and new.parent_id[:64]


@caught_by("watch", "ids")
class ChannelsFoldCase(Full):
    """Channel names are compared without case."""

    def notify(self, saved):
        super().notify(saved)
        for watcher in self.watchers:
            other = watcher.snapshot_id != saved.snapshot_id and not watcher.closed.is_set()
            if other and watcher.snapshot_id.lower() == saved.snapshot_id.lower():
                watcher.deliver(saved.model_copy(deep=True))


@caught_by("watch", "shards")
class LargeEventsAreDropped(Full):
    """The snapshot travels in the notification, which holds 8,000 bytes."""

    def notify(self, saved):
        if len(self.encode(self.to_document(saved))) < 8000:
            super().notify(saved)


@caught_by("watch")
class WatchesOnlyOnce(Full):
    """After an id's last watcher closes, a new one on that id hears no changes."""

    class subscription(Pushed):
        def close(self):
            super().close()
            self.store.table.rows["unsubscribed", self.snapshot_id] = True

    def notify(self, saved):
        if ("unsubscribed", saved.snapshot_id) not in self.table.rows:
            super().notify(saved)


@caught_by("watch")
class CallbackErrorEndsTheSharedPoller(Sqlite):
    """One thread polls for all watchers, and a callback's exception ends it."""

    broken = False

    class subscription(Polled):
        def deliver(self, snapshot):
            try:
                if not self.store.broken:
                    self.callback(snapshot)
            except Exception:
                self.store.broken = True


@caught_by("tenants", "watch")
class AsyncWatchDropsTheContext(AsyncThreaded):
    """The async wrapper does not pass `context` on when subscribing."""

    async def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        return await super().on_snapshot_state_change(snapshot_id, callback)


@caught_by("basics", "races", "atomicity")
class AcknowledgesBeforeWriting(AsyncThreaded):
    """A rewrite is answered at once and stored in the background."""

    async def save_snapshot(self, snapshot_id, mutator, *, context=None, if_latest=ANY):
        current = snapshot_id and await self.get_snapshot(snapshot_id=snapshot_id, context=context)
        if not current or if_latest is not ANY:
            return await super().save_snapshot(
                snapshot_id, mutator, context=context, if_latest=if_latest
            )
        self.pending = asyncio.ensure_future(
            super().save_snapshot(snapshot_id, mutator, context=context)
        )
        return mutator(current)


@caught_by("ttl", "conditional")
class MutatorSeesTheExpired(Full):
    """Reads hide an expired snapshot, but a mutator is still given it."""

    def expire(self, tenant, session):
        for snapshot_id in session.parents:
            ttl, self.ttl = self.ttl, None
            self.table.dump(("expired", tenant, snapshot_id), self.read(tenant, snapshot_id))
            self.ttl = ttl
        super().expire(tenant, session)

    def current(self, tenant, snapshot_id):
        with self.table.transaction():
            found = super().current(tenant, snapshot_id)
            return found or self.table.load(("expired", tenant, snapshot_id))


@caught_by("ttl")
class AnyWriteRenewsEverySession(Full):
    """The time of the last write is kept for the store, not for each session."""

    written_at = 0.0

    def touch(self, session):
        self.written_at = time.time()

    def is_expired(self, session):
        return self.ttl is not None and time.time() > self.written_at + self.ttl


@caught_by("pruning", "history")
class PrunedStayInTheHistory(Full):
    """Pruning removes the state, but not the entry in the history."""

    def prune(self, tenant, session, snapshot_id):
        key = ("pruned", tenant, session.id)
        self.table.dump(key, [*(self.table.load(key) or []), self.info(tenant, snapshot_id)])
        super().prune(tenant, session, snapshot_id)

    def list_snapshots(self, session_id, *, context=None):
        with self.table.transaction():
            pruned = self.table.load(("pruned", self.tenant(context), session_id)) or []
            return iter([*super().list_snapshots(session_id, context=context), *pruned[::-1]])


@caught_by("pruning")
class PrunesOneASave(Full):
    """Each save removes one snapshot at most, so a backlog never clears."""

    def prunable(self, tenant, session):
        return list(super().prunable(tenant, session))[:1]


@caught_by("single_branch", "shared")
class BranchesAreCountedPerInstance(Sqlite):
    """A branch that another instance wrote is not noticed."""

    mine = frozenset()

    def write(self, tenant, new):
        self.mine |= {new.snapshot_id}
        super().write(tenant, new)

    def is_branched(self, tenant, session):
        return len(session.leaves() & self.mine) > 1


@caught_by("delete", "races")
class RewriteResurrectsTheDeleted(Retrying, Full):
    """A rewrite that finds its row gone inserts it, so a deleted session comes back."""

    def is_unchanged(self, seen, now, attempt):
        return now is None or seen == now


@caught_by("delete", "ids")
class DeleteFoldsCase(Full):
    """Only delete_session compares ids without case."""

    def delete_session(self, session_id, *, context=None):
        for match in self.list_sessions(context=context):
            if match.lower() == session_id.lower():
                super().delete_session(match, context=context)


@caught_by("sessions", "ids")
class ListsEscapedIds(Full):
    """Session ids are listed as they are filed, with slashes escaped."""

    def list_sessions(self, *, starts_with="", context=None):
        ids = super().list_sessions(starts_with=starts_with, context=context)
        return (id.replace("/", "%2F") for id in ids)


@caught_by("history", "ids")
class HistoryTakesLongerIds(Full):
    """The history of session "a" includes that of "a:b"."""

    def list_snapshots(self, session_id, *, context=None):
        for match in [
            session_id,
            *self.list_sessions(starts_with=f"{session_id}:", context=context),
        ]:
            yield from super().list_snapshots(match, context=context)
