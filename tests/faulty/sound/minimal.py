"""The two required methods, cut into steps so small that a fault can replace just one."""

import json
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sessionstore import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionSnapshot,
    SnapshotInfo,
    SnapshotStatus,
)
from tests.faulty.sound.tables import MemoryTable


@dataclass
class Session:
    id: str
    latest: str | None = None
    parents: dict = field(default_factory=dict)
    written_at: float = 0.0

    def leaves(self):
        return self.parents.keys() - self.parents.values()


class Minimal:
    """In memory, under one lock that is held while the mutator runs. No capability."""

    shard_size = 300_000

    def __init__(self):
        self.table = MemoryTable()

    def get_snapshot(self, *, snapshot_id=None, session_id=None, context=None):
        self.check_selectors(snapshot_id, session_id)
        tenant = self.tenant(context)
        with self.table.transaction():
            if snapshot_id is not None:
                return self.read(tenant, snapshot_id)
            return self.read_latest(tenant, session_id)

    def save_snapshot(self, snapshot_id, mutator, *, context=None):
        return self.save(self.tenant(context), snapshot_id, mutator)

    def check_selectors(self, snapshot_id, session_id):
        if (snapshot_id is None) == (session_id is None):
            raise InvalidArgumentError("give exactly one of snapshot_id and session_id")

    # Keys

    def tenant(self, context):
        return "global"

    def name(self, text):
        return text

    def snapshot_key(self, tenant, snapshot_id):
        return ("snapshot", tenant, self.name(snapshot_id))

    def session_key(self, tenant, session_id):
        return ("session", tenant, self.name(session_id))

    def shard_key(self, tenant, snapshot_id, index):
        return (*self.snapshot_key(tenant, snapshot_id), index)

    # Encoding

    def to_document(self, snapshot):
        return snapshot.model_dump(by_alias=True)

    def encode(self, document):
        text = json.dumps(document, ensure_ascii=False, allow_nan=False, default=datetime.isoformat)
        return text.encode(errors="surrogatepass")

    def decode(self, data):
        return json.loads(data.decode(errors="surrogatepass"))

    def split(self, data):
        return [data[at : at + self.shard_size] for at in range(0, len(data), self.shard_size)]

    def join(self, shards):
        return b"".join(shards)

    # Reading

    def session(self, tenant, session_id):
        return self.table.load(self.session_key(tenant, session_id))

    def header(self, tenant, snapshot_id):
        return self.table.load(self.snapshot_key(tenant, snapshot_id))

    def info(self, tenant, snapshot_id):
        header = self.header(tenant, snapshot_id)
        return header and SnapshotInfo.model_validate(header["info"])

    def shards(self, tenant, snapshot_id, count):
        return [self.table.get(self.shard_key(tenant, snapshot_id, n)) for n in range(count)]

    def read(self, tenant, snapshot_id):
        header = self.header(tenant, snapshot_id)
        if header is None:
            return None
        data = self.join(self.shards(tenant, snapshot_id, header["shards"]))
        return SessionSnapshot.model_validate(self.decode(data))

    def read_latest(self, tenant, session_id):
        session = self.session(tenant, session_id)
        return session and self.read(tenant, self.latest(tenant, session))

    def latest(self, tenant, session):
        return session.latest

    # Saving

    def save(self, tenant, snapshot_id, mutator, **conditions):
        with self.table.transaction():
            draft = self.mutate(mutator, self.current(tenant, snapshot_id))
            return draft and self.commit(tenant, snapshot_id, draft, **conditions)

    def current(self, tenant, snapshot_id):
        with self.table.transaction():
            return None if snapshot_id is None else self.read(tenant, snapshot_id)

    def mutate(self, mutator, current):
        return mutator(current)

    def commit(self, tenant, snapshot_id, draft, **conditions):
        new = draft.model_copy()
        new.snapshot_id = self.choose_id(snapshot_id, draft)
        old = self.info(tenant, new.snapshot_id)
        if old is not None:
            if snapshot_id is None:
                self.refuse_existing(old)
            self.keep_session(old, new)
            self.keep_status(old, new)
        self.fill(new)
        session = self.open_session(tenant, new.session_id)
        self.place(tenant, session, old, new, **conditions)
        self.write(tenant, new)
        self.write_session(tenant, session)
        return self.result(tenant, draft, new)

    def choose_id(self, snapshot_id, draft):
        return snapshot_id or draft.snapshot_id or self.mint()

    def mint(self):
        return str(uuid.uuid4())

    def refuse_existing(self, old):
        raise FailedPreconditionError("that snapshot exists")

    def keep_session(self, old, new):
        if new.session_id not in (None, old.session_id):
            raise FailedPreconditionError("a snapshot cannot move to another session")
        new.session_id = old.session_id

    def keep_status(self, old, new):
        if old.status.is_terminal and (new.status or SnapshotStatus.COMPLETED) != old.status:
            raise FailedPreconditionError("a terminal status cannot change")

    def fill(self, new):
        new.created_at = new.created_at or datetime.now(UTC)
        new.status = new.status or SnapshotStatus.COMPLETED
        new.session_id = self.choose_session(new)

    def choose_session(self, new):
        session_id = new.session_id or (new.state and new.state.session_id)
        if not session_id:
            raise InvalidArgumentError("a snapshot needs a session")
        return session_id

    def open_session(self, tenant, session_id):
        return self.session(tenant, session_id) or Session(session_id)

    def place(self, tenant, session, old, new):
        if old is None and self.is_leaf(session, new):
            latest = session.latest and self.info(tenant, session.latest)
            if latest is None or self.takes_over(new, latest):
                session.latest = new.snapshot_id
        session.parents[new.snapshot_id] = new.parent_id

    def is_leaf(self, session, new):
        return session.latest is None or new.snapshot_id not in session.parents.values()

    def takes_over(self, new, latest):
        return new.parent_id == latest.snapshot_id or self.is_later(new, latest)

    def is_later(self, new, latest):
        return new.created_at > latest.created_at

    def write(self, tenant, new):
        document = self.to_document(new)
        shards = self.split(self.encode(document))
        for index, shard in enumerate(shards):
            self.table.put(self.shard_key(tenant, new.snapshot_id, index), shard)
        info = {name: value for name, value in document.items() if name != "state"}
        header = {"info": info, "shards": len(shards)}
        self.table.dump(self.snapshot_key(tenant, new.snapshot_id), header)

    def write_session(self, tenant, session):
        self.touch(session)
        self.table.dump(self.session_key(tenant, session.id), session)

    def touch(self, session):
        session.written_at = time.time()

    def result(self, tenant, draft, new):
        return self.read(tenant, new.snapshot_id)
