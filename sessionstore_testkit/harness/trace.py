"""The record of a rule's calls, from which a failure is told."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal

MAIN = "main"
ACTOR: ContextVar[str] = ContextVar("actor", default=MAIN)
"""Who is calling: the rule itself, or one of its racers."""


@dataclass(eq=False)
class Step:
    """One call to a store, or a remark between calls."""

    text: str
    kind: Literal["read", "write", "wait"]
    """`wait` is a remark."""
    actor: str = field(default_factory=ACTOR.get)
    began: float = field(default_factory=time.perf_counter)
    ended: float | None = None
    result: str = ""
    raised: bool = False

    @property
    def name(self) -> str:
        """The call without its arguments."""
        return self.text.partition("(")[0]


class Trace:
    """The steps of the case being tried, and the calls that have yet to return."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.setup: dict[str, str] = {}
        """How each named instance was built."""
        self.unfinished: set[Step] = set()
        self.last_progress = time.perf_counter()

    def begin(self, step: Step) -> None:
        """Record a call that is about to be made."""
        self.last_progress = step.began
        self.steps.append(step)
        self.unfinished.add(step)

    def end(self, step: Step) -> float:
        """Record that a call is over, and give how long it took."""
        self.last_progress = step.ended = time.perf_counter()
        self.unfinished.discard(step)
        return step.ended - step.began

    def remark(self, text: str, actor: str | None = None) -> None:
        """Record something other than a call."""
        self.steps.append(Step(text, "wait", actor or ACTOR.get()))

    def restart(self) -> None:
        """Begin a new case, which owes nothing to earlier calls."""
        self.steps = []

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Forget the reads made in this block, unless it fails."""
        first, actor = len(self.steps), ACTOR.get()
        yield
        for step in self.steps[first:]:
            if step.actor == actor and step.kind == "read":
                self.steps.remove(step)
