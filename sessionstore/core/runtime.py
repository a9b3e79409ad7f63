"""What a store and its views share: the storage, the watcher, the executor, and transactions."""

import os
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sessionstore.contract.errors import FailedPreconditionError
from sessionstore.contract.models import SessionSnapshot
from sessionstore.core.intake import States
from sessionstore.core.options import Settings
from sessionstore.core.retry import RetryError, until_won
from sessionstore.core.shapes import join
from sessionstore.core.storage import Session, Storage
from sessionstore.core.watch import Watcher

T = TypeVar("T")

_WORKERS = 32
_runtimes: "weakref.WeakSet[Runtime]" = weakref.WeakSet()


class Runtime:
    """Runs reads and edits against a storage until they go through."""

    def __init__(self, storage: Storage, settings: Settings) -> None:
        self.storage = storage
        self.settings = settings
        self.states = States(settings.state_type)
        self._closed = False
        self._start()
        _runtimes.add(self)

    def _start(self) -> None:
        self.watcher = Watcher(self.storage, self._look, self.settings.poll_interval)
        self.executor = ThreadPoolExecutor(_WORKERS, "sessionstore-aio")
        self._closing = threading.Lock()

    def after_fork(self) -> None:
        """Leave the parent's threads, watches and connections to the parent."""
        self._start()
        self.storage.after_fork()

    def close(self) -> None:
        """End the watches and release the backend."""
        with self._closing:
            if self._closed:
                return
            self._closed = True
        self.watcher.close()
        self.executor.shutdown(wait=False)
        self.storage.close()

    def require_open(self) -> None:
        """Refuse to work once closed."""
        if self._closed:
            raise FailedPreconditionError("the store is closed")

    def retry(self, attempt: Callable[[bool], T]) -> T:
        """Call `attempt(contended)` until it no longer raises `RetryError`."""
        self.require_open()
        return until_won(attempt, self.settings.timeout)

    def read(self, tenant: str, session_id: str, read: Callable[[Session[Any]], T]) -> T:
        """Read from a session as it is now."""
        return self.retry(lambda _: read(self.storage.open(tenant, session_id)))

    def read_snapshot(
        self, tenant: str, snapshot_id: str, read: Callable[[Session[Any], Any], T]
    ) -> T | None:
        """Read from a snapshot as it is now, if it exists."""

        def attempt(_: bool) -> T | None:
            found = self.storage.locate(tenant, snapshot_id)
            return None if found is None else read(*found)

        return self.retry(attempt)

    def edit(self, tenant: str, session_id: str, edit: Callable[[Session[Any]], T]) -> T:
        """Change a session atomically."""
        return self.retry(
            lambda contended: self.apply(
                self.storage.open(tenant, session_id, not contended), edit, contended
            )
        )

    def apply(self, session: Session[Any], edit: Callable[[Session[Any]], T], contended: bool) -> T:
        """Try a change once. If it declines or raises, check that it saw the real session."""
        try:
            result = edit(session)
        except RetryError:
            raise
        except Exception:
            self.storage.confirm(session)
            raise
        if session.changed:
            self.storage.commit(session, contended)
        else:
            self.storage.confirm(session)
        return result

    def snapshot(
        self, session: Session[Any], node: Any, last: int | None = None
    ) -> SessionSnapshot[Any]:
        """Read a snapshot as callers get it."""
        return join(session.info(node), self.states.load(session.state(node, last)))

    def _look(
        self, tenant: str, snapshot_id: str, known: str | None
    ) -> SessionSnapshot[Any] | bool:
        def read(session: Session[Any], node: Any) -> SessionSnapshot[Any] | bool:
            return True if node.status == known else self.snapshot(session, node)

        return self.read_snapshot(tenant, snapshot_id, read) or False


def _after_fork() -> None:
    for runtime in list(_runtimes):
        runtime.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
