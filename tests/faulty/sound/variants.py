"""Stores that use each freedom that the contract grants."""

import itertools
import json
import math
import re
import time
from contextlib import contextmanager
from datetime import UTC, timedelta

from sessionstore import ConflictError, LimitExceededError, SessionStoreError, SnapshotStatus
from tests.faulty.sound.full import Full, Sqlite
from tests.faulty.sound.minimal import Minimal
from tests.faulty.sound.tables import MemoryTable
from tests.faulty.sound.watching import Polled


class Retrying:
    """Runs the mutator with no lock, and again if the snapshot changed meanwhile."""

    def save(self, tenant, snapshot_id, mutator, **conditions):
        for attempt in self.attempts():
            with self.table.transaction():
                seen = self.version(tenant, snapshot_id)
                current = self.current(tenant, snapshot_id)
            draft = self.mutate(mutator, current)
            if draft is None:
                return None
            with self.table.transaction():
                if self.is_unchanged(seen, self.version(tenant, snapshot_id), attempt):
                    return self.commit(tenant, snapshot_id, draft, **conditions)
        return self.give_up(tenant, snapshot_id, draft)

    def attempts(self):
        return itertools.count()

    def version(self, tenant, snapshot_id):
        current = self.current(tenant, snapshot_id)
        return current and self.encode(self.to_document(current))

    def is_unchanged(self, seen, now, attempt):
        return seen == now

    def give_up(self, tenant, snapshot_id, draft):
        raise ConflictError("too much contention")


class Optimistic(Retrying, Minimal):
    """In memory; retries for as long as it takes."""


class Impatient(Retrying, Sqlite):
    """Shared; raises ConflictError at the first lost race."""

    def attempts(self):
        return range(1)


class Rehearsing(Minimal):
    """Calls every mutator twice, even with no contention."""

    def mutate(self, mutator, current):
        mutator(current and current.model_copy(deep=True))
        return mutator(current)


class Blunt(Minimal):
    """Refuses with Python's own exceptions."""

    def refuse_existing(self, old):
        raise KeyError(old.snapshot_id)

    def keep_status(self, old, new):
        if old.status.is_terminal and (new.status or SnapshotStatus.COMPLETED) != old.status:
            raise TypeError("a terminal status cannot change")


class Slow(Optimistic):
    """Takes a few milliseconds a call, and now and then much longer."""

    def __init__(self):
        super().__init__()
        self.calls = itertools.count(1)

    def tenant(self, context):
        time.sleep(0.002 if next(self.calls) % 200 else 0.3)
        return super().tenant(context)


class Refused(Exception):
    """The fussy store's own error."""


class Fussy(Full):
    """Refuses every id, prefix and value that it may, with its own exception."""

    def name(self, text):
        if not isinstance(text, str) or not re.fullmatch(r"[A-Za-z0-9_-]{1,128}", text):
            raise Refused("not a plain name")
        return text

    def tenant(self, context):
        return self.name(self.prefix)

    def encode(self, document):
        self.check(document)
        return super().encode(document)

    def check(self, value):
        if isinstance(value, dict):
            self.check([*value, *value.values()])
        elif isinstance(value, list):
            for item in value:
                self.check(item)
        elif isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
            raise Refused("NUL or a lone surrogate")
        elif isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise Refused("an integer past 64 bits")

    def check_selectors(self, snapshot_id, session_id):
        with own_errors():
            super().check_selectors(snapshot_id, session_id)

    def fill(self, new):
        with own_errors():
            super().fill(new)

    def keep_status(self, old, new):
        with own_errors():
            super().keep_status(old, new)


@contextmanager
def own_errors():
    try:
        yield
    except SessionStoreError as error:
        raise Refused(str(error)) from None


class Normalising(Full):
    """Keeps times in UTC to the millisecond, sorts keys, and ignores a forbidden change."""

    def fill(self, new):
        super().fill(new)
        for name in ("created_at", "updated_at", "heartbeat_at"):
            if moment := getattr(new, name):
                rounded = moment.replace(microsecond=moment.microsecond // 1000 * 1000)
                setattr(new, name, rounded.astimezone(UTC))

    def is_later(self, new, latest):
        return new.created_at >= latest.created_at

    def decode(self, data):
        text = data.decode(errors="surrogatepass")
        return json.loads(text, object_pairs_hook=lambda pairs: dict(sorted(pairs)))

    def keep_session(self, old, new):
        new.session_id = old.session_id

    def keep_status(self, old, new):
        if old.status.is_terminal:
            new.status = old.status


class Coarse(Full):
    """Rounds times to the nearest millisecond, counts `ttl` in whole seconds, polls at its own
    fixed pace, and gives a new id to a create whose own is taken."""

    subscription = Polled
    poll_interval = 0.25

    def fill(self, new):
        super().fill(new)
        micros = new.created_at.microsecond
        new.created_at += timedelta(microseconds=round(micros, -3) - micros)

    def touch(self, session):
        session.written_at = math.ceil(time.time())

    def notify(self, saved):
        """The pollers will find out."""

    def commit(self, tenant, snapshot_id, draft, **conditions):
        if snapshot_id is None and draft.snapshot_id and self.header(tenant, draft.snapshot_id):
            draft = draft.model_copy(update={"snapshot_id": None})
        return super().commit(tenant, snapshot_id, draft, **conditions)


class Punctual(Full):
    """Declares that `ttl` may be a fraction. Offers `ttl`, but no other option."""

    def __init__(self, ttl: float | None = None):
        super().__init__(ttl=ttl)


class Truncating(Punctual):
    """Declares `ttl` a float, but cuts it and the clock to whole seconds, so it expires early.
    Drops the sign of a zero, as a decimal column does, and has a limit on the size of an error."""

    def is_expired(self, session):
        return self.ttl is not None and time.time() >= int(session.written_at) + int(self.ttl)

    def decode(self, data):
        return json.loads(data.decode(errors="surrogatepass"), parse_float=lambda n: float(n) + 0.0)

    def fill(self, new):
        if len(self.encode(new.error)) > 350_000:
            raise LimitExceededError("only the state is split into shards")
        super().fill(new)


class NewestLeaf(Minimal):
    """Keeps no pointer: the latest is the leaf with the greatest instant."""

    def latest(self, tenant, session):
        return max(session.leaves(), key=lambda id: (self.info(tenant, id).created_at, id))


class Repeating(Polled):
    def is_news(self, snapshot):
        return True


class Chatty(Minimal):
    """Offers only `watch` and `shared`, within one process. Every poll repeats the status."""

    tables = {}  # noqa: RUF012

    def __init__(self, directory, poll_interval=0.05):
        self.table = self.tables.setdefault(directory, MemoryTable())
        self.poll_interval = poll_interval

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        watcher = Repeating(self, self.tenant(context), snapshot_id, callback)
        watcher.start()
        return watcher


class Hoarding(Full):
    """Prunes only what it must: a session that is one chain of completed snapshots."""

    def prunable(self, tenant, session):
        path = self.path(tenant, session)
        completed = all(info.status == SnapshotStatus.COMPLETED for info in path)
        is_chain = len(path) == len(session.parents)
        return super().prunable(tenant, session) if completed and is_chain else ()


class UntilTheEnd(Polled):
    def deliver(self, snapshot):
        super().deliver(snapshot)
        if snapshot.status.is_terminal:
            self.close()


class Streaming(Minimal):
    """Holds its lock for as long as a listing is being read. Its pollers stop once the snapshot
    that they have handed to the callback is a finished one."""

    poll_interval = 0.02

    def on_snapshot_state_change(self, snapshot_id, callback, *, context=None):
        watcher = UntilTheEnd(self, self.tenant(context), snapshot_id, callback)
        watcher.start()
        return watcher

    def list_snapshots(self, session_id, *, context=None):
        tenant = self.tenant(context)
        with self.table.transaction():
            session = self.open_session(tenant, session_id)
            infos = [self.info(tenant, id) for id in session.parents]
            yield from sorted(infos, key=lambda info: info.created_at)[::-1]


class Trusting(Minimal):
    """Takes the mutator to be pure, and so checks its result against its argument."""

    def mutate(self, mutator, current):
        self.given = current
        return mutator(current)

    def keep_status(self, old, new):
        super().keep_status(self.given, new)
