"""Sessions that expire too soon, too late, or in part."""

import time

from tests.faulty.faults.registry import caught_by
from tests.faulty.sound import Full
from tests.faulty.sound.full import ANY
from tests.faulty.sound.variants import Punctual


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


@caught_by("ttl")
class ExpiresEarly(Full):
    """A session lasts 70% of its ttl."""

    def is_expired(self, session):
        return self.ttl is not None and time.time() > session.written_at + 0.7 * self.ttl


@caught_by("ttl")
class TtlIsDoubled(Punctual):
    """It is added on writing and again on reading, which at a ttl of 1 s looks like rounding."""

    def touch(self, session):
        session.written_at = time.time() + (self.ttl or 0)


@caught_by("ttl")
class OnlyTheLatestRenews(Punctual):
    """A new snapshot that does not become the latest leaves the expiry as it was."""

    def place(self, tenant, session, old, new, **conditions):
        super().place(tenant, session, old, new, **conditions)
        if old or session.latest == new.snapshot_id:
            super().touch(session)

    def touch(self, session):
        pass


@caught_by("ttl")
class TenantsRenewEachOther(Full):
    """The times of writing are kept by session id, without the prefix."""

    def touch(self, session):
        self.table.dump(("written", session.id), time.time())

    def is_expired(self, session):
        session.written_at = self.table.load(("written", session.id))
        return super().is_expired(session)


@caught_by("ttl")
class FutureDatesDelayExpiry(Full):
    """The last write is taken to be the greatest time seen, the caller's own included."""

    def place(self, tenant, session, old, new, **conditions):
        super().place(tenant, session, old, new, **conditions)
        session.written_at = max(session.written_at, new.created_at.timestamp())

    def touch(self, session):
        session.written_at = max(session.written_at, time.time())


@caught_by("ttl")
class ListingRenews(Full):
    """`list_snapshots` counts as a use of the session."""

    def members(self, session):
        self.write_session("global" if callable(self.prefix) else self.prefix, session)
        return super().members(session)


@caught_by("ttl")
class ConditionalSavesDoNotRenew(Full):
    """A save with `if_latest` takes a path of its own, which forgets the expiry."""

    def place(self, tenant, session, old, new, if_latest=ANY):
        self.renews = if_latest in (ANY, None)
        super().place(tenant, session, old, new, if_latest)

    def touch(self, session):
        if self.renews:
            super().touch(session)
