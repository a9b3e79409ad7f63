"""JSON that is strict to read, and canonical and safe on a terminal to write."""

import json
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sessionstore.contract.errors import InvalidArgumentError, LimitExceededError
from sessionstore.contract.models import JsonObject
from sessionstore.contract.values import MAX_INTEGER_DIGITS, shown
from sessionstore.core.shapes import to_document

UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
"""What could drive a terminal, reorder or split a line, or fail to encode."""


def encode_json(value: Any) -> bytes:
    """Give one line of JSON: the same for equal values, and safe to show on a terminal."""
    text = _canonical(value)
    if not text.isascii() or "\x7f" in text:
        text = UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
    return text.encode()


def same_json(one: Any, other: Any) -> bool:
    """Compare as JSON does, where Python has 1 == 1.0 == True."""
    return _canonical(one) == _canonical(other)


def _canonical(value: Any) -> str:
    return json.dumps(
        value, ensure_ascii=False, sort_keys=True, separators=(",", ":"), default=_plain
    )


def time_text(moment: datetime, timespec: str = "microseconds") -> str:
    """Give a time in one zone and one width, since Genkit's stores compare times as text."""
    with suppress(OverflowError):  # In the first or last hours that a datetime can hold.
        moment = moment.astimezone(UTC)
    return moment.isoformat(timespec=timespec).replace("+00:00", "Z")


def _plain(value: object) -> Any:
    if isinstance(value, datetime):
        return time_text(value)
    return to_document(value) if isinstance(value, BaseModel) else to_jsonable_python(value)


def decode_json(data: bytes) -> Any:
    """Parse strict JSON, with or without a byte-order mark."""
    try:
        return json.loads(
            data.decode("utf-8-sig"), object_pairs_hook=_unique, parse_constant=_refuse_constant
        )
    except UnicodeDecodeError:
        raise InvalidArgumentError("not UTF-8 text") from None
    except json.JSONDecodeError as error:
        raise InvalidArgumentError(f"not JSON ({error.msg}: character {error.pos + 1})") from None
    except ValueError:
        raise LimitExceededError(f"an integer has over {MAX_INTEGER_DIGITS} digits") from None
    except RecursionError:
        raise LimitExceededError("nested too deeply") from None


def _unique(pairs: list[tuple[str, Any]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(repeated, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidArgumentError(f"the key {shown(repeated)} appears twice in one object")
    return fields


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidArgumentError(f"{name} is not a JSON value")
