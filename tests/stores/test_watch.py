"""Watching and `aio`, beyond what the kit certifies."""

import asyncio
import contextvars
import queue
import threading

import pytest

from sessionstore import FailedPreconditionError
from tests.stores.helpers import put, say

NEVER = 3600


def test_the_signal_brings_another_instances_abort_without_a_poll(reopen):
    store, seen = reopen(poll_interval=NEVER), queue.Queue()
    put(store, "x", status="pending")
    with store.on_snapshot_state_change("x", lambda snapshot: seen.put(snapshot.status)):
        assert seen.get(timeout=30) == "pending"
        reopen().abort("x")
        assert seen.get(timeout=30) == "aborted"


def test_a_blocked_callback_holds_up_nobody_else(store):
    release, seen = threading.Event(), queue.Queue()
    put(store, "x", status="pending")
    store.on_snapshot_state_change("x", lambda _: release.wait(60))
    store.on_snapshot_state_change("x", lambda snapshot: seen.put(snapshot.status))
    store.abort("x")
    assert [seen.get(timeout=30) for _ in range(2)] == ["pending", "aborted"]
    release.set()


def test_watch_ends_at_a_terminal_status(reopen):
    aio = reopen(poll_interval=NEVER).aio

    async def main():
        statuses = []
        asyncio.get_running_loop().call_later(0.05, lambda: put(aio.sync, "x", status="pending"))
        async for snapshot in aio.watch("x"):
            statuses.append(snapshot.status)
            await aio.abort("x")
        return statuses

    assert asyncio.run(asyncio.wait_for(main(), 30)) == ["pending", "aborted"]


@pytest.mark.parametrize("why", ["gone", "closed"])
def test_watch_raises_rather_than_wait_for_ever(store, why):
    async def main():
        async for _ in store.aio.watch("x"):
            await (store.aio.delete_session("s") if why == "gone" else store.aio.close())

    put(store, "x", status="pending")
    with pytest.raises(FailedPreconditionError, match=why):
        asyncio.run(asyncio.wait_for(main(), 30))


def test_async_callbacks_run_on_the_subscribers_loop(store):
    async def main():
        seen = asyncio.Queue()
        async with await store.aio.on_snapshot_state_change("x", seen.put):
            return await seen.get()

    saved = put(store, "x")
    assert asyncio.run(asyncio.wait_for(main(), 30)) == saved


def test_aio_carries_context_variables_and_pages_listings(reopen):
    user = contextvars.ContextVar("user")
    store = reopen(prefix=lambda _: user.get())

    async def main(name):
        user.set(name)
        await asyncio.gather(*(store.aio.append("s", say(name)) for _ in range(5)))
        return await store.aio.get_messages("s"), [s async for s in store.aio.list_sessions()]

    for name in "ab":
        assert asyncio.run(main(name)) == (say(name) * 5, ["s"])


def test_async_callbacks_finish_in_order(store):
    async def main():
        finished, done = [], asyncio.Event()

        async def callback(snapshot):
            if snapshot.status == "pending":
                await store.aio.abort("x")
                await asyncio.sleep(0.1)
            finished.append(snapshot.status)
            if len(finished) == 2:
                done.set()

        with await store.aio.on_snapshot_state_change("x", callback):
            await done.wait()
        return finished

    put(store, "x", status="pending")
    assert asyncio.run(asyncio.wait_for(main(), 30)) == ["pending", "aborted"]


def test_stop_iteration_from_a_mutator_does_not_hang(store):
    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(asyncio.wait_for(store.aio.save_snapshot("x", lambda _: next(iter([]))), 30))


def test_an_endless_poll_interval_still_hears_the_stores_own_writes(reopen):
    store, seen = reopen(poll_interval=1e300), queue.Queue()
    put(store, "x", status="pending")
    with store.on_snapshot_state_change("x", lambda snapshot: seen.put(snapshot.status)):
        assert seen.get(timeout=30) == "pending"
        store.abort("x")
        assert seen.get(timeout=30) == "aborted"
