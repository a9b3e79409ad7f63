"""Session stores for AI agents."""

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

__all__ = [
    "AsyncSessionStore",
    "ConflictError",
    "Context",
    "CorruptDataError",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "LimitExceededError",
    "MissingExtraError",
    "Mutator",
    "SessionSnapshot",
    "SessionState",
    "SessionStore",
    "SessionStoreError",
    "SnapshotInfo",
    "SnapshotStatus",
    "Subscription",
    "UnavailableError",
]
