"""Pruning and expiry that take too much or too little."""

import time

from sessionstore import SnapshotStatus
from tests.faulty.faults.branching import ChildrenAreDeltas
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full


@caught_by("pruning")
class KeepsOneTooMany(Full):
    """N + 1 snapshots remain."""

    def kept(self, path):
        return super().kept(path) + 1


@caught_by("pruning")
class KeepsOneTooFew(Full):
    """N - 1 snapshots remain, when N is more than one."""

    def kept(self, path):
        needed = super().kept(path)
        whole = all(info.status == SnapshotStatus.COMPLETED for info in path)
        return max(1, needed - 1) if whole else needed


@caught_by("pruning")
class PrunesUnfinished(Full):
    """An old snapshot that is still aborting is pruned."""

    def may_prune(self, info):
        return info.status != SnapshotStatus.PENDING


@caught_by("pruning")
class PrunesTheLastGoodTurn(Full):
    """A run of failed turns pushes out the nearest completed ancestor."""

    def kept(self, path):
        return self.keep


@caught_by("pruning")
class PruningMakesALeaf(Full):
    """It skips an unfinished snapshot but takes its child, which leaves it a leaf."""

    def prunable(self, tenant, session):
        path = self.path(tenant, session)
        return [info.snapshot_id for info in path[self.kept(path) :] if self.may_prune(info)]


@caught_by("pruning")
class PrunesOtherBranches(Full):
    """Once the chain is too long, whatever is finished and off it goes too."""

    def prunable(self, tenant, session):
        old = list(super().prunable(tenant, session))
        path = {info.snapshot_id for info in self.path(tenant, session)}
        others = [id for id in session.parents if id not in path] if old else []
        return old + [id for id in others if self.may_prune(self.info(tenant, id))]


@caught_by("pruning")
class PrunesByTimestamp(Full):
    """The chain is ordered by created_at, so a clock that stepped back loses the wrong turn."""

    def path(self, tenant, session):
        latest, *rest = super().path(tenant, session)
        return [latest, *sorted(rest, key=lambda info: info.created_at, reverse=True)]


@caught_by("pruning")
class PrunesIntoAnotherSession(Full):
    """It follows parent links out of the session."""

    def prune(self, tenant, session, snapshot_id):
        parent = session.parents[snapshot_id]
        super().prune(tenant, session, snapshot_id)
        if parent and parent not in session.parents:
            self.remove(tenant, parent)


@caught_by("pruning")
class PruningBreaksDeltas(ChildrenAreDeltas, Full):
    """What remains was stored as changes to a parent that is gone."""


@caught_by("ttl")
class TtlIsMinutes(Full):
    """The unit is wrong."""

    def is_expired(self, session):
        return self.ttl is not None and time.time() > session.written_at + self.ttl * 60


@caught_by("ttl")
class WritesDoNotRenew(Full):
    """The time runs from the session's first write."""

    def touch(self, session):
        session.written_at = session.written_at or time.time()


@caught_by("ttl")
class RewritesDoNotRenew(Full):
    """Only a new snapshot renews the session; a heartbeat does not."""

    def place(self, tenant, session, old, new, **conditions):
        super().place(tenant, session, old, new, **conditions)
        if old is None:
            super().touch(session)

    def touch(self, session):
        pass


@caught_by("ttl")
class ReadsRenew(Full):
    """A read by session renews it."""

    def latest(self, tenant, session):
        self.write_session(tenant, session)
        return super().latest(tenant, session)


@caught_by("ttl")
class RowsExpireOneByOne(Full):
    """Each snapshot has its own TTL, so a live session loses its early turns."""

    def write(self, tenant, new):
        super().write(tenant, new)
        self.table.dump(("written", tenant, new.snapshot_id), time.time())

    def read(self, tenant, snapshot_id):
        written = self.table.load(("written", tenant, snapshot_id))
        if self.ttl and written and time.time() > written + self.ttl:
            return None
        return super().read(tenant, snapshot_id)


@caught_by("ttl")
class OnlyThePointerExpires(Full):
    """An expired session's snapshots can still be read by id."""

    def expire(self, tenant, session):
        self.table.put(self.session_key(tenant, session.id), None)


@caught_by("ttl")
class ExpiredSessionsAreListed(Full):
    """The catalogue does not expire."""

    def is_listed(self, tenant, session_id):
        return self.ttl is not None or super().is_listed(tenant, session_id)


@caught_by("ttl")
class AWriteRevivesTheExpired(Full):
    """Expiry only hides rows, so a new write brings the old turns back."""

    def expire(self, tenant, session):
        pass

    def header(self, tenant, snapshot_id):
        header = super().header(tenant, snapshot_id)
        return header if header and self.session(tenant, header["info"]["sessionId"]) else None

    def open_session(self, tenant, session_id):
        hidden = self.table.load(self.session_key(tenant, session_id))
        return hidden or super().open_session(tenant, session_id)


@caught_by("ttl")
class DeclinedSavesRenew(Full):
    """A save renews the session before it asks the mutator whether to write."""

    def current(self, tenant, snapshot_id):
        found = super().current(tenant, snapshot_id)
        if found:
            self.write_session(tenant, self.session(tenant, found.session_id))
        return found
