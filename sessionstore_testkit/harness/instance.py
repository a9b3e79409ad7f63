"""A built store, sync or async, behind one blocking interface."""

import asyncio
import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from concurrent.futures import Future
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
)
from dataclasses import dataclass
from itertools import islice
from typing import Any, Protocol

from sessionstore_testkit.harness.loop import Cancellation, Loop

LISTING_LIMIT = 100_000
"""Where a listing is cut, so that an endless one ends."""

Midway = Callable[[Any], object]
"""Is given the first item of a listing, before the second is asked for."""

_KEPT: list[object] = []
"""Instances that must stay open. Collecting one would run the end of its context manager."""


@dataclass(frozen=True)
class Call:
    """What to do with a store. If `action` pickles, a second process can do it."""

    action: Callable[[Any], Any]
    listing: bool = False
    """Whether the result is a sync or async iterable, to be read into a list."""
    cancellation: Cancellation | None = None
    midway: Midway | None = None


class Instance(Protocol):
    """A store in this process or another."""

    def perform(self, call: Call) -> Any:
        """Make the call and wait for its result."""

    def close(self) -> None:
        """Release the store."""


class LocalInstance:
    """A store in this process. An async one is built, called and closed on its loop."""

    def __init__(
        self,
        build: Callable[[], Any],
        adapt: Callable[[Any], Any],
        loop: Callable[[], Loop],
        is_async: bool,
    ) -> None:
        self._loop = loop
        self._is_async = is_async
        self._cleanup = ExitStack()
        self._keep_open = False
        try:
            built = self._build(build, on_loop=is_async)
        except RuntimeError as error:
            if "loop" not in str(error):
                raise
            # Some constructors need a running loop, and some start one of their own.
            built = self._build(build, on_loop=not is_async)
        self.store = built
        self._adapted = adapt(built)

    def perform(self, call: Call) -> Any:
        """Make the call and wait for its result."""
        if self._is_async:
            return self._loop().run(lambda: _settle(call.action(self._adapted), call))
        result = call.action(self._adapted)
        if inspect.isawaitable(result) or isinstance(result, AsyncIterable):
            return self._loop().run(lambda: _settle(result, call))
        return _read(result, call) if call.listing else result

    def close(self) -> None:
        """Leave the store's context, or else call its `aclose` or `close`."""
        if not self._keep_open:
            self._cleanup.close()

    def keep_open(self) -> None:
        """Never close this store: the target hands out the same one every time."""
        self._keep_open = True
        _KEPT.append(self)

    def _build(self, build: Callable[[], Any], on_loop: bool) -> Any:
        if on_loop:
            return self._hold_on_loop(build)
        built = build()
        if isinstance(built, AbstractContextManager):
            entered = self._cleanup.enter_context(built)
            return built if entered is None else entered
        if inspect.isawaitable(built) or isinstance(built, AbstractAsyncContextManager):
            return self._hold_on_loop(lambda: built)
        if closer := _closer(built):
            self._cleanup.callback(self.perform, Call(lambda _: closer()))
        return built

    def _hold_on_loop(self, build: Callable[[], Any]) -> Any:
        """Enter and leave in one task, as task groups and cancel scopes require."""
        loop, ready, closing = self._loop(), Future[Any](), asyncio.Event()

        async def hold() -> None:
            async with AsyncExitStack() as stack:
                try:
                    ready.set_result(await _enter(build(), stack))
                except BaseException as error:
                    ready.set_exception(error)
                    return
                await closing.wait()

        async def release() -> None:
            closing.set()

        held = loop.submit(hold())
        store = ready.result()
        self._cleanup.callback(lambda: (loop.run(release), held.result()))
        return store


async def _enter(built: Any, stack: AsyncExitStack) -> Any:
    if inspect.isawaitable(built) and not isinstance(built, AbstractAsyncContextManager):
        built = await built
    entered = None
    if isinstance(built, AbstractAsyncContextManager):
        entered = await stack.enter_async_context(built)
    elif isinstance(built, AbstractContextManager):
        entered = stack.enter_context(built)
    elif closer := _closer(built):
        stack.push_async_callback(lambda: _settle(closer(), Call(closer)))
    return built if entered is None else entered


def _closer(store: object) -> Callable[..., Any] | None:
    return getattr(store, "aclose", None) or getattr(store, "close", None)


def _read(listing: Iterable[Any], call: Call) -> list[Any]:
    items = []
    for item in islice(listing, LISTING_LIMIT):
        items.append(item)
        if call.midway and len(items) == 1:
            call.midway(item)
    return items


async def _settle(result: Any, call: Call) -> Any:
    if isinstance(result, Awaitable):
        result = await (call.cancellation(result) if call.cancellation else result)
    if not call.listing:
        return result
    if isinstance(result, Iterable):
        return list(islice(result, LISTING_LIMIT))  # No other task can come between its items.
    items = []
    async for item in result:
        items.append(item)
        if call.midway and len(items) == 1:
            await asyncio.to_thread(call.midway, item)
        if len(items) == LISTING_LIMIT:
            break
    return items
