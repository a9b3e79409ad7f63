"""Runs a rule in a thread of its own, so that a store which hangs cannot hang the run."""

import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from sessionstore_testkit.harness.failures import Abandoned, Killed, Violation, describe
from sessionstore_testkit.harness.kit import Kit


class Hang(Violation):
    """A call did not return."""


def supervise(kit: Kit[Any], check: Callable[[Kit[Any]], object]) -> Violation | None:
    """Run the check and clean up after it. Gives what went wrong, with its steps."""
    found: list[Violation] = []

    def work() -> None:
        try:
            if violation := _attempt(kit, check):
                if violation.steps is None:
                    violation.steps = list(kit.trace.steps)
                found.append(violation)
            kit.trace.restart()
            kit.clean_up()
        except Abandoned:
            pass

    # Not a daemon, or the store's own threads would inherit that and a leak would not show.
    worker = threading.Thread(target=work, name="sessionstore-rule", daemon=False)
    worker.start()
    try:
        while worker.is_alive():
            worker.join(0.1)
            if hang := _hang(kit):
                kit.subject.recover_from_hang()
                return found[0] if found else hang
    finally:
        kit.abandoned = True
    return found[0] if found else None


def _attempt(kit: Kit[Any], check: Callable[[Kit[Any]], object]) -> Violation | None:
    try:
        check(kit)
    except Violation as violation:
        return violation
    except Killed:
        return Violation("The second process died by itself.")
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Violation(
            f"The kit could not make sense of what the store gave it: {describe(error)} "
            f"(in {place.name})."
        )
    return None


def _hang(kit: Kit[Any]) -> Hang | None:
    stuck = sorted(kit.trace.unfinished.copy(), key=lambda step: step.began)
    waited = time.perf_counter() - kit.trace.last_progress
    if not stuck or waited < kit.pace.deadline(kit.allowance):
        return None
    for step in stuck:
        step.raised, step.result = True, "never returns"
    return Hang(
        f"The store hangs: {stuck[0].name} had not returned at the deadline, "
        f"after {waited:.0f} s. A lock is not released on some path, or is awaited by its holder, "
        "or a retry never ends. If the store is only slow, raise --sessionstore-timeout.",
        list(kit.trace.steps),
    )
