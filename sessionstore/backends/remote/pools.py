"""Where a driver's connections come from: its own pool, or its caller."""

import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar
from weakref import WeakKeyDictionary

from sessionstore.contract.errors import FailedPreconditionError, UnavailableError
from sessionstore.contract.values import check_count

C = TypeVar("C")
T = TypeVar("T")

DEFAULT_CONNECTIONS = 10

_LOCKS: WeakKeyDictionary[object, threading.Lock] = WeakKeyDictionary()


class Source(ABC, Generic[C]):
    """Lends a connection to one thread at a time."""

    @abstractmethod
    def take(self) -> C:
        """Wait for a connection, no longer than the timeout."""

    @abstractmethod
    def give(self, connection: C) -> None:
        """Return a connection, in whatever state."""

    @abstractmethod
    def after_fork(self) -> None:
        """Stop using the parent's connections."""

    def close(self) -> None:
        """Close the connections that were opened here."""

    def run(self, action: Callable[..., T], *args: object) -> T:
        """Call `action(connection, *args)`."""
        connection = self.take()
        try:
            return action(connection, *args)
        finally:
            self.give(connection)


class Pool(Source[C]):
    """Up to `size` connections, opened on demand.

    Unlike the SDKs' pools it has no threads, so it survives a fork; it connects in the caller's
    thread, so a refused password is an error at once; and a loan costs about a microsecond.
    """

    def __init__(
        self,
        connect: Callable[[], C],
        disconnect: Callable[[C], object],
        reusable: Callable[[C], bool],
        size: int,
        timeout: float,
    ) -> None:
        check_count(size, "max_connections", least=1)
        self._connect, self._disconnect, self._reusable = connect, disconnect, reusable
        self._size, self._timeout = size, timeout
        self._closed = False
        self._idle: list[C] = []
        self._inherited: list[C] = []
        self.after_fork()

    def take(self) -> C:
        try:
            self._permits.get(timeout=self._timeout)
        except queue.Empty:
            raise _busy(self._timeout) from None
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            return self._connect()
        except BaseException:
            self._permits.put(None)
            raise

    def give(self, connection: C) -> None:
        try:
            if self._reusable(connection):
                self._idle.append(connection)
                if self._closed:
                    self._drain()
            else:
                # Whatever broke this one, such as a restart, has probably broken the idle ones.
                self._disconnect(connection)
                self._drain()
        finally:
            self._permits.put(None)

    def after_fork(self) -> None:
        # Kept, because a finaliser could say goodbye to the server on the parent's socket.
        self._inherited += self._idle
        self._idle = []
        self._permits: queue.SimpleQueue[None] = queue.SimpleQueue()
        for _ in range(self._size):
            self._permits.put(None)

    def close(self) -> None:
        self._closed = True
        self._drain()

    def _drain(self) -> None:
        with suppress(IndexError):
            while True:
                self._disconnect(self._idle.pop())


class Borrowed(Source[C]):
    """The caller's connections. `in_use` says whether any may be open, should the process fork."""

    def __init__(
        self,
        take: Callable[[], C],
        give: Callable[[C], object],
        in_use: Callable[[], bool] = lambda: True,
    ) -> None:
        self._take, self._give, self._in_use = take, give, in_use
        self._inherited = False

    @classmethod
    def single(cls, connection: C, timeout: float) -> "Borrowed[C]":
        """Take turns on one connection, with every other store that was given it."""
        lock = _LOCKS.setdefault(connection, threading.Lock())

        def take() -> C:
            if not lock.acquire(timeout=timeout):
                raise _busy(timeout)
            return connection

        return cls(take, lambda _: lock.release())

    def take(self) -> C:
        if self._inherited:
            raise FailedPreconditionError(
                "the connection or pool that this store was given belongs to the parent process: "
                "open it after the fork, or give the store a URL"
            )
        return self._take()

    def give(self, connection: C) -> None:
        self._give(connection)

    def after_fork(self) -> None:
        self._inherited = self._in_use()


def in_transaction() -> FailedPreconditionError:
    """The error for a connection on which a write could not be committed by itself."""
    return FailedPreconditionError(
        "the connection that this store was given is inside a transaction: "
        "commit or roll back first, or give the store a URL or a pool"
    )


def closed_connection() -> UnavailableError:
    """The error for a caller's connection that is gone, and that only the caller can replace."""
    return UnavailableError(
        "the connection that this store was given is closed; with a URL or a pool it reconnects"
    )


def _busy(timeout: float) -> UnavailableError:
    return UnavailableError(f"no connection came free within {timeout:g} s")
