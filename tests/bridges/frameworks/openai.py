from contextlib import asynccontextmanager

from agents import SQLiteSession
from agents.extensions.memory import (
    AsyncSQLiteSession,
    MongoDBSession,
    RedisSession,
    SQLAlchemySession,
)


def sqlite(session_id, directory):
    return SQLiteSession(session_id, f"{directory}/agents.db")


def async_sqlite(session_id, directory):
    return AsyncSQLiteSession(session_id, f"{directory}/agents.db")


@asynccontextmanager
async def sqlalchemy(session_id, directory):
    url = f"sqlite+aiosqlite:///{directory}/agents.db"
    session = SQLAlchemySession.from_url(session_id, url=url, create_tables=True)
    yield session
    await session.engine.dispose()


def redis(session_id, url):
    return RedisSession.from_url(session_id, url=url)


def mongo(session_id, url):
    return MongoDBSession.from_uri(session_id, uri=url)
