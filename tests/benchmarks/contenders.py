"""Who runs on which backend, and how each store is opened: durably, else as its docs say."""

import importlib
import sqlite3
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sessionstore import open_store
from tests.benchmarks import chats, floors

SERVERS = ("sqlite", "postgres", "redis", "mongo")
SQL = ("sqlite", "postgres")
CHECKPOINTED = (*SQL, "mongo")


class Contender(NamedTuple):
    name: str
    chat: type
    open: Callable
    """`await open(backend, url, stack)` gives the store, and leaves closing it to the stack."""
    backends: tuple
    most_turns: int = 5000
    """Longer chats would take too long to set up."""

    @property
    def is_ours(self):
        return self.name.startswith("ours")


def _path(url):
    return url.partition("://")[2].removeprefix("/" if url.startswith("sqlite") else "")


def _sqlalchemy_url(url):
    return url.replace("sqlite:", "sqlite+aiosqlite:").replace("postgresql:", "postgresql+asyncpg:")


async def ours(backend, url, stack):
    return stack.enter_context(open_store(url, create_if_not_exists=True))


def adapter(module, name):
    async def open_adapter(backend, url, stack):
        cls = getattr(importlib.import_module(f"sessionstore.integrations.{module}"), name)
        store = await ours(backend, url, stack)
        return partial(cls, store) if module == "openai_agents" else cls(store)

    return open_adapter


async def floor(backend, url, stack):
    return floors.BY_BACKEND[backend](url)


async def idle_saver(backend, url, stack):
    return floors.idle_saver()


async def idle_genkit(backend, url, stack):
    return floors.IdleGenkitStore()


async def langgraph(backend, url, stack):
    if backend == "sqlite":
        from langgraph.checkpoint.sqlite import SqliteSaver

        saver = SqliteSaver(sqlite3.connect(_path(url), check_same_thread=False))
    elif backend == "postgres":
        from langgraph.checkpoint.postgres import PostgresSaver

        saver = stack.enter_context(PostgresSaver.from_conn_string(url))
    else:
        from langgraph.checkpoint.mongodb import MongoDBSaver
        from pymongo import MongoClient

        return MongoDBSaver(stack.enter_context(MongoClient(url, journal=True)))
    saver.setup()
    return saver


async def async_langgraph(backend, url, stack):
    if backend == "sqlite":
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(_path(url)))
    elif backend == "postgres":
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        from psycopg.rows import dict_row
        from psycopg_pool import AsyncConnectionPool

        settings = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
        pool = AsyncConnectionPool(url, min_size=10, kwargs=settings, open=False)
        saver = AsyncPostgresSaver(await stack.enter_async_context(pool))
    else:
        return await langgraph(backend, url, stack)
    await saver.setup()
    return saver


async def openai(backend, url, stack):
    if backend == "sqlite":
        from agents import SQLiteSession

        return partial(SQLiteSession, db_path=_path(url))
    if backend == "postgres":
        from agents.extensions.memory import SQLAlchemySession
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine(_sqlalchemy_url(url))
        stack.push_async_callback(engine.dispose)
        await SQLAlchemySession("setup", engine=engine, create_tables=True).get_items()
        return partial(SQLAlchemySession, engine=engine)
    if backend == "redis":
        import redis.asyncio
        from agents.extensions.memory import RedisSession

        client = await stack.enter_async_context(redis.asyncio.from_url(url))
        return partial(RedisSession, redis_client=client)
    from agents.extensions.memory import MongoDBSession
    from pymongo import AsyncMongoClient

    client = await stack.enter_async_context(AsyncMongoClient(url, journal=True))
    return partial(MongoDBSession, client=client)


async def adk(backend, url, stack):
    from google.adk.sessions import DatabaseSessionService

    service = DatabaseSessionService(_sqlalchemy_url(url))
    stack.push_async_callback(service.close)
    return service


async def genkit(backend, url, stack):
    from genkit.exp import agent

    return agent.FileSessionStore(_path(url)) if backend == "file" else agent.InMemorySessionStore()


async def agent_framework(backend, url, stack):
    from agent_framework import FileHistoryProvider

    return FileHistoryProvider(_path(url))


async def agent_framework_sessions(backend, url, stack):
    from agent_framework import FileSessionStore, SessionStore

    return SessionStore() if backend == "memory" else FileSessionStore(_path(url))


_LOCAL = ("memory", "file")
_ON_DISK = ("file", "sqlite")
"""Agent Framework has no SQLite store, so its files stand against both of ours."""
_saver = adapter("langgraph", "LangGraphSaver")
ALL = [
    Contender("ours: append", chats.Append, ours, SERVERS),
    Contender("ours: aio append", chats.AioAppend, ours, SERVERS),
    Contender("ours: save_snapshot", chats.Snapshots, ours, SERVERS),
    Contender("ours: save_snapshot, own ids", chats.NamedSnapshots, ours, SERVERS),
    Contender("floor", floors.Floor, floor, SERVERS),
    Contender(
        "ours: OpenAISession", chats.OpenAI, adapter("openai_agents", "OpenAISession"), SERVERS
    ),
    Contender("OpenAI Agents", chats.OpenAI, openai, SERVERS),
    Contender("ours: LangGraphSaver", chats.Checkpoints, _saver, CHECKPOINTED),
    Contender("LangGraph", chats.Checkpoints, langgraph, CHECKPOINTED),
    Contender("ours: LangGraphSaver, async", chats.AsyncCheckpoints, _saver, CHECKPOINTED, 100),
    Contender("LangGraph, async", chats.AsyncCheckpoints, async_langgraph, CHECKPOINTED, 100),
    Contender("ours: LangGraphSaver, whole graph", chats.Graph, _saver, CHECKPOINTED, 500),
    Contender(
        "ours: LangGraphSaver, whole graph, DeltaChannel",
        chats.DeltaGraph,
        _saver,
        CHECKPOINTED,
        500,
    ),
    Contender("floor, whole graph", chats.Graph, idle_saver, ("sqlite",), 500),
    Contender("LangGraph, whole graph", chats.Graph, langgraph, CHECKPOINTED, 500),
    Contender(
        "LangGraph, whole graph, DeltaChannel", chats.DeltaGraph, langgraph, CHECKPOINTED, 500
    ),
    Contender("ours: AdkSessionService", chats.Adk, adapter("adk", "AdkSessionService"), SQL, 500),
    Contender("ADK", chats.Adk, adk, SQL, 500),
    Contender(
        "ours: GenkitSessionStore",
        chats.Genkit,
        adapter("genkit", "GenkitSessionStore"),
        _LOCAL,
        500,
    ),
    Contender("floor, Genkit", chats.Genkit, idle_genkit, ("memory",), 500),
    Contender("Genkit", chats.Genkit, genkit, _LOCAL, 500),
    Contender(
        "ours: AgentFrameworkHistory",
        chats.AgentFramework,
        adapter("agent_framework", "AgentFrameworkHistory"),
        _ON_DISK,
        500,
    ),
    Contender("Agent Framework", chats.AgentFramework, agent_framework, _ON_DISK, 500),
    Contender(
        "ours: AgentFrameworkSessionStore",
        chats.AgentFrameworkSessions,
        adapter("agent_framework", "AgentFrameworkSessionStore"),
        ("memory", *_ON_DISK),
        500,
    ),
    Contender(
        "Agent Framework, sessions",
        chats.AgentFrameworkSessions,
        agent_framework_sessions,
        ("memory", *_ON_DISK),
        500,
    ),
]
BY_NAME = {contender.name: contender for contender in ALL}
