"""With `ttl`, a session expires whole, that many seconds after its last write."""

import math
import time
from collections.abc import Callable

from sessionstore_testkit.harness.failures import Violation, require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import PENDING, Snapshot, at, id_of, session_of
from sessionstore_testkit.snapshots.mutators import Put
from sessionstore_testkit.snapshots.store import Bench, Store, expect

View = Callable[[list[Snapshot]], object]
"""Whether one way of looking still shows a session."""

_SLACK = 2.0
"""How late a session may expire: clocks that count whole seconds can be one out at each end."""


def _expiring(kit: Bench, ttl: int) -> Store:
    """Under a prefix of its own if possible, out of the way of data that is not the kit's."""
    prefix = {"prefix": kit.fresh("expiring")} if kit.offers("prefix_string") else {}
    return kit.open(ttl=ttl, **prefix)


def _shortest_ttl(kit: Bench) -> int:
    return math.ceil(40 * kit.pace.call) or 1


def _sleep_until(kit: Bench, moment: float, began: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
    kit.trace.remark(f"{time.monotonic() - began:.1f} s have passed since the first write")


def _views(kit: Bench, store: Store) -> dict[str, View]:
    views: dict[str, View] = {
        "a lookup by id": lambda chain: store.get(id_of(chain[0])),
        "a lookup by session": lambda chain: store.latest(session_of(chain[0])),
        "a mutator": lambda chain: store.shown_to_mutator(id_of(chain[-1])),
    }
    if kit.offers("history"):
        views["list_snapshots"] = lambda chain: store.history(session_of(chain[0]))
    if kit.offers("sessions"):
        views["list_sessions"] = lambda chain: store.sessions(starts_with=session_of(chain[0]))
    return views


@rule(
    cause="Expiry is checked in one method and not another, a read or a declined save renews it, "
    "or a write to an expired session brings its old snapshots back."
)
def test_session_expires_whole(kit: Bench) -> None:
    """A session expires in every view at once, even if it is being read or others are being
    written. Its ids can then be used again, and nothing of it comes back."""
    ttl = _shortest_ttl(kit)
    store, began = _expiring(kit, ttl), time.monotonic()
    views = _views(kit, store)
    # A session for each view, so that none can lean on another's having tidied up.
    reused = store.chain(2)
    chains = {name: [root := store.add(), store.add(root, status=PENDING)] for name in views}
    polled = store.chain(1)
    written = time.monotonic()
    deadline = written + ttl + _SLACK + 10 * kit.pace.moment
    while True:
        with kit.trace.aside():
            asked = time.monotonic()
            if not (store.latest(session_of(polled[0])) and store.get(id_of(polled[0]))):
                break
            store.shown_to_mutator(id_of(polled[0]))
            require(asked < deadline, f"It is still there {asked - written:.1f} s after its write.")
        time.sleep(ttl / 10)
    _sleep_until(kit, written + ttl, began)
    grace = time.monotonic() + 3 * kit.pace.moment
    for name, chain in chains.items():
        with kit.trace.aside():
            while views[name](chain):
                require(time.monotonic() < grace, f"The ttl has passed, but {name} still shows it.")
                time.sleep(kit.pace.moment)
        store.expect_no_session(chain, f"The session has expired for {name}, but")
    store.add(session_id=reused[0].session_id)
    for old in reused:
        store.expect_absent(old, "A write to an expired session brought its past back")
    # No read here, since on a slow store this could itself expire before one.
    again = store.draft(snapshot_id=polled[0].snapshot_id, status=PENDING)
    expect(again, store.save(again.snapshot_id, Put(again)), "An expired id cannot be used again")


@rule(cause="Each snapshot has its own expiry, or it runs from `created_at` or the first write.")
def test_any_write_renews_the_session(kit: Bench) -> None:
    """A session lasts `ttl` seconds from its last write, be that a new turn or a rewrite, and
    its oldest snapshot lasts as long as its newest. Other sessions are not renewed."""
    for ttl in kit.cases(_shortest_ttl(kit) * factor for factor in (1, 3, 9)):
        store, began = _expiring(kit, ttl), time.monotonic()
        idle, extended, rewritten = store.add(), store.add(), store.add(status=PENDING)
        kept = [extended, rewritten, store.add(rewritten)]
        written = time.monotonic()
        _sleep_until(kit, began + 0.6 * ttl, began)
        renewed = time.monotonic()
        kept.append(store.add(extended))
        store.rewrite(rewritten, heartbeat_at=at(1))
        in_time = time.monotonic() < began + 0.9 * ttl
        _sleep_until(kit, written + 1.1 * ttl, began)
        try:
            for snapshot in kept:
                store.expect_stored(snapshot, "Part of a session expired before its time")
            for latest in kept[2:]:
                store.expect_latest(latest, "A session expired before its time")
        except Violation:
            if in_time and time.monotonic() < renewed + 0.9 * ttl:
                raise
            continue  # The machine was too slow to tell.
        while store.get(id_of(idle)):
            late = time.monotonic() - written
            require(late < ttl + _SLACK + 10 * kit.pace.moment, "An idle session does not expire.")
            kit.trace.steps = kit.trace.steps[-4:]
            store.rewrite(kept[-1], heartbeat_at=at(late))
            time.sleep(ttl / 5)
        return
    raise Violation(f"Even with a ttl of {ttl} s, the session did not last through the calls.")
