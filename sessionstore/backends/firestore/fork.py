"""Keeps this library's threads out of gRPC while the process forks.

gRPC prepares for a fork only if no thread is inside it. Otherwise the child inherits a
half-finished poll, and can abort at its first call.
"""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 2.0


class _Gate:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._inside: dict[object, Callable[[], None]] = {}
        self._forks = 0

    @contextmanager
    def using_grpc(self, interrupt: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Wait out any fork, then hold the next one off. It calls `interrupt` before it waits."""
        ticket = object()
        with self._changed:
            self._changed.wait_for(lambda: not self._forks)
            self._inside[ticket] = interrupt
        try:
            yield
        finally:
            with self._changed:
                self._inside.pop(ticket, None)
                self._changed.notify_all()

    def shut(self) -> None:
        with self._changed:
            self._forks += 1
            for interrupt in self._inside.values():
                interrupt()
            self._changed.wait_for(lambda: not self._inside, _LONGEST_WAIT)

    def reopen(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


_gate = _Gate()
using_grpc = _gate.using_grpc

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.shut, after_in_parent=_gate.reopen, after_in_child=_gate.reset)
