"""Burying a few expired sessions as others are written, so that nobody has to run `sweep`."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from sessionstore.core.retry import best_effort

T = TypeVar("T")

_LOOKS = 4  # For each new session, so that expired ones cannot outnumber the living for long.
_LONGEST_REST = 60.0
_MOST_TENANTS = 256


def has_expired(expires: float | None) -> bool:
    """Whether a session with this expiry time is gone."""
    return expires is not None and expires <= time.time()


def next_expiry(
    before: float | None, ttl: float | None, saved: bool, created: bool
) -> float | None:
    """When a session expires after a commit. Upkeep, which saves no snapshot, does not renew it.

    A store without a TTL takes a session over by adding a snapshot, but not by a mere abort.
    """
    if ttl is None:
        return None if created else before
    return time.time() + ttl if saved else before


class Reaper(Generic[T]):
    """Walks each tenant's sessions a few at a time, with a `look` that buries the expired ones."""

    def __init__(
        self,
        ttl: float | None,
        walk: Callable[[str], Iterator[T]],
        look: Callable[[list[T]], Iterable[object]],
    ) -> None:
        self._ttl = ttl
        self._walk = walk
        self._look = look
        self._due = 0.0
        self._busy = threading.Lock()
        self._walks: dict[str, Iterator[T]] = {}

    def after_write(self, tenant: str, new_session: bool) -> None:
        """Take a step after a new session, or if the last one was a while ago."""
        if self._ttl is None:
            return
        if (new_session or time.monotonic() >= self._due) and self._busy.acquire(blocking=False):
            try:
                self._due = time.monotonic() + min(self._ttl, _LONGEST_REST)
                with best_effort():
                    self._step(tenant)
            finally:
                self._busy.release()

    def _step(self, tenant: str) -> None:
        walk = self._walks.pop(tenant, None) or self._walk(tenant)
        some = list(islice(walk, _LOOKS))
        if len(some) == _LOOKS:
            self._walks[tenant] = walk
            if len(self._walks) > _MOST_TENANTS:
                del self._walks[next(iter(self._walks))]
        list(self._look(some))
