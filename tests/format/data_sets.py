"""Writes the data sets of a new format version, once: `python -m tests.format.data_sets v2`."""

import base64
import json
import random
import sys
from datetime import datetime
from pathlib import Path

from sessionstore import SessionSnapshot, SessionState, open_store

VALUES = {"": None, "$a": [1, 1.0, True, 2**70, -(2**70)], "a.b": "\0\u2028é😀\ud800", "a/b~": {}}


def fill(store):
    """Reach the format's shapes: pages, directories, shards, branches, tombstones."""
    noise = random.Random(0)

    def put(snapshot_id, session_id, **fields):
        created = datetime.fromisoformat("2027-01-01T12:00:00.000001+02:00")
        snapshot = SessionSnapshot(session_id=session_id, created_at=created, **fields)
        store.save_snapshot(snapshot_id, lambda _: snapshot)

    state = SessionState(messages=[VALUES], custom=VALUES, artifacts=[{"name": "a"}], vendor=1)
    put("root", "Branched/é", state=state, trace={"id": 1}, finish_reason="stop")
    put("left", "Branched/é", parent_id="root", status="failed", error={"message": "m" * 200})
    put("right", "Branched/é", parent_id="root", status="pending", state=SessionState(custom=0))
    put("large", "large", state=SessionState(custom=noise.randbytes(1500).hex()))
    store.append("deleted", [{"text": "gone"}])
    store.delete_session("deleted")
    is_engine = hasattr(store, "driver")
    for turn in range(50 if is_engine else 3):  # Each message fills a block.
        message = {"text": f"{turn} " + "ab" * 140}
        store.update_session(
            "long", lambda old, new=message: SessionState(messages=[*old.messages[-1:], new])
        )
    for turn in range(4):
        store.for_tenant("Other tenant").append("pruned", [{"turn": turn}])
    store.for_tenant("Other tenant").prune("pruned", 2)


def dump(store):
    """Everything in a store, as JSON."""
    found = {}
    for tenant in store.list_tenants():
        view = store.for_tenant(tenant)
        for session in view.list_sessions():
            snapshots = [
                view.get_snapshot(snapshot_id=info.snapshot_id).model_dump()
                for info in view.list_snapshots(session)
            ]
            latest = view.get_info(session_id=session).snapshot_id
            found[f"{tenant}: {session}"] = {"latest": latest, "snapshots": snapshots}
    return json.dumps(found, default=datetime.isoformat, sort_keys=True) + "\n"


def write(folder):
    folder.mkdir()
    urls = {"sqlite": f"sqlite:///{folder}/sessions.db", "files": f"file://{folder}/files"}
    for name, url in (urls | {"records": "memory://"}).items():
        with open_store(url, shard_size=256) as store:
            fill(store)
            (folder / f"{name}.expected.json").write_text(dump(store))
            if name == "records":
                keys = sorted(store.driver.survey(""))
                records = {
                    "/".join(key): base64.b64encode(record.data).decode()
                    for key, record in zip(keys, store.driver.read(keys), strict=True)
                }
                (folder / "records.json").write_text(json.dumps(records, indent=0) + "\n")


if __name__ == "__main__":
    write(Path(__file__).absolute().parent / sys.argv[1])
