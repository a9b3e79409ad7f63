"""A driver, with passing outages waited out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from sessionstore.contract.errors import UnavailableError
from sessionstore.core.batches import batches
from sessionstore.core.retry import Patience
from sessionstore.engine import keys
from sessionstore.engine.driver import Delete, Driver, Key, Op, Record, Stamp

T = TypeVar("T")


class Link:
    """Repeats the calls that are safe to repeat, for up to `timeout` seconds."""

    def __init__(self, driver: Driver, timeout: float) -> None:
        self.driver = driver
        self.timeout = timeout
        self.removed = 0

    def patiently(self, call: Callable[[], T]) -> T:
        """Make a call that does no harm if it happens twice."""
        patience = Patience(self.timeout)
        while True:
            try:
                return call()
            except UnavailableError as error:
                if not patience.wait():
                    raise UnavailableError(error.message) from None

    def read(self, wanted: Sequence[Key]) -> list[Record | None]:
        return self.patiently(lambda: self.driver.read(wanted)) if wanted else []

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        """Write, repeating only what surely did not land."""
        patience = Patience(self.timeout)
        while True:
            try:
                return self.driver.write(ops)
            except UnavailableError as error:
                if error.may_have_landed or not patience.wait():
                    raise

    def remove(self, deletes: Iterable[Delete]) -> None:
        """Delete garbage, passing over whatever has changed, and count it in `removed`."""
        for batch in batches(deletes):
            if self.patiently(partial(self.driver.write, batch)) is not None:
                self.removed += len(batch)
            elif len(batch) > 1:
                for one in batch:
                    self.remove([one])

    def scan(self, partition: str, start: str = "") -> Iterator[Key]:
        return self._listing(lambda: self.driver.scan(partition, start))

    def survey(self, start: str) -> Iterator[Key]:
        return self._listing(lambda: self.driver.survey(start))

    def _listing(self, begin: Callable[[], Iterator[Key]]) -> Iterator[Key]:
        """List our own keys, from the start again after an outage: repeats are allowed."""
        patience, furthest = Patience(self.timeout), 0
        while True:
            count = 0
            try:
                for key in begin():
                    count += 1
                    if keys.is_ours(key):
                        yield key
                return
            except UnavailableError:
                if count > furthest:
                    patience, furthest = Patience(self.timeout), count
                if not patience.wait():
                    raise
