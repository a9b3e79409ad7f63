"""The shape of one session: which snapshot follows which, and which is the latest."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import SnapshotInfo
from sessionstore.contract.values import check_id
from sessionstore.core.cursor import Cursor
from sessionstore.core.store import BaseStore

_NEVER = datetime.min.replace(tzinfo=UTC)


class TreeRow(NamedTuple):
    """A snapshot's place in a drawing of its session."""

    info: SnapshotInfo
    depth: int
    """How many side branches lead here: at most log2 of the number of snapshots."""
    starts_branch: bool


class History:
    """A session's snapshots, without their states.

    `latest` is the given id if that is a leaf, and otherwise `newest_leaf`, which is Genkit's
    rule. Both are None for a session with no snapshots.
    """

    def __init__(self, infos: Iterable[SnapshotInfo], latest: str | None = None) -> None:
        by_age = sorted(infos, key=lambda info: (info.created_at or _NEVER, info.snapshot_id))
        self.infos = {str(info.snapshot_id): info for info in by_age}
        self._children: dict[str | None, list[str]] = defaultdict(list)
        for snapshot_id, info in self.infos.items():
            parent = info.parent_id if info.parent_id in self.infos else None
            self._children[parent].append(snapshot_id)
        self._parents_first = list(self._descend())
        if looped := self.infos.keys() - self._parents_first:
            raise InvalidArgumentError(f"the parents of snapshot {min(looped)!r} form a cycle")
        self.leaves = [each for each in self.infos if each not in self._children]
        self.newest_leaf = self.leaves[-1] if self.leaves else None
        self.latest = latest if latest in self.leaves else self.newest_leaf

    def in_order(self) -> list[str]:
        """Give the ids with parents before children, and the latest last."""
        return sorted(self._parents_first, key=lambda snapshot_id: snapshot_id == self.latest)

    def ancestors(self, snapshot_ids: Iterable[str | None]) -> set[str | None]:
        """Give these snapshots and all that lead to them."""
        found = set(snapshot_ids)
        for snapshot_id in reversed(self._parents_first):
            if snapshot_id in found:
                found.add(self.infos[snapshot_id].parent_id)
        return found

    def tree(self) -> Iterator[TreeRow]:
        """Give rows to draw. A snapshot's largest branch goes on below it, after the others."""
        size = dict.fromkeys(self.infos, 1)
        for snapshot_id in reversed(self._parents_first):
            size[snapshot_id] += sum(size[each] for each in self._children.get(snapshot_id, ()))
        stack = [(root, 0, False) for root in reversed(self._children[None])]
        while stack:
            snapshot_id, depth, starts_branch = stack.pop()
            yield TreeRow(self.infos[snapshot_id], depth, starts_branch)
            if children := self._children.get(snapshot_id, [])[::-1]:
                main = max(children, key=lambda child: (size[child], child == self.latest))
                stack.append((main, depth, False))
                stack += [(child, depth + 1, True) for child in children if child != main]

    def _descend(self) -> Iterator[str]:
        stack = self._children[None][::-1]
        while stack:
            yield (snapshot_id := stack.pop())
            stack += reversed(self._children.get(snapshot_id, ()))


def read_history(store: BaseStore, session_id: str) -> History:
    """Read a session's snapshots, without their states. An absent session has none."""
    cursor = Cursor(store, check_id(session_id, "session_id"))
    return History(cursor.infos, cursor.latest)
