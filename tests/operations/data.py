"""Data sets for the tests of operations and of the command line."""

import io
import json
import random
from datetime import UTC, datetime, timedelta, timezone

from sessionstore import SessionSnapshot, SessionState
from sessionstore.operations import export_sessions

START = datetime(2020, 1, 1, tzinfo=UTC)
AWKWARD = {
    "text": 'nul \0, separator \u2028, lone \ud800, escape \x1b[2J\x9b, "日本語" 🙂',
    "numbers": [1, 1.0, True, -0.0, 2**70, 1e-7],
    "": None,
    "$a": {"a.b": [], "__x__": {}},
}


def put(store, session_id, snapshot_id, parent_id=None, at=0, *, latest=False, **fields):
    """Save a snapshot, made `at` seconds after START, whose one message is its id."""
    fields.setdefault("state", SessionState(messages=[{"role": "user", "content": snapshot_id}]))
    fields.setdefault("created_at", START + timedelta(seconds=at))
    snapshot = SessionSnapshot(session_id=session_id, parent_id=parent_id, **fields)
    condition = {"if_latest": latest_of(store, session_id)} if latest else {}
    return store.save_snapshot(snapshot_id, lambda _: snapshot, **condition)


def latest_of(store, session_id):
    info = store.get_info(session_id=session_id)
    return info and info.snapshot_id


def branched(store, name="chat"):
    """The latest is `b2`, though the clock stepped back and the leaf `a2` is newer."""
    put(store, name, f"{name}-root")
    put(store, name, f"{name}-a1", f"{name}-root", 10)
    put(store, name, f"{name}-a2", f"{name}-a1", 20, status="failed", error={"message": "no"})
    put(store, name, f"{name}-b1", f"{name}-root", 30)
    put(store, name, f"{name}-b2", f"{name}-b1", 5, finish_reason="stop")


def varied(store):
    """Fill one tenant with every kind of thing that a move must keep."""
    branched(store)
    put(store, "odd/../ID \u00e9", "Odd id", state=SessionState(custom=AWKWARD, note=None), x=[1])
    put(store, "labelled", "own-label", **{"$sessionstore": {"tenant": "not ours"}})
    put(store, "running", "stateless", "pruned-away", state=None, status="aborted")
    put(store, "running", "empty", "stateless", 1, state=SessionState())
    zoned = datetime(2020, 1, 1, 12, 0, 0, 123456, timezone(timedelta(hours=2)))
    put(
        store, "running", "pending", "empty", status="pending", heartbeat_at=zoned, updated_at=zoned
    )
    put(store, "tie", "tie-b")
    put(store, "tie", "tie-a", latest=True)
    big = random.Random(0).randbytes(250_000).hex()
    put(store, "big", "big-1", state=SessionState(artifacts=[{"name": "blob", "text": big}]))
    for turn in range(12):
        store.append("long", [{"role": "user", "content": f"{turn} " + "word " * 200}])


def multi_tenant(store):
    varied(store)
    branched(store.for_tenant("acme"))
    put(store.for_tenant("Acme/EU \u00e9"), "chat", "chat-root", finish_reason="other tenant")


def exported(store, **options):
    stream = io.BytesIO()
    assert export_sessions(store, stream, **options).problems == []
    return stream.getvalue()


def line(snapshot_id, session_id="s", **fields):
    """Give a line of an export."""
    document = {"snapshotId": snapshot_id, "sessionId": session_id, "createdAt": START.isoformat()}
    return json.dumps(document | fields).encode() + b"\n"
