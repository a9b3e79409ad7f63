"""One listening thread for all of a backend's subscribers."""

import logging
import threading
from collections.abc import Callable
from typing import TypeAlias

_log = logging.getLogger("sessionstore")
_RECONNECT_DELAY = 0.5

Emit: TypeAlias = Callable[[str | None], None]
"""Wakes the subscribers of one topic, or everyone for None."""


class Signals:
    """Implements subscribing on a loop, `listen(emit, stop)`, run while anyone subscribes.

    The loop connects, calls `emit(None)`, then emits what it hears until `stop` is set. If it
    raises, it is started again.
    """

    def __init__(self, listen: Callable[[Emit, threading.Event], None]) -> None:
        self._listen = listen
        self.after_fork()

    def after_fork(self) -> None:
        """Start afresh, with no thread and no subscribers."""
        self._lock = threading.Lock()
        self._wakers: dict[object, tuple[str, Callable[[], None]]] = {}
        self._stop = threading.Event()

    def subscribe(self, topic: str, wake: Callable[[], None]) -> Callable[[], None]:
        """Add a subscriber, and give the function that removes it."""
        ticket = object()
        with self._lock:
            if not self._wakers:
                self._stop = threading.Event()
                threading.Thread(
                    target=self._run, args=(self._stop,), name="sessionstore-signals", daemon=True
                ).start()
            self._wakers[ticket] = (topic, wake)
        wake()

        def cancel() -> None:
            with self._lock:
                if self._wakers.pop(ticket, None) and not self._wakers:
                    self._stop.set()

        return cancel

    def topics(self) -> set[str]:
        """The topics that have subscribers, for a loop that polls."""
        with self._lock:
            return {topic for topic, _ in self._wakers.values()}

    def _emit(self, topic: str | None) -> None:
        with self._lock:
            wakers = list(self._wakers.values())
        for wanted, wake in wakers:
            if topic in (None, wanted):
                wake()

    def _run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                self._listen(self._emit, stop)
            except Exception as error:
                # Only the type: an SDK's message may hold a password.
                _log.debug("change signal lost (%s); polling goes on", type(error).__name__)
            stop.wait(_RECONNECT_DELAY)
