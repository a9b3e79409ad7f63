"""The kit's own event loops, on which rules drive async stores."""

import asyncio
import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from concurrent.futures import Future
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

LAG: ContextVar[int] = ContextVar("lag", default=0)
"""How many turns of the loop this racer's calls let pass before they start."""


class Loop:
    """An event loop in a thread of its own, so that blocking it blocks nothing else."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)
        self._submitted = threading.Semaphore(0)
        self._thread = threading.Thread(target=self._serve, name="sessionstore-loop")
        self._thread.start()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Start a coroutine."""
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        self._submitted.release()
        return future

    def run(self, start: Callable[[], Awaitable[T]]) -> T:
        """Await something on the loop, and give its result or raise its exception here."""
        outcome: Future[T] = Future()

        async def task(lag: int) -> None:
            try:
                for _ in range(lag):
                    await asyncio.sleep(0)
                outcome.set_result(await start())
            except BaseException as error:  # Even SystemExit, which would stop the loop.
                outcome.set_exception(error)

        self.submit(task(LAG.get()))
        return outcome.result()

    def line_up(self, count: int) -> None:
        """Pause until this many calls are queued, so that they all start in the same turn."""
        submitted = self._submitted = threading.Semaphore(0)
        self._loop.call_soon_threadsafe(
            lambda: all(submitted.acquire(timeout=0.02) for _ in range(count))
        )

    def close(self, timeout: float) -> None:
        """Cancel what is left and stop. A blocked loop stops if it ever wakes."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join(timeout)

    def _serve(self) -> None:
        asyncio.set_event_loop(self._loop)
        self._loop.run_forever()
        if tasks := asyncio.all_tasks(self._loop):
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks, timeout=1))
        self._loop.close()


class Cancellation:
    """Cancels a call at its nth suspension, as a timeout or a client's disconnect would."""

    def __init__(self, nth: int) -> None:
        self.nth = nth
        self.happened = False

    async def __call__(self, awaitable: Awaitable[T]) -> T | None:
        """Await the call, and give None if it was cancelled."""

        async def call() -> T:
            return await self._counting(awaitable.__await__())

        task = asyncio.create_task(call())
        await asyncio.wait([task])
        if self.happened and (task.cancelled() or task.exception()):
            return None
        return task.result()

    @types.coroutine
    def _counting(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        task = asyncio.current_task()
        assert task is not None
        resume: Callable[[], Any] = steps.__next__
        count = 0
        while True:
            try:
                suspension = resume()
            except StopIteration as stop:
                result: T = stop.value
                return result
            count += 1
            if count == self.nth:
                self.happened = True
                task.cancel()
            try:
                yield suspension
                resume = steps.__next__
            except BaseException as error:
                resume = partial(steps.throw, error)
