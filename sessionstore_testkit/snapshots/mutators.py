"""The rules' mutators. Each says what it does, and can be sent to a second process."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from sessionstore import Mutator, SnapshotStatus
from sessionstore_testkit.harness.compare import show
from sessionstore_testkit.snapshots.data import Snapshot, show_fields, show_snapshot, state_of


@dataclass(frozen=True)
class Put:
    """Gives a copy of one snapshot, whatever is stored."""

    snapshot: Snapshot
    show_id: bool = False

    def __call__(self, current: Snapshot | None) -> Snapshot:
        return deepcopy(self.snapshot)

    def __str__(self) -> str:
        return f"lambda _: {show_snapshot(self.snapshot, '' if self.show_id else 'snapshot_id')}"


@dataclass(frozen=True)
class Edit:
    """Changes some fields of the stored snapshot, if there is one."""

    changes: dict[str, Any]

    def __call__(self, current: Snapshot | None) -> Snapshot | None:
        return current and current.model_copy(update=deepcopy(self.changes))

    def __str__(self) -> str:
        return f"<set {show_fields(self.changes)}>"


class EditInPlace(Edit):
    """The same, on its very argument."""

    def __call__(self, current: Snapshot | None) -> Snapshot | None:
        for name, value in deepcopy(self.changes).items() if current else ():
            setattr(current, name, value)
        return current

    def __str__(self) -> str:
        return f"<set {show_fields(self.changes)} on the argument, return it>"


@dataclass(frozen=True)
class Append:
    """Adds a token to the list in `custom`, starting from `first` if nothing is stored."""

    token: str
    first: Snapshot

    def __call__(self, current: Snapshot | None) -> Snapshot:
        base = current or self.first
        content = state_of(base).model_copy(update={"custom": [*tokens_of(current), self.token]})
        return base.model_copy(update={"state": content})

    def __str__(self) -> str:
        return f"<append {show(self.token)} to custom>"


@dataclass(frozen=True)
class Finish:
    """Ends an unfinished snapshot, and declines if it has ended."""

    status: SnapshotStatus

    def __call__(self, current: Snapshot | None) -> Snapshot | None:
        if current is None or current.status != SnapshotStatus.PENDING:
            return None
        return current.model_copy(update={"status": self.status})

    def __str__(self) -> str:
        return f"<if pending, set status={show(self.status)}>"


@dataclass(frozen=True)
class Described:
    """Any function as a mutator, with the words for it."""

    words: str
    function: Callable[[Any], Snapshot | None]

    def __call__(self, current: Snapshot | None) -> Snapshot | None:
        return self.function(current)

    def __str__(self) -> str:
        return f"<{self.words}>"


@dataclass(frozen=True)
class Spied:
    """A mutator that first lets the kit see, or wait on, what it was given."""

    mutator: Mutator
    spy: Callable[[Snapshot | None], object]

    def __call__(self, current: Snapshot | None) -> Snapshot | None:
        self.spy(current)
        return self.mutator(current)

    def __str__(self) -> str:
        return str(self.mutator)


DECLINE = Described("return None", lambda current: None)


def tokens_of(snapshot: Snapshot | None) -> list[str]:
    """What `Append` has added."""
    return list(state_of(snapshot).custom or [])


def deface(snapshot: Snapshot) -> None:
    """Edit a snapshot in place, at every depth."""
    if snapshot.state is not None:
        _deface([snapshot.state.custom, snapshot.state.messages, snapshot.state.artifacts])
        snapshot.state.custom = "defaced"
    _deface([snapshot.error, snapshot.model_extra, snapshot.state and snapshot.state.model_extra])
    snapshot.status, snapshot.finish_reason = SnapshotStatus.FAILED, "other"


def _deface(value: Any) -> None:
    if isinstance(value, dict):
        for key, item in list(value.items()):
            _deface(item)
            if isinstance(item, str) and key != "role":
                value[key] = "defaced"
    elif isinstance(value, list):
        for item in value:
            _deface(item)
        value.extend(value[:1])
