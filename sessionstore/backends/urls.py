"""Choosing a store by URL, and importing its SDK only then."""

import importlib
import os
from typing import Any, NamedTuple, NoReturn

from sessionstore.contract.errors import InvalidArgumentError, MissingExtraError
from sessionstore.core.store import BaseStore


class _Backend(NamedTuple):
    module: str
    """Also the name of its extra."""
    schemes: tuple[str, ...]


BACKENDS = {
    "InMemorySessionStore": _Backend("memory", ("memory",)),
    "FileSessionStore": _Backend("file", ("file",)),
    "SqliteSessionStore": _Backend("sqlite", ("sqlite",)),
    "PostgresSessionStore": _Backend("postgres", ("postgresql", "postgres")),
    "MySqlSessionStore": _Backend("mysql", ("mysql", "mariadb")),
    "RedisSessionStore": _Backend("redis", ("redis", "rediss", "valkey", "valkeys", "unix")),
    "MongoSessionStore": _Backend("mongo", ("mongodb",)),
    "DynamoDbSessionStore": _Backend("dynamodb", ("dynamodb",)),
    "FirestoreSessionStore": _Backend("firestore", ("firestore",)),
    "CosmosSessionStore": _Backend("cosmos", ("cosmos",)),
}


def store_class(name: str) -> Any:
    """Import a store's class. Without its SDK, give one whose constructor names the extra."""
    extra = BACKENDS[name].module
    try:
        return getattr(importlib.import_module(f"sessionstore.backends.{extra}"), name)
    except ModuleNotFoundError as error:
        cause = error

    def refuse(*args: object, **options: object) -> NoReturn:
        raise MissingExtraError.of(extra, cause) from None

    return type(name, (), {"__init__": refuse, "__module__": "sessionstore"})


def open_store(url: str | None = None, **options: Any) -> BaseStore:
    """Make the store that a URL names, or else the one in `SESSIONSTORE_URL`."""
    if url is None:
        url = os.environ.get("SESSIONSTORE_URL", "")
    if not isinstance(url, str) or not (url := url.strip()):
        raise InvalidArgumentError(
            "give a store's URL, such as sqlite:///sessions.db, or set SESSIONSTORE_URL"
        )
    scheme, separator, rest = url.partition("://")
    for name, backend in BACKENDS.items():
        if separator and scheme.lower().partition("+")[0] in backend.schemes:
            if backend.module == "memory" and "?" in rest:
                raise InvalidArgumentError("memory:// has no parameters: pass options as keywords")
            location = () if backend.module == "memory" else (f"{scheme.lower()}://{rest}",)
            store: BaseStore = store_class(name)(*location, **options)
            return store
    known = ", ".join(f"{backend.schemes[0]}://" for backend in BACKENDS.values())
    found = f"not {scheme}://" if separator and scheme.isalnum() else "as in sqlite:///sessions.db"
    raise InvalidArgumentError(f"a store's URL begins with one of {known}; {found}")
