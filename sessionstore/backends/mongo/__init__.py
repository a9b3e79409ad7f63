"""Sessions in MongoDB."""

from typing import Any, Unpack

from pymongo import MongoClient

from sessionstore.backends.mongo.driver import MongoDriver
from sessionstore.backends.mongo.mock import MongomockDriver, is_stand_in
from sessionstore.backends.remote.arguments import wrong_target
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.engine.store import EngineStore


class MongoSessionStore(EngineStore):
    """Sessions in MongoDB, from a URL or a PyMongo client.

    The database is `database_name`, else the one in the URL, else `genkit`.
    """

    def __init__(
        self,
        url_or_client: str | MongoClient[Any],
        *,
        database_name: str | None = None,
        collection_name: str = "genkit_sessions",
        **options: Unpack[StoreOptions],
    ) -> None:
        if isinstance(url_or_client, str | MongoClient):
            driver = MongoDriver
        elif is_stand_in(url_or_client):
            driver = MongomockDriver
        else:
            raise wrong_target(url_or_client, "a synchronous pymongo.MongoClient")
        timeout = Settings.of(options).timeout
        super().__init__(driver(url_or_client, database_name, collection_name, timeout), **options)
