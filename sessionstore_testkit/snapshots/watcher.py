"""A subscription as the rules use it."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from copy import deepcopy
from typing import Any

from sessionstore import SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import Violation, require
from sessionstore_testkit.harness.instance import Call
from sessionstore_testkit.snapshots.data import Snapshot
from sessionstore_testkit.snapshots.store import Store


class Watcher:
    """Subscribes to a snapshot, and records what arrives. `react` runs inside the callback."""

    def __init__(
        self, store: Store, snapshot_id: str, react: Callable[[Snapshot], object] | None = None
    ) -> None:
        self._store = store
        self._kit = store.kit
        self._kit.is_busy = True
        self._react = react
        self._arrived = threading.Condition()
        self._closed = False
        self._has_ended = False
        self.was_called_late = False
        """Whether a callback began after closing had returned."""
        self.name = f"watcher{self._kit.tick('watcher')}"
        self.__name__ = self.__qualname__ = self.name  # A store may log its callbacks by name.
        self.seen: list[Snapshot] = []
        text, action = store.method("on_snapshot_state_change", snapshot_id, self)
        self._subscription: Any = store.call(text, "write", Call(action), lambda _: "subscribed")
        self._kit.on_exit(f"close {self.name}", lambda: None if self._closed else self.close())

    def __call__(self, snapshot: Snapshot) -> None:
        """The callback."""
        if self._has_ended:
            self.was_called_late = True
        status = getattr(snapshot, "status", snapshot)
        with self._arrived:
            if not self.seen or getattr(self.seen[-1], "status", None) != status:
                self._kit.trace.remark(f"is called with status {show(status)}", self.name)
            self.seen.append(deepcopy(snapshot))
            self._arrived.notify_all()
        if self._react:
            self._react(snapshot)

    def __str__(self) -> str:
        return self.name

    @property
    def statuses(self) -> list[SnapshotStatus | None]:
        """The statuses seen so far."""
        seen = list(self.seen)
        require(
            all(hasattr(item, "status") for item in seen),
            f"The callback must be given snapshots, but got {show(seen)}.",
        )
        return [snapshot.status for snapshot in seen]

    def wait_for(self, status: SnapshotStatus, happened: str) -> Snapshot:
        """Fail unless a snapshot with this status arrives."""
        pace, began = self._kit.pace, time.monotonic()
        deadline = pace.event_deadline(self._kit.subject.poll_interval) + self._kit.allowance
        with self._arrived:
            if not self._arrived.wait_for(lambda: status in self.statuses, deadline):
                pace.missed_events += 1
                raise Violation(
                    f"{happened}: after {deadline:.1f} s, {self.name} had not been told "
                    f"{show(status)}. It saw {show(list(dict.fromkeys(self.statuses)))}."
                )
            pace.slowest_event = max(pace.slowest_event, time.monotonic() - began)
            return self.seen[self.statuses.index(status)]

    def linger(self) -> None:
        """Wait long enough for an event that should not come."""
        time.sleep(self._kit.pace.moment + min(2 * self._kit.subject.poll_interval, 0.1))

    def close(self) -> None:
        """Call the subscription's `close`."""
        self._end("close()", lambda: self._subscription.close())

    def leave(self) -> None:
        """Use the subscription as a context manager, of whichever kind it is."""
        require(
            isinstance(self._subscription, AbstractContextManager | AbstractAsyncContextManager),
            "The subscription is not a context manager.",
        )

        async def leave_async() -> None:
            async with self._subscription:
                pass

        def leave() -> Any:
            if isinstance(self._subscription, AbstractAsyncContextManager):
                return leave_async()
            with self._subscription:
                return None

        self._end("__exit__()", leave)

    def _end(self, text: str, action: Callable[[], Any]) -> None:
        self._closed = True
        call = Call(lambda _: action())
        self._store.call(f"<subscription of {self.name}>.{text}", "write", call, lambda _: "done")
        self._has_ended = True
