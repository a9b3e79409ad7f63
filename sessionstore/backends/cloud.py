"""What the DynamoDB, Firestore and Cosmos DB drivers share."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    UnavailableError,
)
from sessionstore.core.retry import Patience
from sessionstore.engine.driver import Expect, Key, Op, Put, Stamp

T = TypeVar("T")

NAMESPACE = "sessionstore:"
"""Begins every stored key, so that other programs' records in the same table are never met."""

_RECORD_OVERHEAD = 1024


class Url(NamedTuple):
    """A store's URL in parts, unescaped. Host names keep their case, and `+` is not a space."""

    host: str
    path: list[str]
    params: dict[str, str]

    @classmethod
    def parse(cls, url: str, form: str, params: Collection[str]) -> "Url":
        """Split a URL shaped like `form`. Errors repeat none of it, since it may hold a key."""
        parts, model = _split(url), urlsplit(form)
        if not parts or parts.scheme != model.scheme or "@" in parts.netloc:
            raise InvalidArgumentError(f"the URL must look like {form}")
        path = [unquote(segment) for segment in parts.path.split("/") if segment]
        pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
        given = {name: unquote(value) for name, _, value in pairs}
        if len(path) > model.path.count("/") or not given.keys() <= set(params):
            raise InvalidArgumentError(
                f"the URL must look like {form}, with no parameters but {', '.join(params)}"
            )
        return cls(parts.netloc, path, {name: value for name, value in given.items() if value})


def _split(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url.strip(), allow_fragments=False)
        _ = parts.port  # Raises if it is not a number.
    except ValueError:
        return None
    return parts


def choose_name(option: str, argument: str | None, in_url: Sequence[str], default: str) -> str:
    """Settle a name that may come as an argument, in the URL (none or one), or both."""
    names = {name for name in in_url if name} | ({argument} if argument is not None else set())
    if len(names) > 1:
        raise InvalidArgumentError(f"{option} differs from the name in the URL: give only one")
    name = names.pop() if names else default
    if not isinstance(name, str) or not name or any(mark in name for mark in "/\\?#"):
        raise InvalidArgumentError(f"{option} must be a non-empty string without / \\ ? or #")
    return name


class MissingSchemaError(FailedPreconditionError):
    """A table or container has not been created."""


class ThrottledError(UnavailableError):
    """The service declined a request because it is busy."""


def missing(what: str) -> MissingSchemaError:
    """Say that `what` does not exist, and how to create it."""
    return MissingSchemaError(
        f"{what} does not exist: pass create_if_not_exists=True, or run `sessionstore init`"
    )


class Lazy(Generic[T]):
    """A value made at first use, so that constructors do no I/O."""

    def __init__(self, make: Callable[[], T], timeout: float) -> None:
        self._make = make
        self._timeout = timeout
        self._lock = threading.Lock()
        self.made: T | None = None

    def __call__(self) -> T:
        if self.made is not None:
            return self.made
        # Bounded, or in an outage each thread would wait out the timeouts of all before it.
        if not self._lock.acquire(timeout=self._timeout):
            raise UnavailableError("timed out while connecting")
        try:
            if self.made is None:
                self.made = self._make()
            return self.made
        finally:
            self._lock.release()


def _record_size(op: Op) -> int:
    """An upper bound on the bytes that an operation adds to a request, before any base64."""
    return _RECORD_OVERHEAD + (len(op.data) + len(op.doc or "") if isinstance(op, Put) else 0)


def batches(ops: Iterable[Op], most: int, most_bytes: int) -> Iterator[list[Op]]:
    """Cut operations into runs that each fit one request."""
    batch: list[Op] = []
    size = 0
    for op in ops:
        if batch and (len(batch) == most or size + _record_size(op) > most_bytes):
            yield batch
            batch, size = [], 0
        batch.append(op)
        size += _record_size(op)
    if batch:
        yield batch


def chunks(keys: Sequence[Key], most: int) -> Iterator[Sequence[Key]]:
    """Cut keys into runs of at most `most`."""
    return (keys[start : start + most] for start in range(0, len(keys), most))


def is_conditional(op: Op) -> bool:
    """Whether an operation can fail its condition."""
    return op.expect is not Expect.ANYTHING


def unthrottled(call: Callable[[], T], timeout: float) -> T:
    """Repeat one request while it is throttled.

    Left to the engine, a long read or write would start again from the top, and might never end.
    """
    patience = Patience(timeout)
    while True:
        try:
            return call()
        except ThrottledError as error:
            if error.may_have_landed or not patience.wait():
                raise


def write_in_order(
    requests: Iterable[T], send: Callable[[T], list[Stamp] | None]
) -> list[Stamp] | None:
    """Implement `Driver.write` as a series of requests, stopping at a failed condition."""
    stamps: list[Stamp] = []
    for request in requests:
        try:
            applied = send(request)
        except UnavailableError as error:
            if stamps and not error.may_have_landed:  # The earlier requests did land.
                raise UnavailableError(error.message, may_have_landed=True) from None
            raise
        if applied is None:
            return None
        stamps += applied
    return stamps
