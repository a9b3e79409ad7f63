"""With `ttl`, a session expires whole, that many seconds after its last write."""

import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise

from sessionstore_testkit.harness.failures import Violation, refusal, require
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import PENDING, Snapshot, at, id_of, session_of
from sessionstore_testkit.snapshots.expiry import (
    TOLERANCE,
    Life,
    expiring,
    follow,
    shortest_ttl,
    timed,
    whole_ttl,
)
from sessionstore_testkit.snapshots.mutators import Put
from sessionstore_testkit.snapshots.store import Bench, Store, expect
from sessionstore_testkit.snapshots.tenancy import Tenants

View = Callable[[list[Snapshot]], object]
"""Whether one way of looking still shows a session."""

_TICK = 1.0
"""A clock may count whole seconds. A session can then end a tick early, or up to two late."""
_SKEW = 0.3
"""How far a server's clock may be from its client's."""


def _longest(kit: Bench, ttl: float) -> float:
    return ttl + 2 * _TICK + 10 * kit.pace.moment


def _telling_ttl(kit: Bench) -> int:
    """Long enough to tell a fault from a coarse clock."""
    return whole_ttl(kit) + 3


def _sleep_until(kit: Bench, moment: float, began: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))
    kit.trace.remark(f"{time.monotonic() - began:.1f} s have passed since the first write")


def _views(kit: Bench, store: Store, ttl: float) -> dict[str, View]:
    views: dict[str, View] = {
        "a lookup by id": lambda chain: store.get(id_of(chain[0])),
        "a lookup by session": lambda chain: store.latest(session_of(chain[0])),
        "a mutator": lambda chain: store.shown_to_mutator(id_of(chain[-1])),
    }
    if kit.offers("shared"):
        second = expiring(kit, ttl, "second")
        views["a second instance"] = lambda chain: second.get(id_of(chain[0]))
    if kit.offers("history"):
        views["list_snapshots"] = lambda chain: store.history(session_of(chain[0]))
    if kit.offers("sessions"):
        views["list_sessions"] = lambda chain: store.sessions(starts_with=session_of(chain[0]))
    return views


def _two_tenants(kit: Bench, ttl: float) -> list[Store]:
    """Or just one, if the store has no tenants. Another call gives the same on a new instance."""
    if not kit.offers("tenants"):
        return [expiring(kit, ttl, f"store{kit.tick('store')}")]
    tenants = Tenants(kit, by_context=kit.offers("prefix_function"), ttl=ttl)
    return [tenants[name + kit.suffix] for name in ("alice", "bob")]


@rule(
    cause="Expiry is checked in one method and not another, a read or a declined save renews it, "
    "or a write to an expired session brings its old snapshots back."
)
def test_session_expires_whole(kit: Bench) -> None:
    """A session expires in every view at once, even if it is being read or is dated in the future.
    Its ids can then be used again, and nothing of it comes back."""
    ttl = shortest_ttl(kit)
    store, began = expiring(kit, ttl), time.monotonic()
    views = _views(kit, store, ttl)
    # A session for each view, so that none can lean on another's having tidied up.
    reused, vacated = store.chain(2), store.add()
    ahead = dict.fromkeys(["created_at", "updated_at", "heartbeat_at"], at(0).replace(year=2099))
    chains = {
        name: [root := store.add(), store.add(root, status=PENDING, **ahead)] for name in views
    }
    polled = Life(store)
    kit.trace.remark(
        "that session is read and listed again and again, and given to a mutator that declines"
    )
    while polled.goes_on():
        age = polled.at_least
        require(age < _longest(kit, ttl), f"It is still there {age:.1f} s after its write.")
        for listing in filter(None, map(views.get, ["list_snapshots", "list_sessions"])):
            with kit.trace.aside():
                listing([polled.snapshot])
        time.sleep(ttl / 20)
    _sleep_until(kit, polled.written + ttl, began)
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
    store.start(store.draft(session_id=vacated.session_id))
    # No read here, since this could itself expire before one, or even before the save returns.
    again = store.draft(snapshot_id=polled.snapshot.snapshot_id, status=PENDING)
    saved = store.save(again.snapshot_id, Put(again)) or store.save(again.snapshot_id, Put(again))
    expect(again, saved, "An expired id cannot be used again")


@rule(
    cause="Each snapshot has its own expiry, it runs from `created_at` or the first write, or its "
    "key lacks the prefix."
)
def test_any_write_renews_the_session(kit: Bench) -> None:
    """A session lasts `ttl` seconds from its last write, be that a new turn, an earlier branch, a
    rewrite or another instance's, and its oldest snapshot lasts as long as its newest. Other
    sessions, and another tenant's of the same id, are not renewed."""
    for ttl in kit.cases([shortest_ttl(kit), _telling_ttl(kit), 3 * _telling_ttl(kit)]):
        store, *others = _two_tenants(kit, ttl)
        second = _two_tenants(kit, ttl)[0] if kit.offers("shared") else store
        began = time.monotonic()
        extended, branched, elsewhere = store.add(), store.add(), store.add()
        rewritten = store.add(status=PENDING)
        latest = [store.add(branched), store.add(rewritten), reborn := store.add()]
        idle = Life(store)  # The last, so it would outlive the others but for their renewal.
        _sleep_until(kit, began + 0.6 * ttl, began)
        renewed = time.monotonic()
        condition = {"if_latest": elsewhere.snapshot_id} if kit.offers("conditional") else {}
        latest += [store.add(extended), child := second.draft(elsewhere)]
        refusal(partial(second.put, child, **condition))  # If it has expired, that shows below.
        store.add(branched, created_at=at(-60))
        if kit.offers("delete"):  # The deleted session's expiry must not carry over.
            store.delete(session_of(reborn))
        store.put(reborn)
        store.rewrite(rewritten, heartbeat_at=at(1))
        busy = [(other, other.draft(other.put(idle.snapshot))) for other in others]
        busy.append((store, store.draft()))
        in_time = time.monotonic() < began + ttl - _TICK
        steps = kit.trace.steps
        lingers = f"The idle session {session_of(idle.snapshot)!r} lives on while others are saved."
        while idle.goes_on():
            require(idle.at_least < _longest(kit, ttl), lingers)
            kit.trace.steps = list(steps)
            for writer, snapshot in busy:
                writer.put(snapshot)
            time.sleep(ttl / 20)
        kit.trace.remark(f"{time.monotonic() - began:.1f} s have passed since the first write")
        try:
            for snapshot in (extended, branched, elsewhere, rewritten):
                store.expect_stored(snapshot, "Part of a session expired before its time")
            for snapshot in latest:
                store.expect_in_both_views(snapshot, "A session expired before its time")
            for other in others:
                other.expect_stored(idle.snapshot, "A session expired with another tenant's")
        except Violation:
            if in_time and time.monotonic() < renewed + ttl - _TICK:
                raise
            continue  # The machine may be too slow, or the store's clock too coarse, for this ttl.
        return
    raise Violation(f"Even with a ttl of {ttl} s, the session did not last through the calls.")


@rule(cause="The ttl is scaled, capped, or given a margin of safety.")
def test_lasts_as_long_as_told(kit: Bench) -> None:
    """A session lasts `ttl` seconds, as nearly as a clock that counts whole seconds can tell."""
    if kit.offers("brief_ttl"):
        return  # The probe has seen a session end on time, to within a twentieth of a second.
    ttl = whole_ttl(kit)
    life = timed(kit, ttl)
    if life.at_most > (1 - TOLERANCE) * ttl and life.at_least < (1 + TOLERANCE) * ttl:
        return
    # Sessions that begin all through a tick. A coarse clock is right, or a tick late, for one.
    ttl = _telling_ttl(kit)
    store, lives = expiring(kit, ttl), []
    for _ in range(12):
        kit.trace.restart()
        lives.append(Life(store))
        time.sleep(_TICK / 10)
    margin = _SKEW + max(after.written - before.began for before, after in pairwise(lives))
    follow(lives, ttl + _TICK + margin)
    longest, shortest = max(life.at_most for life in lives), min(life.at_least for life in lives)
    kit.trace.steps = kit.trace.steps[:2]
    told = f"With a ttl of {ttl} s, each of {len(lives)} sessions"
    require(longest > ttl - margin, f"{told} was gone within {longest:.1f} s.")
    require(shortest < ttl + _TICK + margin, f"{told} was still there after {shortest:.1f} s.")
