"""`list_snapshots` gives a session's snapshots, newest first."""

from datetime import timedelta, timezone
from functools import partial
from typing import Any

from sessionstore import SnapshotInfo, SnapshotStatus
from sessionstore_testkit.harness.compare import require_same
from sessionstore_testkit.harness.corpus import RECORD_LIMITS, noise
from sessionstore_testkit.harness.failures import require, unless_refused
from sessionstore_testkit.harness.identifiers import accepted, tagged
from sessionstore_testkit.harness.suite import rule
from sessionstore_testkit.snapshots.data import FAILED, PENDING, at, id_of, session_of
from sessionstore_testkit.snapshots.long_chains import check_listing, on_a_long_chain
from sessionstore_testkit.snapshots.sizing import holding
from sessionstore_testkit.snapshots.store import Bench

_WRONG = "list_snapshots is wrong"


@rule(cause="Only the latest's ancestors, or only completed snapshots, are listed.")
def test_every_snapshot_once(kit: Bench) -> None:
    """Every snapshot of the session is listed once, whatever its branch or status and however
    often it was rewritten. An absent session has none."""
    require(not kit.store.history(kit.fresh("absent")), "An absent session has snapshots.")
    root = kit.store.add()
    kit.store.expect_history([root], _WRONG)
    family = [root, *(kit.store.add(root, status=status) for status in SnapshotStatus)]
    family.append(kit.store.add(root, created_at=root.created_at))
    kit.store.rewrite(family[1], heartbeat_at=at(90))
    kit.store.expect_history(family, _WRONG)


@rule(cause="The order is oldest first, by id, by `updated_at`, or by the time as text.")
def test_newest_first(kit: Bench) -> None:
    """The order is newest first, by instant, and a rewrite does not change it."""
    chain = [kit.store.add(status=PENDING, created_at=at(0))]
    for turn, (name, hours) in enumerate(zip("zaybx", [0, 5, -5, 0, 0], strict=True), 1):
        created_at = at(turn / 4).astimezone(timezone(timedelta(hours=hours)))
        chain.append(kit.store.add(chain[-1], snapshot_id=kit.fresh(name), created_at=created_at))
    kit.store.rewrite(chain[0], updated_at=at(900))
    listed = kit.store.history(session_of(chain[0]))
    require_same(list(map(id_of, chain[::-1])), list(map(id_of, listed)), "It is not newest first")


@rule(cause="The listing comes from an index that lacks a field, or that rewrites do not update.")
def test_entries_are_current(kit: Bench) -> None:
    """Each entry has the snapshot's present fields, and editing one changes nothing stored."""

    def entry(happened: str) -> SnapshotInfo:
        listed = kit.store.history(session_of(saved))
        want, *got = (
            {name: getattr(info, name) for name in SnapshotInfo.model_fields}
            for info in (saved, *listed)
        )
        require_same([want], got, happened)
        return listed[0]

    saved = kit.store.add(status=PENDING, parent_id=kit.fresh("absent"), updated_at=at(3))
    kit.store.history(session_of(saved))
    changes: list[dict[str, Any]] = [
        {"heartbeat_at": at(4)},
        {"updated_at": at(5)},
        {"status": FAILED, "finish_reason": "failed", "error": {"message": "boom"}},
    ]
    for change in changes:
        saved = kit.store.rewrite(saved, **change)
        listed = entry("An entry is not the stored snapshot's")
    kit.trace.remark("the caller edits the entry in place")
    listed.finish_reason = "edited"
    (listed.error or {}).clear()
    entry("Editing an entry changed the store")


@rule(cause="The session's id is matched as a prefix or a pattern, or without regard to case.")
def test_only_this_session(kit: Bench) -> None:
    """Snapshots of a session with a similar id are not listed."""
    names = tagged(["@@a_c", "@@abc", "@@ABC", "@@a", "@@a-c", "@@a%", "@@a*", "@@a:c", "@@a/c"])
    drafts = {name: kit.store.draft(session_id=name) for name in names}
    kept = [
        d for n, d in drafts.items() if accepted(kit, "session id", n, partial(kit.store.put, d))
    ]
    for snapshot in kept:
        kit.store.expect_history([snapshot], _WRONG)


@rule(cause="Only the first page is read, or the cursor is an offset, or a time that is shared.")
def test_more_than_a_page(kit: Bench) -> None:
    """A listing longer than a page is complete and has no repeats, even where times are equal,
    or a turn is saved while it is being read."""
    on_a_long_chain(kit, check_listing)


@rule(cause="Whole records are read for the listing, and only the first megabyte of them.")
def test_large_states(kit: Bench) -> None:
    """The listing is complete however large the states are."""
    kit.allowance += 10
    chain = [kit.store.add()]
    for _ in range(2):
        large = holding(noise(kit.random, RECORD_LIMITS[1]))
        if saved := unless_refused(partial(kit.store.add, chain[-1], state=large)):
            chain.append(saved)  # A refusal is for `shards` to tell.
    chain.append(kit.store.add(chain[-1]))
    kit.store.expect_history(chain, _WRONG)
