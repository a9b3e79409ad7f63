"""Hypothesis, with a limit on the time spent both looking and shrinking."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.strategies import SearchStrategy

from sessionstore_testkit.harness.failures import Violation
from sessionstore_testkit.harness.kit import Kit

T = TypeVar("T")


class _TimeIsUp(BaseException):
    """Passes through Hypothesis, which has no time limit of its own."""


def explore(kit: Kit[Any], strategy: SearchStrategy[T], check: Callable[[T], object]) -> None:
    """Check generated cases, and fail with the shortest violation found."""
    violations: list[Violation] = []
    stop = time.monotonic() + kit.profile.seconds
    tried = 0

    @hypothesis.seed(kit.subject.seed)
    @hypothesis.settings(
        max_examples=kit.profile.examples,
        phases=[Phase.generate, Phase.shrink],
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def run(case: T) -> None:
        nonlocal stop, tried
        tried += 1
        if time.monotonic() > stop and (violations or tried > 5):
            raise _TimeIsUp
        kit.trace.restart()
        try:
            check(case)
        except Violation as violation:
            if not violations:
                stop = time.monotonic() + min(kit.profile.seconds, 2.0)
            violation.steps = violation.steps or list(kit.trace.steps)
            violations.append(violation)
            raise AssertionError from None  # From one place, so that all count as one bug.

    try:
        with suppress(_TimeIsUp):
            run()
    except Exception:  # Including Hypothesis's complaint that a racy store fails only sometimes.
        if not violations:
            raise
    if violations:
        raise min(reversed(violations), key=_length)


def _length(violation: Violation) -> tuple[int, int]:
    steps = violation.steps or ()
    return len(steps), sum(len(step.text) for step in steps)
