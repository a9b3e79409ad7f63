"""Opening, committing and deleting sessions."""

from collections.abc import Iterable, Sequence

from sessionstore.contract.errors import CorruptDataError
from sessionstore.contract.values import shown
from sessionstore.core.cache import Cache
from sessionstore.core.expiry import has_expired, next_expiry
from sessionstore.core.options import Settings
from sessionstore.core.retry import RetryError, best_effort
from sessionstore.engine import claims, keys
from sessionstore.engine.claims import Claim
from sessionstore.engine.driver import Delete, Expect, Key, Put, Record, Stamp
from sessionstore.engine.link import Link
from sessionstore.engine.objects import shard_keys
from sessionstore.engine.records import Entry, Root
from sessionstore.engine.roots import Roots, Stored
from sessionstore.engine.session import EngineSession

_MOST_LITTER = 16
_HINT_WEIGHT = 300


class Sessions:
    """The commit protocol. docs/format.md explains why it is safe."""

    def __init__(self, link: Link, cache: Cache, settings: Settings) -> None:
        self.link = link
        self.cache = cache
        self.settings = settings
        self.roots = Roots(link, cache, settings.shard_size or link.driver.shard_size)

    # Opening

    def view(self, stored: Stored, tenant: str = "", session_id: str = "") -> EngineSession:
        """Wrap a root. A tombstone does not know its own names."""
        return EngineSession(
            stored.root.tenant or tenant,
            stored.root.session_id or session_id,
            stored,
            self.roots.objects(stored),
            self.settings.max_snapshot_size,
        )

    def _guessed(self, stored: Stored | None) -> EngineSession | None:
        if stored is None or stored.root.latest is None or has_expired(stored.root.expires):
            return None
        session = self.view(stored)
        session.fresh = False
        return session

    def open(self, tenant: str, session_id: str, guess: bool = False) -> EngineSession:
        scope = keys.scope_of(tenant)
        partition = keys.session_partition(scope, session_id)
        known = self.roots.guess(partition)
        if guess and (session := self._guessed(known)):
            return session
        stored = self.roots.read(partition) if known and known.exists else None
        if stored is None or not stored.exists:
            wanted = [Key(partition, keys.ROOT), keys.catalogue_key(scope, session_id)]
            record, listed = self.link.read(wanted)
            stored = self.roots.parse(partition, record)
            if listed and not stored.exists:  # It was created between the two reads, or is lost.
                stored = self.pointed_at(partition, f"session {shown(session_id)}")
        return self.view(self.alive(stored), tenant, session_id)

    def pointed_at(self, partition: str, what: str) -> Stored:
        """Read the root that a claim points at. Roots are never removed, so it must exist."""
        stored = self.roots.read(partition)
        if not stored.exists:
            raise CorruptDataError(f"record {partition}/root, of {what}, is missing")
        return stored

    def alive(self, stored: Stored) -> Stored:
        """Give the root, after replacing it with a tombstone if it has expired."""
        while has_expired(stored.root.expires):
            try:
                self._bury(stored, keys.scope_of(stored.root.tenant), stored.root.session_id)
            except RetryError as retry:
                if retry.outage is not None:
                    raise
            stored = self.roots.read(stored.partition)
        return stored

    def locate(
        self, tenant: str, snapshot_id: str, guess: bool = False
    ) -> tuple[EngineSession, Entry] | None:
        key = keys.locator_key(keys.scope_of(tenant), snapshot_id)
        if hint := self.cache.get(key):
            partition, born = hint
            session = self._guessed(self.roots.guess(partition)) if guess else None
            session = session or self.view(self.alive(self.roots.read(partition)))
            if (entry := session.index.born_at(born)) and entry.id == snapshot_id:
                return session, entry
        [record] = self.link.read([key])
        if record is None:
            return None
        claim = claims.parse(key, record)
        stored = self.pointed_at(claim.partition, f"the session of snapshot {shown(snapshot_id)}")
        session = self.view(self.alive(stored))
        if (entry := session.index.born_at(claim.version + 1)) and entry.id == snapshot_id:
            self.cache.put(key, (claim.partition, entry.born), _HINT_WEIGHT)
            return session, entry
        return None

    def confirm(self, session: EngineSession) -> None:
        if not session.fresh and self._has_moved(session.stored):
            raise RetryError

    def _has_moved(self, stored: Stored) -> bool:
        return self.roots.read(stored.partition).data != stored.data

    # Committing

    def commit(self, session: EngineSession, contended: bool) -> None:
        base, objects = session.stored, session.objects
        created = session.created is not None
        expires = next_expiry(session.expires, self.settings.ttl, session.written, created)
        root = session.next_root(session.pinned_expiry or expires)
        litter = root.litter if session.scrub or len(root.litter) >= _MOST_LITTER else ()
        staked = self._claims(session, contended)
        if not base.exists and not self.link.driver.atomic:
            base = self.roots.found(base)  # Or a crash could leave what looks like a lost root.
        try:
            self.roots.swap(
                base, root._replace(litter=()) if litter else root, objects, staked, session.notify
            )
        except RetryError:
            with best_effort():
                self._withdraw(base, objects.puts(), staked)
            raise
        if session.created:
            self.cache.put(staked[0].key, (base.partition, session.created.born), _HINT_WEIGHT)
        if litter or objects.dropped:
            with best_effort():
                self.link.remove(map(Delete, shard_keys(base.partition, objects.dropped)))
                self._release_locators(base.partition, litter)

    def _claims(self, session: EngineSession, contended: bool) -> list[Put]:
        """The locator of a new snapshot, and the catalogue entry of a new session."""
        if session.created is None:
            return []
        base = session.stored
        wanted: dict[Key, tuple[str, ...]] = {
            keys.locator_key(session.scope, session.created.id): ()
        }
        if base.root.latest is None:
            wanted[keys.catalogue_key(session.scope, session.id)] = (session.tenant, session.id)
        # At first, assume that they are free: the write checks it.
        records = self.link.read(list(wanted)) if contended else [None] * len(wanted)
        return [
            claims.stake(
                key, self._vacate(base, key, record), base.partition, base.root.version, *names
            )
            for (key, names), record in zip(wanted.items(), records, strict=True)
        ]

    def _vacate(self, base: Stored, key: Key, record: Record | None) -> Expect | Stamp:
        """Make sure that nobody needs what is at `key`, and give the condition to replace it."""
        if record is None:
            return Expect.ABSENT
        claim = claims.parse(key, record)
        if claim.partition != base.partition:
            needed = self.holds(claim, self.roots.read(claim.partition))
        elif claim.version > base.root.version:
            needed = self._has_moved(base)  # If not, the claim outlived a restored backup.
        else:
            needed = self._agrees(base, claim)  # The swap that follows is its own fence.
        if needed:
            raise RetryError
        return record.stamp

    def holds(self, claim: Claim, stored: Stored) -> bool:
        """Whether a claim is true of a root read after it. If not, fence: it never will be."""
        stored = self.alive(stored)
        if stored.root.version <= claim.version:
            stored = self.roots.fence(stored, claim.version)
        return self._agrees(stored, claim)

    def _agrees(self, stored: Stored, claim: Claim) -> bool:
        if claim.names or stored.root.latest is None:
            return stored.root.latest is not None
        session = self.view(stored)
        entry = session.index.born_at(claim.version + 1)
        return entry is not None and keys.locator_key(session.scope, entry.id) == claim.key

    def _withdraw(self, base: Stored, objects: Sequence[Put], staked: Sequence[Put]) -> None:
        """Take back what a failed commit wrote. Its claims stay for the next attempt."""
        self.link.remove(Delete(each.key) for each in objects)
        if base.exists and (now := self.roots.guess(base.partition)) and not now.exists:
            # The database was emptied under a guess, and a claim must not outlive its root.
            records = self.link.read([each.key for each in staked])
            self.link.remove(
                Delete(each.key, record.stamp)
                for each, record in zip(staked, records, strict=True)
                if record and record.data == each.data
            )

    # Deleting

    def delete(self, tenant: str, session_id: str, opened: EngineSession | None) -> None:
        scope = keys.scope_of(tenant)
        try:
            stored = (opened or self.open(tenant, session_id)).stored
            if stored.root.latest is None:
                return
        except CorruptDataError:
            stored = self.roots.salvage(keys.session_partition(scope, session_id))
        self._bury(stored, scope, session_id)

    def _bury(self, stored: Stored, scope: str, session_id: str) -> None:
        """Swap in a tombstone, then remove what the session had."""
        self.roots.swap(stored, Root(), notify=True)
        partition, version = stored.partition, stored.root.version + 1
        with best_effort():
            session = self.view(stored)
            locators = session.locators(session.nodes())
            self._release_locators(partition, stored.root.litter + locators)
        with best_effort():
            self.link.remove(
                Delete(key)
                for key in self.link.scan(partition, "o")
                if keys.object_version(key) <= version
            )
            claims.release(self.link, partition, [(keys.catalogue_key(scope, session_id), version)])

    def _release_locators(self, partition: str, gone: Iterable[tuple[bytes, int]]) -> None:
        located = ((keys.locator_beside(partition, digest), born) for digest, born in gone)
        claims.release(self.link, partition, located)
