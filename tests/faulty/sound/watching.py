"""Subscriptions: one that the writer wakes, and one that polls."""

import threading
from contextlib import suppress


class Subscription:
    def __init__(self, store, tenant, snapshot_id, callback):
        self.store, self.tenant, self.snapshot_id = store, tenant, snapshot_id
        self.callback = callback
        self.seen = None
        self.closed = threading.Event()
        self.lock = threading.RLock()

    def start(self):
        self.check()

    def check(self):
        with self.lock:
            if self.closed.is_set():
                return
            snapshot = self.store.current(self.tenant, self.snapshot_id)
            if snapshot is not None and self.is_news(snapshot):
                self.seen = snapshot.status
                self.deliver(snapshot)

    def is_news(self, snapshot):
        return snapshot.status != self.seen

    def deliver(self, snapshot):
        with suppress(Exception):
            self.callback(snapshot)

    def close(self):
        with self.lock:
            self.closed.set()

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.close()


class Pushed(Subscription):
    """Runs in the writer's thread, under the store's own lock."""

    def __init__(self, store, *args):
        super().__init__(store, *args)
        self.lock = store.table.lock


class Polled(Subscription):
    """Has a thread of its own, so it skips statuses that come and go between two polls."""

    daemon = True

    def start(self):
        self.check()
        threading.Thread(target=self.poll, daemon=self.daemon).start()

    def poll(self):
        while not self.closed.wait(self.store.poll_interval):
            self.check()
