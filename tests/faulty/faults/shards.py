"""Faults that need a certain size."""

import zlib

from sessionstore import LimitExceededError
from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full, Minimal


@caught_by("shards")
class RecordLimitOf400Kb(Minimal):
    """A record past DynamoDB's limit is refused, after compression."""

    limit = 400_000

    def split(self, data):
        if len(data) > self.limit and len(zlib.compress(data, 1)) > self.limit:
            raise LimitExceededError("the item is too large")
        return super().split(data)


@caught_by("shards")
class RecordLimitOf2Mb(RecordLimitOf400Kb):
    """The same at 1.8 MB, just under Cosmos DB's limit."""

    limit = 1_800_000


@caught_by("shards")
class DropsWritesPast16Mb(Minimal):
    """A write past MongoDB's limit fails, and is acknowledged all the same."""

    def commit(self, tenant, snapshot_id, draft):
        if len(self.encode(self.to_document(draft))) > 16 * 2**20:
            return draft.model_copy(update={"snapshot_id": snapshot_id or self.mint()})
        return super().commit(tenant, snapshot_id, draft)


@caught_by("shards")
class TruncatesLongText(Minimal):
    """`custom` text is cut at 65,535 characters, and so is a message's."""

    def to_document(self, snapshot):
        def cut(value):
            if isinstance(value, dict):
                return {key: cut(item) for key, item in value.items()}
            if isinstance(value, list):
                return [cut(item) for item in value]
            return value[:65_535] if isinstance(value, str) else value

        return cut(super().to_document(snapshot))


@caught_by("shards", "shard_size")
class ShardsSortAsText(Minimal):
    """Shard 10 is read before shard 2."""

    def join(self, shards):
        return super().join(shards[n] for n in sorted(range(len(shards)), key=str))


@caught_by("shards", "shard_size")
class DecodesEachShard(Full):
    """Each shard is decoded alone, which ruins a character that spans two."""

    def join(self, shards):
        if len(shards) == 1:
            return shards[0]
        return "".join(shard.decode(errors="replace") for shard in shards).encode()


@caught_by("shards", "shard_size")
class ExactMultipleLosesAShard(Full):
    """A size that is an exact multiple of the shard size loses its last shard."""

    def split(self, data):
        shards = super().split(data)
        return shards if len(data) % self.shard_size else shards[:-1]


@caught_by("shards", "shard_size")
class OneByteOverIsLost(Full):
    """The loop stops one byte early, so a last shard of one byte is lost."""

    def split(self, data):
        return [data[at : at + self.shard_size] for at in range(0, len(data) - 1, self.shard_size)]


@caught_by("shards", "shard_size")
class ShrinkingLeavesShards(Full):
    """Reading goes on until a shard is missing, and a shorter rewrite leaves old ones."""

    def shards(self, tenant, snapshot_id, count):
        while self.table.get(self.shard_key(tenant, snapshot_id, count)):
            count += 1
        return super().shards(tenant, snapshot_id, count)


@caught_by("shards", "shard_size")
class TrimsEachShard(Full):
    """Shards sit in a CHAR column, which drops trailing spaces."""

    def split(self, data):
        return [shard.rstrip(b" ") for shard in super().split(data)]


@caught_by("shards")
class FirstPageOfMessages(Minimal):
    """Messages are rows, and only the first 1,000 are fetched."""

    def decode(self, data):
        document = super().decode(data)
        if state := document["state"]:
            del state["messages"][1000:]
        return document


@caught_by("shards")
class LatestFromTheFirstPage(Minimal):
    """The latest is sought among a session's first 100 snapshots."""

    def latest(self, tenant, session):
        page = list(session.parents)[:100]
        return session.latest if session.latest in page else page[-1]


@caught_by("shards")
class FirstPageOfArtifacts(Minimal):
    """Only a hundred artifacts are read back."""

    def read(self, tenant, snapshot_id):
        found = super().read(tenant, snapshot_id)
        if found and found.state:
            del found.state.artifacts[100:]
        return found


@caught_by("shards")
class ErrorColumnIsNarrow(Minimal):
    """An error's message is cut at 4,096 characters."""

    def fill(self, new):
        super().fill(new)
        if new.error and "message" in new.error:
            new.error = {**new.error, "message": new.error["message"][:4096]}


@caught_by("shards")
class CustomIsOneRecord(Minimal):
    """Only the other parts are split, so `custom` has MongoDB's limit."""

    part, limit = "custom", 16 * 2**20

    def encode(self, document):
        value = (document | (document["state"] or {})).get(self.part)
        if len(super().encode(value)) > self.limit:
            raise LimitExceededError("the record is too large")
        return super().encode(document)


@caught_by("shards")
class MessagesAreOneRecord(CustomIsOneRecord):
    """The same for the messages."""

    part = "messages"


@caught_by("shards")
class ArtifactsAreOneRecord(CustomIsOneRecord):
    """The same for the artifacts."""

    part = "artifacts"


@caught_by("shards")
class ErrorIsATextColumn(CustomIsOneRecord):
    """An error past MySQL's 64 KiB is refused."""

    part, limit = "error", 65_535


@caught_by("shards")
class RewritesAreOneRecord(Minimal):
    """Only a first save is split."""

    def place(self, tenant, session, old, new):
        if old and len(self.encode(self.to_document(new))) > 16 * 2**20:
            raise LimitExceededError("the record is too large")
        super().place(tenant, session, old, new)


@caught_by("shard_size")
class ShardsAreOneBatch(Full):
    """All the shards go into one transaction, which takes 100, as DynamoDB's does."""

    def split(self, data):
        if len(shards := super().split(data)) > 100:
            raise LimitExceededError("too many items in a transaction")
        return shards


@caught_by("shards")
class KeepsAShardAtAnExactMultiple(Full):
    """Shards past `length // size` are removed, which is one too few for a whole number of them."""

    def write(self, tenant, new):
        old = self.header(tenant, new.snapshot_id)
        super().write(tenant, new)
        needed = len(self.encode(self.to_document(new))) // self.shard_size + 1
        for index in range(needed, old["shards"] + 1 if old else 0):
            self.table.put(self.shard_key(tenant, new.snapshot_id, index), None)

    def shards(self, tenant, snapshot_id, count):
        return filter(None, super().shards(tenant, snapshot_id, count + 1))
