"""What the drivers for database servers share."""

import re
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import TypeVar
from urllib.parse import SplitResult, quote, unquote, urlsplit

from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
    UnavailableError,
)
from sessionstore.engine.driver import Driver, Expect, Key, Op, Put, Stamp

T = TypeVar("T")

PAGE = 1000
"""How many keys a request lists."""

_KEY_PART = re.compile(r"[a-z0-9][a-z0-9.]*")
_ODD_ESCAPE = re.compile(r"\\\\|\\(u0000|u[dD][89a-fA-F])")
_PASSWORD = re.compile(r"://[^:/]*:([^/]+)@|(?i:password)\s*=\s*(?:'([^']+)'|([^&\s]+))")


class ServerDriver(Driver):
    """Keeps the SDK's errors in, and cuts long writes into requests. Stamps are versions."""

    sdk_errors: tuple[type[Exception], ...]
    request_ops = 64
    request_bytes = 4 << 20

    def __init__(self, target: object) -> None:
        self._passwords = _passwords(target) if isinstance(target, str) else []

    @abstractmethod
    def _apply(self, ops: Sequence[Op]) -> bool:
        """Write what fits in one request, and say whether every condition held."""

    @abstractmethod
    def _translate(self, error: Exception, text: str, sent: bool) -> SessionStoreError:
        """Classify an SDK error. `text` is safe to show; `sent`: a write may have left."""

    def write(self, ops: Sequence[Op]) -> list[Stamp] | None:
        for number, batch in enumerate(self._batches(ops)):
            if not self._call(self._apply, batch, sent=True, landed=number > 0):
                return None
        return [op.version if isinstance(op, Put) else None for op in ops]

    def _batches(self, ops: Sequence[Op]) -> list[list[Op]]:
        batches = self._split(ops)
        if len(batches) < 2 or not self.atomic:
            return batches
        # The leading objects go ahead, so that no cut falls between the conditional operations.
        objects = list(takewhile(_is_object, ops))
        return self._split(objects) + self._split(ops[len(objects) :])

    def _split(self, ops: Sequence[Op]) -> list[list[Op]]:
        batches: list[list[Op]] = []
        room = -1
        for op in ops:
            size = len(op.data) if isinstance(op, Put) else 0
            if size > room or len(batches[-1]) == self.request_ops:
                batches.append([])
                room = max(self.request_bytes, size)
            batches[-1].append(op)
            room -= size
        return batches

    def _call(
        self, action: Callable[..., T], *args: object, sent: bool = False, landed: bool = False
    ) -> T:
        """Run `action`, raising only our errors. `landed`: part of the write is already in."""
        try:
            return action(*args)
        except SessionStoreError as error:
            failure = error
        except self.sdk_errors as error:
            text = " ".join(str(error).split())
            for password in self._passwords:
                text = text.replace(password, "***")
            failure = self._translate(error, text or type(error).__name__, sent)
        if landed and isinstance(failure, UnavailableError):
            failure = UnavailableError(failure.message, may_have_landed=True)
        # Raised out here, so that the SDK's error is not even its `__context__`.
        raise failure


def is_ours(key: Key) -> bool:
    """Whether a key that a listing found can be one of the engine's."""
    return all(map(_KEY_PART.fullmatch, key))


def portable(doc: str | None) -> bytes | None:
    """Databases refuse NUL and lone surrogates in JSON, so show such escapes as plain text."""
    if doc is None:
        return None
    return _ODD_ESCAPE.sub(lambda match: rf"\\{match[1] or ''}", doc).encode()


def paged(fetch: Callable[[Key], list[Key]], first: Key) -> Iterator[Key]:
    """List our keys from `first` on, given a function for the `PAGE` keys from any key on."""
    while len(page := fetch(first)) == PAGE:
        first = page.pop()
        yield from filter(is_ours, page)
    yield from filter(is_ours, page)


def parsed(parse: Callable[[], T], errors: tuple[type[Exception], ...], form: str) -> T:
    """Run a URL parser. Its complaint is dropped, since it may quote a piece of the password."""
    try:
        return parse()
    except errors:
        pass
    raise InvalidArgumentError(
        f"the URL is malformed or has an unknown parameter: expected {form}, "
        "with any special characters in the password percent-encoded"
    )


def split_url(url: str) -> SplitResult:
    """Split a URL, unless a stray delimiter would make part of its password the host."""
    if re.match(r"[^/]*//[^/?#]+[/?#][^=]*@", url):
        raise ValueError
    return urlsplit(url)


def wrong_target(target: object, wanted: str) -> InvalidArgumentError:
    """The error for a first argument of the wrong type."""
    kind = type(target)
    return InvalidArgumentError(
        f"expected a URL or {wanted}, not {kind.__module__}.{kind.__name__}"
    )


def check_name(option: str, name: object, limit: int, forbidden: str = "") -> str:
    """Refuse a name that the server would reject, or silently shorten."""
    if not isinstance(name, str) or not name.isprintable() or not 0 < len(name.encode()) <= limit:
        raise InvalidArgumentError(f"{option} must be printable text of 1 to {limit} bytes")
    for character in forbidden:
        if character in name:
            raise InvalidArgumentError(f"{option} may not contain {character!r}")
    return name


def missing_table(table: str) -> FailedPreconditionError:
    """The error for a table that has not been created."""
    return FailedPreconditionError(
        f"table {table} does not exist: pass create_if_not_exists=True, or run `sessionstore init`"
    )


def foreign_table(table: str, detail: str) -> FailedPreconditionError:
    """The error for a table that something else made."""
    return FailedPreconditionError(
        f"table {table} has another shape than sessionstore's ({detail}): choose another table_name"
    )


def _is_object(op: Op) -> bool:
    return op.expect is Expect.ANYTHING and isinstance(op, Put)


def _passwords(url: str) -> list[str]:
    written = {part for match in _PASSWORD.findall(url) for part in match if part}
    plain = set(map(unquote, written))
    return sorted(written | plain | set(map(quote, plain)), key=len, reverse=True)
