"""A file that takes its place only when it is whole."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import BinaryIO, Self

from sessionstore.contract.errors import InvalidArgumentError

_SQLITE_HEADER = b"SQLite format 3\0"


def partial_path(path: str | os.PathLike[str]) -> Path:
    """Say where an incomplete export goes, when there is a file that it must not replace."""
    return Path(f"{Path(path).resolve()}.partial")


class OutputFile:
    """Writes beside the path, for the owner only. A pipe or a device is written to directly."""

    stream: BinaryIO

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._temporary: Path | None = None

    def __enter__(self) -> Self:
        path = self._path
        if path.exists() and not path.is_file():
            self.stream = path.open("wb")
            return self
        if path.exists():
            with path.open("rb") as old:
                if old.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                    raise InvalidArgumentError(f"{path} is a database: export to another file")
        folder = path.resolve().parent
        if not folder.is_dir():
            raise InvalidArgumentError(f"there is no folder {folder}")
        descriptor, name = tempfile.mkstemp(prefix=".export-", suffix=".tmp", dir=folder)
        self.stream, self._temporary = os.fdopen(descriptor, "wb"), Path(name)
        return self

    def commit(self, *, whole: bool) -> None:
        """Put the file in its place, or beside an older one if it is not whole."""
        self.stream.flush()
        if self._temporary is None:
            return
        os.fsync(self.stream.fileno())
        self.stream.close()
        place = self._path.resolve()
        if place.exists():
            shutil.copymode(place, self._temporary)
            place = place if whole else partial_path(place)
        self._temporary.replace(place)

    def __exit__(self, *exc_info: object) -> None:
        try:
            self.stream.close()
        finally:
            if self._temporary:
                self._temporary.unlink(missing_ok=True)
