"""Checked histories: writers append unique tokens to one list while readers read it.

The final list reveals the order in which the writes took effect, so lost, doubled and stale
operations are found in one pass, with no search.
"""

import itertools
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Protocol

from sessionstore import ConflictError
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.harness.failures import StoreRaised, Violation, require
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.racing import contended, named, together
from sessionstore_testkit.harness.trace import ACTOR, Step


class Log(Protocol):
    """One list of tokens in a store, seen through one instance."""

    def append(self, token: str) -> object:
        """Add a token, in one call."""

    def read(self) -> list[str]:
        """Give all the tokens, in one call."""


@dataclass(frozen=True)
class Write:
    """An append. If it raised anything but ConflictError, it may or may not have happened."""

    token: str
    outcome: Literal["acknowledged", "refused", "unknown"]
    step: Step


@dataclass(frozen=True)
class Read:
    """What a reader saw."""

    tokens: list[str]
    step: Step


class History:
    """Records operations on a log, from any thread."""

    def __init__(self, kit: Kit[Any]) -> None:
        self._kit = kit
        self._serial = itertools.count(1)
        self.writes: list[Write] = []
        self.reads: list[Read] = []

    def append(self, append: Callable[[str], object]) -> None:
        """Append a new token. Losing a race is no fault; being killed is passed on."""
        token = f"{ACTOR.get()}{next(self._serial)}"
        outcome: Literal["acknowledged", "refused", "unknown"] = "unknown"
        try:
            result = contended(lambda: append(token))
            if not isinstance(result, StoreRaised):
                outcome = "acknowledged"
            elif isinstance(result.error, ConflictError):
                outcome = "refused"
        finally:
            self.writes.append(Write(token, outcome, self._last_step()))

    def read(self, log: Log) -> Read:
        """Read the log."""
        read = Read(log.read(), self._last_step())
        self.reads.append(read)
        return read

    def check(self, log: Log, whole_story: bool = False) -> None:
        """Read the log once all is quiet, and fail on any anomaly.

        A failure shows only the calls involved, unless the whole story is short enough to tell.
        """
        try:
            check_history(self.writes, self.reads, self.read(log))
        except Violation as violation:
            raise Violation(violation.happened, None if whole_story else violation.steps) from None

    def require_a_winner(self) -> None:
        """Fail if no write was acknowledged."""
        require(
            any(write.outcome == "acknowledged" for write in self.writes),
            "Every write was refused. Of writers that race, one at least must win.",
        )

    def _last_step(self) -> Step:
        actor, steps = ACTOR.get(), reversed(self._kit.trace.steps)
        return next(step for step in steps if step.actor == actor and step.kind != "wait")


def check_history(writes: Sequence[Write], reads: Sequence[Read], final: Read) -> None:
    """Fail unless the operations could have happened one at a time, each within its call."""
    place = {token: index for index, token in enumerate(final.tokens)}
    counts = Counter(final.tokens)
    if strays := counts.keys() - {write.token for write in writes}:
        raise Violation(f"The store holds {show(sorted(strays))}, never written.", [final.step])
    for write in writes:
        if counts[write.token] > 1:
            happened = f"was applied {counts[write.token]} times"
        elif write.outcome == "acknowledged" and write.token not in place:
            happened = "was acknowledged and then lost"
        elif write.outcome == "refused" and write.token in place:
            happened = "raised ConflictError, which means that nothing was written, yet is stored"
        else:
            continue
        rivals = rivals_of(write.step, (other.step for other in writes))
        raise _anomaly(
            f"The write of {write.token!r} {happened}.", write.step, *rivals[:2], final.step
        )
    for read in reads:
        if read.tokens != final.tokens[: len(read.tokens)]:
            happened = "A reader saw a state that later writes did not build on."
            raise _anomaly(happened, read.step, final.step)
    landed = [w for w in writes if w.outcome == "acknowledged"]
    _check_freshness(
        [(w.step, place[w.token], place[w.token] + 1) for w in landed]
        + [(r.step, len(r.tokens), len(r.tokens)) for r in reads]
    )


def _check_freshness(operations: list[tuple[Step, int, int]]) -> None:
    """Each operation is a step, the length of the list that it found, and the length it left."""
    finished = sorted(operations, key=lambda operation: -(operation[0].ended or 0))
    longest: tuple[Step, int, int] | None = None
    for step, found, _ in sorted(operations, key=lambda operation: operation[0].began):
        while finished and (finished[-1][0].ended or 0) < step.began:
            longest = max(finished.pop(), longest or (step, 0, 0), key=lambda op: op[2])
        if longest and found < longest[2]:
            raise _anomaly(
                f"A stale read: one call had finished with {longest[2]} writes in place, "
                f"and a call that began afterwards found only {found}.",
                longest[0],
                step,
            )


def rivals_of(write: Step, steps: Iterable[Step]) -> list[Step]:
    """The other writes among these steps that were under way during this one, finished or not."""
    return [
        step
        for step in steps
        if step.kind == "write" and step is not write
        if step.began < (write.ended or math.inf) and write.began < (step.ended or math.inf)
    ]


def _anomaly(happened: str, *steps: Step) -> Violation:
    return Violation(happened, sorted(steps, key=lambda step: step.began))


def keep_reading(kit: Kit[Any], done: threading.Event, read: Callable[[], object]) -> None:
    """Read until the writers are done. It tires in the end, so that a hung writer shows."""
    stop = time.monotonic() + 3 * kit.profile.seconds
    while not done.wait(0.0003) and time.monotonic() < stop:
        read()


def run_freely(
    kit: Kit[Any], writers: Sequence[Log], readers: Sequence[Log], reading_back: bool = False
) -> None:
    """Let writers and readers loose on one log, and check the history.

    With `reading_back`, a writer follows each write with a read, in each reader's way by turns.
    """
    history, done = History(kit), threading.Event()
    finished = itertools.count(1)

    def write(log: Log) -> None:
        try:
            for turn in kit.while_time_lasts(range(12 * kit.profile.rounds), at_least=3):
                history.append(log.append)
                if reading_back:
                    history.read(readers[turn % len(readers)])
        finally:
            if next(finished) == len(writers):
                done.set()

    racers = named([partial(write, log) for log in writers])
    for number, log in enumerate(readers, 1):
        racers[f"reader {number}"] = partial(keep_reading, kit, done, partial(history.read, log))
    together(kit, racers)
    history.check(writers[0])
    history.require_a_winner()


def run_apart(kit: Kit[Any], logs: Sequence[Log]) -> None:
    """Let writers loose on a log each, and check that each sees just its own writes."""

    def write(log: Log) -> None:
        history = History(kit)
        for _ in kit.while_time_lasts(range(6 * kit.profile.rounds)):
            history.append(log.append)
            history.check(log)

    together(kit, named([partial(write, log) for log in logs]))
