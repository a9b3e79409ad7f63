"""Watching snapshots: one poller a store, woken early by its writes and by the backend."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import Any, Self, TypeAlias

from sessionstore.contract.errors import (
    FailedPreconditionError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.contract.models import SessionSnapshot
from sessionstore.contract.values import shown
from sessionstore.core.storage import Storage

_log = logging.getLogger("sessionstore")
_CLOSE_WAIT = 1.0

Callback: TypeAlias = Callable[[SessionSnapshot[Any]], object]
Look: TypeAlias = Callable[[str, str, str | None], SessionSnapshot[Any] | bool]
"""`look(tenant, id, known_status)`: False if absent, True if unchanged, else the snapshot."""


class Watch:
    """One subscription. Its callbacks run in order, on a thread that no other watch shares."""

    def __init__(
        self,
        watcher: "Watcher",
        tenant: str,
        snapshot_id: str,
        callback: Callback,
        on_error: Callable[[SessionStoreError], object] | None,
    ) -> None:
        self.tenant = tenant
        self.snapshot_id = snapshot_id
        self.status: str | None = None
        self.unsubscribe: Callable[[], None] | None = None
        self.closed = False
        self._watcher = watcher
        self._callback = callback
        self._on_error = on_error
        self._events: deque[SessionSnapshot[Any] | SessionStoreError] = deque()
        self._queueing = threading.Lock()
        self._calling = threading.RLock()

    def close(self) -> None:
        """Stop watching. No callback starts after this returns."""
        # A running callback may be waiting for this very thread, so the wait has an end.
        waited = self._calling.acquire(timeout=_CLOSE_WAIT)
        self.closed = True
        if waited:
            self._calling.release()
        self._watcher.drop(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        self.close()

    def post(self, event: SessionSnapshot[Any] | SessionStoreError) -> None:
        """Queue a snapshot for the callback, or an error for whoever wants those."""
        with self._queueing:
            self._events.append(event)
            if len(self._events) == 1:
                _start(self._drain)

    def _drain(self) -> None:
        more = True
        while more:
            with self._calling:
                if not self.closed:
                    self._call(self._events[0])
            with self._queueing:
                self._events.popleft()
                more = bool(self._events)

    def _call(self, event: SessionSnapshot[Any] | SessionStoreError) -> None:
        try:
            if isinstance(event, SessionSnapshot):
                self._callback(event)
            elif self._on_error is not None:
                self._on_error(event)
        except BaseException:
            _log.exception("a watcher's callback raised")


def _start(target: Callable[[], None]) -> None:
    threading.Thread(target=target, name="sessionstore-watch", daemon=True).start()


class Watcher:
    """Polls the metadata of every watched snapshot. Its thread lives while there are any."""

    def __init__(self, storage: Storage, look: Look, poll_interval: float) -> None:
        self._storage = storage
        self._look = look
        self._interval = min(poll_interval, threading.TIMEOUT_MAX / 2)
        self._changed = threading.Condition()
        self._watches: set[Watch] = set()
        self._due: set[Watch] = set()
        self._running = False

    def add(self, watch: Watch) -> Watch:
        """Read the snapshot now, so that a failure reaches the caller, then keep watching."""
        if self._poll(watch):
            with self._changed:
                self._watches.add(watch)
                if not self._running:
                    self._running = True
                    _start(self._run)
            self._wake(watch)  # For a change since that read.
        else:
            self.drop(watch)
        return watch

    def drop(self, watch: Watch) -> None:
        """Stop polling for a watch."""
        with self._changed:
            self._watches.discard(watch)
            self._changed.notify()
        self._stop_signal(watch)

    def poke(self, snapshot_id: str | None) -> None:
        """Look again at once: at one snapshot that this store wrote, or at all for None."""
        if self._watches:
            with self._changed:
                self._due.update(w for w in self._watches if snapshot_id in (None, w.snapshot_id))
                self._changed.notify()

    def close(self) -> None:
        """End every watch."""
        with self._changed:
            watches = list(self._watches)
        for watch in watches:
            watch.post(FailedPreconditionError("the store is closed"))
            self.drop(watch)

    def _wake(self, watch: Watch) -> None:
        with self._changed:
            self._due.add(watch)
            self._changed.notify()

    def _stop_signal(self, watch: Watch) -> None:
        with self._changed:
            unsubscribe, watch.unsubscribe = watch.unsubscribe, None
        if unsubscribe is not None:
            unsubscribe()

    def _poll(self, watch: Watch) -> bool:
        """Report any change, and say whether there can be more."""
        found = self._look(watch.tenant, watch.snapshot_id, watch.status)
        if found is False and watch.status is not None:
            watch.status = None
            self._stop_signal(watch)
            watch.post(FailedPreconditionError(f"snapshot {shown(watch.snapshot_id)} is gone"))
        elif not isinstance(found, bool):
            assert found.status is not None and found.session_id is not None
            first, watch.status, session_id = watch.status is None, found.status, found.session_id
            finished = found.status.is_terminal
            watch.post(found)
            if first and not finished:
                watch.unsubscribe = self._storage.subscribe(
                    watch.tenant, session_id, lambda: self._wake(watch)
                )
            return not finished and not watch.closed
        return not watch.closed

    def _run(self) -> None:
        next_round = monotonic() + self._interval
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._due or not self._watches, next_round - monotonic()
                )
                if not self._watches:
                    self._running = False
                    self._due.clear()
                    return
                due, self._due = self._due & self._watches, set()
                if monotonic() >= next_round:
                    due, next_round = set(self._watches), monotonic() + self._interval
            for watch in due:
                try:
                    if not self._poll(watch):
                        self.drop(watch)
                except UnavailableError as error:
                    _log.warning("watching goes on after: %s", error)
                except SessionStoreError as error:
                    _log.warning("a watched snapshot cannot be read: %s", error)
                    watch.post(error)
                except Exception:
                    _log.exception("watching goes on after an unexpected error")
