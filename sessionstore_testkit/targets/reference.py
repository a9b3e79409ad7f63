"""The reference stores as targets: by name or URL, and their async twins."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sessionstore

EMBEDDED = {
    "memory": "InMemorySessionStore",
    "file": "FileSessionStore",
    "sqlite": "SqliteSessionStore",
}
_SERVED = {
    "PostgresSessionStore": ("postgres", "pgbouncer"),
    "MySqlSessionStore": ("mysql", "mariadb"),
    "RedisSessionStore": ("redis", "valkey"),
    "MongoSessionStore": ("mongo",),
    "DynamoDbSessionStore": ("dynamodb",),
    "FirestoreSessionStore": ("firestore",),
    "CosmosSessionStore": ("cosmos",),
}
"""Each store that needs a server, and how the names of its services start."""


def require_extra(service: str) -> None:
    """Raise `MissingExtraError` if the SDK for this service's store is not installed."""
    [name] = (name for name, starts in _SERVED.items() if service.startswith(starts))
    store_class = getattr(sessionstore, name)
    if not issubclass(store_class, sessionstore.BaseStore):
        store_class()  # A placeholder, whose constructor names the extra.


@dataclass(frozen=True)
class Reference:
    """Builds a reference store: from `url`, or else an embedded one in the kit's directory."""

    store_class: type[Any]
    url: str | None
    aio: bool

    @property
    def __signature__(self) -> inspect.Signature:
        """The class's options, with `directory` if the kit chooses the place."""
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters = inspect.signature(self.store_class).parameters.values()
        options = [parameter for parameter in parameters if parameter.kind is keyword]
        place = [] if self.url else [inspect.Parameter("directory", keyword)]
        return inspect.Signature(place + options)

    @contextmanager
    def __call__(self, directory: str = "", **options: Any) -> Iterator[Any]:
        """Open the store, and close it afterwards."""
        with self._open(Path(directory), options) as store:
            yield store.aio if self.aio else store

    def _open(self, directory: Path, options: dict[str, Any]) -> Any:
        if self.url:
            return sessionstore.open_store(self.url, **options)
        if self.store_class.__name__ == EMBEDDED["memory"]:
            return self.store_class(**options)
        if self.store_class.__name__ == EMBEDDED["sqlite"]:
            return self.store_class(directory / "sessions.db", **options)
        return self.store_class(directory, **options)
