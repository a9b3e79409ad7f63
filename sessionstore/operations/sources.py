"""Where imported snapshots come from: JSON Lines, or a folder of Genkit's."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from sessionstore.contract.errors import InvalidArgumentError, SessionStoreError
from sessionstore.operations.strict_json import decode_json


class Item(NamedTuple):
    """A snapshot's JSON, where it was found, and what that place says of it."""

    where: str
    data: bytes
    tenant: str | None = None
    latest: Container[str] = ()
    """Ids that pointers beside it name."""


def read_items(source: str | os.PathLike[str] | BinaryIO) -> Iterator[Item]:
    """Give the items of a stream, a file or a folder."""
    if not isinstance(source, str | os.PathLike):
        yield from _lines(source)
    elif (path := Path(source)).is_dir():
        items = _folder(path, path)
        if (first := next(items, None)) is None:
            raise InvalidArgumentError(f"there are no snapshot files (*.json) in {path}")
        yield first
        yield from items
    else:
        with path.open("rb") as stream:
            yield from _lines(stream)


def _lines(stream: BinaryIO) -> Iterator[Item]:
    for number, line in enumerate(stream, 1):
        if line.removeprefix(b"\xef\xbb\xbf").strip():
            yield Item(f"line {number}", line)


def _folder(root: Path, folder: Path) -> Iterator[Item]:
    """Genkit for Python writes `<id>.json`. For JavaScript, it puts them in a folder a tenant.

    A tenant's name may have slashes, and its `.pointers` name each session's latest.
    """
    tenant = None if folder == root else _tenant(root, folder)
    latest = set(_pointed_at(folder))
    with os.scandir(folder) as entries:
        for entry in entries:
            path = Path(entry.path)
            if entry.name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _folder(root, path)
            elif entry.name.endswith(".json") and entry.is_file():
                where = str(path.relative_to(root))
                yield Item(where, path.read_bytes(), tenant, latest)


def _tenant(root: Path, folder: Path) -> str:
    # Our own file store has the same layout, but hashes some names, and keeps the real one here.
    if (note := folder / ".tenant").is_file():
        match decode_json(note.read_bytes()):
            case {"prefix": str(prefix)}:
                return prefix
    return folder.relative_to(root).as_posix()


def _pointed_at(folder: Path) -> Iterator[str]:
    for path in folder.glob(".pointers/*.json"):
        # To Genkit a pointer is a shortcut: without a readable one, the newest leaf is the latest.
        with suppress(SessionStoreError):
            match decode_json(path.read_bytes()):
                case {"currentSnapshotId": str(snapshot_id)}:
                    yield snapshot_id
