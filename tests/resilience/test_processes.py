"""Many processes, forks and event loops on one backend."""

import asyncio
import multiprocessing
import os
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessionstore import SnapshotStatus, open_store

from .support import EMBEDDED, EMULATED, PATIENCE, SERVED, assert_one_chain, begin, on, texts, turn

pytestmark = on(*EMBEDDED, *SERVED)

PROCESSES = 8


def run_together(context, work, *arguments, count=PROCESSES):
    """Run `work(number, barrier, *arguments)` in several processes, which must all succeed."""
    barrier = context.Barrier(count, timeout=PATIENCE)
    workers = [context.Process(target=work, args=(n, barrier, *arguments)) for n in range(count)]
    for worker in workers:
        worker.start()
    try:
        for worker in workers:
            worker.join(3 * PATIENCE)
        assert [worker.exitcode for worker in workers] == [0] * count
    finally:
        for worker in workers:
            worker.kill()


@pytest.fixture
def fresh_processes(backend):
    """Processes that inherit no store, and do not each pay for importing the SDK."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, type(backend.open()).__module__])
    return context


def create_schema(number, barrier, environment, url, options):
    os.environ.update(environment)
    barrier.wait()
    with open_store(url, create_if_not_exists=True, **options) as store:
        store.append("chat", turn(str(number)))


def test_eight_processes_create_the_schema_at_once(backend, fresh_processes):
    name = f"t{uuid.uuid4().hex}"
    scheme = backend.url.partition(":")[0]
    url = backend.url.replace("genkit-sessions", name).replace("/genkit/", f"/{name}/")
    option = {"postgresql": "table_name", "mysql": "table_name", "mongodb": "collection_name"}
    names = {option[scheme]: name} if scheme in option else {}

    run_together(fresh_processes, create_schema, dict(os.environ), url, backend.options | names)

    assert sorted(texts(backend.open(url, **names), "chat")) == list("01234567")


def append_turns(number, barrier, environment, url, options, turns):
    os.environ.update(environment)
    with open_store(url, **options) as store:
        barrier.wait()
        for n in range(turns):
            store.append("chat", turn([number, n]))


def test_eight_processes_append_to_one_chain(backend, fresh_processes):
    turns = 8 if backend.name in EMULATED else 100

    arguments = dict(os.environ), backend.url, backend.options, turns
    run_together(fresh_processes, append_turns, *arguments)

    store = backend.open()
    written = texts(store, "chat")
    for number in range(PROCESSES):
        assert [n for writer, n in written if writer == number] == list(range(turns))
    assert_one_chain(store, "chat", PROCESSES * turns)


def use_inherited_store(number, barrier, store):
    barrier.wait()
    for n in range(3):
        store.append("chat", turn(f"child {number}.{n}"))
    asyncio.run(abort_while_watching(store, f"child {number}"))
    store.close()


async def abort_while_watching(store, session_id):
    snapshot_id = begin(store, session_id)
    async with asyncio.timeout(PATIENCE):
        async for snapshot in store.aio.watch(snapshot_id):
            if snapshot.status is SnapshotStatus.PENDING:
                await store.aio.abort(snapshot_id)
    assert snapshot.status is SnapshotStatus.ABORTED


@pytest.mark.filterwarnings("ignore:.*fork.*may lead to deadlocks:DeprecationWarning")
def test_a_store_in_use_works_on_both_sides_of_a_fork(backend):
    store, aborted = backend.open(poll_interval=0.05), threading.Event()
    asyncio.run(store.aio.append("chat", turn("before")))
    watched = begin(store, "watched")

    def notice(snapshot):
        if snapshot.status is SnapshotStatus.ABORTED:
            aborted.set()

    with store.on_snapshot_state_change(watched, notice):
        run_together(multiprocessing.get_context("fork"), use_inherited_store, store, count=2)
        backend.open().abort(watched)
        assert aborted.wait(PATIENCE)

    store.append("chat", turn("after"))
    assert len(set(texts(store, "chat"))) == 8
    assert_one_chain(store, "chat", 8)


def test_one_store_serves_several_event_loops(backend):
    store = backend.open()

    async def converse(number):
        await asyncio.gather(*(store.aio.append("chat", turn(f"{number}.{n}")) for n in range(2)))
        await abort_while_watching(store, f"loop {number}")

    with ThreadPoolExecutor(2) as pool:  # Loops both side by side and one after another.
        list(pool.map(lambda number: asyncio.run(converse(number)), range(4)))

    assert len(set(texts(store, "chat"))) == 8
    assert_one_chain(store, "chat", 8)
