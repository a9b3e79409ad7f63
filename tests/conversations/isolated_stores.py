"""Targets for the kit. It sends contexts of its own, so the key here is fixed."""

from pathlib import Path

from sessionstore import SqliteSessionStore
from sessionstore.conversations import IsolatedSessionStore


def isolated(
    directory,
    poll_interval=2.0,
    prefix="global",
    max_persisted_chain_length=0,
    reject_branching_sessions=False,
    shard_size=None,
    ttl=None,
):
    store = SqliteSessionStore(
        Path(directory, "sessions.db"),
        poll_interval=poll_interval,
        prefix=prefix,
        max_persisted_chain_length=max_persisted_chain_length,
        reject_branching_sessions=reject_branching_sessions,
        ttl=ttl,
        **({"shard_size": shard_size} if shard_size else {}),
    )
    return IsolatedSessionStore(store, lambda _: "ann")


def isolated_async(directory, poll_interval=2.0):
    return isolated(directory, poll_interval).aio
