"""The JSON in the files: snapshots in Genkit's shape, and each session's pointer."""

import json
import re
import zlib
from datetime import datetime
from typing import Any, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from sessionstore.contract.errors import (
    CorruptDataError,
    FailedPreconditionError,
    InvalidArgumentError,
)
from sessionstore.contract.models import JsonObject, SessionState, SnapshotInfo, SnapshotStatus
from sessionstore.contract.values import check_format, check_json
from sessionstore.core.intake import check_state
from sessionstore.core.shapes import build, new_state, to_document

FORMAT_VERSION = 1
_INFO_NAMES = {name: str(field.alias) for name, field in SnapshotInfo.model_fields.items()}
_TIMES = ("created_at", "updated_at", "heartbeat_at")
_SPLIT_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


class FileNode(NamedTuple):
    """A snapshot as its session's pointer lists it."""

    id: str
    parent: str | None
    created: str
    status: str
    listing: JsonObject
    """Its `info`, and the `checksum` of its file."""

    @classmethod
    def of(cls, listing: JsonObject) -> "FileNode":
        info = listing["info"]
        return cls(
            info["snapshotId"], info.get("parentId"), info["createdAt"], info["status"], listing
        )


class Pointer(NamedTuple):
    """A session's pointer file. Without data, there is none."""

    data: bytes | None = None
    session_id: str = ""
    latest: str = ""
    expires: float | None = None
    nodes: tuple[FileNode, ...] = ()


def render(document: JsonObject) -> bytes:
    """Write JSON for people to read."""
    try:
        return to_json(document, indent=2) + b"\n"
    except PydanticSerializationError:  # UTF-8 has no lone surrogates, but JSON can escape them.
        text = json.dumps(document, indent=2, ensure_ascii=False)
    if _SPLIT_PAIR.search(text):
        raise InvalidArgumentError(
            "a string holds both halves of a surrogate pair, which JSON would join into one"
        )
    return text.encode("utf-8", "backslashreplace") + b"\n"


def parse(data: bytes, path: str) -> JsonObject:
    """Read a file's JSON object."""
    try:
        document = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise CorruptDataError(f"{path!r} is not JSON: {error}") from None
    if not isinstance(document, dict):
        raise CorruptDataError(f"{path!r} is not a JSON object")
    return document


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def _verify(document: JsonObject, expected: object, path: str) -> None:
    """Check the content, not its spelling: an editor may add a BOM or change line ends."""
    if checksum(render(document)) != expected:
        raise CorruptDataError(f"{path!r} fails its checksum: it is damaged, or was edited")


def read_snapshot(data: bytes, node: FileNode, path: str) -> JsonObject:
    """Parse a snapshot's file, if it is the one that the pointer lists."""
    document = parse(data, path)
    if checksum(data) != node.listing["checksum"]:
        _verify(document, node.listing["checksum"], path)
    return document


def another_store(path: str) -> FailedPreconditionError:
    """The error for what Genkit's own file store wrote."""
    return FailedPreconditionError(
        f"{path!r} was written by another store: bring the folder into a new one with "
        "`sessionstore import`"
    )


def read_pointer(data: bytes, path: str) -> Pointer:
    """Parse a pointer file."""
    document = parse(data, path)
    if "currentSnapshotId" in document and not document.keys() & {"format", "checksum"}:
        raise another_store(path)
    _verify(document, document.pop("checksum", None), path)
    check_format(document["format"], FORMAT_VERSION)
    nodes = tuple(map(FileNode.of, document["snapshots"]))
    return Pointer(
        data, document["sessionId"], document["currentSnapshotId"], document["expiresAt"], nodes
    )


def write_pointer(pointer: Pointer) -> bytes:
    """Make a pointer file."""
    document = {
        "currentSnapshotId": pointer.latest,
        "sessionId": pointer.session_id,
        "format": FORMAT_VERSION,
        "expiresAt": pointer.expires,
        "snapshots": [node.listing for node in pointer.nodes],
    }
    return render(document | {"checksum": checksum(render(document))})


def info_document(info: SnapshotInfo) -> JsonObject:
    """A snapshot's fields but `state`, leaving out those that are not set."""
    times = {_INFO_NAMES[name]: at.isoformat() for name in _TIMES if (at := getattr(info, name))}
    document = to_document(info) | times
    check_json(document, "snapshot")
    return document


def info_of(document: JsonObject) -> SnapshotInfo:
    """The reverse of `info_document`. It takes the document's objects over."""
    fields = {name: document.pop(alias, None) for name, alias in _INFO_NAMES.items()}
    for name in _TIMES:
        fields[name] = fields[name] and datetime.fromisoformat(fields[name])
    fields["status"] = SnapshotStatus(fields["status"])
    return build(SnapshotInfo, fields, document)


def state_document(state: SessionState[Any] | None, size_limit: int) -> JsonObject | None:
    """A state as JSON, checked."""
    if state is None:
        return None
    check_state(state, size_limit)
    return to_document(state)


def state_of(document: JsonObject) -> SessionState[Any]:
    """The reverse of `state_document`. It takes the document's objects over."""
    take = document.pop
    return new_state(
        take("sessionId", None), take("messages"), take("custom", None), take("artifacts"), document
    )
