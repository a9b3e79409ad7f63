"""Cut connections and outages."""

import queue
import traceback
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from urllib.parse import urlsplit

import pytest

from sessionstore import SnapshotStatus, UnavailableError

from .support import PATIENCE, SERVED, assert_one_chain, begin, on, once_healed, texts, turn

TIMEOUT = 1.0
# The stated bound is three timeouts. The rest is room for a busy machine, and is less than any
# SDK's own default timeout, so a call that ignores ours still fails.
BOUND = 3 * TIMEOUT + 4


@on(*SERVED)
def test_cut_connections_heal_unnoticed(backend, proxy):
    store = backend.open(proxy.url)
    with ThreadPoolExecutor(8) as pool:  # So that there are several connections to go stale.
        list(pool.map(lambda n: store.append(f"other-{n}", turn("x")), range(16)))
    for text in "abc":
        proxy.cut()
        store.append("chat", turn(text))
        proxy.cut()
        assert texts(store, "chat")[-1] == text
    assert_one_chain(store, "chat", 3)


@on(*SERVED)
@pytest.mark.parametrize("fault", ["refuse", "black_hole"])
def test_an_outage_raises_in_time_never_reads_as_absent_and_heals(backend, proxy, fault):
    direct = backend.open()
    snapshot_id = direct.append("chat", turn("before")).snapshot_id
    warm, cold = (backend.open(proxy.url, timeout=TIMEOUT) for _ in range(2))
    assert once_healed(lambda: texts(warm, "chat")) == ["before"]
    shown = []
    calls = {
        "by session": lambda: warm.get_snapshot(session_id="chat"),
        "by id": lambda: warm.get_snapshot(snapshot_id=snapshot_id),
        "unknown id": lambda: warm.get_snapshot(snapshot_id="unknown"),
        "history": lambda: list(warm.list_snapshots("chat")),
        "sessions": lambda: list(warm.list_sessions()),
        "append": lambda: warm.append("chat", turn("during")),
        "rewrite": lambda: warm.save_snapshot(snapshot_id, shown.append),
        "abort": lambda: warm.abort(snapshot_id),
        "delete": lambda: warm.delete_session("chat"),
        "first read": lambda: cold.get_messages("chat"),
        "first write": lambda: cold.append("new", turn("during")),
    }

    getattr(proxy, fault)()
    pool = ThreadPoolExecutor(len(calls))
    try:
        attempts = {name: pool.submit(call) for name, call in calls.items()}
        late = wait(attempts.values(), BOUND).not_done
    finally:
        proxy.heal()
        pool.shutdown(wait=False)

    assert [name for name, attempt in attempts.items() if attempt in late] == []
    errors = {name: attempt.exception() for name, attempt in attempts.items()}
    assert {name: e for name, e in errors.items() if not isinstance(e, UnavailableError)} == {}
    assert None not in shown
    if password := urlsplit(backend.url).password:
        assert not any(password in "".join(traceback.format_exception(e)) for e in errors.values())
    assert not errors["by session"].may_have_landed

    for store in (warm, cold):
        assert once_healed(lambda store=store: texts(store, "chat")) == ["before"]
    once_healed(lambda: warm.append("chat", turn("after")))
    assert texts(direct, "chat")[:2] == ["before", "after"]


@on(*SERVED)
@pytest.mark.parametrize("fault", ["refuse", "black_hole"])
def test_a_watcher_cut_off_during_an_abort_learns_of_it(backend, proxy, fault):
    direct, seen = backend.open(), queue.Queue()
    snapshot_id = begin(direct, "chat")
    store = backend.open(proxy.url, timeout=TIMEOUT, poll_interval=0.1)
    subscribe = partial(store.on_snapshot_state_change, snapshot_id, lambda s: seen.put(s.status))
    with once_healed(subscribe):
        assert seen.get(timeout=PATIENCE) is SnapshotStatus.PENDING
        getattr(proxy, fault)()
        assert direct.abort(snapshot_id) is SnapshotStatus.ABORTED
        with pytest.raises(UnavailableError):  # By now, a poll has had time to fail too.
            store.get_info(snapshot_id=snapshot_id)
        assert seen.empty()
        proxy.heal()
        assert seen.get(timeout=PATIENCE) is SnapshotStatus.ABORTED
