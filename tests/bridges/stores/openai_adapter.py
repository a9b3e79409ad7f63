from contextlib import contextmanager
from pathlib import Path

from sessionstore import SqliteSessionStore
from sessionstore.integrations.openai_agents import OpenAISession


@contextmanager
def adapter(session_id, directory):
    with SqliteSessionStore(Path(directory) / "sessions.db") as store:
        yield OpenAISession(store, session_id)
