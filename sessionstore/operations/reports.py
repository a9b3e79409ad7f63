"""What a long operation says of itself, while it runs and when it ends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Problem(NamedTuple):
    """Something wrong with one session. `tenant` is None for the store's own."""

    tenant: str | None
    session_id: str
    message: str


@dataclass
class Report:
    """Counts and problems, for one session or for a whole run."""

    sessions: int = 0
    """Sessions gone through, or for removing and pruning those that were changed."""
    snapshots: int = 0
    """Snapshots that the operation wrote, checked, aborted, pruned or removed."""
    unchanged: int = 0
    """Snapshots that the target already held."""
    read: int = 0
    """In a step of an import, lines or files taken in before anything is written."""
    problems: list[Problem] = field(default_factory=list)
    tenants: set[str] = field(default_factory=set)
    """Those that a copy or an import of all tenants went through."""
    subject: tuple[str | None, str] | None = None
    """In a step that aborts, removes or prunes something, its tenant and session."""

    def add(self, other: "Report") -> None:
        """Count another report in this one."""
        self.sessions += other.sessions
        self.snapshots += other.snapshots
        self.unchanged += other.unchanged
        self.read += other.read
        self.problems += other.problems
        self.tenants |= other.tenants


Progress: TypeAlias = Callable[[Report], None]
"""Called in the caller's thread with each step's own report. What it raises stops the run."""
