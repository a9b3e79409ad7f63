"""A store of readable JSON files."""

import os
from typing import Unpack

from sessionstore.backends.file.storage import FileStorage
from sessionstore.backends.paths import local_path
from sessionstore.core.options import Settings, StoreOptions
from sessionstore.core.store import BaseStore


class FileSessionStore(BaseStore):
    """Keeps each snapshot whole in a JSON file. Several processes can share the directory."""

    def __init__(self, directory: str | os.PathLike[str], **options: Unpack[StoreOptions]) -> None:
        settings = Settings.of(options)
        super().__init__(FileStorage(local_path(directory, "file"), settings), settings)
