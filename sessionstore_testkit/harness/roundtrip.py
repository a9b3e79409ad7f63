"""Tries many values on any store in few calls, and narrows a failure down to one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sessionstore_testkit.harness.failures import Violation
from sessionstore_testkit.harness.kit import Kit

T = TypeVar("T")


def check_in_bulk(
    kit: Kit[Any], items: Sequence[T], check: Callable[[Sequence[T]], object]
) -> None:
    """Check all the items at once. If that fails, halve them for as long as it still does."""
    kit.trace.restart()
    try:
        check(items)
    except Violation as violation:
        violation.steps = violation.steps or list(kit.trace.steps)
        if len(items) > 1:
            check_in_bulk(kit, items[: len(items) // 2], check)
            check_in_bulk(kit, items[len(items) // 2 :], check)
        raise
