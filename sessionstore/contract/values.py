"""What counts as an id and as JSON, and the stated limits on both."""

import math
from typing import Any

from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    LimitExceededError,
)

MAX_ID_BYTES = 16 * 1024
MAX_NESTING = 100
MAX_INTEGER_DIGITS = 4300  # Python's own limit on turning an integer into text.
_INTEGER_BOUND = 10**MAX_INTEGER_DIGITS


def utf8(text: str) -> bytes:
    """Encode any string, so that different strings give different bytes."""
    return text.encode("utf-8", "surrogatepass")


def shown(text: object) -> str:
    """Quote an id or key for a message: short, and with control characters escaped."""
    return repr(text[:80] + "…" if isinstance(text, str) and len(text) > 80 else text)


def check_id(value: object, name: str) -> str:
    """Give `value` back if it can be an id. The error never repeats it, as it may be a secret."""
    if not isinstance(value, str) or not value:
        found = "an empty one" if isinstance(value, str) else type(value).__name__
        raise InvalidArgumentError(f"{name} must be a non-empty string, not {found}")
    if len(value) * 4 > MAX_ID_BYTES and len(utf8(value[: MAX_ID_BYTES + 1])) > MAX_ID_BYTES:
        raise LimitExceededError(f"{name} is longer than the limit of {MAX_ID_BYTES} bytes")
    return value


def check_count(value: object, name: str, least: int = 0) -> None:
    """Refuse anything but a whole number of at least `least`."""
    if not isinstance(value, int) or isinstance(value, bool) or value < least:
        raise InvalidArgumentError(
            f"{name} must be a whole number, {least} or more, not {shown(value)}"
        )


def check_size(size: int, limit: int) -> None:
    """Refuse a snapshot that is too large."""
    if size > limit:
        raise LimitExceededError(
            f"the snapshot takes {size} bytes, past the limit of {limit} (max_snapshot_size)"
        )


def check_format(found: int, known: int) -> None:
    """Refuse data that a later release wrote."""
    if found > known:
        raise FailedPreconditionError(
            f"this data is in format version {found}, and this release of sessionstore reads up "
            f"to version {known}: upgrade it"
        )


class _NotJsonError(Exception):
    def __init__(self, problem: str, too_big: bool = False) -> None:
        self.problem = problem
        self.too_big = too_big
        self.steps: list[str | int] = []


def check_json(value: Any, path: str, *steps: str | int) -> int:
    """Refuse a value that would not come back exactly, naming the place in it.

    Gives the length of its strings, which no encoding of it can be shorter than.
    """
    try:
        return _walk(value, MAX_NESTING)
    except _NotJsonError as found:
        trail = [*steps, *reversed(found.steps)]
        where = "".join(f"[{shown(step)}]" for step in trail[:12]) + "…" * (len(trail) > 12)
        error = LimitExceededError if found.too_big else InvalidArgumentError
        raise error(f"{path}{where} {found.problem}") from None


def check_object(value: Any, path: str, index: int) -> int:
    """Like `check_json`, for a list's item that must be a JSON object."""
    if not isinstance(value, dict):
        raise InvalidArgumentError(
            f"{path}[{index}] must be a JSON object (a dict), not {type(value).__name__}"
        )
    return check_json(value, path, index)


def _walk(value: Any, room: int) -> int:
    size = 0
    if isinstance(value, (dict, list)):
        if not room:
            raise _NotJsonError(f"is nested deeper than the limit of {MAX_NESTING}", too_big=True)
        keyed = isinstance(value, dict)
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            if keyed and not isinstance(step, str):
                raise _NotJsonError(f"has the key {shown(step)}, but JSON keys are strings")
            if type(item) is str:
                size += len(item)
            else:
                try:
                    size += _walk(item, room - 1)
                except _NotJsonError as found:
                    found.steps.append(step)
                    raise
    elif isinstance(value, float):
        if not math.isfinite(value):
            raise _NotJsonError(f"is {value}, which JSON cannot hold")
    elif isinstance(value, int):
        if abs(value) >= _INTEGER_BOUND:
            raise _NotJsonError(f"has more than {MAX_INTEGER_DIGITS} digits", too_big=True)
    elif value is not None and not isinstance(value, str):
        raise _NotJsonError(f"is of type {type(value).__name__}, which JSON cannot hold")
    return len(value) if isinstance(value, str) else size
