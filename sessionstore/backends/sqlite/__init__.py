"""A store in one SQLite file."""

import os
from typing import Unpack

from sessionstore.backends.paths import local_path
from sessionstore.backends.sqlite.driver import SqliteDriver
from sessionstore.core.options import StoreOptions
from sessionstore.engine.store import EngineStore


class SqliteSessionStore(EngineStore):
    """Keeps sessions in a SQLite file, which several processes on one machine can share."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        table_name: str = "genkit_sessions",
        **options: Unpack[StoreOptions],
    ) -> None:
        may_create = options.get("create_if_not_exists") is not False
        super().__init__(
            SqliteDriver(local_path(path, "sqlite"), table_name, may_create), **options
        )
