"""What the benchmark runs in new processes. Each prints its figure."""

import asyncio
import base64
import gc
import os
import re
import sys
import time
import tracemalloc
from contextlib import AsyncExitStack
from pathlib import Path

from sessionstore import SessionSnapshot, SessionState, open_store
from tests.benchmarks import contenders


def resume(name, backend, url, other_url, session_id):
    contender = contenders.BY_NAME[name]

    async def main():
        async with AsyncExitStack() as stack:  # Only to import everything.
            await contender.open(backend, other_url, stack)
        gc.collect()
        async with AsyncExitStack() as stack:
            started = time.perf_counter()
            chat = contender.chat(await contender.open(backend, url, stack), session_id)
            history = await chat.read()
            print(time.perf_counter() - started)
            assert len(chat.texts(history)) == 1000

    asyncio.run(main())


def abort(url):
    """Abort each snapshot named on standard input, and say when that began."""
    with open_store(url) as store:
        for line in sys.stdin:
            time.sleep(0.1 + os.urandom(1)[0] / 5000)
            started = time.time()
            store.abort(line.strip())
            print(started, flush=True)


def peak(url):
    """The most memory in use while saving and then reading 100 MB, over that size."""
    size = 100_000_000
    with open_store(url) as store:
        store.get_messages("warm")
        tracemalloc.start()
        state = SessionState(custom=base64.b85encode(os.urandom(8000)).decode())
        state.artifacts = [{"data": base64.b64encode(os.urandom(size * 3 // 4)).decode()}]
        store.save_snapshot(None, lambda _: SessionSnapshot(session_id="large", state=state))
        state.artifacts = []
        assert len(store.get_snapshot(session_id="large").state.artifacts[0]["data"]) == size
        print(tracemalloc.get_traced_memory()[1] / size)
        store.delete_session("large")


def copy(source, target):
    """The CPU seconds of the `copy` command, and the peak resident memory, on Linux."""
    from sessionstore.cli.app import run

    started = time.process_time()
    assert run(["copy", source, target]) == 0
    status = Path("/proc/self/status").read_text()
    print(time.process_time() - started, re.search(r"VmHWM:\s*(\d+)", status)[1])


if __name__ == "__main__":
    {"resume": resume, "abort": abort, "peak": peak, "copy": copy}[sys.argv[1]](*sys.argv[2:])
