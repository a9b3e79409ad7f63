from google.adk.sessions import DatabaseSessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService


def sqlite(directory):
    return SqliteSessionService(f"{directory}/adk.db")


def database(directory):
    return DatabaseSessionService(f"sqlite+aiosqlite:///{directory}/adk.db")
