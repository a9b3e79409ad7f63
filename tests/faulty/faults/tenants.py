"""Tenants that meet."""

import re

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Sqlite


@caught_by("tenants")
class PointersHaveNoPrefix(Full):
    """Snapshots are kept apart, but session rows are not."""

    def session_key(self, tenant, session_id):
        return super().session_key("global", session_id)


@caught_by("tenants")
class LaterShardsHaveNoPrefix(Full):
    """Only a large snapshot's further shards are shared between tenants."""

    def shard_key(self, tenant, snapshot_id, index):
        return super().shard_key("global" if index else tenant, snapshot_id, index)


@caught_by("tenants")
class PrefixIsJoinedWithAColon(Full):
    """Prefix "a" with id "b:c" meets prefix "a:b" with id "c"."""

    separator = ":"

    def snapshot_key(self, tenant, snapshot_id):
        return ("snapshot", f"{tenant}{self.separator}{snapshot_id}")


@caught_by("tenants")
class PrefixIsJoinedWithNothing(PrefixIsJoinedWithAColon):
    """Prefix "a" with id "bc" meets prefix "ab" with id "c"."""

    separator = ""


@caught_by("tenants")
class PrefixFoldsCase(Sqlite):
    """Prefixes are compared without case."""

    def tenant(self, context):
        return super().tenant(context).lower()


@caught_by("tenants")
class PrefixFunctionIsCached(Full):
    """The first caller's prefix serves for everyone."""

    def tenant(self, context):
        self.prefix = super().tenant(context)
        return self.prefix


@caught_by("tenants")
class TenantIsInstanceState(Full):
    """The tenant is kept on the instance during a save, where another call can change it."""

    def tenant(self, context):
        self.active = super().tenant(context)
        return self.active

    def commit(self, tenant, snapshot_id, draft, **conditions):
        return super().commit(self.active, snapshot_id, draft, **conditions)


@caught_by("tenants", "sessions")
class ListsEveryTenantsSessions(Full):
    """The catalogue of sessions has no prefix."""

    def catalogue_key(self, tenant):
        return ("catalogue",)

    def is_listed(self, tenant, session_id):
        rows = self.table.rows
        return any(
            row and key[0] == "session" and key[2] == session_id for key, row in rows.items()
        )


@caught_by("tenants", "delete")
class DeletesForEveryTenant(Full):
    """The DELETE has no condition on the prefix."""

    def drop(self, tenant, session):
        for key in list(self.table.rows):
            if key[0] == "session" and key[2] == session.id and (found := self.table.load(key)):
                super().drop(key[1], found)


@caught_by("tenants", "watch")
class WatchersHearOtherTenants(Full):
    """The channel is named after the snapshot id alone."""

    def notify(self, saved):
        for watcher in self.watchers_of(saved):
            if not watcher.closed.is_set():
                watcher.deliver(saved.model_copy(deep=True))


class LeavesInAnIndex(Full):
    """Sound so far: it finds branches through an index of its own."""

    def leaves_key(self, tenant, session_id):
        return ("leaves", tenant, session_id)

    def write_session(self, tenant, session):
        key = self.leaves_key(tenant, session.id)
        leaves = {*(self.table.load(key) or ()), *session.leaves()} - {*session.parents.values()}
        self.table.dump(key, leaves)
        super().write_session(tenant, session)

    def is_branched(self, tenant, session):
        return len(self.table.load(self.leaves_key(tenant, session.id))) > 1

    def drop(self, tenant, session):
        self.table.put(self.leaves_key(tenant, session.id), None)
        super().drop(tenant, session)


@caught_by("tenants")
class LeavesHaveNoPrefix(LeavesInAnIndex):
    """Another tenant's leaves make a session look branched."""

    def leaves_key(self, tenant, session_id):
        return super().leaves_key("global", session_id)


@caught_by("delete")
class LeavesOutliveTheSession(LeavesInAnIndex):
    """Deleting a session leaves its leaves in the index."""

    drop = Full.drop


@caught_by("tenants")
class PruningForgetsTheContext(Full):
    """Old snapshots are removed under the default prefix, so a tenant's own stay."""

    def prune(self, tenant, session, snapshot_id):
        super().prune(self.tenant(None), session, snapshot_id)


@caught_by("tenants")
class ListsByThePrefixAsAPattern(Full):
    """`starts_with` is escaped for LIKE, and the prefix is not."""

    def list_sessions(self, *, starts_with="", context=None):
        pattern = re.escape(self.tenant(context)).replace("_", ".")
        with self.table.transaction():
            tenants = [key[1] for key in self.table.rows if key[0] == "catalogue"]
            alike = [tenant for tenant in tenants if re.fullmatch(pattern, tenant)]
            found = [id for t in alike for id in self.catalogued(t) if self.is_listed(t, id)]
        return [id for id in found if id.startswith(starts_with)]
