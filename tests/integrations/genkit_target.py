"""The Genkit adapter as a target for the kit."""

from contextlib import contextmanager
from pathlib import Path

from sessionstore import SqliteSessionStore
from sessionstore.integrations.genkit import GenkitSessionStore


@contextmanager
def on_sqlite(directory, poll_interval=2.0, prefix="global", max_persisted_chain_length=0):
    with SqliteSessionStore(
        Path(directory) / "sessions.db",
        poll_interval=poll_interval,
        prefix=prefix,
        max_persisted_chain_length=max_persisted_chain_length,
    ) as store:
        yield GenkitSessionStore(store)
