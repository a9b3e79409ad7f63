"""Cancels an async store's call at each of its awaits in turn."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from sessionstore_testkit.harness.loop import Cancellation
from sessionstore_testkit.snapshots.store import Bench

T = TypeVar("T")


def cancelled(
    kit: Bench, prepare: Callable[[], T], call: Callable[[T, Cancellation], object]
) -> Iterator[T]:
    """Prepare a case afresh for each await, and give it once its call has been cancelled there."""
    kit.is_busy = True
    for nth in kit.cases(kit.while_time_lasts(range(1, 40 * kit.profile.rounds), at_least=8)):
        case, cancellation = prepare(), Cancellation(nth)
        call(case, cancellation)
        if not cancellation.happened:
            return
        kit.trace.remark(f"that call was cancelled at await number {nth}")
        time.sleep(kit.pace.moment / 4)  # Work handed to a thread goes on regardless.
        yield case
