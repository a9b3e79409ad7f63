"""What a rule is handed: instances of the store, fresh ids, and the run's settings."""

import bisect
import itertools
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from sessionstore_testkit.harness.client import Client
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import (
    Abandoned,
    Killed,
    StoreRaised,
    Violation,
    describe,
)
from sessionstore_testkit.harness.instance import Instance
from sessionstore_testkit.harness.trace import Step, Trace

if TYPE_CHECKING:
    from sessionstore_testkit.harness.subject import Subject

C = TypeVar("C", bound=Client)
T = TypeVar("T")

_START_UP = 60.0
"""Extra seconds for a second process to import the store."""


class Kit(Generic[C]):
    """One rule's bench. Nothing on it outlives the rule."""

    def __init__(self, subject: "Subject", sandbox: Path) -> None:
        self.subject = subject
        self.profile = subject.profile
        self.pace = subject.pace
        self.random = Random(subject.seed)
        self.trace = Trace()
        self.sandbox = sandbox
        self.directory = sandbox / "a" / "b" / "store"
        """Deep in the sandbox, so that an id which climbs out of it can be seen to."""
        self.options: dict[str, Any] = {"directory": str(self.directory)}
        """What every instance is built with, unless it is opened with another value."""
        self.suffix = "-" + secrets.token_hex(5)
        """Ends every fresh id. Failures leave it out."""
        self.advisories: dict[str, list[str]] = {}
        self.allowance = 0.0
        """Extra seconds before a call counts as hung, for rules that ask a lot of one call."""
        self.is_busy = False
        """Whether the store may be at work in the background, so that any write has a rival."""
        self.abandoned = False
        self._counters: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
        self._cleanups: list[tuple[str, Callable[[], object]]] = []

    @cached_property
    def store(self) -> C:
        """An instance with default options."""
        return self.open()

    def open(self, name: str = "store", **options: Any) -> C:
        """Build an instance, with these of the contract's options."""
        return self._open(name, options, lambda all: self.subject.open(all))

    def second(self, **options: Any) -> C:
        """Another instance on the same data. An async one gets its own loop if it can bear it."""
        own_loop = self.subject.is_async and self.offers("processes")
        return self._open("second", options, lambda all: self.subject.open(all, own_loop))

    def remote(self, **options: Any) -> C:
        """An instance in a second process. Only one can be open at a time."""
        self.allowance += _START_UP
        try:
            return self._open("other_process", options, self.subject.open_remote)
        finally:
            self.allowance -= _START_UP

    def offers(self, feature: str) -> bool:
        """Whether the store has a capability, or its protocol a feature."""
        return self.subject.why_not(feature) is None

    def fresh(self, kind: str) -> str:
        """An id that no store has seen, of the kind that every store must take."""
        return f"{kind}{self.tick(kind)}{self.suffix}"

    def tick(self, counter: str = "") -> int:
        """The next number of a counter."""
        return next(self._counters[counter])

    def advise(self, advisory: str, example: object) -> None:
        """Note something that the contract allows but discourages."""
        if isinstance(example, str):
            example = self.subject.target.redact(example)
        examples = self.advisories.setdefault(advisory, [])
        if (shown := show(example)) not in examples:
            examples.append(shown)

    @contextmanager
    def advising(self, advisory: str, example: object) -> Iterator[None]:
        """Make an advisory of any violation in the block."""
        missed_events = self.pace.missed_events
        try:
            yield
        except Violation:
            self.advise(advisory, example)
            self.pace.missed_events = missed_events

    def cases(self, cases: Iterable[T]) -> Iterator[T]:
        """Go through independent cases. A failure shows only the calls of its own."""
        for case in cases:
            self.trace.restart()
            yield case

    def while_time_lasts(
        self, items: Iterable[T], at_least: int = 1, share: float = 1.0
    ) -> Iterator[T]:
        """Go through items until that share of the profile's time is spent."""
        stop = time.monotonic() + share * self.profile.seconds
        for count, item in enumerate(items):
            if count >= at_least and time.monotonic() > stop:
                return
            yield item

    def past_a_page(self) -> Iterator[int]:
        """Count past the usual page sizes: 100, and 1,000 if the store is quick enough.

        That is judged by the median step, which a busy machine barely changes.
        """
        steps: list[float] = []
        for number in self.while_time_lasts(range(1030), at_least=130, share=4):
            if number >= 130 and number * steps[number // 2] > 0.6 * self.profile.seconds:
                return
            began = time.perf_counter()
            self.trace.restart()
            yield number
            bisect.insort(steps, time.perf_counter() - began)

    def watched(self, step: Step, action: Callable[[], T]) -> T:
        """Run the store's code under the deadline, and record it as `step`."""
        if self.abandoned:
            raise Abandoned
        self.trace.begin(step)
        try:
            return action()
        except Killed:
            step.raised, step.result = True, "the process is killed"
            raise
        except BaseException as error:
            step.raised, step.result = True, f"raises {describe(error)}"
            raise StoreRaised(step, error) from None
        finally:
            self.pace.record(self.trace.end(step))

    def on_exit(self, text: str, cleanup: Callable[[], object]) -> None:
        """Have something closed when the rule ends."""
        self._cleanups.append((text, cleanup))

    def clean_up(self) -> None:
        """Close everything. The contract says nothing of closing, so errors do not count."""
        while self._cleanups:
            text, cleanup = self._cleanups.pop()
            with suppress(StoreRaised, Killed):
                self.watched(Step(text, "write"), cleanup)
        vars(self).pop("store", None)

    def _open(
        self, name: str, options: dict[str, Any], build: Callable[[dict[str, Any]], Instance]
    ) -> C:
        shown = ", ".join(
            f"{key}={'<function>' if callable(value) else show(value)}"
            for key, value in options.items()
        )
        options = self.options | options
        Path(options["directory"]).mkdir(parents=True, exist_ok=True)
        step = Step(f"{name} = {self.subject.name}({shown})", "write")
        instance = self.watched(step, lambda: build(options))
        if shown or name != "store":
            self.trace.setup[name] = step.text
        with suppress(ValueError):
            self.trace.steps.remove(step)
        self.on_exit(f"close {name}", instance.close)
        client: C = self.subject.suite.client(self, instance, name)
        return client
