"""Burying a few expired sessions as others are written, so that nobody has to run `sweep`."""

import secrets
import threading
from collections.abc import Iterator
from itertools import islice
from time import monotonic

from sessionstore.engine import catalogue, keys
from sessionstore.engine.driver import Key
from sessionstore.engine.sessions import Sessions, best_effort

_LOOKS = 4  # For each new session, so that expired ones cannot outnumber the living for long.
_LONGEST_REST = 60.0
_MOST_TENANTS = 256


class Reaper:
    """Walks each tenant's catalogue, a few entries at a time."""

    def __init__(self, sessions: Sessions, ttl: float) -> None:
        self._sessions = sessions
        self._rest = min(ttl, _LONGEST_REST)
        self._due = 0.0
        self._busy = threading.Lock()
        self._walks: dict[str, Iterator[Key]] = {}

    def after_write(self, scope: str, new_session: bool) -> None:
        """Take a step after a new session, or if the last one was a while ago."""
        if (new_session or monotonic() >= self._due) and self._busy.acquire(blocking=False):
            try:
                self._due = monotonic() + self._rest
                with best_effort():
                    self._step(scope)
            finally:
                self._busy.release()

    def _step(self, scope: str) -> None:
        walk = self._walks.pop(scope, None) or self._walk(scope)
        entries = list(dict.fromkeys(islice(walk, _LOOKS)))
        if len(entries) == _LOOKS:
            self._walks[scope] = walk
            if len(self._walks) > _MOST_TENANTS:
                del self._walks[next(iter(self._walks))]
        for _ in catalogue.living(self._sessions, entries):
            pass  # Looking is what buries them.

    def _walk(self, scope: str) -> Iterator[Key]:
        """Begin anywhere, or short-lived processes would all look at the same entries."""
        partitions = keys.catalogue_partitions(scope)
        first = secrets.randbelow(len(partitions))
        for partition in partitions[first:] + partitions[:first]:
            yield from self._sessions.link.scan(partition)
