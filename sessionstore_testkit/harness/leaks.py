"""Finds threads that a store leaves running."""

import gc
import threading
import time
from collections.abc import Callable
from typing import Any

from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import Violation
from sessionstore_testkit.harness.kit import Kit

_REPEATS = 12


def check_threads_end(kit: Kit[Any], use: Callable[[], object]) -> None:
    """Fail if `use` leaves a thread each time, or any that would keep Python from exiting."""
    at_first = set(threading.enumerate())
    use()
    warm = set(threading.enumerate())
    for _ in kit.cases(range(_REPEATS)):
        use()
    steps = list(kit.trace.steps)
    if leaked := _outlasting(kit, lambda: _started_since(warm), allowed=_REPEATS - 3):
        raise Violation(
            f"The store leaks threads: {_REPEATS} repeats of these calls left {len(leaked)} "
            f"more running at the deadline: {show(leaked)}.",
            steps,
        )
    kit.clean_up()
    if leaked := _outlasting(kit, lambda: [t for t in _started_since(at_first) if not t.daemon]):
        raise Violation(
            f"The store leaks threads: it is closed, but {show(leaked)} still ran at the deadline. "
            "A thread that is not a daemon keeps Python from exiting.",
            steps,
        )


def _started_since(before: set[threading.Thread]) -> list[threading.Thread]:
    """New threads, apart from the kit's own and those of a pool, which is bounded and ends."""
    return [
        thread
        for thread in threading.enumerate()
        if thread not in before
        and not thread.name.startswith(("sessionstore-loop", "sessionstore-rule"))
        and getattr(getattr(thread, "_target", None), "__module__", "") != _POOLS
    ]


_POOLS = "concurrent.futures.thread"


def _outlasting(
    kit: Kit[Any], threads: Callable[[], list[threading.Thread]], allowed: int = 0
) -> list[str]:
    if len(threads()) <= allowed:
        return []
    stop = time.monotonic() + kit.pace.event_deadline(kit.subject.poll_interval)
    gc.collect()
    while len(left := threads()) > allowed:
        if time.monotonic() > stop:
            return [thread.name for thread in left]
        time.sleep(0.02)
    return []
