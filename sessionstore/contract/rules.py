"""The save rules, as pure functions of a session's snapshots."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Protocol, TypeVar

from sessionstore.contract.errors import FailedPreconditionError
from sessionstore.contract.models import SnapshotInfo, SnapshotStatus
from sessionstore.contract.values import shown

_UNFINISHED = {status for status in SnapshotStatus if not status.is_terminal}
_TICK = timedelta(microseconds=1)


class Node(Protocol):
    """As much of a stored snapshot as the rules need."""

    @property
    def id(self) -> str: ...
    @property
    def parent(self) -> str | None: ...
    @property
    def created(self) -> str: ...
    @property
    def status(self) -> str: ...


N = TypeVar("N", bound=Node)


def instant(node: Node) -> datetime:
    """When a snapshot was created."""
    return datetime.fromisoformat(node.created)


def creation_time(latest: Node | None) -> datetime:
    """Now or, if the clock is behind the session's latest snapshot, just after that."""
    now = datetime.now(UTC)
    if latest is None or now > (before := instant(latest)):
        return now
    try:
        return before + _TICK
    except OverflowError:
        raise FailedPreconditionError(
            f"no time is later than the created_at of snapshot {shown(latest.id)}"
        ) from None


def settle_rewrite(current: SnapshotInfo, proposed: SnapshotInfo) -> None:
    """Fill in what a rewrite inherits, and refuse what it may not change."""
    for field in ("session_id", "parent_id", "created_at"):
        before, after = getattr(current, field), getattr(proposed, field)
        # Times in a repeated daylight-saving hour never compare equal, but they do subtract.
        if after and (after - before if field == "created_at" else after != before):
            raise FailedPreconditionError(
                f"a rewrite may not change the {field} of snapshot {shown(current.snapshot_id)}"
            )
        vars(proposed)[field] = before
    if current.status not in _UNFINISHED and proposed.status != current.status:
        raise FailedPreconditionError(
            f"snapshot {shown(current.snapshot_id)} is {current.status}, "
            f"which is final: it cannot become {proposed.status}"
        )


def lineage(node: N | None, find: Callable[[str], N | None]) -> Iterator[N]:
    """A snapshot, then its ancestors for as long as they exist."""
    while node is not None:
        yield node
        node = find(node.parent) if node.parent else None


def resume_point(latest: N | None, find: Callable[[str], N | None]) -> N | None:
    """The snapshot that the next turn builds on: the latest's nearest completed ancestor."""
    for node in lineage(latest, find):
        if node.status == SnapshotStatus.COMPLETED:
            return node
    return None


def leaves(nodes: Sequence[N]) -> list[N]:
    """The snapshots that have no child."""
    parents = {node.parent for node in nodes}
    return [node for node in nodes if node.id not in parents]


def supersedes(leaf: Node, latest: Node | None) -> bool:
    """Whether a new leaf becomes its session's latest."""
    return latest is None or leaf.parent == latest.id or instant(leaf) > instant(latest)


def prunable(nodes: Sequence[N], latest: N, tips: Iterable[N], keep: int) -> list[N]:
    """The ancestors to remove so that the latest's chain, and each tip's, holds its newest `keep`.

    Removal goes oldest first, and passes over whatever would turn its parent into a leaf.
    """
    present = {node.id: node for node in nodes}
    children = Counter(node.parent for node in nodes)
    ends = (latest, *tips)
    kept = {node.id for end in ends for node in islice(lineage(end, present.get), keep)}
    for node in lineage(latest, present.get):
        kept.add(node.id)
        if node.status == SnapshotStatus.COMPLETED:
            break
    doomed = []
    for end in ends:
        for node in reversed(list(lineage(end, present.get))):
            only_child = node.parent in present and children[node.parent] == 1
            if node.id not in kept and node.status not in _UNFINISHED and not only_child:
                doomed.append(present.pop(node.id))
                children[node.parent] -= 1
    return doomed
