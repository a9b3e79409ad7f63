"""Finding out whose a file or folder is without its pointer, which may be lost or damaged."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sessionstore.backends.file import documents
from sessionstore.backends.file.folder import HASHED, Folder, file_name
from sessionstore.backends.file.session import POINTERS, SESSIONS, SNAPSHOTS, witness
from sessionstore.contract.errors import CorruptDataError

TENANT = ".tenant"
_HASHED_NAME = re.compile(re.escape(HASHED) + "[0-9a-f]{64}")


def json_files(folder: Folder, directory: str = "") -> list[str]:
    """The snapshots' files, or those of a subfolder."""
    return [name for name in folder.names(directory) if name.endswith(".json") and name[0] != "."]


def named(folder: Folder, name: str, field: str) -> str | None:
    """The id that a file holds in a field, or None if there is no such file."""
    if (data := folder.read(name)) is None:
        return None
    if not isinstance(value := documents.parse(data, name).get(field), str):
        raise CorruptDataError(f"{name!r} has no {field}")
    return value


def salvaged(folder: Folder, name: str, field: str = "sessionId") -> str | None:
    """Like `named`, with None for a damaged file too."""
    with suppress(CorruptDataError):
        return named(folder, name, field)
    return None


def prefixes_in(directory: Path, timeout: float) -> Iterator[str]:
    """The tenants that have a folder. With none, what Genkit wrote must not look like nothing."""
    top = Folder(directory, timeout)
    names = top.names()
    folders = [Folder(directory / n, timeout) for n in names if os.path.isdir(directory / n)]
    prefixes = list(filter(None, map(_prefix_of, folders)))
    files = (name for name in json_files(top) if os.path.isfile(directory / name))
    if not prefixes and (
        any(json_files(folder, POINTERS) for folder in folders)
        or any(salvaged(top, name, "snapshotId") for name in files)
    ):
        raise documents.another_store(str(directory))
    return iter(prefixes)


def _prefix_of(folder: Folder) -> str | None:
    """Whose folder this is: by its name or, if that is a hash, by any file that still says."""
    name = folder.path.name
    if file_name(name) == name:
        return name
    if not _HASHED_NAME.fullmatch(name):
        return None
    for file in (TENANT, *(f"{SESSIONS}/{each}" for each in folder.names(SESSIONS))):
        if (prefix := salvaged(folder, file, "prefix")) and file_name(prefix) == name:
            return prefix
    if json_files(folder, POINTERS):
        raise CorruptDataError(f"no file in the folder {name!r} says any more whose it is")
    return None


def snapshots_of(folder: Folder, session_id: str) -> Iterator[str]:
    """The files of a session's snapshots, lost ones too: by their witnesses, else by themselves."""
    for file in {*json_files(folder), *(f"{name}.json" for name in folder.names(SNAPSHOTS))}:
        if (salvaged(folder, witness(SNAPSHOTS, file)) or salvaged(folder, file)) == session_id:
            yield file
