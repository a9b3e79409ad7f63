"""A snapshot as a line of JSON in Genkit's shape, and back."""

import json
import re
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, NoReturn

from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from sessionstore.contract.errors import InvalidArgumentError, LimitExceededError
from sessionstore.contract.models import JsonObject, SessionSnapshot, SnapshotStatus
from sessionstore.contract.values import MAX_INTEGER_DIGITS, check_id, check_json, shown
from sessionstore.core.shapes import first_problem

LABEL = "$sessionstore"
"""The one key that is not Genkit's. It is written only where there is something to say."""

UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
"""What could drive a terminal, reorder or split a line, or fail to encode."""


class Entry(NamedTuple):
    """A snapshot, with what Genkit's shape has no field for."""

    snapshot: SessionSnapshot[Any]
    tenant: str | None = None
    latest: bool = False
    """True if it is its session's latest although another leaf is newer."""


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


def encode_entry(entry: Entry) -> bytes:
    """Give an entry's line, without its ending."""
    document = to_document(entry.snapshot)
    label: JsonObject = {} if entry.tenant is None else {"tenant": entry.tenant}
    if entry.latest:
        label["latest"] = True
    if LABEL in document:
        label["own"] = document[LABEL]
    return encode_json(document | {LABEL: label} if label else document)


def to_document(model: BaseModel) -> JsonObject:
    """Give a model's fields by their JSON names. Unset fields are left out, as Genkit does."""
    fields = type(model).model_fields.items()
    known = {field.alias or name: getattr(model, name) for name, field in fields}
    return (model.model_extra or {}) | {k: v for k, v in known.items() if v is not None}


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


def decode_entry(data: bytes) -> Entry:
    """Parse a line or a snapshot's file, filling in what a store would."""
    document = decode_json(data)
    if not isinstance(document, dict):
        raise InvalidArgumentError("not a JSON object")
    label = document.pop(LABEL, {})
    if not isinstance(label, dict):
        raise InvalidArgumentError(f"{LABEL} is not a JSON object")
    if "own" in label:
        document[LABEL] = label["own"]
    return Entry(_snapshot(document), label.get("tenant"), label.get("latest") is True)


def _snapshot(document: JsonObject) -> SessionSnapshot[Any]:
    if isinstance(state := document.get("state"), dict):
        state |= {name: [] for name in ("messages", "artifacts") if state.get(name) is None}
    try:
        snapshot = SessionSnapshot[Any].model_validate(document)
    except ValidationError as error:
        raise InvalidArgumentError(first_problem(error, "snapshot")) from None
    snapshot.status = snapshot.status or SnapshotStatus.COMPLETED
    if not snapshot.session_id and snapshot.state:
        snapshot.session_id = snapshot.state.session_id
    return snapshot


def check_entry(entry: Entry) -> None:
    """Refuse what a store would refuse for its ids or its values."""
    snapshot, state = entry.snapshot, entry.snapshot.state
    check_id(snapshot.snapshot_id or "", "snapshotId")
    check_id(snapshot.session_id or "", "sessionId")
    if snapshot.parent_id:
        check_id(snapshot.parent_id, "parentId")
    if entry.tenant is not None:
        check_id(entry.tenant, "the tenant")
    check_json(snapshot.error, "error")
    if state is not None:
        check_json(state.custom, "state.custom")
        for name, items in ("messages", state.messages), ("artifacts", state.artifacts):
            for index, item in enumerate(items):
                check_json(item, f"state.{name}", index)


def _unique(pairs: list[tuple[str, Any]]) -> JsonObject:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(repeated, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise InvalidArgumentError(f"the key {shown(repeated)} appears twice in one object")
    return fields


def _refuse_constant(name: str) -> NoReturn:
    raise InvalidArgumentError(f"{name} is not a JSON value")
