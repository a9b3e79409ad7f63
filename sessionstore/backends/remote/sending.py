"""Cutting a write into requests that fit, and sending them."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from sessionstore.backends.errors import ThrottledError
from sessionstore.contract.errors import UnavailableError
from sessionstore.core.retry import Patience
from sessionstore.engine.driver import Op, Put, Stamp

T = TypeVar("T")

_RECORD_OVERHEAD = 1024


def split(ops: Iterable[Op], most: int, most_bytes: int) -> Iterator[list[Op]]:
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


def _record_size(op: Op) -> int:
    """An upper bound on the bytes that an operation adds to a request, before any base64."""
    return _RECORD_OVERHEAD + (len(op.data) + len(op.doc or "") if isinstance(op, Put) else 0)
