"""A snapshot as a line of JSON in Genkit's shape, and back."""

import sys
from typing import Any, NamedTuple

from pydantic import ValidationError

from sessionstore.contract.errors import InvalidArgumentError
from sessionstore.contract.models import JsonObject, SessionSnapshot
from sessionstore.contract.values import check_id, check_json
from sessionstore.core.intake import UNTYPED, check_state, first_problem
from sessionstore.core.shapes import join, to_document
from sessionstore.operations.strict_json import decode_json, encode_json

LABEL = "$sessionstore"
"""The one key that is not Genkit's. It is written only where there is something to say."""


class Entry(NamedTuple):
    """A snapshot, with what Genkit's shape has no field for."""

    snapshot: SessionSnapshot[Any]
    tenant: str | None = None
    latest: bool = False
    """True if it is its session's latest although another leaf is newer."""


def encode_entry(entry: Entry) -> bytes:
    """Give an entry's line, without its ending."""
    document = to_document(entry.snapshot)
    label: JsonObject = {} if entry.tenant is None else {"tenant": entry.tenant}
    if entry.latest:
        label["latest"] = True
    if LABEL in document:
        label["own"] = document[LABEL]
    return encode_json(document | {LABEL: label} if label else document)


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
    return join(*UNTYPED.split(snapshot))


def check_entry(entry: Entry) -> None:
    """Refuse what a store would refuse for its ids or its values."""
    snapshot = entry.snapshot
    check_id(snapshot.snapshot_id or "", "snapshotId")
    check_id(snapshot.session_id or "", "sessionId")
    if entry.tenant is not None:
        check_id(entry.tenant, "the tenant")
    check_json({**(snapshot.model_extra or {}), "error": snapshot.error}, "snapshot")
    if snapshot.state is not None:
        check_state(snapshot.state, sys.maxsize)
