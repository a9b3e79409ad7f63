"""What our own stores cost, with no peer: scaling, round trips, bytes, latency and memory."""

import itertools
import json
import queue
import random
import statistics
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

from sessionstore import SessionSnapshot, open_store
from sessionstore_testkit.services.proxy import Proxy
from tests.benchmarks import text

CHILD = [sys.executable, "-m", "tests.benchmarks.children"]


def _open(url, **options):
    return open_store(url, create_if_not_exists=True, **options)


def _chat(store, length):
    session, turns = uuid.uuid4().hex, list(itertools.islice(text.turns(1), length))
    for turn in turns:
        store.append(session, turn)
    return session, [message for turn in turns for message in turn]


def _pending(store, session):
    latest = store.get_snapshot(session_id=session)
    snapshot = SessionSnapshot(
        session_id=session, parent_id=latest and latest.snapshot_id, status="pending"
    )
    snapshot.state = latest and latest.state
    return store.save_snapshot(None, lambda _: snapshot).snapshot_id


def _timed(call, *args, **kwargs):
    started = perf_counter()
    call(*args, **kwargs)
    return perf_counter() - started


def flatness(place):
    """Each call's cost at 5,000 turns over its cost at 50. Cold is with no cache at all."""
    url, times, turns = place.url(), {}, text.turns(2)
    with _open(url) as warm, _open(url, cache_size=0) as cold:
        long, _ = _chat(warm, 5000)
        for (label, store), _ in itertools.product([("warm", warm), ("cold", cold)], range(12)):
            short, _ = _chat(warm, 47)
            for _, session in itertools.product(range(3), (short, long)):
                name = _pending(warm, session)
                for _ in range(3):  # Reading the long history has emptied the processor's caches.
                    store.heartbeat(name)
                for call, seconds in {
                    "heartbeat": _timed(store.heartbeat, name),
                    "abort": _timed(store.abort, name),
                    "append": _timed(store.append, session, next(turns)),
                    "last=20": _timed(store.get_messages, session, last=20),
                }.items():
                    times.setdefault(f"{call}, {label}", ([], []))[session == long].append(seconds)
    return {name: statistics.median(b) / statistics.median(a) for name, (a, b) in times.items()}


def lookup(place):
    """A cold lookup among 100,000 sessions (files: 10,000) over one among 100."""
    url, turn, medians = place.url(), next(text.turns(3)), []
    with _open(url, prefix=uuid.uuid4().hex, cache_size=0) as store, ThreadPoolExecutor(4) as pool:
        filled = 0
        for count in (100, 10_000 if place.backend == "file" else 100_000):
            list(pool.map(lambda n: store.append(f"s{n}", turn), range(filled, count)))
            filled, names = count, [f"s{random.randrange(count)}" for _ in range(2000)]
            time.sleep(2)
            medians.append(statistics.median(_timed(store.get_messages, name) for name in names))
    return {"ratio": medians[1] / medians[0]}


def round_trips(place):
    url = place.url()
    with Proxy(url) as proxy, _open(proxy.url) as warm, _open(proxy.url) as cold:

        def trips(call, *args):
            before = proxy.round_trips
            call(*args)
            return proxy.round_trips - before

        (session, _), turns = _chat(warm, 500), text.turns(4)
        cold.get_messages(_chat(warm, 500)[0])  # It has a connection, but has not met the session.
        return {
            "cold read": trips(cold.get_messages, session),
            "warm read": max(trips(warm.get_messages, session) for _ in range(20)),
            "warm write": max(trips(warm.append, session, next(turns)) for _ in range(20)),
        }


def stored_bytes(place):
    """Keys and data of 500 turns with every snapshot, over the final transcript's JSON."""
    with _open(place.url()) as store:
        before = set(store.driver.survey(""))
        _, transcript = _chat(store, 500)
        keys = list(set(store.driver.survey("")) - before)
        records = zip(keys, store.driver.read(keys), strict=True)
        size = sum(len("".join(key)) + len(record.data) for key, record in records)
    return {"ratio": size / len(json.dumps(transcript, ensure_ascii=False).encode())}


def abort_latency(place):
    """Median milliseconds from the start of `abort` in one process to the callback in another."""
    url, seen, delays = place.url(), queue.Queue(), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with _open(url) as store, subprocess.Popen([*CHILD, "abort", url], **pipes) as child:
        for _ in range(21):
            name = _pending(store, uuid.uuid4().hex)
            with store.on_snapshot_state_change(name, lambda _: seen.put(time.time())):
                seen.get(timeout=30)
                print(name, file=child.stdin, flush=True)
                delays.append(seen.get(timeout=30) - float(child.stdout.readline()))
    return {"ms": 1000 * statistics.median(delays)}


def peak_memory(place):
    url = place.url()
    _open(url).close()
    return {"ratio": float(subprocess.check_output([*CHILD, "peak", url]))}


def copying(place):
    """What `sessionstore copy` takes with ten times the sessions, and ten times the turns."""

    def cost(sessions, turns):
        url, said = place.url(), text.turns("copy")
        with _open(url) as store:
            for session, _ in itertools.product(range(sessions), range(turns)):
                store.append(str(session), next(said))
        seconds, memory = subprocess.check_output([*CHILD, "copy", url, place.url()]).split()[-2:]
        print(f"copying {sessions} x {turns}: {float(seconds):.1f} s", file=sys.stderr)
        return float(seconds) / (sessions * turns), float(memory)

    few, many, short, long = cost(1000, 3), cost(10_000, 3), cost(1, 1000), cost(1, 10_000)
    return {
        "CPU a snapshot, 10,000 sessions over 1,000": many[0] / few[0],
        "peak memory, 10,000 sessions over 1,000": many[1] / few[1],
        "CPU a snapshot, one chat of 10,000 turns over 1,000": long[0] / short[0],
    }
