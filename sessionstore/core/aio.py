"""`store.aio`: the same methods as coroutines, run on the store's own threads."""

import asyncio
import contextlib
import contextvars
import inspect
import logging
from collections.abc import AsyncGenerator, Callable
from typing import Any, ParamSpec, Self, TypeVar

from sessionstore.contract.errors import SessionStoreError
from sessionstore.contract.models import Context, SessionSnapshot
from sessionstore.core.store import BaseStore
from sessionstore.core.twins import awaited, iterated
from sessionstore.core.watch import Callback, Watch

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger("sessionstore")
_tasks: set["asyncio.Task[None]"] = set()  # The loop holds its tasks only weakly.


class AsyncStore:
    """A reference store's async twin. It belongs to no event loop.

    Cancelling a call that has started does not stop it: the write lands whole or not at all.
    """

    def __init__(self, store: BaseStore) -> None:
        self.sync = store

    def __repr__(self) -> str:
        return f"<{type(self.sync).__name__}.aio>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close the store."""
        await asyncio.to_thread(self.sync.close)

    async def run(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run synchronous code on the store's threads, with the caller's context variables."""
        runtime = self.sync._runtime
        runtime.require_open()

        def call() -> T:
            try:
                return fn(*args, **kwargs)
            except StopIteration as error:  # A future cannot hold it, and would never finish.
                raise RuntimeError("a function given to the store raised StopIteration") from error

        in_context = contextvars.copy_context().run
        return await asyncio.get_running_loop().run_in_executor(runtime.executor, in_context, call)

    def _offload(self) -> tuple[BaseStore, Self]:
        return self.sync, self

    def for_tenant(self, prefix: str) -> "AsyncStore":
        """Give a view with another prefix, on the same connections."""
        return self.sync.for_tenant(prefix).aio

    get_snapshot = awaited(BaseStore.get_snapshot)
    get_info = awaited(BaseStore.get_info)
    get_messages = awaited(BaseStore.get_messages)
    save_snapshot = awaited(BaseStore.save_snapshot)
    append = awaited(BaseStore.append)
    update_session = awaited(BaseStore.update_session)
    update_info = awaited(BaseStore.update_info)
    fork = awaited(BaseStore.fork)
    heartbeat = awaited(BaseStore.heartbeat)
    abort = awaited(BaseStore.abort)
    delete_session = awaited(BaseStore.delete_session)
    prune = awaited(BaseStore.prune)
    sweep = awaited(BaseStore.sweep)
    create_schema = awaited(BaseStore.create_schema)
    list_snapshots = iterated(BaseStore.list_snapshots)
    list_sessions = iterated(BaseStore.list_sessions)
    list_tenants = iterated(BaseStore.list_tenants)
    list_strays = iterated(BaseStore.list_strays)
    check = iterated(BaseStore.check)

    async def on_snapshot_state_change(
        self,
        snapshot_id: str,
        callback: Callback,
        *,
        on_error: Callable[[SessionStoreError], object] | None = None,
        context: Context | None = None,
    ) -> Watch:
        """Subscribe. The callbacks, which may be `async def`, run on this event loop."""
        loop, in_turn = asyncio.get_running_loop(), asyncio.Lock()
        watcher = self.sync._runtime.watcher

        async def call(receiver: Callable[[Any], object], event: object) -> None:
            async with in_turn:
                try:
                    if not watch.closed and inspect.isawaitable(result := receiver(event)):
                        await result
                except Exception:
                    _log.exception("a watcher's callback raised")

        def start(receiver: Callable[[Any], object], event: object) -> None:
            _tasks.add(task := loop.create_task(call(receiver, event)))
            task.add_done_callback(_tasks.discard)

        def relay(receiver: Callable[[Any], object]) -> Callable[[object], object]:
            """Send events to the loop, unless it is idle and the receiver can do without it."""
            needs_loop = inspect.iscoroutinefunction(receiver)
            return lambda event: (
                loop.call_soon_threadsafe(start, receiver, event)
                if needs_loop or loop.is_running()
                else receiver(event)
            )

        # Made here, not on the executor, so that a cancelled call can close it.
        watch = self.sync._new_watch(
            snapshot_id, relay(callback), on_error and relay(on_error), context
        )
        try:
            return await self.run(watcher.add, watch)
        except BaseException:
            watch.close()
            raise

    async def watch(
        self, snapshot_id: str, *, context: Context | None = None
    ) -> AsyncGenerator[SessionSnapshot[Any], None]:
        """Yield the snapshot now, or once it exists, and at each new status up to a terminal one.

        Raises `FailedPreconditionError` if the snapshot disappears first.
        """
        events: asyncio.Queue[SessionSnapshot[Any] | SessionStoreError] = asyncio.Queue()
        watch = await self.on_snapshot_state_change(
            snapshot_id, events.put_nowait, on_error=events.put_nowait, context=context
        )
        with contextlib.closing(watch):
            finished = False
            while not finished:
                event = await events.get()
                if isinstance(event, SessionStoreError):
                    raise event
                finished = event.status is not None and event.status.is_terminal
                yield event
