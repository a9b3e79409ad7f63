"""Equal states share their shards, and something removes them while they are in use."""

import hashlib

from sessionstore import CorruptDataError
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full


class SharingShards(Full):
    """Sound as it stands: a large state's shards are named by their content, and never removed."""

    def write(self, tenant, new):
        text = self.encode(self.to_document(new)["state"])
        name = hashlib.sha256(text).digest() if len(text) > self.shard_size else None
        self.table.dump(("blob of", tenant, new.snapshot_id), name)
        self.table.put(("blob", name), text)
        super().write(tenant, new)

    def read(self, tenant, snapshot_id):
        found, name = super().read(tenant, snapshot_id), self.blob_of(tenant, snapshot_id)
        if found and name and self.table.get(("blob", name)) is None:
            raise CorruptDataError("a shard is missing")
        return found

    def blob_of(self, tenant, snapshot_id):
        return self.table.load(("blob of", tenant, snapshot_id))

    def release(self, tenant, snapshot_id):
        self.table.put(("blob", self.blob_of(tenant, snapshot_id)), None)


@caught_by("branching")
class RewritingFreesSharedShards(SharingShards):
    """A rewrite removes the old shards, which a child with the same state still needs."""

    def write(self, tenant, new):
        self.release(tenant, new.snapshot_id)
        super().write(tenant, new)


@caught_by("pruning")
class PruningFreesSharedShards(SharingShards):
    """The same for pruning."""

    def prune(self, tenant, session, snapshot_id):
        self.release(tenant, snapshot_id)
        super().prune(tenant, session, snapshot_id)


@caught_by("delete")
class DeletingFreesSharedShards(SharingShards):
    """The same for deleting, and a fork in another session."""

    def drop(self, tenant, session):
        for snapshot_id in session.parents:
            self.release(tenant, snapshot_id)
        super().drop(tenant, session)


@caught_by("shards")
class HeartbeatDropsShards(SharingShards):
    """A rewrite that leaves the state as it was writes no shards, but still frees the old ones."""

    def write(self, tenant, new):
        old = self.blob_of(tenant, new.snapshot_id)
        super().write(tenant, new)
        if old == self.blob_of(tenant, new.snapshot_id):
            self.release(tenant, new.snapshot_id)
