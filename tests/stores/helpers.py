from sessionstore import SessionSnapshot, SessionState


def say(*texts):
    return [{"role": "user", "content": text} for text in texts]


def put(store, snapshot_id, *texts, session_id="s", custom=None, **fields):
    state = SessionState(messages=say(*texts), custom=custom)
    snapshot = SessionSnapshot(session_id=session_id, state=state, **fields)
    return store.save_snapshot(snapshot_id, lambda _: snapshot)


def ids(store, session_id="s"):
    return [info.snapshot_id for info in store.list_snapshots(session_id)]
