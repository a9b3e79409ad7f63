"""Faults in history, in the list of sessions, and in deleting."""

import fnmatch
import re
import time
from functools import partial
from itertools import count, islice

from sessionstore import FailedPreconditionError
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import AsyncThreaded, Full
from tests.faulty.sound.variants import Retrying


@caught_by("history")
class HistoryIsOldestFirst(Full):
    """The order is reversed."""

    def newest_first(self, infos):
        return super().newest_first(infos)[::-1]


@caught_by("history")
class HistorySortsTimesAsText(Full):
    """ISO strings are sorted, whatever their offsets."""

    def newest_first(self, infos):
        return sorted(infos, key=lambda info: info.created_at.isoformat())[::-1]


@caught_by("history", "shards")
class HistoryStopsAfterAPage(Full):
    """Only the first 100 are listed."""

    def newest_first(self, infos):
        return super().newest_first(infos)[:100]


@caught_by("history", "shards")
class HistoryRepeatsAtPageEdges(Full):
    """The cursor is inclusive, so each page of 50 starts with the last one's end."""

    def newest_first(self, infos):
        infos = super().newest_first(infos)
        return [info for at in range(0, len(infos), 50) for info in infos[max(at - 1, 0) : at + 50]]


@caught_by("history")
class HistoryLosesTies(Full):
    """The index is keyed by created_at alone."""

    def newest_first(self, infos):
        return super().newest_first({info.created_at: info for info in infos}.values())


@caught_by("history")
class HistoryFollowsOneBranch(Full):
    """Only the latest's ancestors are listed."""

    def members(self, session):
        ids, at = [], session.latest
        while at in session.parents and at not in ids:
            ids.append(at)
            at = session.parents[at]
        return ids[::-1]


@caught_by("history")
class HistoryKeepsTheFirstStatus(Full):
    """The index entry is not updated by a rewrite."""

    def write(self, tenant, new):
        if self.header(tenant, new.snapshot_id) is None:
            self.table.rows["first status", new.snapshot_id] = new.status
        super().write(tenant, new)

    def newest_first(self, infos):
        for info in infos:
            info.status = self.table.rows["first status", info.snapshot_id]
        return super().newest_first(infos)


@caught_by("sessions", "shards")
class SessionsStopAfterAPage(Full):
    """Only the first 100 are listed."""

    def list_sessions(self, *, starts_with="", context=None):
        return iter(list(super().list_sessions(starts_with=starts_with, context=context))[:100])


@caught_by("sessions")
class SessionsRepeat(Full):
    """A session is listed once for each write."""

    def catalogue(self, tenant, session_id):
        self.table.dump(self.catalogue_key(tenant), [*self.catalogued(tenant), session_id])


@caught_by("sessions")
class UnderscoreIsAWildcard(Full):
    """starts_with goes to LIKE with % escaped, but not _."""

    def matches(self, session_id, starts_with):
        return re.match(re.escape(starts_with).replace("_", "."), session_id)


@caught_by("sessions")
class StartsWithIsAGlob(Full):
    """starts_with goes to SCAN MATCH unescaped."""

    def matches(self, session_id, starts_with):
        return fnmatch.fnmatchcase(session_id, starts_with + "*")


@caught_by("sessions")
class StartsWithIgnoresCase(Full):
    """starts_with goes to SQLite's LIKE, which folds case."""

    def matches(self, session_id, starts_with):
        return session_id.lower().startswith(starts_with.lower())


@caught_by("sessions")
class RangeEndsAtTheBasicPlane(Full):
    """The scan ends at starts_with + U+FFFF, before any emoji."""

    def matches(self, session_id, starts_with):
        return starts_with <= session_id <= starts_with + "\uffff"


@caught_by("delete")
class DeleteTwiceRaises(Full):
    """Deleting an absent session is an error."""

    def delete_session(self, session_id, *, context=None):
        if not list(self.list_snapshots(session_id, context=context)):
            raise FailedPreconditionError("no such session")
        super().delete_session(session_id, context=context)


@caught_by("delete")
class DeleteMissesOtherBranches(Full):
    """Only the latest's ancestors are deleted."""

    def owned(self, tenant, session):
        return [info.snapshot_id for info in self.path(tenant, session)]


@caught_by("delete", "shards")
class DeleteStopsAfterABatch(Full):
    """Only the first batch of 100 is deleted."""

    def owned(self, tenant, session):
        return super().owned(tenant, session)[:100]


@caught_by("delete", "sessions")
class DeletedSessionsAreListed(Full):
    """The catalogue entry stays."""

    def is_listed(self, tenant, session_id):
        return True


@caught_by("delete")
class DeletedIdsAreBurnt(Full):
    """A soft-deleted snapshot's id cannot be used again."""

    def remove(self, tenant, snapshot_id):
        super().remove(tenant, snapshot_id)
        self.table.dump(("deleted", tenant, snapshot_id), True)

    def write(self, tenant, new):
        if self.table.load(("deleted", tenant, new.snapshot_id)):
            raise FailedPreconditionError("duplicate key")
        super().write(tenant, new)


@caught_by("delete", "ids")
class DeleteTakesLongerIds(Full):
    """Deleting session "a" also deletes "ab"."""

    def delete_session(self, session_id, *, context=None):
        for match in self.list_sessions(starts_with=session_id, context=context):
            super().delete_session(match, context=context)


def by_offset(listing):
    for offset in count(0, 100):
        if not (page := list(islice(listing(), offset, offset + 100))):
            return
        yield from page


@caught_by("history")
class HistoryPagesByOffset(Full):
    """A turn that is saved between two pages pushes an entry onto both."""

    def list_snapshots(self, session_id, *, context=None):
        return by_offset(partial(super().list_snapshots, session_id, context=context))


@caught_by("sessions")
class SessionsPageByOffset(Full):
    """A loop that deletes the sessions that it is given never gets some of them."""

    def list_sessions(self, *, starts_with="", context=None):
        return by_offset(partial(super().list_sessions, starts_with=starts_with, context=context))


@caught_by("sessions")
class AsyncSessionsPageByOffset(AsyncThreaded):
    """The same, in an async generator."""

    async def list_sessions(self, *, starts_with="", context=None):
        listing = partial(self.rows.list_sessions, starts_with=starts_with, context=context)
        for session_id in by_offset(listing):
            yield session_id


@caught_by("single_branch")
class LeavesAreSoughtInOnePage(Full):
    """Only the newest 100 snapshots are looked at, so an old branch is overlooked."""

    def is_branched(self, tenant, session):
        return len(session.leaves() & set(list(session.parents)[-100:])) > 1


@caught_by("delete")
class DeletesWhatItListedEarlier(Full):
    """The ids are listed in one transaction, and removed with the pointer in the next."""

    def delete_session(self, session_id, *, context=None):
        with self.table.transaction():
            session = self.session(tenant := self.tenant(context), session_id)
        time.sleep(0.05)
        with self.table.transaction():
            if session:
                self.drop(tenant, session)


@caught_by("sessions")
class HidesTemporaryNames(Full):
    """A session whose id ends in `.tmp` is taken for a half-written file."""

    def is_listed(self, tenant, session_id):
        return not session_id.endswith(".tmp") and super().is_listed(tenant, session_id)


@caught_by("history")
class HistoryStopsAtALargeRecord(Full):
    """One page of whole records is read, and a megabyte fills it."""

    def members(self, session):
        ids = super().members(session)
        large = [n for n, id in enumerate(ids) if self.header("global", id)["shards"] > 3]
        return ids[max(large, default=0) :]


@caught_by("delete")
class DeleteLeavesWhoHadChildren(Full):
    """The set of ids that have a child outlives the session."""

    def place(self, tenant, session, old, new, **conditions):
        super().place(tenant, session, old, new, **conditions)
        self.table.dump(("is a parent", session.id, new.parent_id), True)

    def is_leaf(self, session, new):
        return not (
            session.latest and self.table.load(("is a parent", session.id, new.snapshot_id))
        )


@caught_by("delete")
class VersionsStartAgain(Retrying, Full):
    """A version is a count in the snapshot's record, so it repeats after a deletion."""

    def version(self, tenant, snapshot_id):
        return (self.header(tenant, snapshot_id) or {}).get("version", 0)

    def write(self, tenant, new):
        version = self.version(tenant, new.snapshot_id) + 1
        super().write(tenant, new)
        header = self.header(tenant, new.snapshot_id) | {"version": version}
        self.table.dump(self.snapshot_key(tenant, new.snapshot_id), header)
