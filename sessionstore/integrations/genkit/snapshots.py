"""Converts between Genkit's typed snapshots and the contract's JSON ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

from genkit import Message, Part
from genkit.exp import agent
from pydantic import ConfigDict, TypeAdapter, ValidationError

from sessionstore.contract.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    SessionStoreError,
)
from sessionstore.contract.models import JsonObject, SessionSnapshot, SessionState, SnapshotInfo
from sessionstore.integrations.rebuilding import Rebuilder

M = TypeVar("M", Message, Part)

# By default NaN would become null; kept, it is refused by the store.
_KEEP_NAN = ConfigDict(ser_json_inf_nan="constants")
_MESSAGES = TypeAdapter(list[Message], config=_KEEP_NAN)
_ARTIFACTS = TypeAdapter(list[agent.Artifact], config=_KEEP_NAN)
_ANY: TypeAdapter[Any] = TypeAdapter(Any, config=_KEEP_NAN)

_ABSENT = "genkitAbsent"
"""A state's extra field, naming the lists that Genkit had as None and not as empty."""
_TEXT_PART = Part(text="")
_TEXT_MESSAGE = Message(role="user", content=[])


def _info_from_genkit(snapshot: agent.SessionSnapshot) -> JsonObject:
    """Give a snapshot's fields but its state. The runtime writes an absent one as ""."""
    fields = {name: value or None for name, value in snapshot if name != "state"}
    if snapshot.error:
        fields["error"] = {
            name: _dump(value) for name, value in snapshot.error if value is not None
        }
    for name in ("status", "finish_reason"):
        fields[name] = _dump(fields[name])
    return fields


def from_genkit(snapshot: agent.SessionSnapshot) -> SessionSnapshot[Any]:
    """Convert a snapshot that is about to be saved."""
    if not isinstance(snapshot, agent.SessionSnapshot):
        raise InvalidArgumentError(
            "a mutator is synchronous and returns Genkit's SessionSnapshot or None, "
            f"not {type(snapshot).__name__}"
        )
    with _refusing(InvalidArgumentError, "the snapshot cannot be stored"):
        converted = SessionSnapshot[Any].model_validate(_info_from_genkit(snapshot))
        if snapshot.state is not None:
            converted.state = _state_from_genkit(snapshot.state)
        return converted


def info_to_genkit(info: SnapshotInfo) -> agent.SessionSnapshot:
    """Convert a stored snapshot's fields but its state."""
    fields = {name: getattr(info, name) for name in SnapshotInfo.model_fields}
    with _refusing(FailedPreconditionError, f"snapshot {info.snapshot_id!r} is not Genkit's"):
        return agent.SessionSnapshot.model_validate(
            {
                name: value.isoformat() if isinstance(value, datetime) else value
                for name, value in fields.items()
                if value is not None
            }
        )


def to_genkit(
    snapshot: SessionSnapshot[Any], messages: Rebuilder[Message]
) -> agent.SessionSnapshot:
    """Convert a stored snapshot."""
    converted = info_to_genkit(snapshot)
    if snapshot.state is not None:
        with _refusing(
            FailedPreconditionError, f"the state of {snapshot.snapshot_id!r} is not Genkit's"
        ):
            converted.state = _state_to_genkit(snapshot.state, messages)
    return converted


def _state_from_genkit(state: agent.SessionState) -> SessionState[Any]:
    options: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_none": True}
    messages = _MESSAGES.dump_python(state.messages or [], **options)
    artifacts = _ARTIFACTS.dump_python(state.artifacts or [], **options)
    for holders, key in ((messages, "content"), (artifacts, "parts")):
        for holder in holders:
            for part in holder[key]:
                if len(part) == ("metadata" in part):  # Its kind was a null `data`.
                    part["data"] = None
    absent = [name for name in ("messages", "artifacts") if getattr(state, name) is None]
    extra: dict[str, Any] = {_ABSENT: absent} if absent else {}
    converted = SessionState[Any](session_id=state.session_id, custom=_dump(state.custom), **extra)
    converted.messages, converted.artifacts = messages, artifacts
    return converted


def _state_to_genkit(state: SessionState[Any], messages: Rebuilder[Message]) -> agent.SessionState:
    # The lists are assigned, since the constructor would validate each item a second time.
    converted = agent.SessionState(session_id=state.session_id, custom=state.custom)
    absent = getattr(state, _ABSENT, ())
    if state.messages or "messages" not in absent:
        converted.messages = messages(state.messages)
    if state.artifacts or "artifacts" not in absent:
        converted.artifacts = _ARTIFACTS.validate_python(state.artifacts)
    return converted


def message_to_genkit(message: JsonObject) -> Message:
    """Check and build a message. One text part, the usual case, needs far less than the rest."""
    match message:
        case {"role": str(role), "content": [{"text": str(text)} as part]} if (
            len(message) == 2 and len(part) == 1
        ):
            content = [_like(_TEXT_PART, {"text": text})]
            return _like(_TEXT_MESSAGE, {"role": role, "content": content})
    return Message.model_validate(message)


def _like(template: M, fields: JsonObject) -> M:
    """Do `template.model_copy(update=fields)` as unpickling would, in half the time."""
    model = object.__new__(type(template))
    model.__setstate__(
        {
            "__dict__": template.__dict__ | fields,
            "__pydantic_fields_set__": set(fields),
            "__pydantic_extra__": None,
            "__pydantic_private__": None,
        }
    )
    return model


def _dump(value: object) -> Any:
    return _ANY.dump_python(value, mode="json", by_alias=True)


@contextmanager
def _refusing(kind: type[SessionStoreError], problem: str) -> Iterator[None]:
    """Turn pydantic's errors into ours, leaving out the values that they quote."""
    try:
        yield
    except ValidationError as error:
        first = error.errors()[0]
        raise kind(f"{problem}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except ValueError as error:
        raise kind(f"{problem}: {error}") from None
