"""The base of the PostgreSQL, MySQL, Redis and MongoDB drivers."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TypeVar

from sessionstore.backends.remote.redaction import Redactor
from sessionstore.backends.remote.sending import split, write_in_order
from sessionstore.contract.errors import SessionStoreError
from sessionstore.engine.driver import Driver, Op, Put, Stamp, is_conditional

T = TypeVar("T")


class ServerDriver(Driver):
    """Keeps the SDK's errors in, and cuts long writes into requests. Stamps are versions."""

    sdk_errors: tuple[type[Exception], ...]
    request_ops = 64
    request_bytes = 4 << 20

    def __init__(self, target: object) -> None:
        self._redactor = Redactor(target)

    @abstractmethod
    def _apply(self, ops: Sequence[Op]) -> bool:
        """Write what fits in one request, and say whether every condition held."""

    @abstractmethod
    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        """Classify an SDK error. `text` is safe to show; `sent`: a write may have left."""

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        return write_in_order(self._requests(ops), self._write)

    def _write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        if not self._call(self._apply, ops, sent=True):
            return None
        return [op.version if isinstance(op, Put) else None for op in ops]

    def _requests(self, ops: Sequence[Op]) -> list[list[Op]]:
        requests = self._split(ops)
        if len(requests) < 2 or not self.atomic:
            return requests
        # The leading objects go ahead, so that no cut falls between the conditional operations.
        objects = list(takewhile(lambda op: isinstance(op, Put) and not is_conditional(op), ops))
        return self._split(objects) + self._split(ops[len(objects) :])

    def _split(self, ops: Sequence[Op]) -> list[list[Op]]:
        return list(split(ops, self.request_ops, self.request_bytes))

    def _call(self, action: Callable[..., T], *args: object, sent: bool = False) -> T:
        """Run `action`, raising only our errors."""
        try:
            return action(*args)
        except self.sdk_errors as error:
            failure = self._translate(error, self._redactor.describe(error), sent)
        # Raised out here, so that the SDK's error is not even its `__context__`.
        raise failure
