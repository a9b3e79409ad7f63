"""Ways of finding out whether a store offers something. Each gives the reason why not, or None."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sessionstore_testkit.harness.failures import StoreRaised, Violation, require
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.remote import CAN_FORK
from sessionstore_testkit.harness.suite import Probe
from sessionstore_testkit.harness.supervise import Hang

if TYPE_CHECKING:
    from sessionstore_testkit.harness.subject import Subject

Marker = Callable[[Kit[Any]], Callable[[Any], object]]
"""Writes something through `kit.store`, and gives a test of whether another client sees it."""


def always(subject: "Subject") -> None:
    """A feature of the protocol, which only a bridge can take away."""


def is_async(subject: "Subject") -> str | None:
    """Whether the store's calls can be cancelled."""
    return None if subject.is_async else "the store is synchronous"


def option(name: str) -> Probe:
    """Offered if the class or factory names this parameter."""
    return lambda subject: None if subject.takes(name) else f"no {name} parameter"


def method(name: str, parameter: str = "") -> Probe:
    """Offered if the store has this method, with this parameter."""

    def probe(subject: "Subject") -> str | None:
        found = getattr(subject.sample, name, None)
        if not callable(found):
            return f"no {name} method"
        if parameter and parameter not in inspect.signature(found).parameters:
            return f"{name} has no {parameter} parameter"
        return None

    return probe


def trial(
    check: Callable[[Kit[Any]], object],
    given: str = "",
    is_fault: Callable[[Violation], bool] = lambda _: False,
) -> Probe:
    """Offered if the store offers what is `given`, and the check passes.

    A fault counts as an offer, so that the rules run and show it.
    """

    def probe(subject: "Subject") -> str | None:
        if given and (reason := subject.why_not(given)):
            return reason
        violation = subject.run(check)[1]
        if violation is None or is_fault(violation):
            return None
        return subject.target.redact(violation.happened.rstrip("."))

    return probe


def second_instance(mark: Marker) -> Probe:
    """Offered if a second instance sees what the first one wrote, or crashes or hangs looking."""

    def is_fault(violation: Violation) -> bool:
        crashed = isinstance(violation, StoreRaised) and violation.is_accident
        looked = any(step.text.startswith("second.") for step in violation.steps or ())
        return looked and (crashed or isinstance(violation, Hang))

    def check(kit: Kit[Any]) -> None:
        is_seen = mark(kit)
        require(is_seen(kit.open("second")), "a second instance does not see the first one's data")

    return trial(check, is_fault=is_fault)


def second_process(mark: Marker) -> Probe:
    """Offered if the store is shared, and a second process sees what this one wrote."""

    def check(kit: Kit[Any]) -> None:
        require(CAN_FORK, "the kit needs os.fork to start second processes")
        is_seen = mark(kit)
        require(is_seen(kit.remote()), "a second process does not see the first one's data")

    return trial(check, given="shared")


def private(mark: Marker) -> Probe:
    """Offered if an instance that is given another directory, or none, starts empty."""

    def check(kit: Kit[Any]) -> None:
        is_seen = mark(kit)
        elsewhere = kit.open("elsewhere", directory=str(kit.sandbox / "elsewhere"))
        require(not is_seen(elsewhere), "the store keeps its data in a place of its own")

    return trial(check)
