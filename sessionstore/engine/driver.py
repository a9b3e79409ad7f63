"""The driver protocol: all that a new backend has to implement."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

Stamp: TypeAlias = Any
"""Whatever lets a driver say "still as I saw it": the put's `version`, an ETag or a time."""


class Key(NamedTuple):
    """A record's address. Both parts match `[a-z0-9][a-z0-9.]*`.

    A partition has at most 64 characters and a name at most 240. Records that are read together
    mostly share a partition. There are about as many partitions as snapshots.
    """

    partition: str
    name: str


class Record(NamedTuple):
    """A record as read."""

    data: bytes
    stamp: Stamp


class Expect(Enum):
    """The conditions other than a stamp."""

    ABSENT = "absent"
    ANYTHING = "anything"


class Put(NamedTuple):
    """Store `data`, if the record is as `expect` says: an `Expect`, or a stamp."""

    key: Key
    data: bytes
    expect: Expect | Stamp
    version: int
    """Positive, below 2**53, and new for this key: usable as the stamp."""
    doc: str | None = None
    """A small JSON object, all printable ASCII, for people who browse the database. Never read."""
    notify: bool = False
    """Whether to signal this key's subscribers."""


class Delete(NamedTuple):
    """Remove a record: whatever is there (`Expect.ANYTHING`), or only if it has this stamp."""

    key: Key
    expect: Expect | Stamp = Expect.ANYTHING


Op: TypeAlias = Put | Delete


def is_conditional(op: Op) -> bool:
    """Whether an operation can fail its condition."""
    return op.expect is not Expect.ANYTHING


def is_stamped(op: Op) -> bool:
    """Whether an operation expects a particular stamp."""
    return not isinstance(op.expect, Expect)


class Driver(ABC):
    """Moves records to and from one backend, from any thread.

    A driver raises only this library's errors, with no password in them or in their chain.
    `UnavailableError` is for whatever may pass (a cut connection, a timeout, throttling, a
    deadlock), and the engine tries again. `FailedPreconditionError` is for what will not (a
    missing table, refused credentials).
    """

    shard_size: int = 1 << 20
    """The default, and the greatest, size of an object's record. Others stay under 64 KiB."""

    atomic: bool = False
    """Whether the conditional operations that one `write` applies all become visible at once.

    A write too large for one request may commit its leading unconditional puts first. If this
    is False, a session's first write takes one more request.
    """

    @abstractmethod
    def read(self, keys: Sequence[Key]) -> list[Record | None]:
        """Give each key's record, in order, reflecting every acknowledged write.

        There may be thousands of keys, all distinct. They need not be read at one instant.
        """

    @abstractmethod
    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        """Apply operations on distinct keys, durably and in order, and give a stamp for each.

        Only the stamps of conditional puts are used; the others may be None. Unconditional puts
        may go early, and in any order. There may be thousands, and hundreds of MB.

        At the first condition that fails, stop and return None. Later operations must not apply;
        earlier ones may stay or be rolled back. None promises that the failed operation did not
        land, so if it may have been sent twice, raise `UnavailableError(may_have_landed=True)`.
        Raise that too whenever a request left and no answer came.
        """

    @abstractmethod
    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        """Give the keys of one partition whose names begin with `start`.

        Any order will do, and so will a repeat. No key that exists throughout may be missed. The
        caller reads and writes between keys and may stop early: hold no connection between pages.
        """

    @abstractmethod
    def survey(self, start: str) -> Iterator[Key]:
        """Like `scan`, for all partitions that begin with `start`. Only maintenance uses it."""

    def subscribe(self, key: Key, wake: Callable[[], None]) -> Callable[[], None] | None:
        """Call `wake` after `notify` puts to `key`, and give a function that stops it.

        This is a hint that saves waiting for the next poll, so it may be lost or spurious. It must
        not block or raise. Wake once when listening begins or resumes. None means no signal.
        """
        return None

    def create_schema(self) -> None:  # noqa: B027
        """Create the table or its like, if missing. Safe when many processes do so at once."""

    def describe_schema(self) -> str:
        """Say what `create_schema` makes, as a script where there is one, without connecting."""
        return ""

    def after_fork(self) -> None:  # noqa: B027
        """In a forked child: forget the parent's connections and locks, without closing them."""

    def close(self) -> None:  # noqa: B027
        """Release what this driver opened, and never a client that it was given."""
