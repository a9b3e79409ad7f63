"""Clients that connect when they are first needed."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from sessionstore.contract.errors import UnavailableError

T = TypeVar("T")


class Lazy(Generic[T]):
    """A value made at first use, so that constructors do no I/O."""

    def __init__(self, make: Callable[[], T], timeout: float) -> None:
        self._make = make
        self._timeout = timeout
        self._lock = threading.Lock()
        self.made: T | None = None

    def __call__(self) -> T:
        if self.made is not None:
            return self.made
        # Bounded, or in an outage each thread would wait out the timeouts of all before it.
        if not self._lock.acquire(timeout=self._timeout):
            raise UnavailableError("timed out while connecting")
        try:
            if self.made is None:
                self.made = self._make()
            return self.made
        finally:
            self._lock.release()
