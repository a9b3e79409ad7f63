"""Holds a call in one of its gaps, the places where another task or thread can really get in.

A task's gaps are its awaits. A thread's are the starts and ends of the calls that the store's own
code makes, which is where CPython switches threads. So nothing is forced that could not happen.
"""

import asyncio
import itertools
import sys
import types
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from types import FrameType
from typing import Any, TypeVar, cast
from unittest.mock import patch

from sessionstore_testkit.harness.kit import Kit
from sessionstore_testkit.harness.racing import spawn

T = TypeVar("T")

HOLD: ContextVar["Hold | None"] = ContextVar("hold", default=None)
"""What applies to this racer's calls."""

_VISITS = 2
"""How often one place in a loop counts as a gap."""
_NAPS = 25


class Hold:
    """Stops racer A in its nth gap, while B acts. If a lock keeps B out, A soon goes on.

    With `across_processes`, B does not need A's loop, so that too is held as a thread is.
    """

    def __init__(
        self, kit: Kit[Any], nth: int | None, rival: Callable[[], Any], across_processes: bool
    ) -> None:
        self.gaps = 0
        """How many A has come to."""
        self._kit = kit
        self._nth = nth
        self._rival = rival
        self._across_processes = across_processes
        self._started: Future[Any] | None = None
        self._visits = Counter[object]()
        ancestry = type(kit.subject.sample.store).__mro__
        self._packages = {_package(kind.__module__) for kind in ancestry} - sys.stdlib_module_names

    def run(self, action: Callable[[], T]) -> tuple[T, Any]:
        """Act as A, and give both results. If A has no nth gap, B acts afterwards."""

        def as_held() -> T:
            HOLD.set(self)
            return action()

        held = spawn("A", as_held)
        wait([held])
        self._nth = None
        rival = self._started or spawn("B", self._rival)
        wait([rival])
        return held.result(), rival.result()

    def perform(self, action: Callable[[Any], Any], port: Any) -> Any:
        """Make one of A's calls."""
        if self._kit.subject.is_async:
            return self._as_task(partial(action, port))
        return self._as_thread(action, port)

    def _as_thread(self, function: Callable[..., T], *arguments: Any) -> T:
        previous = sys.getprofile()
        sys.setprofile(self._on_event)
        try:
            return function(*arguments)
        finally:
            sys.setprofile(previous)

    def _on_event(self, frame: FrameType, event: str, _: object) -> None:
        if event == "return" and frame.f_back and not self._is_the_stores(frame):
            frame = frame.f_back
        elif event not in ("call", "c_return"):
            return
        if self._is_the_stores(frame):
            place = f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"
            if rival := self._come_to((frame.f_code, frame.f_lasti), f"at {place}"):
                for seconds in self._naps(rival):
                    wait([rival], seconds)

    def _is_the_stores(self, frame: FrameType) -> bool:
        return _package(frame.f_globals.get("__name__", "")) in self._packages

    def _come_to(self, gap: object, where: str) -> Future[Any] | None:
        """Count a gap. If it is the chosen one, start B."""
        self._visits[gap] += 1
        if self._visits[gap] > _VISITS:
            return None
        self.gaps += 1
        if self.gaps != self._nth:
            return None
        self._kit.trace.remark(f"is held {where}, as a busy machine might hold it", "A")
        self._started = spawn("B", self._rival)
        return self._started

    async def _as_task(self, start: Callable[[], Any]) -> Any:
        with self._following_into_threads():
            result = start()
            if isinstance(result, Awaitable):
                return await self._stepping(result.__await__())
            return result

    @contextmanager
    def _following_into_threads(self) -> Iterator[None]:
        """Also hold the work that A gives to `asyncio.to_thread` or an executor."""
        loop = asyncio.get_running_loop()
        hand_over = loop.run_in_executor

        def run_in_executor(executor: Any, *call: Any) -> Any:
            return hand_over(executor, *((self._as_thread, *call) if HOLD.get() is self else call))

        with patch.object(loop, "run_in_executor", run_in_executor):
            yield

    @types.coroutine
    def _stepping(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        resume: Callable[[], Any] = steps.__next__
        awaits = itertools.count(1)
        while True:
            try:
                awaited = self._as_thread(resume) if self._across_processes else resume()
            except StopIteration as stop:
                return cast(T, stop.value)
            try:
                yield awaited
                count = next(awaits)
                if rival := self._come_to(count, f"after its await number {count}"):
                    yield from self._wait_on_loop(rival).__await__()
                resume = steps.__next__
            except BaseException as error:
                resume = partial(steps.throw, error)

    async def _wait_on_loop(self, rival: Future[Any]) -> None:
        for seconds in self._naps(rival):
            await asyncio.sleep(seconds)

    def _naps(self, rival: Future[Any]) -> Iterator[float]:
        """A moment, in many pieces: a busy machine that delays B then stretches the wait too."""
        for _ in range(_NAPS):
            if not rival.done():
                yield self._kit.pace.moment / _NAPS


def _package(module: str) -> str:
    return module.partition(".")[0]
