"""One session in files: its pointer, and the change to it in the making."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from sessionstore.backends.file import documents
from sessionstore.backends.file.documents import FileNode, Pointer
from sessionstore.backends.file.folder import Folder, file_name
from sessionstore.contract.errors import CorruptDataError
from sessionstore.contract.models import JsonObject, SessionState, SnapshotInfo
from sessionstore.contract.values import check_json, check_size
from sessionstore.core.intake import check_list
from sessionstore.core.retry import RetryError
from sessionstore.core.storage import UNSET, Session, Unset

POINTERS = ".pointers"
# Witnesses: a second file for each session and snapshot, so that loss does not look like absence.
SESSIONS, SNAPSHOTS = ".sessions", ".snapshots"


def json_file(name: str) -> str:
    """The file of a snapshot id or, within `POINTERS`, of a session id."""
    return f"{file_name(name)}.json"


def witness(directory: str, file: str) -> str:
    """The witness of such a file."""
    return f"{directory}/{file.removesuffix('.json')}"


class FileSession(Session[FileNode]):
    """Reads the files that `pointer` lists, and gathers those to write and to remove."""

    def __init__(
        self, folder: Folder, tenant: str, session_id: str, pointer: Pointer, size_limit: int
    ) -> None:
        self.folder = folder
        self.tenant = tenant
        self.id = session_id
        self.pointer = pointer
        self.expires = pointer.expires
        self._size_limit = size_limit
        self._nodes = {node.id: node for node in pointer.nodes}
        self.latest = self._nodes.get(pointer.latest)
        self.created: str | None = None
        self.files: dict[str, bytes] = {}
        self.removals: list[str] = []

    def require_unchanged(self) -> None:
        """With the lock: give up this attempt if the pointer has been replaced."""
        if self.folder.read(f"{POINTERS}/{json_file(self.id)}") != self.pointer.data:
            raise RetryError

    def find(self, snapshot_id: str) -> FileNode | None:
        return self._nodes.get(snapshot_id)

    def nodes(self) -> Sequence[FileNode]:
        return list(self._nodes.values())

    def info(self, node: FileNode) -> SnapshotInfo:
        return documents.info_of(copy.deepcopy(node.listing["info"]))

    def document(self, node: FileNode) -> JsonObject:
        """Read a snapshot's file."""
        try:
            return self._document(node)
        except CorruptDataError:  # Or a writer replaced it just now.
            with self.folder.locked():
                self.require_unchanged()
                return self._document(node)

    def _document(self, node: FileNode) -> JsonObject:
        name = json_file(node.id)
        if (data := self.folder.read(name)) is None:
            raise CorruptDataError(f"{name!r} is missing")
        return documents.read_snapshot(data, node, name)

    def state(self, node: FileNode, last: int | None = None) -> SessionState[Any] | None:
        if (found := self.document(node).get("state")) is None:
            return None
        state = documents.state_of(found)
        if last is not None:
            del state.messages[: max(len(state.messages) - last, 0)]
        return state

    def messages(self, node: FileNode, last: int | None) -> list[JsonObject]:
        state = self.state(node, last)
        return state.messages if state else []

    def add(self, info: SnapshotInfo, state: SessionState[Any] | None) -> FileNode:
        self.created = info.snapshot_id
        return self._put(info, documents.state_document(state, self._size_limit))

    def extend(
        self,
        info: SnapshotInfo,
        base: FileNode | None,
        messages: list[JsonObject],
        update_custom: Callable[[Any], Any] | None,
    ) -> FileNode:
        check_list(messages, "messages", self._size_limit)
        state = self.document(base).get("state") if base else None
        state = state or {"sessionId": self.id, "messages": [], "artifacts": []}
        state["messages"] += messages
        if update_custom is not None:
            state["custom"] = update_custom(state.get("custom"))
            check_size(check_json(state["custom"], "state.custom"), self._size_limit)
        self.created = info.snapshot_id
        return self._put(info, state)

    def replace(
        self, node: FileNode, info: SnapshotInfo, state: SessionState[Any] | Unset | None
    ) -> FileNode:
        if state is UNSET:
            return self._put(info, self.document(node).get("state"))
        return self._put(info, documents.state_document(state, self._size_limit))

    def _put(self, info: SnapshotInfo, state: JsonObject | None) -> FileNode:
        head = documents.info_document(info)
        data = documents.render(head if state is None else head | {"state": state})
        check_size(len(data), self._size_limit)
        node = FileNode.of({"info": copy.deepcopy(head), "checksum": documents.checksum(data)})
        self._nodes[node.id] = node
        self.files[json_file(node.id)] = data
        self.changed = True
        return node

    def remove(self, nodes: Sequence[FileNode], *, scrub: bool = False) -> None:
        for node in nodes:
            del self._nodes[node.id]
            self.removals.append(json_file(node.id))
        self.changed = True
