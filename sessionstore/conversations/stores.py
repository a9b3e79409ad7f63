"""What the layers and adapters share: the stores they accept, their keys and their async twins."""

from typing import Generic, TypeAlias, TypeVar, cast
from urllib.parse import unquote

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.values import check_id
from sessionstore.conversations.isolation import IsolatedSessionStore
from sessionstore.core.aio import AsyncStore
from sessionstore.core.store import BaseStore

T = TypeVar("T")

AnyStore: TypeAlias = BaseStore | AsyncStore | IsolatedSessionStore
"""A reference store, its `aio`, or either of them isolated."""


def sync_store(store: AnyStore) -> BaseStore:
    """Give the synchronous form of a store that has the reference stores' helpers."""
    sync = getattr(store, "sync", store)
    if not all(hasattr(sync, name) for name in ("append", "update_session", "aio")):
        raise InvalidArgumentError(
            f"expected one of sessionstore's own stores, isolated or not, and got a "
            f"{type(store).__name__}: see open_store()"
        )
    return cast(BaseStore, sync)


def untyped_store(store: AnyStore) -> BaseStore:
    """Like `sync_store`, for a layer that keeps records of its own in `custom`."""
    sync = sync_store(store)
    if sync.settings.state_type is not None:
        raise InvalidArgumentError(
            "these sessions have a state of their own shape: use a store without state_type"
        )
    return sync


def join_key(kind: str, **parts: str) -> str:
    """Make one id of several, such that different parts never give the same id."""
    checked = (check_id(part, name) for name, part in parts.items())
    return "/".join([kind, *(part.replace("%", "%25").replace("/", "%2F") for part in checked)])


def split_key(key: str) -> list[str]:
    """Give back the parts of an id from `join_key`."""
    return [unquote(part) for part in key.split("/")[1:]]


class Twin(Generic[T]):
    """The async form of the object `sync`, whose work is done on a store's executor."""

    def __init__(self, sync: T, store: BaseStore) -> None:
        self.sync = sync
        self._store = store

    def _offload(self) -> tuple[T, AsyncStore]:
        return self.sync, self._store.aio
