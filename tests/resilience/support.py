"""What the resilience tests share."""

import time
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from sessionstore import SessionSnapshot, SessionState, SnapshotStatus, UnavailableError, open_store
from sessionstore_testkit import services

EMBEDDED = ("file", "sqlite")
SERVED = services.NAMES
EMULATED = ("dynamodb", "firestore", "firestore-standin", "cosmos")

PATIENCE = 60
"""Seconds after which something that should happen is taken never to."""


def on(*names):
    """Run a test on each of these backends."""
    return pytest.mark.parametrize(
        "backend",
        [pytest.param(n, marks=pytest.mark.backend(n) if n in SERVED else ()) for n in names],
        indirect=True,
    )


@dataclass
class Backend:
    name: str
    stack: ExitStack
    options: dict
    url: str = ""
    service: services.Service | None = None

    def open(self, url=None, **options):
        """Give a store that is closed when the test ends."""
        return self.stack.enter_context(open_store(url or self.url, **self.options | options))


def once_healed(call):
    """Repeat a call until it gets through, since an SDK may pause before it reconnects."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return call()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise


def turn(text):
    return [{"role": "user", "content": text}]


def texts(store, session_id):
    return [message["content"] for message in store.get_messages(session_id)]


def begin(store, session_id):
    """Save an unfinished snapshot, and give its id."""
    snapshot = SessionSnapshot(
        session_id=session_id, status=SnapshotStatus.PENDING, state=SessionState()
    )
    return store.save_snapshot(None, lambda _: snapshot).snapshot_id


def assert_one_chain(store, session_id, length):
    infos = list(store.list_snapshots(session_id))
    assert len(infos) == length
    assert [info.parent_id for info in infos] == [*(info.snapshot_id for info in infos[1:]), None]
