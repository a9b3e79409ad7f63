"""Trying again after a lost race or a passing outage."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic, sleep
from typing import TypeVar

from sessionstore.contract.errors import ConflictError, SessionStoreError, UnavailableError

T = TypeVar("T")

_log = logging.getLogger("sessionstore")
_LEAST_ATTEMPTS = 40
_CONTENTION_TIMEOUTS = 6
_MOST_INTERRUPTIONS = 4
_LONGEST_PAUSE = 0.5


class RetryError(Exception):
    """An attempt wrote nothing and should be made again. It never reaches a caller."""

    def __init__(self, outage: UnavailableError | None = None) -> None:
        self.outage = outage


@contextmanager
def best_effort() -> Iterator[None]:
    """Tidy up after an outcome is settled. A failure must not change it: `sweep` does the rest."""
    try:
        yield
    except (SessionStoreError, RetryError) as error:
        _log.info("tidying is left to sweep(): %s", error)


def _pause(ceiling: float) -> None:
    # Not `random`: its state is the application's, and forked workers would pause in step.
    sleep(min(ceiling, _LONGEST_PAUSE) * os.urandom(1)[0] / 255)


def until_won(attempt: Callable[[bool], T], timeout: float) -> T:
    """Call `attempt(contended)` until it no longer raises `RetryError`."""
    started = began = monotonic()
    failures = interruptions = 0
    while True:
        try:
            return attempt(failures > 0)
        except RetryError as retry:
            outage = retry.outage
        now = monotonic()
        failures += 1
        interruptions += outage is not None
        if outage and interruptions >= _MOST_INTERRUPTIONS and now - started > timeout:
            raise UnavailableError(outage.message)
        if failures >= _LEAST_ATTEMPTS and now - started > timeout * _CONTENTION_TIMEOUTS:
            raise ConflictError(f"other writers won {failures} times in a row; nothing was written")
        if failures > 1:  # The first failure is mostly a stale guess, not a rival.
            _pause((now - began) * min(2 ** (failures - 1), 16))
        began = monotonic()


class Patience:
    """Waits out an outage, for `timeout` seconds from its making."""

    __slots__ = ("_deadline", "_delay")

    def __init__(self, timeout: float) -> None:
        self._deadline = monotonic() + timeout
        self._delay = 0.002

    def wait(self) -> bool:
        """Pause before another try, or say False if the time is up."""
        left = self._deadline - monotonic()
        if left <= 0:
            return False
        _pause(min(self._delay, left))
        self._delay = min(self._delay * 2, _LONGEST_PAUSE)
        return True
