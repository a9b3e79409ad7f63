"""Racers, and the two ways of making them meet: a held mutator, and a common start."""

import sys
import threading
import time
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from functools import partial
from itertools import repeat
from string import ascii_uppercase
from types import FrameType
from typing import Any, Generic, TypeVar

from sessionstore_testkit.harness.failures import Abandoned, StoreRaised, Violation
from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.loop import LAG
from sessionstore_testkit.harness.nursery import is_io_step
from sessionstore_testkit.harness.trace import ACTOR, MAIN, Step

T = TypeVar("T")

_SWITCH_INTERVAL = sys.getswitchinterval()


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Put this thread's calls under a racer's name."""
    token = ACTOR.set(actor)
    try:
        yield
    finally:
        ACTOR.reset(token)


def named(actions: Sequence[Callable[[], T]]) -> dict[str, Callable[[], T]]:
    """Name racers A, B, C and so on."""
    return dict(zip(ascii_uppercase, actions, strict=False))


def pauser(
    seconds: float, count: int, also: Container[str] = ()
) -> Callable[[FrameType, str, Any], None]:
    """A profile function that pauses after the first I/O steps, and built-ins named in `also`."""
    pauses = repeat(True, count)

    def pause(frame: FrameType, event: str, function: Any) -> None:
        if event != "c_return" or frame.f_code.co_filename.startswith("<frozen importlib"):
            return
        if (function.__name__ in also or is_io_step(frame, function)) and next(pauses, False):
            time.sleep(seconds)

    return pause


def dawdle(action: Callable[[], T], over: threading.Event) -> T:
    """Pause after each I/O step of this thread, so that the gaps between them are wide.

    The first racer to finish sets `over`. One that is left alone has no more need to pause.
    """
    pause = pauser(0.002, 40)
    sys.setprofile(lambda frame, event, function: over.is_set() or pause(frame, event, function))
    try:
        return action()
    finally:
        sys.setprofile(None)
        over.set()


def spawn(actor: str, action: Callable[[], T], lag: int = 0) -> Future[T]:
    """Start a racer in a thread of its own."""
    future: Future[T] = Future()

    def run() -> None:
        ACTOR.set(actor)
        LAG.set(lag)
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=f"sessionstore-{actor}", daemon=True).start()
    return future


def together(kit: Kit[Any], racers: Mapping[str, Callable[[], T]], stagger: int = 0) -> list[T]:
    """Start racers at the same instant, and give their results.

    On an async store they become tasks that start `stagger` turns of the loop apart.
    """
    start = threading.Barrier(len(racers) + 1)

    def from_the_start(action: Callable[[], T]) -> T:
        start.wait()
        try:
            return action()
        except Violation as violation:
            violation.steps = violation.steps or _nearby(list(kit.trace.steps))
            raise

    futures = [
        spawn(actor, partial(from_the_start, action), lag=place * stagger)
        for place, (actor, action) in enumerate(racers.items())
    ]
    sys.setswitchinterval(1e-5)  # Or a thread would often finish before the next one starts.
    try:
        if kit.subject.is_async:
            kit.subject.loop().line_up(len(racers))
        start.wait()
        while wait(futures, timeout=0.05).not_done:
            if kit.abandoned:
                raise Abandoned
    finally:
        sys.setswitchinterval(_SWITCH_INTERVAL)
    return [future.result() for future in futures]


def _nearby(steps: list[Step]) -> list[Step]:
    """Of all that the racers have done: the set-up, this one's last calls, and the last writes."""
    setup = [step for step in steps if step.actor == MAIN][-3:]
    own = [step for step in steps if step.actor == ACTOR.get()][-2:]
    writes = [s for s in steps if s.kind == "write" and s.actor not in (MAIN, ACTOR.get())][-3:]
    return sorted([*setup, *own, *writes], key=lambda step: step.began)


def contended(action: Callable[[], T]) -> T | StoreRaised:
    """Make a write that may lose a race. A store may then refuse it, but not crash."""
    try:
        return action()
    except StoreRaised as raised:
        if raised.is_accident:
            raise
        return raised


@contextmanager
def meanwhile(kit: Kit[Any], write: Callable[[Any], object]) -> Iterator[Callable[[Any], None]]:
    """Give a function that has B write. The store may refuse B, or keep it waiting a while."""
    writes: list[Future[object]] = []

    def start(argument: Any) -> None:
        writes.append(spawn("B", lambda: contended(lambda: write(argument))))
        wait(writes, 1 + 10 * kit.pace.moment)

    yield start
    for begun in writes:
        begun.result()


class Interference(Generic[T]):
    """Holds writer A between its read and its write, while B tries to commit.

    A store that locks keeps B out, so A goes on after a moment. An optimistic store lets B in,
    then notices. A broken one lets B in and does not notice, on every run.
    """

    def __init__(
        self, kit: Kit[Any], rival: Callable[[], T], times: int = 1, names: str = "AB"
    ) -> None:
        self._kit = kit
        self._held_name, self._rival_name = names[0], names[1]
        self._rival = rival
        self._turns = kit.while_time_lasts(range(times), at_least=12, share=0.4)
        self._rivals: list[Future[T]] = []
        self._released = 0.0
        self.rival_has_read = threading.Event()
        """Set by B's mutator. It shows that no lock keeps B out, so B is worth waiting for."""

    def hold(self, seen: str) -> None:
        """Call this from A's mutator, saying what it was given."""
        self._kit.trace.remark(f"its mutator is given {seen}", self._held_name)
        if self._rivals and time.monotonic() - self._released > 1 + 5 * self._kit.pace.moment:
            self._turns = iter(())  # A backs off for longer each time: let it through.
        if (self._rivals and not self._rivals[-1].done()) or next(self._turns, None) is None:
            return
        self.rival_has_read.clear()
        self._rivals.append(spawn(self._rival_name, self._rival))
        self._wait_for_rival()
        self._kit.trace.remark("its mutator, held until now, returns", self._held_name)
        self._released = time.monotonic()

    def _wait_for_rival(self) -> None:
        """Until a store is known to keep B out, a B that is late is taken to be merely slow."""
        pace, rival = self._kit.pace, self._rivals[-1:]
        if len(self._rivals) == 1 and not pace.keeps_rivals_out:
            pace.keeps_rivals_out = bool(wait(rival, pace.blocked).not_done)
        elif wait(rival, pace.moment).not_done and self.rival_has_read.is_set():
            wait(rival, 5 * pace.moment)

    def results(self) -> list[T]:
        """Wait for B's attempts."""
        return [rival.result() for rival in self._rivals]
