"""Session stores for AI agents. A backend's SDK is imported when its class is first named."""

from typing import TYPE_CHECKING

from sessionstore.backends import urls
from sessionstore.backends.urls import open_store
from sessionstore.contract.errors import (
    ConflictError,
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
    LimitExceededError,
    MissingExtraError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.contract.models import (
    Context,
    SessionSnapshot,
    SessionState,
    SnapshotInfo,
    SnapshotStatus,
)
from sessionstore.contract.protocols import AsyncSessionStore, Mutator, SessionStore, Subscription
from sessionstore.conversations import (
    AsyncConversationStore,
    ConversationMemory,
    ConversationStore,
    ConversationView,
    IsolatedSessionStore,
    KeyProvider,
    SessionExistsError,
    SessionMissingError,
    ShortTermMemory,
    ShortTermSession,
    Strategy,
    char_budget,
    compose,
    key_from_claims,
    sliding_window,
)
from sessionstore.core.aio import AsyncStore
from sessionstore.core.options import StoreOptions
from sessionstore.core.storage import SessionHealth
from sessionstore.core.store import BaseStore
from sessionstore.engine.driver import Driver
from sessionstore.engine.store import EngineStore

if TYPE_CHECKING:
    from sessionstore.backends.cosmos import CosmosSessionStore
    from sessionstore.backends.dynamodb import DynamoDbSessionStore
    from sessionstore.backends.file import FileSessionStore
    from sessionstore.backends.firestore import FirestoreSessionStore
    from sessionstore.backends.memory import InMemorySessionStore
    from sessionstore.backends.mongo import MongoSessionStore
    from sessionstore.backends.mysql import MySqlSessionStore
    from sessionstore.backends.postgres import PostgresSessionStore
    from sessionstore.backends.redis import RedisSessionStore
    from sessionstore.backends.sqlite import SqliteSessionStore
else:

    def __getattr__(name: str) -> type:
        if name not in urls.BACKENDS:
            raise AttributeError(f"module 'sessionstore' has no attribute {name!r}")
        return urls.store_class(name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AsyncConversationStore",
    "AsyncSessionStore",
    "AsyncStore",
    "BaseStore",
    "ConflictError",
    "Context",
    "ConversationMemory",
    "ConversationStore",
    "ConversationView",
    "CorruptDataError",
    "CosmosSessionStore",
    "Driver",
    "DynamoDbSessionStore",
    "EngineStore",
    "FailedPreconditionError",
    "FileSessionStore",
    "FirestoreSessionStore",
    "InMemorySessionStore",
    "InvalidArgumentError",
    "IsolatedSessionStore",
    "KeyProvider",
    "LimitExceededError",
    "MissingExtraError",
    "MongoSessionStore",
    "Mutator",
    "MySqlSessionStore",
    "PostgresSessionStore",
    "RedisSessionStore",
    "SessionExistsError",
    "SessionHealth",
    "SessionMissingError",
    "SessionSnapshot",
    "SessionState",
    "SessionStore",
    "SessionStoreError",
    "ShortTermMemory",
    "ShortTermSession",
    "SnapshotInfo",
    "SnapshotStatus",
    "SqliteSessionStore",
    "StoreOptions",
    "Strategy",
    "Subscription",
    "UnavailableError",
    "char_budget",
    "compose",
    "key_from_claims",
    "open_store",
    "sliding_window",
]
